package regex

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"
)

// ErrTooCostly ends a search that has used up its steps or its memory.
var ErrTooCostly = errors.New("the regular expression takes too long on this text")

// Every search has an allowance of steps that grows with its text, and that no other search can
// take away. What it needs beyond that comes from a reserve which the searches of a chunk share.
// So a chunk's cost is bounded by its size, and hard lines never starve the ordinary ones.
const (
	maxStepsPerSearch = 10_000_000 // within 100 ms: see BenchmarkSearchLimit
	reserveSteps      = 5 * maxStepsPerSearch
	allowancePerText  = 2000
	allowancePerByte  = 100
)

// Nearly all searches end within a few steps for each byte. One that does not starts again, and now
// remembers where each choice has failed, which makes most searches linear however they backtrack.
const (
	forgetfulStepsPerText = 500
	forgetfulStepsPerByte = 8
	maxRememberedFailures = 32 << 20 // one bit each
)

// Matcher runs searches for one goroutine, and holds their memory and their reserve of steps.
// The zero value is ready to use.
type Matcher struct {
	borrowed int // steps taken from the reserve

	text     []byte
	from     int
	steps    int // left for this search
	slots    []int
	stack    []frame
	failures []uint64 // a bit for each choice and position; empty while forgetful
}

// Refill renews the reserve. Call it once for each chunk.
func (m *Matcher) Refill() { m.borrowed = 0 }

// Match holds the start and end of each group. It is valid until its Matcher's next search.
type Match []int

// Group returns a group's part of the searched text, and whether the group took part in the match.
func (m Match) Group(text []byte, number int) ([]byte, bool) {
	if 2*number >= len(m) || m[2*number] < 0 {
		return nil, false
	}
	return text[m[2*number]:m[2*number+1]], true
}

// Find returns the leftmost match, or nil.
func (m *Matcher) Find(r *Regex, text []byte) (Match, error) {
	defer m.finish(m.begin(text))
	return m.find(r, 0)
}

// FindAll calls found for each match in turn. All of them together count as one search.
func (m *Matcher) FindAll(r *Regex, text []byte, found func(Match)) error {
	defer m.finish(m.begin(text))
	for from := 0; from <= len(text); {
		match, err := m.find(r, from)
		if match == nil {
			return err
		}
		found(match)
		from = match[1]
		if match[0] == match[1] {
			from = next(text, from)
		}
	}
	return nil
}

// begin grants a search its steps, and returns how many of them are the reserve's.
func (m *Matcher) begin(text []byte) (lent int) {
	allowance := min(allowancePerText+allowancePerByte*len(text), maxStepsPerSearch)
	lent = min(maxStepsPerSearch-allowance, reserveSteps-m.borrowed)
	m.text, m.steps = text, allowance+lent
	return lent
}

func (m *Matcher) finish(lent int) {
	m.borrowed += max(0, lent-max(0, m.steps))
	m.text = nil // it may be the host's memory
}

func (m *Matcher) find(r *Regex, from int) (Match, error) {
	if !bytes.Contains(m.text[from:], r.needle) {
		return nil, nil
	}
	m.from, m.failures = from, m.failures[:0]
	bits := r.choices * (len(m.text) + 1)
	if bits == 0 || bits > maxRememberedFailures {
		return m.search(r)
	}

	withheld := max(0, m.steps-forgetfulStepsPerText-forgetfulStepsPerByte*len(m.text))
	m.steps -= withheld
	match, err := m.search(r)
	m.steps += withheld
	if err == nil {
		return match, nil
	}
	words := bits/64 + 1
	m.failures = slices.Grow(m.failures, words)[:words]
	clear(m.failures)
	m.steps -= 8 * words / searchedBytesPerStep
	return m.search(r)
}

// search runs the program from each position in turn.
func (m *Matcher) search(r *Regex) (Match, error) {
	m.slots = slices.Grow(m.slots[:0], r.slots)[:r.slots]
	m.clearSlots()
	text, first := m.text, r.program[0].first
	for start := m.from; start <= len(text); start = r.prefix.skip(text, next(text, start)) {
		if !first.allows(text, start) {
			continue
		}
		end, err := m.try(r, start)
		if err != nil {
			return nil, err
		}
		if end >= 0 {
			m.slots[0], m.slots[1] = start, end
			return m.slots[:2*len(r.names)], nil
		}
		start = m.lastHopelessStart(r.opening, start)
	}
	return nil, nil
}

func (m *Matcher) clearSlots() {
	for i := range m.slots {
		m.slots[i] = -1
	}
}

// try returns the end of a match that starts at start, or -1.
func (m *Matcher) try(r *Regex, start int) (int, error) {
	// A search that remembers its failures is linear only if the machine makes every try.
	if r.automaton != nil && len(m.failures) == 0 && m.steps > 0 {
		switch outcome, end := m.walk(r.automaton, start); outcome {
		case matched:
			return end, nil
		case failed:
			return -1, nil
		}
	}
	return m.run(r.program, start)
}

// lastHopelessStart returns how far a failure at start rules out further starts, given how the
// program opens.
func (m *Matcher) lastHopelessStart(opening *instruction, start int) int {
	switch {
	case opening == nil:
	case opening.op == opTextStart:
		return len(m.text)
	case opening.op == opLineStart:
		if length := bytes.IndexByte(m.text[start:], '\n'); length >= 0 {
			return start + length
		}
		return len(m.text)
	case opening.isRun() && opening.max == unbounded:
		// A start further into the run could only try ends that have just been tried.
		start, _ = m.scan(opening.class, start, unbounded)
	}
	return start
}

// next returns where the character after the one at pos starts.
func next(text []byte, pos int) int {
	if pos == len(text) || text[pos] < utf8.RuneSelf {
		return pos + 1
	}
	_, width := utf8.DecodeRune(text[pos:])
	return pos + width
}
