package delivery

import (
	"container/list"
	"math/rand/v2"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/output"
	"sluice/internal/telemetry"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 5 * time.Second
)

// backoff paces tries that keep failing.
type backoff struct {
	failures int
	since    time.Time // of the first failure; zero while there is none
	next     time.Time
}

func (b *backoff) fail(now time.Time) {
	b.begin(now)
	ceiling := min(firstBackoff<<min(b.failures, 10), maxBackoff)
	b.failures++
	b.next = now.Add(ceiling/2 + rand.N(ceiling/2))
}

func (b *backoff) begin(now time.Time) {
	if b.since.IsZero() {
		b.since = now
	}
}

func (b *backoff) failing() bool { return !b.since.IsZero() }

func (b *backoff) failingFor(now time.Time, span time.Duration) bool {
	return b.failing() && now.Sub(b.since) >= span
}

// lane is one output's health and backlog. While it is down, no flush waits for it, and one job at
// a time is let through as a probe.
type lane struct {
	number         int
	name           string
	output         output.Output
	secondary      *lane
	secondaryAfter time.Duration

	health     backoff
	probing    bool
	overflowed bool // it has been down while the hold was full, and waits no longer for secondaryAfter
	abandoned  bool // its last try, at exit, has failed

	held list.List // of *job, in the order to try them
	// The background runs one job at a time on the lane itself, and one on its secondaries.
	retrying, diverting bool
	restUntil           time.Time // of the background after a refusal, which the destination logs as an error

	trouble, refusals, diversions *telemetry.Trouble
	metrics                       laneMetrics
}

type laneMetrics struct {
	addressed, delivered, setAside, invalid, diverted, lost, retried prometheus.Counter
	pending, up                                                      prometheus.Gauge
}

func newLanes(destinations []Destination, scope telemetry.Scope) []*lane {
	lanes := make([]*lane, len(destinations))
	byName := map[string]*lane{}
	for i, destination := range destinations {
		name, all, own := destination.Name, scope.Metrics, scope.With("output", destination.Name)
		lanes[i] = &lane{
			number: i, name: name, output: destination.Output, secondaryAfter: destination.SecondaryAfter,
			trouble:    own.Trouble("output is down; its records will be retried"),
			refusals:   own.Trouble("output refuses some records; they will be retried"),
			diversions: own.With("secondary", destination.Secondary).Nuisance("records are going to the secondary"),
			metrics: laneMetrics{
				addressed: all.OutputRecords.WithLabelValues(name), delivered: all.OutputDelivered.WithLabelValues(name),
				setAside: all.OutputSetAside.WithLabelValues(name), diverted: all.OutputDiverted.WithLabelValues(name),
				invalid: all.OutputDropped.WithLabelValues(name, "invalid"), lost: all.OutputDropped.WithLabelValues(name, "lost"),
				retried: all.OutputRetried.WithLabelValues(name), pending: all.OutputPending.WithLabelValues(name),
				up: all.OutputUp.WithLabelValues(name),
			},
		}
		lanes[i].metrics.up.Set(1)
		byName[name] = lanes[i]
	}
	for i, destination := range destinations {
		lanes[i].secondary = byName[destination.Secondary]
	}
	return lanes
}

func (l *lane) down() bool { return l.health.failing() }

// ready reports whether a write may start.
func (l *lane) ready(now time.Time) bool {
	return !l.abandoned && (!l.down() || !l.probing && !now.Before(l.health.next))
}

func (l *lane) markDown(now time.Time, cause error) {
	l.health.fail(now)
	l.metrics.up.Set(0)
	l.trouble.Fail(cause)
}

func (l *lane) markUp() {
	if l.down() {
		l.health, l.overflowed = backoff{}, false
		l.metrics.up.Set(1)
		l.trouble.Recover("output works again")
	}
}

// count adds the results of a write of this lane's records, made on target.
func (l *lane) count(results tally, target *lane) {
	l.metrics.pending.Sub(float64(results.settled()))
	l.metrics.invalid.Add(float64(results[output.Dropped]))
	if target != l {
		l.metrics.diverted.Add(float64(results[output.Delivered] + results[output.SetAside]))
		return
	}
	l.metrics.delivered.Add(float64(results[output.Delivered]))
	l.metrics.setAside.Add(float64(results[output.SetAside]))
}
