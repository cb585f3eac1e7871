package regex

import "unicode/utf8"

// endOfText is the member of a byteSet that stands for no byte at all.
const endOfText = 256

type byteSet [endOfText/64 + 1]uint64

func (s *byteSet) add(member uint) { s[member/64] |= 1 << (member % 64) }

func (s byteSet) union(other byteSet) byteSet {
	for i := range s {
		s[i] |= other[i]
	}
	return s
}

func (s *byteSet) overlaps(other byteSet) bool {
	for i := range s {
		if s[i]&other[i] != 0 {
			return true
		}
	}
	return false
}

// allows reports whether what stands at pos is in the set.
func (s *byteSet) allows(text []byte, pos int) bool {
	if uint(pos) >= uint(len(text)) {
		return s[endOfText/64] != 0
	}
	b := text[pos]
	return s[b/64]&(1<<(b%64)) != 0
}

func firstBytesOfClass(c *class) (s byteSet) {
	for b, member := range c.ascii {
		if member || b >= utf8.RuneSelf && c.wide != nil {
			s.add(uint(b))
		}
	}
	return s
}

// findFirstBytes fills in each instruction's first. Loops lead backwards, so it goes over the
// program until nothing changes.
func findFirstBytes(program []instruction) {
	sets := make([]byteSet, len(program))
	for pc, in := range program {
		if in.op == opLiteral {
			sets[pc].add(uint(in.literal[0]))
		} else if in.op == opOne || in.isRun() {
			sets[pc] = firstBytesOfClass(in.class)
		}
	}
	for changed := true; changed; {
		changed = false
		for pc := len(program) - 1; pc >= 0; pc-- {
			grown := sets[pc].union(firstBytesOfSuccessors(&program[pc], pc, sets))
			changed = changed || grown != sets[pc]
			sets[pc] = grown
		}
	}

	shared := map[byteSet]*byteSet{}
	for pc, set := range sets {
		if shared[set] == nil {
			shared[set] = new(set)
		}
		program[pc].first = shared[set]
	}
}

// firstBytesOfSuccessors returns the bytes that can come first if an instruction consumes nothing.
func firstBytesOfSuccessors(in *instruction, pc int, sets []byteSet) byteSet {
	switch in.op {
	case opFail, opLiteral, opOne:
		return byteSet{}
	case opJump:
		return sets[in.target]
	case opSplit:
		return sets[in.target].union(sets[in.alternative])
	case opJumpIfEmpty:
		return sets[in.target].union(sets[pc+1])
	case opMatch, opReference, opStepBack, opCut, opReject:
		// Reaching a cut or a rejection has its effect even if what follows is bound to fail.
		const all = ^uint64(0)
		return byteSet{all, all, all, all, 1}
	}
	if in.isRun() && in.min > 0 {
		return byteSet{}
	}
	return sets[pc+1]
}
