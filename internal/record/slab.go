package record

import "unsafe"

const (
	blockBytes = 64 << 10
	// keptBlocks bounds what a slab retains after an unusually large chunk.
	keptBlocks = 128
)

// slab hands out pieces of large blocks, and takes them all back at once.
type slab[T any] struct {
	blocks [][]T
	used   int // blocks handed out from
	free   []T // the rest of the last of them
}

// take returns an empty slice with room for exactly n elements.
func (s *slab[T]) take(n int) []T {
	if n > len(s.free) {
		var element T
		blockLen := blockBytes / int(unsafe.Sizeof(element))
		if n > blockLen/4 {
			return make([]T, 0, n)
		}
		if s.used == len(s.blocks) {
			s.blocks = append(s.blocks, make([]T, blockLen))
		}
		s.free = s.blocks[s.used]
		s.used++
	}
	piece := s.free[:0:n]
	s.free = s.free[n:]
	return piece
}

func (s *slab[T]) one() *T { return &s.take(1)[:1][0] }

// reset clears what was used, so that an idle slab keeps no chunk alive.
func (s *slab[T]) reset() {
	for i, block := range s.blocks[:s.used] {
		if i == s.used-1 {
			block = block[:len(block)-len(s.free)]
		}
		clear(block)
	}
	if len(s.blocks) > keptBlocks {
		clear(s.blocks[keptBlocks:])
		s.blocks = s.blocks[:keptBlocks]
	}
	s.used, s.free = 0, nil
}
