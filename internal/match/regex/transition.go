package regex

import "strconv"

// maxThreads bounds the work on one state of an automaton.
const maxThreads = 64

// thread is one way through a program: an instruction, and how many bytes of its literal or characters
// of its run have been consumed. A run without an upper count stops counting at its lower one.
type thread struct{ pc, count int32 }

// transition returns the state after one more byte, which is ASCII or edgeOfText.
func transition(program []instruction, from *state, b byte) *state {
	t := transitionBuilder{program: program, b: b, to: &state{previous: b, partial: from.partial}, visited: map[thread]bool{}}
	if from.previous != edgeOfText {
		t.around.text, t.pos = []byte{from.previous}, 1
	}
	if b != edgeOfText {
		t.around.text = append(t.around.text, b)
	}
	for _, thread := range from.threads {
		t.follow(thread)
	}
	switch {
	case t.to.outcome == matched || len(t.to.threads) > 0:
	case t.to.partial:
		t.to.outcome = undecided
	default:
		t.to.outcome = failed
	}
	return t.to
}

// transitionBuilder takes threads, first to last, up to and over one byte. Whenever it drops a thread
// that might still match, it drops all later ones too. The first thread to match is therefore the one
// that the machine would find.
type transitionBuilder struct {
	program []instruction
	b       byte
	around  Matcher // its text is b with the byte before it, for assertions to look at
	pos     int     // of b in that text

	to        *state
	visited   map[thread]bool
	committed bool // to has the captures of its threads, which no later thread shares
	stopped   bool
}

func (t *transitionBuilder) follow(at thread) {
	in, onward := &t.program[at.pc], thread{pc: at.pc + 1}
	if t.stopped || t.visited[at] || at.count == 0 && !in.first.allows(t.around.text, t.pos) {
		return
	}
	t.visited[at] = true

	switch in.op {
	case opFail:
	case opLiteral:
		if int(at.count)+1 < len(in.literal) {
			onward = thread{at.pc, at.count + 1}
		}
		if t.b != edgeOfText && t.b == in.literal[at.count] {
			t.keep(onward)
		}
	case opOne:
		if in.class.ascii[t.b] {
			t.keep(onward)
		}
	case opPossessive, opGreedy, opLazy:
		t.followRun(at)
	case opJump:
		t.follow(thread{pc: in.target})
	case opSplit:
		t.follow(thread{pc: in.target})
		t.follow(thread{pc: in.alternative})
	case opMark:
		t.follow(onward)
	case opSave, opCut, opMatch:
		t.followAlone(at)
	case opBefore, opAfter, opWordBoundary, opLineStart, opLineEnd, opTextStart, opTextEnd:
		if t.around.holds(in, t.pos) {
			t.follow(onward)
		}
	default:
		t.dropTheRest()
	}
}

func (t *transitionBuilder) followRun(at thread) {
	in := &t.program[at.pc]
	canTake, canLeave := at.count < in.max && in.class.ascii[t.b], at.count >= in.min
	if in.op == opLazy && canLeave {
		t.follow(thread{pc: at.pc + 1})
	}
	switch {
	case canTake && in.max == unbounded:
		t.keep(thread{at.pc, min(at.count+1, in.min)})
	case canTake:
		t.keep(thread{at.pc, at.count + 1})
	}
	if canLeave && (in.op == opGreedy || in.op == opPossessive && !canTake) {
		t.follow(thread{pc: at.pc + 1})
	}
}

// followAlone passes an instruction that only the first thread may pass, since it has an effect.
func (t *transitionBuilder) followAlone(at thread) {
	in, to := &t.program[at.pc], t.to
	if len(to.threads) > 0 {
		t.dropTheRest()
		return
	}
	if in.op == opMatch {
		to.outcome, t.stopped = matched, true
		return
	}
	savesBefore := to.saves
	if in.op == opSave {
		to.saves = append(to.saves, in.slot)
	}
	t.follow(thread{pc: at.pc + 1})
	switch {
	case len(to.threads) > 0 || t.stopped:
		t.committed = true
	case in.op == opCut:
		t.dropTheRest()
	default:
		to.saves = savesBefore
	}
}

func (t *transitionBuilder) keep(next thread) {
	switch {
	case t.stopped:
	case t.committed || len(t.to.threads) == maxThreads:
		t.dropTheRest()
	default:
		t.to.threads = append(t.to.threads, next)
	}
}

func (t *transitionBuilder) dropTheRest() { t.to.partial, t.stopped = true, true }

// lookBehindResults returns what the assertions that the threads can reach before their next byte
// make of the previous one. It is empty if there are no such assertions.
func lookBehindResults(program []instruction, threads []thread, previous byte) string {
	var results []byte
	note := func(result bool) { results = strconv.AppendBool(results, result) }
	visited := map[int32]bool{}
	var visit func(pc int32)
	visit = func(pc int32) {
		if visited[pc] {
			return
		}
		visited[pc] = true
		in := &program[pc]
		switch in.op {
		case opAfter:
			note(in.class.ascii[previous])
		case opWordBoundary:
			note(isWordAt([]byte{previous}, 0, false))
		case opLineStart:
			note(previous == '\n' || previous == edgeOfText)
		case opTextStart:
			note(previous == edgeOfText)
		}
		switch {
		case in.op == opSplit:
			visit(in.target)
			visit(in.alternative)
		case in.op == opJump:
			visit(in.target)
		case in.op == opMatch, in.op == opLiteral, in.op == opOne, in.isRun() && in.min > 0:
		default:
			visit(pc + 1)
		}
	}
	for _, t := range threads {
		if in := &program[t.pc]; in.isRun() && t.count >= in.min {
			visit(t.pc + 1)
		} else {
			visit(t.pc)
		}
	}
	return string(results)
}
