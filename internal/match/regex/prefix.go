package regex

import "unicode/utf8"

const (
	prefixLength = 8
	lanes        = 8
)

// prefixFilter skips, in one pass over a text, the positions at which no match can start. It knows
// which ASCII bytes can stand at each of a match's first offsets. To keep the words of a list from
// blurring into one, the ways of starting a match are spread over lanes.
//
// Bit lanes*offset+lane of a byte's entry is set if that byte cannot stand at that offset in that lane.
type prefixFilter [utf8.RuneSelf]uint64

// skip returns the first position, from start on, that it cannot rule out. Start must be the
// beginning of a character, and so is the result. A nil filter rules nothing out.
func (f *prefixFilter) skip(text []byte, start int) int {
	if f == nil || start >= len(text) {
		return start
	}
	// Byte n of ruledOut has the lanes in which no match can have started n bytes ago.
	const oldestRuledOut = uint64(1<<lanes-1) << (lanes * (prefixLength - 1))
	ruledOut := ^uint64(0)
	for i, b := range text[start:] {
		if b >= utf8.RuneSelf {
			return start + max(0, i+1-prefixLength)
		}
		ruledOut = ruledOut<<lanes | f[b]
		if ruledOut < oldestRuledOut {
			return start + i + 1 - prefixLength
		}
	}
	return max(start, len(text)+1-prefixLength)
}

// newPrefixFilter returns nil for a program that can start with anything.
func newPrefixFilter(program []instruction) *prefixFilter {
	b := prefixBuilder{program: program, visited: map[prefixState]bool{}}
	for i := range b.filter {
		b.filter[i] = ^uint64(0)
	}
	b.follow(0, 0, 0)
	if b.useless {
		return nil
	}
	return new(b.filter)
}

type prefixState struct{ pc, offset, lane int }

// prefixBuilder follows every way through the start of a program. It takes all assertions to hold.
type prefixBuilder struct {
	program  []instruction
	filter   prefixFilter
	visited  map[prefixState]bool
	nextLane int
	useless  bool
}

func (b *prefixBuilder) follow(pc, offset, lane int) {
	if offset == 0 {
		lane = 0 // the first instruction that consumes text chooses the lane
	}
	state := prefixState{pc, offset, lane}
	if offset >= prefixLength || b.visited[state] {
		return
	}
	b.visited[state] = true

	switch in := &b.program[pc]; in.op {
	case opFail, opReject:
	case opMatch, opReference, opStepBack, opRewind:
		b.allowAnything(offset, lane)
	case opJump:
		b.follow(int(in.target), offset, lane)
	case opSplit:
		b.follow(int(in.target), offset, lane)
		b.follow(int(in.alternative), offset, lane)
	case opJumpIfEmpty:
		b.follow(int(in.target), offset, lane)
		b.follow(pc+1, offset, lane)
	case opLiteral:
		b.followLiteral(pc, offset, b.laneAt(offset, lane))
	case opOne:
		b.followRun(pc, offset, b.laneAt(offset, lane), 1, 1)
	case opPossessive, opGreedy, opLazy:
		b.followRun(pc, offset, b.laneAt(offset, lane), int(in.min), int(in.max))
	default:
		b.follow(pc+1, offset, lane)
	}
}

// laneAt hands out the next lane at the start of a match, and keeps the lane further on.
func (b *prefixBuilder) laneAt(offset, lane int) int {
	if offset > 0 {
		return lane
	}
	b.nextLane = (b.nextLane + 1) % lanes
	return b.nextLane
}

func (b *prefixBuilder) followLiteral(pc, offset, lane int) {
	for _, c := range []byte(b.program[pc].literal) {
		if c >= utf8.RuneSelf || offset == prefixLength {
			return
		}
		b.allow(int(c), offset, lane)
		offset++
	}
	b.follow(pc+1, offset, lane)
}

func (b *prefixBuilder) followRun(pc, offset, lane, least, most int) {
	for count := 0; offset+count < prefixLength; count++ {
		if count >= least {
			b.follow(pc+1, offset+count, lane)
		}
		if count == most {
			return
		}
		for c := range b.filter {
			if b.program[pc].class.ascii[c] {
				b.allow(c, offset+count, lane)
			}
		}
	}
}

func (b *prefixBuilder) allowAnything(from, lane int) {
	b.useless = b.useless || from == 0
	for offset := from; offset < prefixLength; offset++ {
		for c := range b.filter {
			b.allow(c, offset, lane)
		}
	}
}

func (b *prefixBuilder) allow(c, offset, lane int) { b.filter[c] &^= 1 << (lanes*offset + lane) }
