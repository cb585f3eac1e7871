package regex

// remembers reports whether the search keeps track of where an instruction has been tried.
func (m *Matcher) remembers(in *instruction) bool { return len(m.failures) > 0 && in.choice > 0 }

// triedBefore notes that a choice is being tried at pos. Had an earlier try succeeded, the search
// would be over.
func (m *Matcher) triedBefore(in *instruction, pos int) bool {
	index := uint(int(in.choice-1)*(len(m.text)+1) + pos)
	word, bit := &m.failures[index/64], uint64(1)<<(index%64)
	tried := *word&bit != 0
	*word |= bit
	return tried
}

// enterRemembered is the run at pc, for a search that remembers. A run without an upper count is
// tried at each position inside it, wherever it began, so that it passes over no text twice.
func (m *Matcher) enterRemembered(program []instruction, pc, pos int) (int, bool) {
	in := &program[pc]
	earliest, ok := m.takeRequired(in, pos)
	if !ok {
		return pos, false
	}
	if in.op == opLazy {
		return m.endLazyAt(in, pc, earliest)
	}
	if m.triedBefore(in, earliest) {
		return pos, false
	}
	for pos = earliest; ; m.steps-- {
		width := in.class.widthAt(m.text, pos)
		if width == 0 && in.op == opPossessive {
			return pos, true
		}
		if width == 0 || m.triedBefore(in, pos+width) {
			break
		}
		pos += width
	}
	if in.op == opPossessive { // it would end where it did before
		return pos, false
	}
	return m.giveBack(program, pc, pos, earliest)
}

// endLazyAt ends a remembered lazy run at pos, unless that end, and so every later one, has failed.
func (m *Matcher) endLazyAt(in *instruction, pc, pos int) (int, bool) {
	if m.triedBefore(in, pos) {
		return pos, false
	}
	m.push(pc, pos, unbounded)
	return pos, true
}
