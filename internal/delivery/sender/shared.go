// Package sender empties one output's queue. It decides which partition to write next, and where
// (schedule.go), gives the events to the output, and removes those that are settled (write.go).
// All retrying happens here.
package sender

import (
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/storage/queue"
	"sluice/internal/telemetry"
)

// Shared is what the senders of one instance have in common.
type Shared struct {
	Scope  telemetry.Scope
	Memory *queue.Budget
	// QueueDir returns the folder of an output's queue. Without it, queues are in memory.
	QueueDir func(output string) string
	// Sync, Aborted and Reloading are the queues' Sync, Aborted and Urgent.
	Sync      bool
	Aborted   func(chunk uint64) bool
	Reloading func() bool
	// OnTidy is called about once a second while a queue has records. No lock is held.
	OnTidy func()

	flushTimeout atomic.Int64
	background   sync.WaitGroup
}

// FlushTimeout returns the time after which a write without an answer counts as failing.
func (c *Shared) FlushTimeout() time.Duration { return time.Duration(c.flushTimeout.Load()) }

// SetFlushTimeout changes that time.
func (c *Shared) SetFlushTimeout(timeout time.Duration) { c.flushTimeout.Store(int64(timeout)) }

// Go runs work in a guarded goroutine, which Wait waits for.
func (c *Shared) Go(work func()) {
	c.background.Add(1)
	c.Scope.Go(func() {
		defer c.background.Done()
		work()
	})
}

// Wait returns once the work given to Go has ended, and with it every output that was released.
func (c *Shared) Wait() { c.background.Wait() }
