package regex

import (
	"fmt"
	"sync"
	"sync/atomic"
	"unicode/utf8"
)

const (
	// maxStates bounds an automaton at about 2 MiB.
	maxStates = 2000
	// edgeOfText takes the place of a byte before the text's start and at its end.
	edgeOfText = utf8.RuneSelf
)

// automaton answers most tries at a start position with one table look-up for each byte, where the
// machine would run several instructions. It follows the program's threads side by side, in the order in
// which the machine would try them, but keeps captures for the first thread only. Where that is not
// enough it is undecided, and the machine runs after all. So it never changes an answer.
//
// States are made when a text first needs them. It is safe for concurrent use.
type automaton struct {
	program []instruction
	starts  [edgeOfText + 1]atomic.Pointer[state] // by the byte before the start

	mu     sync.Mutex
	states map[string]*state
}

func newAutomaton(program []instruction) *automaton {
	return &automaton{program: program, states: map[string]*state{}}
}

type outcome uint8

const (
	running outcome = iota
	matched
	failed
	undecided
)

// state is where the threads stand after a byte. It never changes, except that next is filled in.
type state struct {
	hasWork bool // whether any of the next three is set
	outcome outcome
	saves   []int32 // slots that take the position of that byte
	run     *class  // characters that can be skipped, since they lead back to this state

	threads  []thread
	previous byte // that byte, or any other that the threads' assertions cannot tell from it
	partial  bool // threads have been dropped on the way here, so a failure proves nothing

	next [edgeOfText + 1]atomic.Pointer[state]
}

// walk tries a match at start. It returns the end of a match, whose groups are then in the slots.
func (m *Matcher) walk(a *automaton, start int) (outcome, int) {
	text, pos := m.text, start
	s := a.stateBefore(text, start)
	saved := false
	for s != nil {
		if s.hasWork {
			for _, slot := range s.saves {
				m.slots[slot], saved = pos-1, true
			}
			if s.outcome != running {
				break
			}
			if s.run != nil {
				pos, _ = m.scan(s.run, pos, unbounded)
			}
		}
		b := byte(edgeOfText)
		if pos < len(text) {
			b = text[pos]
			if b >= utf8.RuneSelf {
				s = nil
				break
			}
		}
		next := s.next[b].Load()
		if next == nil {
			next = a.extend(s, b)
		}
		s = next
		pos++
	}
	m.steps -= 1 + (pos-start)/scannedBytesPerStep
	if s != nil && s.outcome == matched {
		return matched, pos - 1
	}
	if saved {
		m.clearSlots()
	}
	if s == nil {
		return undecided, 0
	}
	return s.outcome, 0
}

// stateBefore returns the state in which a try begins, or nil after a character that is not ASCII.
func (a *automaton) stateBefore(text []byte, start int) *state {
	previous := byte(edgeOfText)
	if start > 0 {
		previous = text[start-1]
		if previous >= utf8.RuneSelf {
			return nil
		}
	}
	s := a.starts[previous].Load()
	if s == nil {
		s = a.intern(&state{threads: []thread{{}}, previous: previous})
		a.starts[previous].Store(s)
	}
	return s
}

// extend works out where a byte leads from a state, and notes that for later texts.
func (a *automaton) extend(from *state, b byte) *state {
	to := a.intern(transition(a.program, from, b))
	from.next[b].Store(to)
	return to
}

// intern returns the known state that equals s, which becomes known itself if there is none.
// Once the automaton is full, every new state is an undecided one.
func (a *automaton) intern(s *state) *state {
	lookBehind := lookBehindResults(a.program, s.threads, s.previous)
	if lookBehind == "" {
		s.findRun(a.program)
	}
	s.hasWork = s.outcome != running || s.saves != nil || s.run != nil
	key := fmt.Sprint(s.outcome, s.saves, s.threads, s.partial, lookBehind)

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.states[key] == nil && len(a.states) >= maxStates {
		s, key = &state{hasWork: true, outcome: undecided}, "full"
	}
	if a.states[key] == nil {
		a.states[key] = s
	}
	return a.states[key]
}

// findRun lets a state skip, if its only thread takes as many characters of a class as it can.
func (s *state) findRun(program []instruction) {
	if len(s.threads) != 1 {
		return
	}
	t := s.threads[0]
	in := &program[t.pc]
	if in.op != opGreedy && in.op != opPossessive || in.max != unbounded || t.count < in.min {
		return
	}
	s.run = in.class
	// Skipping drops the threads that would leave a greedy run early.
	s.partial = s.partial || in.op == opGreedy && program[t.pc+1].first.overlaps(firstBytesOfClass(in.class))
}
