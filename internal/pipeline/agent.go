package pipeline

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"sluice/internal/config"
	"sluice/internal/storage/state"
	"sluice/internal/telemetry"
	"sluice/internal/version"
)

// Agent starts and stops the instances of one Fluent Bit process. The zero Agent is ready.
type Agent struct {
	mu        sync.Mutex
	metrics   telemetry.Servers
	instances []*Instance
	// waiting are the instances that have started since the last Run.
	waiting []*Instance
	// unnamedLocks are held while a section without an Id uses that state_dir.
	unnamedLocks map[state.Root]*os.File
	// carried is what reloads have left in memory, oldest first.
	carried  []*carried
	lastGood lastGood
	// openLog is for the failures of Run, which each flush repeats.
	openLog *telemetry.RateLimitedLog
}

// DefaultID names a section without an Id by its number among the sluice sections, from 0.
func DefaultID(number int) string { return fmt.Sprintf("sluice.%d", number) }

// Start loads the instance that an [OUTPUT] section describes, or logs why not and returns nil.
// logs makes a log for a source such as output:sluice:web.
func (a *Agent) Start(keys config.Keys, host Host, logs func(source string) *slog.Logger) *Instance {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := a.load(newSource(keys), host, Options{
		DefaultID: DefaultID(len(a.instances)),
		Log:       func(id string) *slog.Logger { return logs("output:sluice:" + id) },
	})
	if i == nil {
		return nil
	}
	p := i.pipeline()
	if err := a.prepare(i); err != nil {
		p.scope.Log.Error(err.Error())
		i.Close()
		a.forget(i)
		return nil
	}
	a.instances = append(a.instances, i)
	a.waiting = append(a.waiting, i)
	p.scope.Log.Info("started", "version", version.String(), "routes", len(p.settings.Routes), "outputs", strings.Join(p.OutputNames(), ","))
	return i
}

// load returns the instance of a section. If its files are invalid, it logs why and tries the last good ones.
func (a *Agent) load(section source, host Host, options Options) *Instance {
	onDisk := section.load(newFiles(), options)
	onDisk.report.Log(onDisk.pipeline.scope.Log)
	chosen := onDisk
	if !onDisk.valid() {
		onDisk.pipeline.Close()
		chosen = a.lastGood.fallBack(section, section.likelyRoots(onDisk, host.StoragePath), options, true)
		if chosen.pipeline == nil {
			return nil
		}
	}
	p := chosen.pipeline
	if slices.ContainsFunc(a.instances, func(other *Instance) bool { return other.id == p.ID() }) {
		var clash config.Report
		clash.Add(config.Finding{Origin: p.settings.At.Key("id").Origin(), Setting: "id", Message: sameID(p.ID())})
		clash.Log(p.scope.Log)
		p.Close()
		return nil
	}
	i := newInstance(p)
	i.host, i.agent, i.stopMetrics = host, a, func() {}
	i.watcher = &watcher{instance: i, source: section, lastGood: &a.lastGood, inForce: chosen.files.withoutQuotaFiles(p), onDisk: onDisk.files}
	if !onDisk.valid() {
		p.scope.Log.Error("the configuration is invalid, so the last good one runs until it is mended")
	}
	if chosen.files.pipeline != nil {
		i.watcher.findings = onDisk.report.Err().Error()
		p.scope.Metrics.ConfigOK.Set(0)
	}
	return i
}

// prepare does all that can stop a start.
func (a *Agent) prepare(i *Instance) error {
	if address := i.pipeline().settings.MetricsListen; address != "" {
		stop, err := a.metrics.Serve(address, i.scope)
		if err != nil {
			return err
		}
		i.stopMetrics = stop
	}
	if err := a.prepareState(i); err != nil {
		return fmt.Errorf("state_dir: %w", err)
	}
	return nil
}

func (a *Agent) prepareState(i *Instance) error {
	root := i.pipeline().StateRoot(i.host.StoragePath)
	if root == "" {
		return nil
	}
	i.root = root
	if err := root.Prepare(); err != nil {
		return err
	}
	if i.named {
		i.folder = root.Named(i.id)
		return i.open(a.carriedFor(i.id))
	}
	if a.unnamedLocks[root] != nil {
		return nil
	}
	lock, err := root.LockUnnamed()
	if err != nil {
		return err
	}
	if a.unnamedLocks == nil {
		a.unnamedLocks = map[state.Root]*os.File{}
	}
	a.unnamedLocks[root] = lock
	return nil
}

// StateRoot returns the state folder in a Fluent Bit with that storage.path, or "" if there is none.
func (p *Pipeline) StateRoot(storagePath string) state.Root {
	return state.RootFor(string(p.settings.StateDir), storagePath)
}

// Run follows the Start of the last section. Only then is it known which stored state belongs to which
// section without an Id. An instance whose state cannot be opened refuses chunks, and each tries again.
func (a *Agent) Run() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.waiting) == 0 {
		return
	}
	a.assignFolders()
	inherited := a.assignCarried()
	var opened, failed []*Instance
	for _, i := range a.waiting {
		if i.core.Load() == nil {
			if err := i.open(inherited[i]); err != nil {
				a.logOpenFailure(i, err)
				failed = append(failed, i)
				continue
			}
		}
		opened = append(opened, i)
	}
	a.waiting = failed
	if len(opened) > 0 {
		a.report(opened)
	}
}

func (a *Agent) logOpenFailure(i *Instance, err error) {
	if a.openLog == nil {
		a.openLog = i.scope.ErrorLog("cannot open the state, so chunks wait in Fluent Bit")
	}
	a.openLog.Fail(err)
}

// Stop closes an instance, and frees its id, its state and its share of a metrics port.
func (a *Agent) Stop(i *Instance) {
	left := &carried{kubernetes: i.kubernetes}
	if i.named {
		left.id = i.id
	}
	keep := i.root == "" && i.host.Reloading != nil && i.host.Reloading()
	defer func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if keep {
			a.carried = append(a.carried, left)
		}
		a.forget(i)
	}()
	left.queues, _ = i.close(keep)
	left.section, left.throttles = i.section(), i.pipeline().throttles
	left.scope, left.load = i.scope, i.watcher.loader()
}

// Exit is called as the process ends. If that follows a reload whose new configuration did not start,
// the queues that it left in memory get the last try and the secondaries that a stop would have given them.
func (a *Agent) Exit() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range a.carried {
		c.finish()
	}
	a.carried = nil
}

func (a *Agent) forget(i *Instance) {
	i.stopMetrics()
	isThis := func(other *Instance) bool { return other == i }
	a.instances, a.waiting = slices.DeleteFunc(a.instances, isThis), slices.DeleteFunc(a.waiting, isThis)
	a.openLog = nil
	needsLock := func(other *Instance) bool { return other.root == i.root && !other.named }
	if lock := a.unnamedLocks[i.root]; lock != nil && !slices.ContainsFunc(a.instances, needsLock) {
		lock.Close()
		delete(a.unnamedLocks, i.root)
	}
}
