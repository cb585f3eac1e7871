package queue

import (
	"math/bits"
	"sync"
)

// Buffers are pooled by size, with four sizes for each power of two, so that at most a fifth of one is
// unused. Larger ones are rare, and are left to the collector.
const smallestBuffer, largestBuffer = 1 << 8, 1 << largestBufferBits

const largestBufferBits = 21

var buffers [largestBufferBits + 1][4]sync.Pool

// poolFor returns the pool of the smallest buffers that hold size bytes, and their capacity.
func poolFor(size int) (pool *sync.Pool, capacity int) {
	last := max(size, smallestBuffer) - 1
	shift := bits.Len(uint(last)) - 3
	return &buffers[shift+3][last>>shift&3], (last>>shift + 1) << shift
}

// GetBuffer returns an empty slice with room for size bytes.
func GetBuffer(size int) []byte {
	if size > largestBuffer {
		return make([]byte, 0, size)
	}
	pool, capacity := poolFor(size)
	if buffer, ok := pool.Get().(*[]byte); ok {
		return (*buffer)[:0]
	}
	return make([]byte, 0, capacity)
}

// PutBuffer takes a slice that nothing refers to any more.
func PutBuffer(buffer []byte) {
	if cap(buffer) > largestBuffer {
		return
	}
	if pool, capacity := poolFor(cap(buffer)); capacity == cap(buffer) {
		pool.Put(new(buffer))
	}
}
