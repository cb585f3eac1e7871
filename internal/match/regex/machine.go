package regex

import (
	"bytes"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2/syntax"
)

// maxFrames bounds the stack at 12 MiB.
const maxFrames = 1 << 20

// frame is an open choice, or the former value of a slot, of the instruction at pc.
type frame struct {
	pc  int32
	pos int32
	// bound is the earliest end for opGreedy, and the characters still allowed for opLazy and opStepBack.
	bound int32
}

func (m *Matcher) push(pc, pos, bound int) {
	m.stack = append(m.stack, frame{int32(pc), int32(pos), int32(bound)})
}

// run returns the end of a match that starts at pos, or -1. Failing leaves the groups' slots unchanged.
func (m *Matcher) run(program []instruction, pos int) (int, error) {
	text, pc := m.text, 0
	m.stack = m.stack[:0]
	for {
		m.steps--
		if m.steps < 0 || len(m.stack) > maxFrames {
			return -1, ErrTooCostly
		}
		in := &program[pc]
		ok := true
		op := in.op
		if m.remembers(in) {
			if in.max == unbounded {
				op = opRememberedRun
			} else if m.triedBefore(in, pos) {
				op = opFail
			}
		}
		switch op {
		case opFail:
			ok = false
		case opRememberedRun:
			pos, ok = m.enterRemembered(program, pc, pos)
		case opMatch:
			return pos, nil
		case opLiteral:
			end := pos + len(in.literal)
			ok = end <= len(text) && text[pos] == in.literal[0] && (end == pos+1 || string(text[pos:end]) == in.literal)
			pos = end
		case opOne:
			width := in.class.widthAt(text, pos)
			pos, ok = pos+width, width > 0
		case opPossessive:
			pos, ok = m.takeRequired(in, pos)
			if ok {
				pos = m.takeOptional(in, pos)
			}
		case opGreedy:
			pos, ok = m.takeRequired(in, pos)
			if ok {
				pos, ok = m.giveBack(program, pc, m.takeOptional(in, pos), pos)
			}
		case opLazy:
			pos, ok = m.takeRequired(in, pos)
			if ok {
				pos, ok = m.takeMore(program, pc, pos, int(in.max-in.min))
			}
		case opJump:
			pc = int(in.target)
			continue
		case opSplit:
			if !program[in.target].first.allows(text, pos) {
				pc = int(in.alternative)
				continue
			}
			if program[in.alternative].first.allows(text, pos) {
				m.push(pc, pos, 0)
			}
			pc = int(in.target)
			continue
		case opSave:
			m.push(pc, m.slots[in.slot], 0)
			m.slots[in.slot] = pos
		case opJumpIfEmpty:
			if pos == m.slots[in.slot] {
				pc = int(in.target)
				continue
			}
		case opMark:
			m.slots[in.slot], m.slots[in.slot+1] = pos, len(m.stack)
		case opCut:
			m.cut(program, m.slots[in.slot+1])
		case opRewind:
			pos = m.slots[in.slot]
		case opReject:
			m.cut(program, m.slots[in.slot+1])
			ok = false
		case opStepBack:
			pos, ok = m.stepBack(pc, pos, int(in.min), int(in.max))
		case opReference:
			pos, ok = m.reference(in, pos)
		default:
			ok = m.holds(in, pos)
		}
		if ok {
			pc++
			continue
		}
		pc, pos, ok = m.resume(program)
		if !ok {
			return -1, nil
		}
	}
}

// resume takes the next way of the latest open choice.
func (m *Matcher) resume(program []instruction) (pc, pos int, ok bool) {
	for !ok && len(m.stack) > 0 {
		f := m.stack[len(m.stack)-1]
		m.stack = m.stack[:len(m.stack)-1]
		pc, pos = int(f.pc), int(f.pos)
		switch in := &program[pc]; in.op {
		case opSave:
			m.slots[in.slot] = pos
		case opSplit:
			return int(in.alternative), pos, true
		case opGreedy:
			pos, ok = m.giveBack(program, pc, previous(m.text, pos), int(f.bound))
		case opLazy:
			if width := in.class.widthAt(m.text, pos); width > 0 && in.max == unbounded && m.remembers(in) {
				pos, ok = m.endLazyAt(in, pc, pos+width)
			} else if width > 0 {
				pos, ok = m.takeMore(program, pc, pos+width, int(f.bound)-1)
			}
		case opStepBack:
			pos, ok = m.stepBack(pc, pos, 1, int(f.bound))
		}
	}
	m.steps--
	return pc + 1, pos, ok
}

// cut drops the choices above a height of the stack, but keeps what restores the slots.
func (m *Matcher) cut(program []instruction, height int) {
	m.steps -= (len(m.stack) - height) / scannedBytesPerStep
	for _, f := range m.stack[height:] {
		if program[f.pc].op == opSave {
			m.stack[height] = f
			height++
		}
	}
	m.stack = m.stack[:height]
}

// stepBack moves back by count characters of the allowed ones, to where a look-behind may start.
func (m *Matcher) stepBack(pc, pos, count, allowed int) (int, bool) {
	for range count {
		if pos == 0 {
			return 0, false
		}
		pos = previous(m.text, pos)
		m.steps--
	}
	if allowed > count {
		m.push(pc, pos, allowed-count)
	}
	return pos, true
}

func (m *Matcher) reference(in *instruction, pos int) (int, bool) {
	start, end := m.slots[in.slot], m.slots[in.slot+1]
	if start < 0 || end < start {
		return pos, false
	}
	group, rest := m.text[start:end], m.text[pos:]
	m.steps -= len(group)
	length := 0
	for range utf8.RuneCount(group) {
		if length == len(rest) {
			return pos, false
		}
		length = next(rest, length)
	}
	if in.ignoreCase {
		return pos + length, bytes.EqualFold(group, rest[:length])
	}
	return pos + length, bytes.Equal(group, rest[:length])
}

// holds evaluates an instruction that only looks at the position.
func (m *Matcher) holds(in *instruction, pos int) bool {
	text := m.text
	switch in.op {
	case opBefore:
		return (in.class.widthAt(text, pos) > 0) != in.negated
	case opAfter:
		return in.class.endsAt(text, pos) != in.negated
	case opWordBoundary:
		return isWordBoundary(text, pos, in.anyScript) != in.negated
	case opLineStart:
		return pos == 0 || text[pos-1] == '\n'
	case opLineEnd:
		return pos == len(text) || text[pos] == '\n'
	case opTextStart:
		return pos == 0
	case opTextEnd:
		return pos == len(text)
	case opSearchStart:
		return pos == m.from
	case opAtMark:
		return pos == m.slots[in.slot]
	}
	return false
}

func isWordBoundary(text []byte, pos int, anyScript bool) bool {
	before := pos > 0 && isWordAt(text, previous(text, pos), anyScript)
	return before != (pos < len(text) && isWordAt(text, pos, anyScript))
}

func isWordAt(text []byte, pos int, anyScript bool) bool {
	if b := text[pos]; b < utf8.RuneSelf || !anyScript {
		return 'a' <= b|0x20 && b|0x20 <= 'z' || isDigit(b) || b == '_'
	}
	r, _ := utf8.DecodeRune(text[pos:])
	return syntax.IsWordChar(r)
}
