// Package delivery takes events from a flush to their destinations.
//
// A flush (flush.go) encodes each output's events as frames (frames.go) and appends them to that
// output's queue. The queue's sender (sender.go) decides which partition to write next, and where.
// A write (write.go) gives the events to the output, and removes from the queue those that are settled.
// docs/delivery.md states the promises.
package delivery

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/output"
	"sluice/internal/queue"
	"sluice/internal/state"
	"sluice/internal/telemetry"
)

// Destination is an output with the settings that all outputs have.
type Destination struct {
	Name   string
	Output output.Output
	// Secondary is another destination's name, or "". Secondaries must not form a cycle.
	Secondary      string
	SecondaryAfter time.Duration
	QueueLimit     int64
	DropOldest     bool
	// MetadataKey returns the body's key for the metadata of records that were meant for the named output.
	MetadataKey func(owner string) []byte
}

// Options configure a Core.
type Options struct {
	Destinations []Destination
	FlushTimeout time.Duration
	HoldLimit    int64
	// QueueDir returns the folder of an output's queue. Without it, queues are in memory.
	QueueDir func(output string) string
	// Sync makes queues on disk survive a power cut.
	Sync bool
	// Journal is the instance's. It is closed by the caller, after the Core.
	Journal *state.Journal
	// Inherited are the queues in memory that a reload left, by output. The Core takes their records,
	// and deletes those queues from the map.
	Inherited map[string]*queue.Queue
	// Reloading reports whether Fluent Bit waits for its chunks in retry. It may be nil.
	Reloading func() bool
}

// Core delivers one instance's records. It is safe for concurrent use.
type Core struct {
	options Options
	scope   telemetry.Scope
	memory  *queue.Budget
	senders []*sender // in the order of Options.Destinations
	nextID  atomic.Uint64

	journalLog              *telemetry.Trouble
	okSeconds, retrySeconds prometheus.Observer

	mu sync.Mutex
	// unsaved are the chunks that were processed, but that a disk did not take: see Flush.
	unsaved map[state.Fingerprint][]*admitted
}

// Open opens the queues, and starts the outputs and their senders. It waits for no destination,
// and reads no backlog.
func Open(options Options, scope telemetry.Scope) (*Core, error) {
	c := &Core{
		options: options, scope: scope, memory: queue.NewBudget(options.HoldLimit),
		journalLog:   scope.Trouble("cannot write the journal, so a crash may repeat a chunk"),
		okSeconds:    scope.Metrics.FlushDuration.WithLabelValues("ok"),
		retrySeconds: scope.Metrics.FlushDuration.WithLabelValues("retry"),
		unsaved:      map[state.Fingerprint][]*admitted{},
	}
	c.nextID.Store(rand.Uint64() >> 1) // low enough never to wrap, which would cost MongoDB's index its order
	targets := newTargets(options.Destinations, scope)
	for _, t := range targets {
		s, err := c.newSender(t)
		if err != nil {
			for _, opened := range c.senders {
				opened.queue.Close()
			}
			return nil, err
		}
		c.senders = append(c.senders, s)
	}
	for _, t := range targets {
		t.Output.Start()
	}
	for _, s := range c.senders {
		s.start(options.Inherited[s.name])
		delete(options.Inherited, s.name)
	}
	return c, nil
}

// Status is one output's state.
type Status struct {
	Name string
	queue.Stats
	Full bool
}

// Status returns the state of each output.
func (c *Core) Status() []Status {
	all := make([]Status, len(c.senders))
	for i, s := range c.senders {
		all[i] = Status{Name: s.name, Stats: s.queue.Stats(), Full: s.queue.Full() != nil && !s.queue.Empty()}
	}
	return all
}

// AwaitLoaded waits until the backlog of earlier runs is counted, or the Core is closed, and returns
// the records that each output had.
func (c *Core) AwaitLoaded() map[string]int {
	found := map[string]int{}
	for _, s := range c.senders {
		<-s.loaded
		found[s.name] = s.backlog
	}
	return found
}

// Drain waits until the queues are empty. It gives up once nothing has left them for patience.
func (c *Core) Drain(ctx context.Context, patience time.Duration) error {
	for _, s := range c.senders {
		progress, settled := time.Now(), s.settled.Load()
		for !s.await(100*time.Millisecond, s.queue.Empty) {
			if now := s.settled.Load(); now != settled {
				progress, settled = time.Now(), now
			}
			if ctx.Err() != nil {
				return errors.New("interrupted")
			}
			if time.Since(progress) > patience {
				return errors.New("stopped waiting for an output")
			}
		}
	}
	return nil
}

// Close stops the senders, and closes the outputs and the queues. No flush may be running.
//
// With keep, queues in memory are returned for Options.Inherited. Otherwise they get a last try, and
// then go to the secondaries. lost counts the records that are neither delivered nor kept.
func (c *Core) Close(keep bool) (kept map[string]*queue.Queue, lost int) {
	var stopping sync.WaitGroup
	for _, s := range c.senders {
		stopping.Add(1)
		c.scope.Go(func() {
			defer stopping.Done()
			s.stop(keep || s.queue.OnDisk())
		})
	}
	stopping.Wait()

	kept = map[string]*queue.Queue{}
	for _, s := range c.senders {
		left := s.queue.Close()
		switch {
		case left == 0:
		case s.queue.OnDisk():
			s.scope.Log.Error("stopping with records that the disk did not take; Fluent Bit still has their chunks", "records", left)
		case keep:
			kept[s.name] = s.queue
		default:
			s.scope.Log.Error("stopping with records undelivered; they are lost, since the queue is in memory", "records", left)
			lost += left
		}
	}
	c.noteSavedChunks()
	for _, s := range c.senders {
		t := s.chain[0]
		if t.writes.Load() > 0 {
			s.scope.Log.Error("a write does not end, so the output is left open")
			continue
		}
		_ = c.scope.Guard(func() error { t.Output.Close(); return nil }) // Guard has logged it
	}
	return kept, lost
}

// RefreshGauges sets the gauges that are not kept up to date as records pass.
func (c *Core) RefreshGauges() {
	c.scope.Metrics.HeldBytes.Set(float64(c.memory.Used()))
	c.scope.Metrics.HoldLimit.Set(float64(c.memory.Limit()))
	for i, status := range c.Status() {
		c.senders[i].metrics.show(status)
	}
}
