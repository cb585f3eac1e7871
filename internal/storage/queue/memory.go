package queue

import (
	"sync/atomic"
)

const (
	// heapFactor is what a byte costs in real memory, since Go's collector lets the heap grow to as much as twice what is in use.
	heapFactor = 2
	// entryOverhead is an Entry with the pointers to it.
	entryOverhead = 256
	// largestCache bounds the uncompressed frames that a queue keeps for a sender that is caught up.
	largestCache = 16 << 20
)

// Budget is the memory that some queues and their senders share. It is safe for concurrent use.
type Budget struct{ limit, used atomic.Int64 }

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int64) *Budget {
	b := new(Budget)
	b.SetLimit(limit)
	return b
}

// SetLimit changes the limit.
func (b *Budget) SetLimit(limit int64) { b.limit.Store(limit) }

// Add charges bytes, or with a negative number frees them.
func (b *Budget) Add(bytes int64) { b.used.Add(bytes) }

// Limit returns the limit.
func (b *Budget) Limit() int64 { return b.limit.Load() }

// Used returns what is charged.
func (b *Budget) Used() int64 { return b.used.Load() }

// Free returns what is left, which is negative past the limit.
func (b *Budget) Free() int64 { return b.Limit() - b.Used() }

// charge is an entry's part in its queue's totals.
type charge struct{ memory, cached, bytes int64 }

// recharge brings the totals in line with what an entry now holds.
func (q *Queue) recharge(e *Entry) {
	var now charge
	if !e.gone {
		now.cached = heapFactor * int64(cap(e.cache))
		now.memory = now.cached + heapFactor*int64(entryOverhead+cap(e.packed))
		switch {
		case e.segment != nil:
			now.bytes = e.length
		case e.packed != nil:
			now.bytes = int64(len(e.packed))
		default:
			now.bytes = int64(len(e.cache))
		}
	}
	q.options.Memory.Add(now.memory - e.charged.memory)
	q.memory += now.memory - e.charged.memory
	q.cached += now.cached - e.charged.cached
	q.bytes += now.bytes - e.charged.bytes
	e.charged = now
}

func (q *Queue) hasCacheRoom() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.cached < min(largestCache, q.options.Memory.Free()/4)
}
