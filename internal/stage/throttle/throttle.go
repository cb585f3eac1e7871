package throttle

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/config"
	"sluice/internal/record"
	"sluice/internal/telemetry"
	"sluice/internal/tick"
)

// Throttle judges records against quotas. It is safe for concurrent use.
type Throttle struct {
	name         string
	scope        telemetry.Scope
	quotas       atomic.Pointer[quotaSet]
	file         *quotaFile // nil where the quotas are inline
	warningDelay time.Duration
	mask         Mask // nil where values are shown as they are
	dropped      prometheus.Counter
	groupGauges  *prometheus.GaugeVec
	saveFailures *telemetry.RateLimitedLog
	blocks       sync.Pool

	state     *state
	inherited bool
	// The state's mutex guards these.
	uncounted  []*quota // those with verdicts that their counters lack
	lastTidied time.Time

	stop    chan struct{}
	close   sync.Once
	running sync.WaitGroup
}

// state is what a throttle has learnt from records. A throttle shares it with the one that replaces it.
type state struct {
	seed uint64 // of group keys; fixed once records are judged

	mu        sync.Mutex
	counts    counts
	offenders offenders
	warnings  warnings
	file      *countsFile // nil unless the counts are saved
}

// Build returns the throttle, called name in logs and metrics, and reports faults on the settings'
// nodes. It reads the quota file, if there is one, and starts nothing.
func (s *Settings) Build(name string, scope telemetry.Scope) *Throttle {
	t := &Throttle{
		name:         name,
		scope:        scope.With("throttle", name),
		warningDelay: s.WarningDelay,
		dropped:      scope.Metrics.Dropped.WithLabelValues(telemetry.DroppedByQuota),
		groupGauges:  scope.Metrics.QuotaGroups.MustCurryWith(prometheus.Labels{"throttle": name}),
		blocks:       sync.Pool{New: func() any { return new(block) }},
		state:        &state{seed: rand.Uint64(), counts: newCounts(scope.Now().UnixNano())},
		stop:         make(chan struct{}),
	}
	t.saveFailures = t.scope.ErrorLog("cannot save quota counts; a restart would refill the quotas")
	list := &s.QuotaList
	switch inline := s.At.Has("quotas") || s.At.Has("default"); {
	case s.Path != "" && inline:
		s.At.Key("path").Errorf("excludes quotas and default; move them into the file")
	case s.Path != "":
		t.file = newQuotaFile(string(s.Path), t)
		list = t.file.load(s.At.Key("path"))
	case s.At.Key("path").Kind() == config.Scalar:
		s.At.Key("path").Errorf("is empty")
	case !inline:
		s.At.Warnf("has no quotas, default or path, so it limits nothing")
	}
	set := newQuotaSet(list)
	if len(s.ReemitTo) > 0 && t.file == nil && !slices.ContainsFunc(set.all, func(q *quota) bool { return q.excess == Reemit }) {
		s.At.Key("reemit_to").Warnf("gets nothing, since no quota has action: reemit")
	}
	t.enforce(set)
	return t
}

// Inherit makes t go on with the counts of old, the throttle that it replaces, and with old's file
// if it has one. A quota keeps its counts if its match_by, group_by and duration are the same.
// Call it before t's first use. Old may still judge, which charges the same counts, and must still be closed.
func (t *Throttle) Inherit(old *Throttle) {
	t.state = old.state
	t.inherited = true
	t.removeSeries(old.quotas.Load())
}

// Paths returns the fields that the quotas in force read, in match_by and group_by.
func (t *Throttle) Paths() []record.Path { return slices.Clone(t.quotas.Load().paths) }

// enforce puts set in force.
func (t *Throttle) enforce(set *quotaSet) {
	series := t.scope.Metrics.QuotaRecords
	for _, q := range set.all {
		q.passedTotal = series.WithLabelValues(t.name, q.Name, Pass.String())
		q.excessTotal = series.WithLabelValues(t.name, q.Name, q.excess.String())
	}
	old := t.quotas.Swap(set)
	if old != nil {
		t.removeSeries(old)
	}
}

// removeSeries removes the metrics of those quotas in old that are no longer in force.
func (t *Throttle) removeSeries(old *quotaSet) {
	inForce := map[string]bool{}
	for _, q := range t.quotas.Load().all {
		inForce[q.Name] = true
	}
	for _, q := range old.all {
		if inForce[q.Name] {
			continue
		}
		for _, verdict := range []Verdict{Pass, Drop, Reemit} {
			t.scope.Metrics.QuotaRecords.DeleteLabelValues(t.name, q.Name, verdict.String())
		}
	}
}

// tickInterval is how often the quota file is read and the throttle tidied.
const tickInterval = time.Second

// Start begins to watch the quota file, to save the counts, and to let go of idle groups.
func (t *Throttle) Start() {
	t.run(t.tickUntilClosed)
	if file := t.state.file; file != nil {
		t.run(func() { t.saveChanges(file) })
	}
}

func (t *Throttle) run(work func()) {
	t.running.Add(1)
	t.scope.Go(func() {
		defer t.running.Done()
		work()
	})
}

// Close ends what Start began, and saves the counts. Judge still works afterwards.
func (t *Throttle) Close() {
	t.close.Do(func() {
		close(t.stop)
		t.running.Wait()
		_ = t.save() // it has logged a failure
	})
}

func (t *Throttle) tickUntilClosed() {
	for tick.Wait(t.stop, tickInterval) {
		_ = t.scope.Guard(t.tick) // a failure has been logged, and the next tick tries again
	}
}

func (t *Throttle) tick() error {
	if t.file != nil {
		t.file.refresh()
	}
	err := t.save()
	t.state.mu.Lock()
	defer t.state.mu.Unlock()
	t.tidy(t.scope.Now())
	return err
}

// tidy forgets idle groups and updates the metrics of offenders. The caller holds the state's mutex.
func (t *Throttle) tidy(now time.Time) {
	t.lastTidied = now
	t.state.counts.expire(now.UnixNano())
	t.state.offenders.age(now)
	t.state.offenders.publish(t.groupGauges)
}
