package mongotail

import (
	"context"
	"sync"
	"time"
)

const (
	// batchSize keeps Fluent Bit's chunks near their usual 2 MB: it never splits what it is given
	// at once, and receivers refuse much larger ones.
	batchSize = 512 << 10
	// readAhead is how much is read before Fluent Bit asks for it.
	readAhead = 4 << 20
)

// batch is a run of entries, perhaps of none, and the position after it.
type batch struct {
	entries []byte
	count   int64
	after   position
}

// freeEntries has the memory of confirmed batches. Without it the heap would shrink and grow with each round.
var freeEntries = sync.Pool{New: func() any { return new([batchSize]byte) }}

// release gives up the entries, which will not be appended again.
func (b *batch) release() {
	if cap(b.entries) == batchSize {
		freeEntries.Put((*[batchSize]byte)(b.entries[:batchSize]))
	}
	b.entries = nil
}

// buffer carries entries from the reading goroutine to the host's thread, and holds the reader back.
type buffer struct {
	mu      sync.Mutex
	batches []*batch
	size    int

	added, removed chan struct{}
}

func newBuffer() *buffer {
	return &buffer{added: make(chan struct{}, 1), removed: make(chan struct{}, 1)}
}

// add copies in an entry, or only a position if entry is nil. It waits while the buffer is full.
func (b *buffer) add(ctx context.Context, entry []byte, after position) error {
	for !b.tryAdd(entry, after) {
		select {
		case <-b.removed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	signal(b.added)
	return nil
}

func (b *buffer) tryAdd(entry []byte, after position) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size >= readAhead {
		return false
	}
	if len(b.batches) == 0 {
		b.batches = append(b.batches, &batch{})
	} else if len(b.batches[len(b.batches)-1].entries)+len(entry) > batchSize {
		b.batches = append(b.batches, &batch{entries: freeEntries.Get().(*[batchSize]byte)[:0]})
	}
	last := b.batches[len(b.batches)-1]
	last.entries = append(last.entries, entry...)
	last.after = after
	b.size += len(entry)
	if entry != nil {
		last.count++
	}
	return true
}

// full reports whether the reader is being held back.
func (b *buffer) full() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size >= readAhead
}

// take removes the oldest batch, or returns nil. It first waits up to wait for a whole one.
func (b *buffer) take(wait time.Duration) *batch {
	timeUp := time.After(wait)
	for {
		// Only the newest batch can still grow.
		if whole := b.takeOfAtLeast(2); whole != nil {
			return whole
		}
		select {
		case <-b.added:
		case <-timeUp:
			return b.takeOfAtLeast(1)
		}
	}
}

// takeOfAtLeast removes the oldest batch if there are at least count, and otherwise returns nil.
func (b *buffer) takeOfAtLeast(count int) *batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.batches) < count {
		return nil
	}
	first := b.batches[0]
	b.batches[0] = nil
	b.batches = b.batches[1:]
	b.size -= len(first.entries)
	signal(b.removed)
	return first
}

// signal wakes whoever waits on a channel with room for one, now or later.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
