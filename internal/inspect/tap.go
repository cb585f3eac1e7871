package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxTaps = 8
	// tapMemory is what a tap's waiting batches may take. Past it, records are skipped.
	tapMemory = 8 << 20
	// restFactor is how many times as long as it has worked a tap then rests, which holds it to a
	// quarter of a core. Time spent waiting for the client is no work.
	restFactor   = 3
	shortestRest = 10 * time.Millisecond
	longestRest  = time.Second
)

// Taps are those of one instance. The zero Taps is ready, and it is safe for concurrent use.
type Taps struct {
	mu     sync.Mutex // for changes
	active atomic.Pointer[[]*Tap]
}

// Active returns the taps, for the cost of one atomic load. The slice must not be changed.
func (t *Taps) Active() []*Tap {
	if active := t.active.Load(); active != nil {
		return *active
	}
	return nil
}

func (t *Taps) add(filter Filter) (*Tap, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.Active()) == maxTaps {
		return nil, fmt.Errorf("the agent has %d taps already", maxTaps)
	}
	tap := &Tap{Filter: filter, wake: make(chan struct{}, 1)}
	t.active.Store(new(append(slices.Clone(t.Active()), tap)))
	return tap, nil
}

func (t *Taps) remove(tap *Tap) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.active.Store(new(slices.DeleteFunc(slices.Clone(t.Active()), func(other *Tap) bool { return other == tap })))
}

// Tap takes records from flushes to one client. None of its exported methods waits for the client.
type Tap struct {
	Filter
	size, skipped atomic.Int64
	wake          chan struct{} // has a token if there may be something to send

	mu      sync.Mutex // never held for more than a change of waiting
	waiting []*Batch
}

// HasRoom reports whether another batch may be given to Put.
func (t *Tap) HasRoom() bool { return t.size.Load() < tapMemory }

// Put takes over a batch.
func (t *Tap) Put(batch *Batch) {
	t.size.Add(int64(batch.Size()))
	t.mu.Lock()
	t.waiting = append(t.waiting, batch)
	t.mu.Unlock()
	t.notify()
}

// Skip counts records that the filter chose, and that there was no room for.
func (t *Tap) Skip(records int) {
	if records > 0 {
		t.skipped.Add(int64(records))
		t.notify()
	}
}

func (t *Tap) notify() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// take returns the oldest batch, or nil.
func (t *Tap) take() *Batch {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waiting) == 0 {
		return nil
	}
	batch := t.waiting[0]
	t.waiting[0] = nil
	t.waiting = t.waiting[1:]
	t.size.Add(-int64(batch.Size()))
	return batch
}

// discard skips the batches that wait, and returns the skipped records that the client has not been told of.
func (t *Tap) discard() int64 {
	for batch := t.take(); batch != nil; batch = t.take() {
		t.Skip(len(batch.Fates))
	}
	return t.skipped.Swap(0)
}

// next returns the next message, which is empty if there is nothing to say.
func (t *Tap) next() Message {
	message := Message{Batch: t.take(), Skipped: t.skipped.Swap(0)}
	if batch := message.Batch; batch != nil && batch.Conceal != nil && !batch.Conceal(batch) {
		message.Batch = nil
		message.Skipped += int64(len(batch.Fates))
	}
	return message
}

// send writes messages until ctx ends.
func (t *Tap) send(ctx context.Context, out io.Writer) error {
	var line bytes.Buffer
	var rest time.Duration
	for ctx.Err() == nil {
		started := time.Now()
		message := t.next()
		if message == (Message{}) {
			t.await(ctx)
			continue
		}
		line.Reset()
		if err := json.NewEncoder(&line).Encode(message); err != nil {
			return err
		}
		rest += restFactor * time.Since(started)
		if _, err := line.WriteTo(out); err != nil {
			return err
		}
		if rest >= shortestRest {
			pause(ctx, min(rest, longestRest))
			rest = 0
		}
	}
	return nil
}

func (t *Tap) await(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-t.wake:
	}
}
