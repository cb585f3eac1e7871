package queue

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

const (
	// heapFactor is what a byte costs in real memory, since Go's collector lets the heap double.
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

// Buffers are pooled by size, in powers of two. Larger ones are rare, and are left to the collector.
const smallestBufferBits, largestBufferBits = 8, 21

var buffers [largestBufferBits + 1]sync.Pool

// GetBuffer returns an empty slice with room for size bytes.
func GetBuffer(size int) []byte {
	class := max(bits.Len(uint(max(size, 1)-1)), smallestBufferBits)
	if class > largestBufferBits {
		return make([]byte, 0, size)
	}
	if buffer, ok := buffers[class].Get().(*[]byte); ok {
		return (*buffer)[:0]
	}
	return make([]byte, 0, 1<<class)
}

// PutBuffer takes a slice that nothing refers to any more.
func PutBuffer(buffer []byte) {
	class := bits.Len(uint(cap(buffer))) - 1
	if class >= smallestBufferBits && class <= largestBufferBits && cap(buffer) == 1<<class {
		buffers[class].Put(&buffer)
	}
}
