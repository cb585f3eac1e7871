// Package delivery takes events from a flush to their destinations.
//
// A flush (flush.go) admits a chunk, and appends each output's events to that output's queue. From there,
// package sender takes them to the destination. The outputs can change meanwhile (outputs.go).
// docs/delivery.md states the promises.
package delivery

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/delivery/sender"
	"sluice/internal/storage/queue"
	"sluice/internal/storage/state"
	"sluice/internal/telemetry"
)

// Settings are what can change while a Core runs.
type Settings struct {
	Destinations []sender.Destination
	FlushTimeout time.Duration
	HoldLimit    int64
	// Inherited hands over the queue in memory that an earlier sender left for an output, or returns nil.
	// It may be nil itself.
	Inherited func(output string) *queue.Queue
}

// Options are what a Core has for life.
type Options struct {
	// QueueDir returns the folder of an output's queue. Without it, queues are in memory.
	QueueDir func(output string) string
	// Sync makes queues on disk survive a power cut.
	Sync bool
	// Journal is the instance's. It is closed by the caller, after the Core.
	Journal *state.Journal
	// Reloading reports whether Fluent Bit waits for its chunks in retry. It may be nil.
	Reloading func() bool
	// OnRemoved is called once the sender of an output that Configure removed has stopped, if it left
	// records. A queue in memory is given with it. It may be nil.
	OnRemoved func(output string, left *queue.Queue)
}

// Core delivers one instance's records. It is safe for concurrent use.
type Core struct {
	options Options
	scope   telemetry.Scope
	shared  *sender.Shared
	nextID  atomic.Uint64
	current atomic.Pointer[Outputs]

	journalLog              *telemetry.RateLimitedLog
	okSeconds, retrySeconds prometheus.Observer

	// changing lets one change of the senders happen at a time, and guards leaving.
	changing sync.Mutex
	// leaving are the senders of removed outputs, by name, while they still drain.
	leaving map[string]*sender.Sender

	mu sync.Mutex
	// unsaved are the chunks that were processed, but that a disk did not take: see Flush.
	unsaved map[state.Fingerprint][]*admitted
}

// Open opens the queues, and starts the outputs and their senders. It waits for no destination,
// and reads no backlog.
func Open(settings Settings, options Options, scope telemetry.Scope) (*Core, error) {
	c := &Core{
		options: options, scope: scope,
		journalLog:   scope.ErrorLog("cannot write the journal, so a crash may repeat a chunk"),
		okSeconds:    scope.Metrics.FlushDuration.WithLabelValues("ok"),
		retrySeconds: scope.Metrics.FlushDuration.WithLabelValues("retry"),
		leaving:      map[string]*sender.Sender{}, unsaved: map[state.Fingerprint][]*admitted{},
	}
	c.shared = &sender.Shared{
		Scope: scope, Memory: queue.NewBudget(0), QueueDir: options.QueueDir,
		Sync: options.Sync, Aborted: options.Journal.Aborted, Reloading: options.Reloading, OnTidy: c.noteSavedChunks,
	}
	c.nextID.Store(rand.Uint64() >> 1) // low enough never to wrap, which would cost MongoDB's index its order
	c.current.Store(&Outputs{core: c})
	if _, err := c.Configure(settings); err != nil {
		return nil, err
	}
	return c, nil
}

// Outputs returns the outputs of the latest settings.
func (c *Core) Outputs() *Outputs { return c.current.Load() }

// Status returns the state of each output.
func (c *Core) Status() (all []sender.Status) {
	for _, s := range c.Outputs().senders {
		all = append(all, s.Status())
	}
	return all
}

// AwaitLoaded waits until the backlog of earlier runs is counted, or the Core is closed, and returns
// the records that each output had.
func (c *Core) AwaitLoaded() map[string]int {
	found := map[string]int{}
	for _, s := range c.Outputs().senders {
		found[s.Name()] = s.AwaitLoaded()
	}
	return found
}

// Drain waits until the queues are empty. It gives up once nothing has left them for patience.
func (c *Core) Drain(ctx context.Context, patience time.Duration) error {
	for _, s := range c.Outputs().senders {
		since := time.Now()
		for !s.AwaitEmpty(100 * time.Millisecond) {
			if ctx.Err() != nil {
				return errors.New("interrupted")
			}
			if s.StalledFor(since) > patience {
				return errors.New("stopped waiting for an output")
			}
		}
	}
	return nil
}

// Close stops the senders, and closes the outputs and the queues. No flush may be running.
//
// With keep, queues in memory are returned for Settings.Inherited. Otherwise they get a last try, and
// then go to the secondaries. lost counts the records that are neither delivered nor kept.
func (c *Core) Close(keep bool) (kept map[string]*queue.Queue, lost int) {
	c.changing.Lock()
	senders := slices.AppendSeq(slices.Clone(c.Outputs().senders), maps.Values(c.leaving))
	clear(c.leaving)
	c.changing.Unlock()

	var stopping sync.WaitGroup
	for _, s := range senders {
		stopping.Add(1)
		c.scope.Go(func() {
			defer stopping.Done()
			s.Stop(keep || s.Queue().OnDisk())
		})
	}
	stopping.Wait()
	kept = map[string]*queue.Queue{}
	for _, s := range senders {
		left := s.Close()
		switch {
		case left == 0:
		case s.Queue().OnDisk():
			c.scope.Log.Error("stopping with records that the disk did not take; Fluent Bit still has their chunks", "output", s.Name(), "records", left)
		case keep:
			kept[s.Name()] = s.Queue()
		default:
			c.scope.Log.Error("stopping with records undelivered; they are lost, since the queue is in memory", "output", s.Name(), "records", left)
			lost += left
		}
	}
	c.noteSavedChunks()
	c.shared.Wait()
	return kept, lost
}

// RefreshGauges sets the gauges that are not kept up to date as records pass.
func (c *Core) RefreshGauges() {
	c.scope.Metrics.HeldBytes.Set(float64(c.shared.Memory.Used()))
	c.scope.Metrics.HoldLimit.Set(float64(c.shared.Memory.Limit()))
	for _, s := range c.Outputs().senders {
		s.RefreshGauges()
	}
}
