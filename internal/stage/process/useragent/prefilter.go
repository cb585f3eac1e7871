package useragent

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"sluice/internal/match/regex"
)

const (
	prefixLength = 2
	buckets      = 1 << 12
	headLength   = 8
)

// prefilter finds, in one pass over a header, which of the literals that the rules require are
// there. That leaves a handful of the thousand and more rules to try.
type prefilter struct {
	byPrefix [buckets][]literal
	sets     int32
}

// literal is a folded text, with the sets that it is a member of.
type literal struct {
	text string
	sets []int32
	// head holds the text's first bytes, and mask the bits that they fill. Comparing them rules most literals out.
	head, mask uint64
}

func bucket(first, second byte) int { return (int(first)<<6 ^ int(second)) % buckets }

// headOf returns a text's first bytes as a number, with zeros for those that it lacks.
func headOf(text []byte) uint64 {
	var head [headLength]byte
	copy(head[:], text)
	return binary.LittleEndian.Uint64(head[:])
}

// add registers sets of literals and returns their numbers. It leaves out a set that has a literal
// too short to index, which only lets more headers through.
func (f *prefilter) add(sets [][]string) (numbers []int32) {
	for _, set := range sets {
		if slices.ContainsFunc(set, func(text string) bool { return len(text) < prefixLength }) {
			continue
		}
		for _, text := range set {
			entry := f.entry(text)
			entry.sets = append(entry.sets, f.sets)
		}
		numbers = append(numbers, f.sets)
		f.sets++
	}
	return numbers
}

func (f *prefilter) entry(text string) *literal {
	literals := &f.byPrefix[bucket(text[0], text[1])]
	i := slices.IndexFunc(*literals, func(l literal) bool { return l.text == text })
	if i < 0 {
		i = len(*literals)
		mask := ^uint64(0) >> (64 - 8*min(len(text), headLength))
		*literals = append(*literals, literal{text: text, head: headOf([]byte(text)), mask: mask})
	}
	return &(*literals)[i]
}

// scan notes in scratch the sets that have a member in the header.
func (f *prefilter) scan(header []byte, scratch *Scratch) {
	scratch.found = slices.Grow(scratch.found[:0], int(f.sets))[:f.sets]
	clear(scratch.found)
	scratch.folded = scratch.folded[:0]
	for _, r := range string(header) {
		scratch.folded = utf8.AppendRune(scratch.folded, regex.Fold(r))
	}
	for rest := scratch.folded; len(rest) >= prefixLength; rest = rest[1:] {
		head, literals := headOf(rest), f.byPrefix[bucket(rest[0], rest[1])]
		for i := range literals {
			l := &literals[i]
			if head&l.mask == l.head && len(l.text) <= len(rest) && string(rest[:len(l.text)]) == l.text {
				for _, set := range l.sets {
					scratch.found[set] = true
				}
			}
		}
	}
}

func (s *Scratch) foundAll(sets []int32) bool {
	for _, set := range sets {
		if !s.found[set] {
			return false
		}
	}
	return true
}
