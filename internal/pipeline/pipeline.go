// Package pipeline builds the stages from a configuration and runs chunks through them.
// The plugin and the command both use it.
package pipeline

import (
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/config"
	"sluice/internal/delivery"
	"sluice/internal/process"
	"sluice/internal/record"
	"sluice/internal/route"
	"sluice/internal/telemetry"
	"sluice/internal/throttle"
)

// Pipeline is one instance.
type Pipeline struct {
	settings Settings
	scope    telemetry.Scope
	saved    bool // see Options

	top          stage
	router       *route.Router
	routes       []*branch // in the router's order, then the default route
	defaultRoute int       // -1 if what no route takes is dropped
	outputs      []*destination
	unrouted     prometheus.Counter
	damage       *telemetry.Trouble

	shared    *process.Shared
	throttles []*throttle.Throttle
	plans     planPool
	core      *delivery.Core
}

// stage is a throttle and the processors after it: the top level's, or a route's.
type stage struct {
	throttle   *throttle.Throttle // nil if there is none
	reemitTo   []int              // nil for the usual outputs
	processors *process.Chain
}

// Options are what a pipeline needs besides its configuration.
type Options struct {
	// DefaultID names the instance if its configuration does not.
	DefaultID string
	// Log makes the log of the instance with that id.
	Log func(id string) *slog.Logger
	// Now, if set, replaces the clock that quotas read.
	Now func() time.Time
	// Saved says that the records come from a file output's lines, and so may hold processors' dates.
	Saved bool
}

// Load builds a pipeline, reporting every finding on root's report. If that then has an error, the
// pipeline may only be closed. Loading touches no network and starts nothing.
func Load(root config.Node, options Options) *Pipeline {
	p := &Pipeline{saved: options.Saved}
	root.Decode(&p.settings)
	if p.settings.ID == "" {
		p.settings.ID = options.DefaultID
	}
	p.scope = telemetry.NewScope(p.settings.ID, options.Log(p.settings.ID))
	if options.Now != nil {
		p.scope.Now = options.Now
	}
	p.unrouted = p.scope.Metrics.Dropped.WithLabelValues(telemetry.DroppedByDefaultRoute)
	p.damage = p.scope.Nuisance("unreadable input is being delivered under " + record.BrokenKey)
	p.shared = process.NewShared(p.scope, p.settings.GeoIPData)
	p.checkMetricsAddress()
	p.buildOutputs()
	p.top = p.buildStage(p.settings.Throttle, p.settings.Processors, "top", "processors")
	p.buildRoutes()
	p.warnOfUnusedOutputs()
	return p
}

func (p *Pipeline) checkMetricsAddress() {
	address := &p.settings.MetricsListen
	if on, err := config.ParseBool(*address); *address == "" || err == nil && !on {
		*address = ""
		return
	}
	_, port, _ := net.SplitHostPort(*address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		p.settings.At.Key("metrics_listen").Errorf("%q is not an address such as 127.0.0.1:2021, or :2021 for every interface", *address)
	}
}

func (p *Pipeline) buildStage(quotas *throttle.Settings, steps []config.Node, throttleName, chainName string) stage {
	s := stage{processors: process.Build(steps, chainName, p.shared)}
	if quotas != nil {
		s.throttle = quotas.Build(throttleName, p.scope)
		s.reemitTo = p.outputNumbers(quotas.ReemitTo, quotas.At.Key("reemit_to"))
		p.throttles = append(p.throttles, s.throttle)
		for _, number := range s.reemitTo {
			p.outputs[number].reserved = true
		}
	}
	return s
}

// ID returns the instance's name.
func (p *Pipeline) ID() string { return p.settings.ID }

// RejectSameID reports an error if another instance of the process has this one's id,
// since their metrics could not be told apart.
func (p *Pipeline) RejectSameID(other *Pipeline) {
	if p.ID() == other.ID() {
		p.settings.At.Key("id").Errorf("another instance is called %q too; give each its own Id", p.ID())
	}
}

// Scope returns the instance's log and metrics.
func (p *Pipeline) Scope() telemetry.Scope { return p.scope }

// Start begins the background work. It does not wait for any destination.
func (p *Pipeline) Start() {
	p.shared.Start()
	for _, t := range p.throttles {
		t.Start()
	}
	options := delivery.Options{Stages: planner{p}, FlushTimeout: p.settings.FlushTimeout, HoldLimit: int64(p.settings.HoldLimit)}
	for _, d := range p.outputs {
		d.Output.Start()
		options.Destinations = append(options.Destinations, d.Destination)
	}
	p.core = delivery.New(options, p.scope)
}

// Flush delivers a chunk, on the terms of delivery.Core.Flush. It follows Start.
func (p *Pipeline) Flush(tag record.Tag, chunk []byte) (settled bool) {
	return p.core.Flush(tag, chunk)
}

// Close frees what Load read and ends what Start began, if it was called.
// It returns the number of records that stay undelivered.
func (p *Pipeline) Close() (undelivered int) {
	if p.core != nil {
		undelivered = p.core.Close()
	}
	for _, t := range p.throttles {
		t.Close()
	}
	p.shared.Close()
	return undelivered
}
