package regex

import (
	"bytes"
	"unicode/utf8"
)

// Scanning is cheaper than running instructions. These are the rates at which it is counted.
const (
	searchedBytesPerStep  = 128
	scannedBytesPerStep   = 4
	testedBytesPerStep    = 2
	stepsPerWideCharacter = 4
)

// scan passes over at most limit characters of a class, and returns where it stopped and how many
// more it could have taken.
func (m *Matcher) scan(c *class, pos, limit int) (end, unused int) {
	text := m.text
	if c.allBut >= 0 && limit == unbounded {
		length := bytes.IndexByte(text[pos:], byte(c.allBut))
		if length < 0 {
			length = len(text) - pos
		}
		m.steps -= length / searchedBytesPerStep
		return pos + length, limit
	}
	for {
		window := text[pos : pos+min(limit, len(text)-pos)]
		length := 0
		for length < len(window) && c.ascii[window[length]] {
			length++
		}
		pos, limit = pos+length, limit-length
		m.steps -= length / scannedBytesPerStep
		if limit == 0 || pos == len(text) || text[pos] < utf8.RuneSelf {
			return pos, limit
		}
		width := c.wideWidthAt(text, pos)
		if width == 0 {
			return pos, limit
		}
		pos, limit = pos+width, limit-1
		m.steps -= stepsPerWideCharacter
	}
}

// takeRequired passes over the characters that a run cannot do without.
func (m *Matcher) takeRequired(in *instruction, pos int) (int, bool) {
	switch in.min {
	case 0:
		return pos, true
	case 1:
		width := in.class.widthAt(m.text, pos)
		return pos + width, width > 0
	}
	pos, missing := m.scan(in.class, pos, int(in.min))
	return pos, missing == 0
}

// takeOptional passes over as many further characters as a run allows.
func (m *Matcher) takeOptional(in *instruction, pos int) int {
	switch in.max {
	case in.min:
	case unbounded:
		pos, _ = m.scan(in.class, pos, unbounded)
	default:
		pos, _ = m.scan(in.class, pos, int(in.max-in.min))
	}
	return pos
}

// giveBack ends the greedy run at pc at the last place, from earliest to pos, where the program can go on.
func (m *Matcher) giveBack(program []instruction, pc, pos, earliest int) (int, bool) {
	text, follows, longest := m.text, program[pc+1].first, pos
	for pos > earliest && !follows.allows(text, pos) {
		pos = previous(text, pos)
	}
	m.steps -= (longest - pos) / testedBytesPerStep
	if pos > earliest {
		m.push(pc, pos, earliest)
	}
	return pos, follows.allows(text, pos)
}

// takeMore ends the lazy run at pc at the first place from pos where the program can go on.
func (m *Matcher) takeMore(program []instruction, pc, pos, allowed int) (int, bool) {
	text, class, follows, shortest := m.text, program[pc].class, program[pc+1].first, pos
	for ; allowed > 0 && !follows.allows(text, pos); allowed-- {
		if pos < len(text) && class.ascii[text[pos]] {
			pos++
		} else if width := class.wideWidthAt(text, pos); width > 0 {
			pos += width
			m.steps -= stepsPerWideCharacter
		} else {
			break
		}
	}
	m.steps -= (pos - shortest) / testedBytesPerStep
	if !follows.allows(text, pos) {
		return pos, false
	}
	if allowed > 0 {
		m.push(pc, pos, allowed)
	}
	return pos, true
}
