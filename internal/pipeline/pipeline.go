// Package pipeline builds the stages from a configuration and runs chunks through them.
// The plugin and the command both use it.
package pipeline

import (
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/config"
	"sluice/internal/record"
	"sluice/internal/stage/kubernetes"
	"sluice/internal/stage/process"
	"sluice/internal/stage/route"
	"sluice/internal/stage/throttle"
	"sluice/internal/telemetry"
)

// Pipeline is a loaded configuration: its stages, and its outputs before they start. An Instance runs it.
type Pipeline struct {
	settings Settings
	scope    telemetry.Scope
	saved    bool // see Options

	kubernetes    *kubernetes.Stage // nil without the setting
	top           stage
	router        *route.Router
	routes        []*branch // in the router's order, then the default route
	defaultRoute  int       // -1 if what no route takes is dropped
	outputs       []*configuredOutput
	outputsByName map[string]int // their numbers
	hints         int            // see hint
	unrouted      prometheus.Counter
	damage        *telemetry.RateLimitedLog

	shared    *process.Shared
	throttles map[string]*throttle.Throttle // by name
	passes    passPool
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
	// Scope, if set, is that of an earlier pipeline, whose log and metrics this one goes on with.
	Scope *telemetry.Scope
	// running is the pipeline that this one is to replace, if any.
	running *Pipeline
	// Now, if set, replaces the clock that quotas read.
	Now func() time.Time
	// Saved says that the records come from a file output's lines, and so may hold processors' dates.
	Saved bool
}

// Load builds a pipeline, reporting every finding on root's report. If that then has an error, the
// pipeline may only be closed. Loading touches no network and starts nothing.
func Load(root config.Node, options Options) *Pipeline {
	p := &Pipeline{saved: options.Saved, outputsByName: map[string]int{}, throttles: map[string]*throttle.Throttle{}}
	withIncludes(root).Decode(&p.settings)
	if p.settings.ID == "" {
		p.settings.ID = options.DefaultID
	}
	if options.Scope != nil {
		p.scope = *options.Scope
	} else {
		p.scope = telemetry.NewScope(p.settings.ID, options.Log(p.settings.ID))
	}
	if options.Now != nil {
		p.scope.Now = options.Now
	}
	p.unrouted = p.scope.Metrics.Dropped.WithLabelValues(telemetry.DroppedByDefaultRoute)
	p.damage = p.scope.WarningLog("unreadable input is being delivered under " + record.BrokenKey)
	p.shared = process.NewShared(p.scope, p.settings.GeoIPData)
	p.checkMetricsAddress()
	p.buildOutputs()
	p.buildKubernetes(options.running)
	p.top = p.buildStage(p.settings.Throttle, p.settings.Processors, "top", "processors")
	p.buildRoutes()
	p.checkReads()
	p.maskGroupNames()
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
		p.throttles[throttleName] = s.throttle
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
		p.settings.At.Key("id").Errorf("%s", sameID(p.ID()))
	}
}

func sameID(id string) string {
	return fmt.Sprintf("another instance is called %q too; give each its own Id", id)
}

// Scope returns the instance's log and metrics.
func (p *Pipeline) Scope() telemetry.Scope { return p.scope }

// startStages begins the background work of the throttles and the processors.
func (p *Pipeline) startStages() {
	p.shared.Start()
	for _, t := range p.throttles {
		t.Start()
	}
}

// Close frees what Load read, and ends the background work of the stages. An Instance closes its pipeline.
func (p *Pipeline) Close() {
	for _, t := range p.throttles {
		t.Close()
	}
	p.shared.Close()
}
