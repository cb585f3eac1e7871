package pipeline

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/config"
	"sluice/internal/delivery"
	"sluice/internal/delivery/sender"
	"sluice/internal/inspect"
	"sluice/internal/record"
	"sluice/internal/stage/kubernetes"
	"sluice/internal/stage/throttle"
	"sluice/internal/storage/queue"
	"sluice/internal/storage/state"
	"sluice/internal/telemetry"
)

// Instance is a pipeline that runs. It has what outlives a change of the pipeline: the queues, the
// state folder and the metrics.
type Instance struct {
	id    string
	named bool // the configuration gives the id, which then names the state
	// fixed has a digest of each of fixedSettings, as it was at the start.
	fixed      map[string]string
	scope      telemetry.Scope
	kubernetes *kubernetes.Stage // nil without that setting

	// These are zero outside Fluent Bit.
	host        Host
	agent       *Agent
	watcher     *watcher
	stopMetrics func()

	root   state.Root   // "" if the state is in memory
	folder state.Folder // "" until it is known
	// These are set by open.
	lock    *os.File
	journal *state.Journal
	core    atomic.Pointer[delivery.Core]
	socket  *inspect.Server // nil without a folder

	taps   inspect.Taps
	bursts inspect.Bursts

	// mu guards what follows.
	mu      sync.Mutex
	current *generation
	// orphans are the stored queues, owned by no output, that this instance reports.
	orphans []string
	// unowned are the queues in memory of outputs that a change removed, by name.
	unowned map[string]*queue.Queue
}

func newInstance(p *Pipeline) *Instance {
	i := &Instance{
		id: p.ID(), named: p.HasID(), fixed: map[string]string{}, scope: p.scope, kubernetes: p.kubernetes,
		current: &generation{pipeline: p}, unowned: map[string]*queue.Queue{},
	}
	for _, key := range fixedSettings {
		i.fixed[key] = digest(p.settings.At.Key(key))
	}
	return i
}

// Start runs a pipeline outside Fluent Bit, with its queues in memory whatever state_dir says.
func (p *Pipeline) Start() (*Instance, error) {
	i := newInstance(p)
	return i, i.open(&carried{})
}

// open starts the instance on its state. It waits for no destination.
func (i *Instance) open(inherited *carried) (err error) {
	defer func() {
		if err != nil {
			i.releaseFolder()
		}
	}()
	p := i.pipeline()
	options := delivery.Options{Journal: state.NewJournal(), Reloading: i.host.Reloading, OnRemoved: i.keepBacklog}
	if i.root != "" {
		if err := i.openFolder(); err != nil {
			return err
		}
		options.Journal, options.QueueDir, options.Sync = i.journal, i.folder.Queue, i.host.SyncFull
	}
	if err := i.restoreThrottles(p, inherited.throttles); err != nil {
		return err
	}
	inherited.throttles = nil
	if err := i.openKubernetes(inherited); err != nil {
		return err
	}
	settings := p.deliverySettings()
	settings.Inherited = func(output string) *queue.Queue { return take(inherited.queues, output) }
	core, err := delivery.Open(settings, options, i.scope)
	if err != nil {
		return err
	}
	for name := range inherited.queues {
		i.keepBacklog(name, take(inherited.queues, name))
	}
	p.startStages()
	i.setGeneration(&generation{pipeline: p, outputs: core.Outputs()})
	i.scope.Metrics.SetRefresh(func() {
		core.RefreshGauges()
		i.scope.Metrics.OrphanedBytes.Set(float64(i.orphanedBytes()))
	})
	i.core.Store(core)
	i.startKubernetes(inherited)
	if i.watcher != nil {
		i.watcher.start()
	}
	if i.root != "" {
		i.serveSocket()
	}
	return nil
}

