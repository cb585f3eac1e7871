package pipeline

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"sluice/internal/config"
	"sluice/internal/delivery"
	"sluice/internal/kubernetes"
	"sluice/internal/queue"
	"sluice/internal/record"
	"sluice/internal/state"
	"sluice/internal/telemetry"
	"sluice/internal/throttle"
)

// Instance is a pipeline that runs: it has the queues, and whatever else outlives a flush.
type Instance struct {
	pipeline *Pipeline
	scope    telemetry.Scope
	host     Host
	// configFile is the section's Config_File, if it has one.
	configFile string
	// agent is nil outside Fluent Bit.
	agent       *Agent
	stopMetrics func()

	root   state.Root   // "" if the state is in memory
	folder state.Folder // "" until it is known
	// These are set by open, and core last.
	lock    *os.File
	journal *state.Journal
	core    atomic.Pointer[delivery.Core]

	// orphans are the stored queues, owned by no output, that this instance reports.
	orphans atomic.Pointer[[]string]
}

// carried is the state in memory that an instance leaves to the next at a reload.
type carried struct {
	id         string // "" for a section without an Id
	section    state.Section
	queues     map[string]*queue.Queue // by output
	throttles  map[string]*throttle.Throttle
	kubernetes *kubernetes.Stage
}

// Start runs a pipeline outside Fluent Bit, with its queues in memory whatever state_dir says.
func (p *Pipeline) Start() (*Instance, error) {
	i := &Instance{pipeline: p, scope: p.scope}
	return i, i.open(&carried{})
}

// open starts the instance on its state. It waits for no destination.
func (i *Instance) open(inherited *carried) (err error) {
	p := i.pipeline
	options := p.deliveryOptions()
	options.Inherited, options.Reloading = inherited.queues, i.host.Reloading
	for name, t := range p.throttles {
		if old := inherited.throttles[name]; old != nil {
			t.Inherit(old)
		}
	}
	inherited.throttles = nil
	defer func() {
		if err != nil {
			i.releaseFolder()
		}
	}()
	if i.root != "" {
		if err := i.openFolder(); err != nil {
			return err
		}
		options.Journal, options.QueueDir, options.Sync = i.journal, i.folder.Queue, i.host.SyncFull
	}
	if err := i.openKubernetes(inherited); err != nil {
		return err
	}
	core, err := delivery.Open(options, i.scope)
	if err != nil {
		return err
	}
	p.startStages()
	i.scope.Metrics.SetRefresh(func() {
		core.RefreshGauges()
		i.scope.Metrics.OrphanedBytes.Set(float64(i.orphanedBytes()))
	})
	inherited.kubernetes = nil
	if p.kubernetes != nil {
		p.kubernetes.Start(i.emitter(core))
	}
	i.core.Store(core)
	return nil
}

func (p *Pipeline) deliveryOptions() delivery.Options {
	options := delivery.Options{FlushTimeout: p.settings.FlushTimeout, HoldLimit: int64(p.settings.HoldLimit), Journal: state.NewJournal()}
	for _, d := range p.outputs {
		options.Destinations = append(options.Destinations, d.Destination)
	}
	return options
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
	if err != nil {
		return err
	}
	for name, t := range i.pipeline.throttles {
		if err := t.Persist(i.folder.Quotas(name)); err != nil {
			return err
		}
	}
	return nil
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

// Flush processes a chunk and queues its records, on the terms of delivery.Core.Flush.
func (i *Instance) Flush(tag record.Tag, chunk []byte) bool {
	if i.core.Load() == nil {
		i.agent.Run()
	}
	core := i.core.Load()
	if core == nil {
		return false
	}
	return core.Flush(tag.Text, chunk, func(ctx context.Context, number uint64, trial bool) delivery.Processed {
		w := i.pipeline.read(ctx, tag, chunk)
		w.trial = trial
		w.readContainerLines(number)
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
	defer i.releaseFolder()
	defer i.pipeline.Close()
	i.closeKubernetes(keep)
	if core := i.core.Load(); core != nil {
		return core.Close(keep)
	}
	return nil, 0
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
	options := p.deliveryOptions()
	options.Destinations = []delivery.Destination{alone}
	if queueDir != "" {
		options.QueueDir = func(string) string { return queueDir }
	}
	return delivery.Open(options, p.scope)
}
