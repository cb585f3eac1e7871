package delivery

import (
	"errors"
	"log/slog"
	"slices"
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
	*connection
}

// connection is an output that has started. Targets share it for as long as its settings stay the same.
type connection struct {
	core   *Core
	output output.Output
	log    *slog.Logger
	// users counts the senders and the writes that have it. It closes with the last.
	users atomic.Int32

	up                  prometheus.Gauge
	downLog, refusalLog *telemetry.Trouble
}

// newTargets starts those of the destinations' outputs that are not among the old.
func (c *Core) newTargets(destinations []Destination, old []*target) []*target {
	targets := make([]*target, len(destinations))
	byName := map[string]*target{}
	for i, d := range destinations {
		targets[i] = &target{Destination: d}
		if same := slices.IndexFunc(old, func(t *target) bool { return t.Name == d.Name && t.Output == d.Output }); same >= 0 {
			targets[i].connection = old[same].connection
		} else {
			targets[i].connection = c.connect(d)
		}
		byName[d.Name] = targets[i]
	}
	for _, t := range targets {
		t.secondary = byName[t.Secondary]
	}
	return targets
}

func (c *Core) connect(d Destination) *connection {
	scope := c.scope.With("output", d.Name)
	up := scope.Metrics.OutputUp.WithLabelValues(d.Name)
	up.Set(1)
	d.Output.Start()
	return &connection{
		core: c, output: d.Output, log: scope.Log, up: up,
		downLog:    scope.Trouble("output is down; its records will be retried"),
		refusalLog: scope.Trouble("output refuses some records; they will be retried"),
	}
}

func (c *connection) hold() { c.users.Add(1) }

func (c *connection) release() {
	if c.users.Add(-1) == 0 {
		c.core.spawn(&c.core.background, c.output.Close)
	}
}

// logHung is for a write that is left behind, and so never releases the connection.
func (c *connection) logHung() { c.log.Error("a write does not end, so the output is left open") }

// chain returns the target, its secondary, and so on.
func (t *target) chain() (chain []*target) {
	for ; t != nil; t = t.secondary {
		chain = append(chain, t)
	}
	return chain
}

// report logs and shows how a write went. retried says that its records had failed before.
func (t *target) report(err error, retried bool) {
	if err != nil {
		t.core.scope.Metrics.LastErrors.Set("output", t.Name, err)
	}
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