// restoreThrottles gives p's throttles the counts of those that they replace, or else the saved ones.
func (i *Instance) restoreThrottles(p *Pipeline, old map[string]*throttle.Throttle) error {
	for name, t := range p.throttles {
		if old[name] != nil {
			t.Inherit(old[name])
		}
		if i.root == "" {
			continue
		}
		if err := t.Persist(i.folder.Quotas(name)); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pipeline) deliverySettings() delivery.Settings {
	settings := delivery.Settings{FlushTimeout: p.settings.FlushTimeout, HoldLimit: int64(p.settings.HoldLimit)}
	for _, d := range p.outputs {
		settings.Destinations = append(settings.Destinations, d.Destination)
	}
	return settings
}

func (i *Instance) openFolder() (err error) {
	i.lock, err = i.folder.Lock()
	if err != nil {
		return err
	}
	if i.folder.Unnamed() {
		if err := i.folder.SetSection(i.section()); err != nil {
			return err
		}
	}
	returning := state.MayReturn
	if i.host.StoragePath != "" {
		returning = state.HostChunks(i.host.StoragePath)
	} else if i.host.StorageKnown {
		returning = state.NoneStored
	}
	i.journal, err = state.OpenJournal(i.folder.Journal(), i.host.SyncFull, returning)
	return err
}

func (i *Instance) releaseFolder() {
	if i.journal != nil {
		i.journal.Close()
	}
	if i.lock != nil {
		i.lock.Close()
	}
	i.journal, i.lock = nil, nil
}

// Flush processes a chunk and queues its records, on the terms of delivery.Outputs.Flush.
func (i *Instance) Flush(tag record.Tag, chunk []byte) bool {
	if i.core.Load() == nil {
		i.agent.Run()
	}
	if i.core.Load() == nil {
		return false
	}
	g := i.acquire()
	defer g.users.Done()
	return g.outputs.Flush(tag.Text, chunk, func(ctx context.Context, number uint64, trial bool) delivery.Processed {
		w := g.pipeline.read(ctx, tag, chunk)
		w.trial = trial
		w.readContainerLines(number)
		i.showToTaps(w)
		w.run()
		return w
	})
}

// Drain waits until the queues are empty, on the terms of delivery.Core.Drain.
func (i *Instance) Drain(ctx context.Context, patience time.Duration) error {
	return i.core.Load().Drain(ctx, patience)
}

// Close stops the instance. It returns the number of records that are lost with its queues in memory.
func (i *Instance) Close() (lost int) {
	_, lost = i.close(false)
	return lost
}

// close stops the instance. With keep, it returns the queues in memory that hold records.
func (i *Instance) close(keep bool) (kept map[string]*queue.Queue, lost int) {
	if i.socket != nil {
		i.socket.Close()
	}
	if i.watcher != nil {
		i.watcher.stop()
	}
	defer i.releaseFolder()
	defer i.pipeline().Close()
	i.closeKubernetes(keep)
	core := i.core.Load()
	if core == nil {
		return nil, 0
	}
	kept, lost = core.Close(keep)
	for name, q := range i.unowned {
		if keep {
			kept[name] = q
		} else {
			logLostAtExit(i.scope, name, q)
		}
	}
	return kept, lost
}

// OpenOutput starts one output alone, without stages or secondary, for sending it stored records.
// With a queueDir, it empties that queue. The caller closes the result, and then the pipeline.
func (p *Pipeline) OpenOutput(name, queueDir string) (*delivery.Core, error) {
	d := p.output(name)
	if d == nil {
		return nil, fmt.Errorf("no output is called %q%s", name, config.Hint(name, p.OutputNames()))
	}
	alone := d.Destination
	alone.Secondary, alone.DropOldest = "", false
	settings, options := p.deliverySettings(), delivery.Options{Journal: state.NewJournal()}
	settings.Destinations = []sender.Destination{alone}
	if queueDir != "" {
		options.QueueDir = func(string) string { return queueDir }
	}
	return delivery.Open(settings, options, p.scope)
}

// Scope returns the instance's log and metrics.
func (i *Instance) Scope() telemetry.Scope { return i.scope }
