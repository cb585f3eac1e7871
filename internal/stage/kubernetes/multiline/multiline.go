// Package multiline tells which lines belong to the record of the line before them.
package multiline

import (
	"slices"

	"sluice/internal/match/regex"
)

// State says what kind of record is open, and how far it has come.
type State uint8

// Closed is the state in which no line can continue the one before.
const Closed State = 0

const (
	afterStart State = iota + 1

	javaMessage
	javaFrames

	pythonFrames
	pythonException
	pythonChained

	goMessage
	goFrames
)

// Rules are the kinds of record that one stream has. The zero Rules join nothing.
type Rules struct {
	Java, Python, Go bool
	// Starts match the first line of a record, which every line that matches none continues.
	Starts []*regex.Regex
}

// IsZero reports whether every line is a record of its own.
func (r *Rules) IsZero() bool { return !r.Java && !r.Python && !r.Go && len(r.Starts) == 0 }

// Next judges a line that comes in some state. It returns the state after the line, and whether the
// line continues the open record. If not, that record is complete, and the line is another's first.
func (r *Rules) Next(state State, line []byte, search *regex.Matcher) (next State, continues bool) {
	if r.isStart(line, search) {
		return afterStart, false
	}
	switch state {
	case afterStart:
		next = afterStart
	case javaMessage, javaFrames:
		next = continueJava(state, line)
	case pythonFrames, pythonException, pythonChained:
		next = continuePython(state, line)
	case goMessage, goFrames:
		next = continueGo(state, line)
	}
	if next != Closed {
		return next, true
	}
	return r.startTrace(line), false
}

// isStart counts a search that is given up as too costly as one that found nothing.
func (r *Rules) isStart(line []byte, search *regex.Matcher) bool {
	return slices.ContainsFunc(r.Starts, func(start *regex.Regex) bool {
		match, _ := search.Find(start, line)
		return match != nil
	})
}

func (r *Rules) startTrace(line []byte) State {
	switch {
	// A structured line is complete, whatever errors it tells of, and anything joined to it would spoil it.
	case len(line) > 1 && line[0] == '{' && line[len(line)-1] == '}':
		return Closed
	case r.Python && startsPython(line):
		return pythonFrames
	case r.Go && startsGo(line):
		return goMessage
	case r.Java && startsJava(line):
		return javaMessage
	}
	return Closed
}
