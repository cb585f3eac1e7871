package regex

import "math"

// unbounded is the parser's upper count for * and +.
const unbounded = math.MaxInt32

type operation uint8

// An instruction either fails, which resumes the latest open choice, or goes on to the next one.
const (
	opMatch   operation = iota // succeed
	opFail                     // fail
	opLiteral                  // consume literal
	opOne                      // consume one character of class

	// A run of min to max characters of class.
	opPossessive    // the longest only
	opGreedy        // the longest first
	opLazy          // the shortest first
	opRememberedRun // in no program: what the three become in a search that remembers

	opJump        // go to target
	opSplit       // go to target, and if that fails to alternative
	opSave        // note the position in slot
	opJumpIfEmpty // go to target if the position is still that in slot, which ends a loop

	// Atomic groups and look-around.
	opMark     // note the position in slot, and the number of open choices in the slot after it
	opCut      // drop the choices opened since the mark
	opRewind   // go back to the mark's position
	opReject   // undo everything since the mark, and fail
	opStepBack // go back by min to max characters, the fewest first
	opAtMark   // require the mark's position

	opBefore // require that a character of class comes next, or with negated that none does
	opAfter  // the same for the preceding character
	opWordBoundary
	opLineStart
	opLineEnd
	opTextStart
	opTextEnd
	opSearchStart
	opReference // consume the text of the group whose start is in slot
)

type instruction struct {
	op         operation
	negated    bool
	ignoreCase bool
	anyScript  bool // for opWordBoundary: letters outside ASCII are part of a word
	// choice numbers, from 1, the instructions that are bound to fail again wherever they failed once.
	choice              int32
	slot                int32
	target, alternative int32
	min, max            int32
	class               *class
	literal             string
	// first holds the bytes at which the program can succeed from here. It spares opening choices
	// that lead nowhere.
	first *byteSet
}

func (in *instruction) isRun() bool {
	return in.op == opPossessive || in.op == opGreedy || in.op == opLazy
}
