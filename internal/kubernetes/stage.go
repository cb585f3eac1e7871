package kubernetes

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/kubernetes/cluster"
	"sluice/internal/kubernetes/spool"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

// Stage turns container lines into records. It is safe for concurrent use, and works on one batch at a time.
// Until Start it touches neither the disk nor the network, and only Trial and Preview may be called.
type Stage struct {
	settings  *Settings
	multiline *multilineChooser
	scope     telemetry.Scope
	cache     *cluster.Cache

	watch *cluster.Watch // nil before Start
	emit  Emit
	// answerDeadline ends the wait for the API server's first answer. It is zero if labels were restored.
	answerDeadline time.Time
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

	metrics                               telemetry.KubernetesMetrics
	excludedRecords                       prometheus.Counter
	unknownPods, overflows, spoolFailures *telemetry.Trouble
}

// New builds the stage, and reports what is wrong with the settings on their nodes.
func New(settings *Settings, scope telemetry.Scope, metrics telemetry.KubernetesMetrics) *Stage {
	settings.check()
	return &Stage{
		settings:   settings,
		multiline:  newMultilineChooser(settings.Multiline),
		scope:      scope,
		cache:      cluster.NewCache(),
		containers: map[containerKey]*container{},
		waiting:    map[*stream]bool{},
		wake:       make(chan struct{}, 1),

		metrics:         metrics,
		excludedRecords: scope.Metrics.Dropped.WithLabelValues(telemetry.DroppedByAnnotation),
		unknownPods:     scope.Nuisance("records of an unknown pod go on with its names and no labels"),
		overflows:       scope.Nuisance("pieces of lines leave before their end has come"),
		spoolFailures:   scope.Trouble("cannot store the pieces of lines, so they leave unjoined"),
	}
}

// Emit runs records that leave between flushes through the rest of the pipeline. It calls fill with an
// empty batch and a new chunk number, queues the batch's records under the tag, and then calls Queued.
// If it cannot take records now it does not call fill, and is asked again.
type Emit func(tag string, fill func(batch *record.Batch, number uint64))

// Storage says where the stage's state is.
type Storage struct {
	// Folder is made if need be. If it is empty, the state is in memory.
	Folder string
	// Sync makes waiting pieces survive a power cut.
	Sync bool
	// Aborted reports whether an earlier run ended before it had queued the chunk with that number.
	Aborted func(number uint64) bool
	// Memory is what the stage before a reload left, if it had no folder.
	Memory Memory
}

// Memory is the state of a stage that had no folder.
type Memory struct {
	pods   cluster.Snapshot
	pieces [][]byte
}

// The files in Storage.Folder.
const (
	podsFile   = "pods.json"
	piecesFile = "pieces"
)

// Start restores the state and begins to watch the API server. It does not wait for an answer.
func (s *Stage) Start(storage Storage, emit Emit) error {
	if err := s.load(storage); err != nil {
		return err
	}
	s.emit = emit
	s.lastSweep = s.scope.Now()
	s.watch = cluster.NewWatch(cluster.Source{
		Kubeconfig: string(s.settings.Kubeconfig), Node: s.settings.NodeName,
		Annotations: s.settings.Annotations, Namespaces: s.settings.NamespaceLabels,
	}, s.cache, s.scope, s.metrics.WatchUp)

	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	for _, resource := range s.watch.Resources() {
		s.run(ctx, resource.Run)
	}
	s.run(ctx, s.releaseInTime)
	if storage.Folder != "" {
		s.run(ctx, func(ctx context.Context) { s.cache.KeepSaved(ctx, filepath.Join(storage.Folder, podsFile), s.scope) })
	}
	return nil
}

func (s *Stage) run(ctx context.Context, work func(context.Context)) {
	s.running.Add(1)
	s.scope.Go(func() {
		defer s.running.Done()
		work(ctx)
	})
}

func (s *Stage) load(storage Storage) error {
	pods, found := storage.Memory.pods, spool.Found{}
	if storage.Folder == "" {
		for _, data := range storage.Memory.pieces {
			found.Entries = append(found.Entries, spool.Entry{Data: data})
		}
	} else {
		err := os.MkdirAll(storage.Folder, 0o700)
		if err != nil {
			return err
		}
		s.spool, found, err = spool.Open(filepath.Join(storage.Folder, piecesFile), storage.Sync, storage.Aborted)
		if err != nil {
			return err
		}
		pods, err = cluster.ReadSnapshot(filepath.Join(storage.Folder, podsFile))
		if err != nil {
			s.scope.Log.Warn("cannot read the saved labels; they will come from the API server", "error", err)
		}
	}
	s.cache.Restore(pods)
	if len(pods.Pods) == 0 {
		s.answerDeadline = time.Now().Add(podWait)
	}
	for _, entry := range found.Entries {
		if s.restore(entry, s.scope.Now()) != nil {
			found.Damaged++
		}
	}
	if found.Damaged > 0 {
		s.scope.Log.Error("stored pieces of lines are damaged, and are left out", "folder", storage.Folder, "entries", found.Damaged)
	}
	s.metrics.WaitingBytes.Set(float64(s.waitingBytes))
	return nil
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
// are stored. Queued must follow, once the batch's records are safe.
func (s *Stage) Process(batch *record.Batch, tag string, number uint64) {
	s.awaitFirstAnswer(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.newPass(batch, tag)
	// Even after a panic, no piece may go on pointing into the chunk.
	defer p.finish(number)
	p.readLines()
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
func (s *Stage) Trial(batch *record.Batch, tag string) { s.Preview(batch, tag, nil) }

// Example stands in for what the API server would say of a pod.
type Example struct {
	Labels, Annotations, NamespaceLabels map[string]string
}

// Preview is a Trial in which every pod is like the example, if that is not nil.
func (s *Stage) Preview(batch *record.Batch, tag string, example *Example) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.newPass(batch, tag)
	p.trial, p.copies, p.example = true, map[containerKey]*container{}, example
	p.readLines()
	p.releaseTouched()
}

// ReleaseAll emits every waiting piece now, for when no more lines will come.
func (s *Stage) ReleaseAll() { s.releaseDue(true) }

// Close ends the watch, and emits nothing more. Waiting pieces stay in the folder or, without one, are in
// the result, which the next stage can start from.
func (s *Stage) Close() Memory {
	if s.stop == nil {
		return Memory{}
	}
	s.stop()
	s.running.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spool != nil {
		s.spool.Close()
		return Memory{}
	}
	memory := Memory{pods: s.cache.Snapshot()}
	for st := range s.waiting {
		memory.pieces = append(memory.pieces, appendPieces(nil, st.container.containerKey, st.pieces))
	}
	return memory
}
