package delivery

import (
	"errors"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/output"
	"sluice/internal/telemetry"
)

// target is a destination as writes see it. Its own sender writes to it, and so do the senders whose
// secondary it is.
type target struct {
	Destination
	secondary *target
	writes    atomic.Int32 // that are running

	up                  prometheus.Gauge
	downLog, refusalLog *telemetry.Trouble
}

func newTargets(destinations []Destination, scope telemetry.Scope) []*target {
	targets := make([]*target, len(destinations))
	byName := map[string]*target{}
	for i, d := range destinations {
		own := scope.With("output", d.Name)
		targets[i] = &target{
			Destination: d, up: scope.Metrics.OutputUp.WithLabelValues(d.Name),
			downLog:    own.Trouble("output is down; its records will be retried"),
			refusalLog: own.Trouble("output refuses some records; they will be retried"),
		}
		targets[i].up.Set(1)
		byName[d.Name] = targets[i]
	}
	for _, t := range targets {
		t.secondary = byName[t.Secondary]
	}
	return targets
}

// chain returns the target, its secondary, and so on.
func (t *target) chain() (chain []*target) {
	for ; t != nil; t = t.secondary {
		chain = append(chain, t)
	}
	return chain
}

// report logs and shows how a write went. retried says that its records had failed before.
func (t *target) report(err error, retried bool) {
	if err != nil && !errors.Is(err, output.ErrRefused) {
		t.up.Set(0)
		t.downLog.Fail(err)
		return
	}
	t.up.Set(1)
	t.downLog.Recover("output works again")
	if err != nil {
		t.refusalLog.Fail(err)
	} else if retried {
		t.refusalLog.Recover("output took the records that it had refused")
	}
}
