package sender

import (
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/output"
	"sluice/internal/telemetry"
)

// Destination is an output with the settings that all outputs have.
type Destination struct {
	Name string
	// Output is started by NewTargets, unless it is that of an earlier Destination with this name.
	Output output.Output
	// Secondary is another destination's name, or "". Secondaries must not form a cycle.
	Secondary      string
	SecondaryAfter time.Duration
	QueueLimit     int64
	DropOldest     bool
	// MetadataKey returns the body's key for the metadata of records that were meant for the named output.
	MetadataKey func(owner string) []byte
}

// Target is a destination as writes see it. Its own sender writes to it, and so do the senders whose
// secondary it is.
type Target struct {
	Destination
	secondary *Target
	*connection
}

// connection is an output that has started. Targets share it for as long as its settings stay the same.
type connection struct {
	shared *Shared
	output output.Output
	log    *slog.Logger
	// users counts the senders and the writes that have it. It closes with the last.
	users atomic.Int32

	up                  prometheus.Gauge
	downLog, refusalLog *telemetry.RateLimitedLog
}

// NewTargets starts those of the destinations' outputs that are not among the old.
func (c *Shared) NewTargets(destinations []Destination, old []*Target) []*Target {
	targets := make([]*Target, len(destinations))
	byName := map[string]*Target{}
	for i, d := range destinations {
		targets[i] = &Target{Destination: d}
		if same := slices.IndexFunc(old, func(t *Target) bool { return t.Name == d.Name && t.Output == d.Output }); same >= 0 {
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

func (c *Shared) connect(d Destination) *connection {
	scope := c.Scope.With("output", d.Name)
	up := scope.Metrics.OutputUp.WithLabelValues(d.Name)
	up.Set(1)
	d.Output.Start()
	return &connection{
		shared: c, output: d.Output, log: scope.Log, up: up,
		downLog:    scope.ErrorLog("output is down; its records will be retried"),
		refusalLog: scope.ErrorLog("output refuses some records; they will be retried"),
	}
}

// Hold keeps the output open until Release.
func (c *connection) Hold() { c.users.Add(1) }

// Release closes the output, in the background, if nobody else holds it.
func (c *connection) Release() {
	if c.users.Add(-1) == 0 {
		c.shared.Go(c.output.Close)
	}
}

// logHung is for a write that is left behind, and so never releases the connection.
func (c *connection) logHung() { c.log.Error("a write does not end, so the output is left open") }

// Chain returns the target, its secondary, and so on.
func (t *Target) Chain() (chain []*Target) {
	for ; t != nil; t = t.secondary {
		chain = append(chain, t)
	}
	return chain
}

// report logs and shows how a write went. retried says that its records had failed before.
func (t *Target) report(err error, retried bool) {
	if err != nil {
		t.shared.Scope.Metrics.LastErrors.Set("output", t.Name, err)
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
