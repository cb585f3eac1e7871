package kubernetes

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/record"
	"sluice/internal/stage/kubernetes/cluster"
	"sluice/internal/stage/kubernetes/spool"
	"sluice/internal/telemetry"
)

// Stage turns container lines into records. It is safe for concurrent use, and works on one batch at a time.
// Without Open it keeps its state in memory, and without Start it asks no API server and has no timer.
type Stage struct {
	settings  *Settings
	multiline *multilineChooser
	scope     telemetry.Scope
	cache     *cluster.Cache

	assumed *assumption    // nil unless an example stands in for the API server
	watch   *cluster.Watch // nil before Start, and with an example
	folder  string
	// answerDeadline ends the wait for the API server's first answer. It is zero if labels were restored.
	answerDeadline time.Time
	// Until unorderedUntil, older lines may still come. So lines are only kept, and sorted before they are joined.
	unorderedUntil time.Time
	restored       bool // an earlier run left pieces
	stop           context.CancelFunc
	running        sync.WaitGroup

	mu           sync.Mutex
	containers   map[containerKey]*container
	lastSweep    time.Time
	waiting      map[*stream]bool // the streams that have pieces
	waitingBytes int
	wake         chan struct{} // has a token when a stream has begun to wait
	spool        *spool.Spool  // nil without a folder
	lines        []*record.Record

	metrics                                              telemetry.KubernetesMetrics
	excludedRecords                                      prometheus.Counter
	unknownPods, namelessLines, overflows, spoolFailures *telemetry.RateLimitedLog
}

// New builds the stage, and reports what is wrong with the settings on their nodes.
func New(settings *Settings, scope telemetry.Scope, metrics telemetry.KubernetesMetrics) *Stage {
	settings.check()
	return &Stage{
		settings:   settings,
		multiline:  newMultilineChooser(settings.Multiline),
		scope:      scope,
		cache:      cluster.NewCache(),
		lastSweep:  scope.Now(),
		containers: map[containerKey]*container{},
		waiting:    map[*stream]bool{},
		wake:       make(chan struct{}, 1),

		metrics:         metrics,
		excludedRecords: scope.Metrics.Dropped.WithLabelValues(telemetry.DroppedByAnnotation),
		unknownPods:     scope.WarningLog("records of an unknown pod go on with its names and no labels"),
		namelessLines:   scope.WarningLog("container lines pass unread"),
		overflows:       scope.WarningLog("pieces of lines leave before their end has come"),
		spoolFailures:   scope.ErrorLog("cannot store the pieces of lines, so they leave unjoined"),
	}
}

// Emit runs records that leave between flushes through the rest of the pipeline. It calls fill with an
// empty batch and a new chunk number, queues the batch's records under the tag, and then calls Queued.
type Emit func(tag string, fill func(batch *record.Batch, number uint64))

// Start begins to watch the API server, and to emit the pieces whose time is up. It waits for no answer.
func (s *Stage) Start(emit Emit) {
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	if s.assumed == nil {
		s.startWatch(ctx)
	}
	s.run(ctx, func(ctx context.Context) { s.releaseInTime(ctx, emit) })
}

func (s *Stage) startWatch(ctx context.Context) {
	if s.cache.IsEmpty() {
		s.answerDeadline = time.Now().Add(podWait)
	}
	s.watch = cluster.NewWatch(cluster.Source{
		Kubeconfig: string(s.settings.Kubeconfig), Node: s.settings.NodeName,
		Annotations: s.settings.Annotations, Namespaces: s.settings.NamespaceLabels,
	}, s.cache, s.scope, s.metrics.WatchUp)
	for _, resource := range s.watch.Resources() {
		s.run(ctx, resource.Run)
	}
	if s.folder != "" {
		s.run(ctx, func(ctx context.Context) { s.cache.KeepSaved(ctx, filepath.Join(s.folder, podsFile), s.scope) })
	}
}

func (s *Stage) run(ctx context.Context, work func(context.Context)) {
	s.running.Add(1)
	s.scope.Go(func() {
		defer s.running.Done()
		work(ctx)
	})
}

// awaitFirstAnswer holds up the first moments of a run that knows no pod at all. A node's backlog is read
// so fast that it would overflow the room for waiting pieces, and go on without labels.
func (s *Stage) awaitFirstAnswer(cancel <-chan struct{}) {
	left := time.Until(s.answerDeadline)
	if left <= 0 {
		return
	}
	deadline := time.After(left)
	for _, resource := range s.watch.Resources() {
		select {
		case <-resource.Answered():
		case <-deadline:
			return
		case <-cancel:
			return
		}
	}
}

func (s *Stage) newPass(batch *record.Batch, tag string) *pass {
	return &pass{stage: s, batch: batch, tag: tag, now: s.scope.Now()}
}

// Process replaces the container lines among a chunk's records with the records that they complete, which
// may have begun in earlier chunks. Other records stay as they are. When it returns, the lines that wait
// are stored. Queued must follow, once the batch's records are safe. It returns the number of records
// that their pod's annotation left out.
func (s *Stage) Process(batch *record.Batch, tag string, number uint64) (excluded int) {
	s.awaitFirstAnswer(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.newPass(batch, tag)
	// Even after a panic, no piece may go on pointing into the chunk.
	defer p.finish(number)
	p.readLines()
	return p.excluded
}

// Queued erases the stored pieces that went into the records of a chunk.
func (s *Stage) Queued(number uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spool == nil {
		return
	}
	if err := s.spool.Erase(number); err != nil {
		s.spoolFailures.Fail(err)
	}
}

// Trial is Process without memory, counts or logs. Nothing waits, so the records show every queue that
// the chunk's lines will need, now or later.
func (s *Stage) Trial(batch *record.Batch, tag string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.newPass(batch, tag)
	p.trial, p.copies = true, map[containerKey]*container{}
	p.readLines()
	p.releaseTouched()
}

// ReleaseAll emits every waiting piece now, for when no more lines will come.
func (s *Stage) ReleaseAll(emit Emit) { s.releaseDue(emit, true) }

// Close ends the watch, and emits nothing more. Waiting pieces stay in the folder or, without one, in
// the stage, for Storage.Previous.
func (s *Stage) Close() {
	if s.stop != nil {
		s.stop()
	}
	s.running.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeSpool()
}
