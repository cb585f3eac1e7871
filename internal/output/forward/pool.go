package forward

import "sync"

// largestPooledSlice bounds, in items, the scratch slices that are kept for another Write.
const largestPooledSlice = 1 << 17

// slicePool keeps scratch slices between Writes. The garbage collector empties it when they stop.
type slicePool[T any] struct{ pool sync.Pool }

func (p *slicePool[T]) take() *[]T {
	if slice, ok := p.pool.Get().(*[]T); ok {
		return slice
	}
	return new([]T)
}

// release drops a slice that one unusual Write grew past largest.
func (p *slicePool[T]) release(slice *[]T, largest int) {
	if cap(*slice) <= largest {
		p.pool.Put(slice)
	}
}
