package pipeline

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"sluice/internal/config"
	"sluice/internal/telemetry"
	"sluice/internal/version"
)

// Agent starts and stops the instances of one Fluent Bit process. The zero Agent is ready.
type Agent struct {
	mu      sync.Mutex
	metrics telemetry.Servers
	running map[*Pipeline]func() // each with what stops serving its metrics
}

// Start runs the instance that an [OUTPUT] section describes, or logs why not and returns nil.
// logs makes a log for a source such as output:sluice:web.
func (a *Agent) Start(keys config.Keys, _ Host, logs func(source string) *slog.Logger) *Pipeline {
	a.mu.Lock()
	defer a.mu.Unlock()
	var report config.Report
	p := Load(FromKeys(&report, config.Origin{}, keys), Options{DefaultID: fmt.Sprintf("sluice.%d", len(a.running)), Log: func(id string) *slog.Logger {
		return logs("output:sluice:" + id)
	}})
	for other := range a.running {
		p.RejectSameID(other)
	}
	report.Log(p.scope.Log)
	if report.Err() != nil {
		p.Close()
		return nil
	}
	stopMetrics := func() {}
	if address := p.settings.MetricsListen; address != "" {
		var err error
		if stopMetrics, err = a.metrics.Serve(address, p.scope); err != nil {
			p.scope.Log.Error(err.Error())
			p.Close()
			return nil
		}
	}
	p.Start()
	if a.running == nil {
		a.running = map[*Pipeline]func(){}
	}
	a.running[p] = stopMetrics
	p.scope.Log.Info("started", "version", version.String(), "routes", len(p.settings.Routes), "outputs", strings.Join(p.OutputNames(), ","))
	return p
}

// Run follows the Start of the last section, and precedes the first flush.
func (a *Agent) Run() {}

// Stop closes an instance, and frees its id and its share of a metrics port.
func (a *Agent) Stop(p *Pipeline) {
	defer func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.running[p]()
		delete(a.running, p)
	}()
	p.Close()
}

// Instance is a pipeline that runs.
type Instance = Pipeline
