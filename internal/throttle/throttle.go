package throttle

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/config"
	"sluice/internal/telemetry"
)

// Throttle judges records against quotas. It is safe for concurrent use.
type Throttle struct {
	name    string
	scope   telemetry.Scope
	hasher  *hasher
	quotas  atomic.Pointer[quotaSet]
	file    *quotaFile // nil where the quotas are inline
	dropped prometheus.Counter
	blocks  sync.Pool

	mu         sync.Mutex
	buckets    table
	offenders  offenders
	warnings   warnings
	tallied    []*quota // those with verdicts that their counters lack
	lastTidied time.Time

	stop    chan struct{}
	close   sync.Once
	running sync.WaitGroup
}

// Build returns the throttle, called name in logs and metrics, and reports faults on the settings'
// nodes. It reads the quota file, if there is one, and starts nothing.
func (s *Settings) Build(name string, scope telemetry.Scope) *Throttle {
	t := &Throttle{
		name: name, scope: scope.With("throttle", name), hasher: newHasher(),
		dropped:   scope.Metrics.Dropped.WithLabelValues(telemetry.DroppedByQuota),
		blocks:    sync.Pool{New: func() any { return new(block) }},
		offenders: offenders{gauges: scope.Metrics.QuotaGroups.MustCurryWith(prometheus.Labels{"throttle": name})},
		warnings:  warnings{delay: s.WarningDelay},
		stop:      make(chan struct{}),
	}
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
	set := newQuotaSet(list, t.hasher)
	if len(s.ReemitTo) > 0 && t.file == nil && !slices.ContainsFunc(set.all, func(q *quota) bool { return q.excess == Reemit }) {
		s.At.Key("reemit_to").Warnf("gets nothing, since no quota has action: reemit")
	}
	t.enforce(set)
	return t
}

// enforce puts set in force, and removes the series of quotas that are gone.
func (t *Throttle) enforce(set *quotaSet) {
	series, names := t.scope.Metrics.QuotaRecords, map[string]bool{}
	for _, q := range set.all {
		names[q.Name] = true
		q.passedTotal = series.WithLabelValues(t.name, q.Name, Pass.String())
		q.excessTotal = series.WithLabelValues(t.name, q.Name, q.excess.String())
	}
	if old := t.quotas.Swap(set); old != nil {
		for _, q := range old.all {
			if !names[q.Name] {
				for _, verdict := range []Verdict{Pass, Drop, Reemit} {
					series.DeleteLabelValues(t.name, q.Name, verdict.String())
				}
			}
		}
	}
}

// tickInterval is how often the quota file is read and the throttle tidied.
const tickInterval = time.Second

// Start begins to watch the quota file, and to let go of idle groups while no records come.
func (t *Throttle) Start() {
	t.running.Add(1)
	t.scope.Go(func() {
		defer t.running.Done()
		ticker := time.NewTicker(tickInterval)
		defer ticker.Stop()
		for {
			select {
			case <-t.stop:
				return
			case <-ticker.C:
				_ = t.scope.Guard(t.tick) // Guard has logged a panic, and the watch goes on
			}
		}
	})
}

// Close ends what Start began. Judge still works afterwards.
func (t *Throttle) Close() {
	t.close.Do(func() { close(t.stop) })
	t.running.Wait()
}

func (t *Throttle) tick() error {
	if t.file != nil {
		t.file.refresh()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tidy(t.scope.Now())
	return nil
}

func (t *Throttle) tidy(now time.Time) {
	t.lastTidied = now
	t.buckets.expire(now.UnixNano())
	t.offenders.age(now)
	t.offenders.publish()
}
