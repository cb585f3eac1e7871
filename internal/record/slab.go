package record

import (
	"slices"
	"unsafe"
)

const (
	// A block has blockBytes, or room for four pieces that are too large for that.
	blockBytes = 64 << 10
	// Pieces over largestPiece are rare, and are left to the collector.
	largestPiece = 1 << 20
	// keptBytes bounds what a slab retains after an unusually large chunk.
	keptBytes = 8 << 20
)

// slab hands out pieces of large blocks, and takes them all back at once.
type slab[T any] struct {
	blocks [][]T
	used   int // blocks handed out from
	block  []T // the last of them
	next   int // where its free part starts
}

// take returns an empty slice with room for exactly n elements.
func (s *slab[T]) take(n int) []T {
	if n > len(s.block)-s.next {
		if n > s.elementsIn(largestPiece) {
			return make([]T, 0, n)
		}
		s.startBlock(n)
	}
	start := s.next
	s.next += n
	return s.block[start:start:s.next]
}

func (s *slab[T]) elementsIn(bytes int) int {
	var element T
	return bytes / int(unsafe.Sizeof(element))
}

// startBlock moves on to a block with room for at least n elements.
func (s *slab[T]) startBlock(n int) {
	unused := s.blocks[s.used:]
	i := slices.IndexFunc(unused, func(block []T) bool { return len(block) >= n })
	if i < 0 {
		i = len(unused)
		s.blocks = append(s.blocks, make([]T, max(s.elementsIn(blockBytes), 4*n)))
		unused = s.blocks[s.used:]
	}
	unused[0], unused[i] = unused[i], unused[0]
	s.block, s.next = unused[0], 0
	s.used++
}

func (s *slab[T]) one() *T {
	if s.next == len(s.block) {
		s.startBlock(1)
	}
	s.next++
	return &s.block[s.next-1]
}

// reset clears what was used, so that an idle slab keeps no chunk alive.
func (s *slab[T]) reset() {
	for i, block := range s.blocks[:s.used] {
		if i == s.used-1 {
			block = block[:s.next]
		}
		clear(block)
	}
	s.used, s.block, s.next = 0, nil, 0
	room := s.elementsIn(keptBytes)
	for i, block := range s.blocks {
		room -= len(block)
		if room < 0 {
			s.blocks = slices.Delete(s.blocks, i, len(s.blocks))
			break
		}
	}
}
