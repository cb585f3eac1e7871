package regex

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2/syntax"
)

// maxNodes bounds a program, in which a counted group is written out once for each repetition.
const maxNodes = 200_000

type compiler struct {
	dialect Dialect
	program []instruction
	classes map[classKey]*class
	slots   int32
	choices int32
	nodes   int
	err     error

	// enclosed counts the surrounding constructs that make an outcome depend on more than the
	// position: atomic groups, look-around, and loops that must notice an empty repetition.
	enclosed int
}

func compile(root *syntax.RegexNode, names []string, dialect Dialect) (*Regex, error) {
	c := compiler{dialect: dialect, classes: map[classKey]*class{}, slots: int32(2 * len(names))}
	c.node(root, true)
	c.emit(instruction{op: opMatch})
	if c.err != nil {
		return nil, c.err
	}
	r := &Regex{program: slices.Clone(c.program), names: names, slots: int(c.slots), needle: []byte(needle(root))}
	findFirstBytes(r.program)
	// With a back-reference, what follows a position depends on the way there.
	if !slices.ContainsFunc(r.program, func(in instruction) bool { return in.op == opReference }) {
		r.choices = int(c.choices)
		r.opening = &r.program[slices.IndexFunc(r.program, func(in instruction) bool {
			return in.op != opSave || int(in.slot) >= 2*len(names)
		})]
	}
	if r.opening == nil || r.opening.op != opTextStart {
		r.prefix = newPrefixFilter(r.program)
	}
	// An automaton's memory pays for a few patterns that take lines apart, as grok's do, but not for
	// the thousand rules of a user agent parser.
	if dialect == Ruby && len(names) > 1 {
		r.automaton = newAutomaton(r.program)
	}
	return r, nil
}

func (c *compiler) here() int32 { return int32(len(c.program)) }

func (c *compiler) emit(in instruction) (address int32) {
	if c.enclosed == 0 && (in.op == opSplit || in.isRun() && in.min < in.max) {
		c.choices++
		in.choice = c.choices
	}
	c.program = append(c.program, in)
	return c.here() - 1
}

func (c *compiler) newSlots(count int32) int32 {
	c.slots += count
	return c.slots - count
}

func (c *compiler) class(node *syntax.RegexNode) *class {
	key := keyOf(node)
	if c.classes[key] == nil {
		c.classes[key] = newClass(node)
	}
	return c.classes[key]
}

// node compiles a subtree. final says that the match is complete once the subtree has matched.
func (c *compiler) node(n *syntax.RegexNode, final bool) {
	c.nodes++
	if c.nodes > maxNodes {
		c.err = errors.New("the expression is too large once its counted groups are written out")
	}
	if c.err != nil {
		return
	}
	switch n.T {
	case syntax.NtEmpty, syntax.NtUpdateBumpalong:
	case syntax.NtNothing:
		c.emit(instruction{op: opFail})
	case syntax.NtMulti:
		c.literal(string(n.Str))
	case syntax.NtOne:
		c.literal(string(n.Ch))
	case syntax.NtNotone, syntax.NtSet:
		c.emit(instruction{op: opOne, class: c.class(n)})
	case syntax.NtOneloopatomic, syntax.NtNotoneloopatomic, syntax.NtSetloopatomic:
		c.run(opPossessive, n)
	case syntax.NtOneloop, syntax.NtNotoneloop, syntax.NtSetloop:
		c.run(opGreedy, n)
	case syntax.NtOnelazy, syntax.NtNotonelazy, syntax.NtSetlazy:
		c.run(opLazy, n)
	case syntax.NtConcatenate, syntax.NtGroup:
		for i, child := range inTextOrder(n) {
			c.node(child, final && i == len(n.Children)-1)
		}
	case syntax.NtAlternate:
		c.alternatives(n.Children, final)
	case syntax.NtLoop, syntax.NtLazyloop, syntax.NtNestedloop:
		c.loop(n)
	case syntax.NtCapture:
		c.emit(instruction{op: opSave, slot: int32(2 * n.M)})
		c.node(n.Children[0], final)
		c.emit(instruction{op: opSave, slot: int32(2*n.M + 1)})
	case syntax.NtAtomic:
		c.atomic(n, final)
	case syntax.NtPosLook, syntax.NtNegLook:
		c.look(n)
	case syntax.NtASCIIBoundary, syntax.NtNonASCIIBoundary:
		c.emit(instruction{op: opWordBoundary, negated: n.T == syntax.NtNonASCIIBoundary, anyScript: c.dialect == Ruby})
	case syntax.NtBol:
		c.emit(instruction{op: opLineStart})
	case syntax.NtEol:
		c.emit(instruction{op: opLineEnd})
	case syntax.NtBeginning:
		c.emit(instruction{op: opTextStart})
	case syntax.NtEnd, syntax.NtEndZ:
		c.emit(instruction{op: opTextEnd})
	case syntax.NtStart:
		c.emit(instruction{op: opSearchStart})
	case syntax.NtRef:
		c.emit(instruction{op: opReference, slot: int32(2 * n.M), ignoreCase: n.Options&syntax.IgnoreCase != 0})
	default:
		c.err = fmt.Errorf("%s is not supported", n.Description())
	}
}

func (c *compiler) literal(text string) {
	// U+FFFD stands for invalid bytes too, so it cannot be compared byte by byte.
	for i, part := range strings.Split(text, string(utf8.RuneError)) {
		if i > 0 {
			c.emit(instruction{op: opOne, class: c.class(&syntax.RegexNode{T: syntax.NtOne, Ch: utf8.RuneError})})
		}
		if part != "" {
			c.emit(instruction{op: opLiteral, literal: part})
		}
	}
}

func (c *compiler) run(op operation, n *syntax.RegexNode) {
	if n.M == n.N {
		op = opPossessive
	} else if op == opPossessive && looksBehind(n) {
		op = opGreedy
	}
	c.emit(instruction{op: op, class: c.class(n), min: int32(n.M), max: int32(n.N)})
}

func (c *compiler) alternatives(branches []*syntax.RegexNode, final bool) {
	var exits []int32
	for _, branch := range branches[:len(branches)-1] {
		split := c.emit(instruction{op: opSplit, target: c.here() + 1})
		c.node(branch, final)
		exits = append(exits, c.emit(instruction{op: opJump}))
		c.program[split].alternative = c.here()
	}
	c.node(branches[len(branches)-1], final)
	for _, exit := range exits {
		c.program[exit].target = c.here()
	}
}

// loop writes out the required repetitions, then the optional ones or a jump back to the last.
func (c *compiler) loop(n *syntax.RegexNode) {
	body := n.Children[0]
	shortest, _ := width(body)
	var splits, exits []int32
	var lastRepetition int32
	repetitions := n.N
	if n.N == unbounded {
		repetitions = max(n.M, 1)
	}
	for count := 1; count <= repetitions && c.err == nil; count++ {
		if count > n.M {
			splits = append(splits, c.emit(instruction{op: opSplit, target: c.here() + 1}))
		}
		lastRepetition = c.here()
		if shortest == 0 && count >= n.M && count < n.N {
			exits = append(exits, c.repetitionThatMayBeEmpty(body))
		} else {
			c.node(body, false)
		}
	}
	if n.N == unbounded {
		splits = append(splits, c.emit(instruction{op: opSplit, target: lastRepetition}))
	}
	for _, exit := range exits {
		c.program[exit].target = c.here()
	}
	for _, address := range splits {
		split := &c.program[address]
		split.alternative = c.here()
		if isLazy(n) {
			split.target, split.alternative = split.alternative, split.target
		}
	}
}

func (c *compiler) repetitionThatMayBeEmpty(body *syntax.RegexNode) (exit int32) {
	start := c.newSlots(1)
	c.emit(instruction{op: opSave, slot: start})
	c.enclose(body)
	return c.emit(instruction{op: opJumpIfEmpty, slot: start})
}

func (c *compiler) enclose(n *syntax.RegexNode) {
	c.enclosed++
	c.node(n, false)
	c.enclosed--
}

func (c *compiler) atomic(n *syntax.RegexNode, final bool) {
	body := n.Children[0]
	if final || looksBehind(n) { // nothing could come back into a final group
		c.node(body, final)
		return
	}
	mark := c.newSlots(2)
	c.emit(instruction{op: opMark, slot: mark})
	c.enclose(body)
	c.emit(instruction{op: opCut, slot: mark})
}

func (c *compiler) look(n *syntax.RegexNode) {
	body, negated, behind := n.Children[0], n.T == syntax.NtNegLook, looksBehind(n)
	if isOneCharacter(body) {
		op := opBefore
		if behind {
			op = opAfter
		}
		c.emit(instruction{op: op, class: c.class(body), negated: negated})
		return
	}

	mark := c.newSlots(2)
	c.emit(instruction{op: opMark, slot: mark})
	var split int32
	if negated {
		split = c.emit(instruction{op: opSplit, target: c.here() + 1})
	}
	if behind {
		shortest, longest := width(body)
		c.emit(instruction{op: opStepBack, min: int32(shortest), max: int32(longest)})
		c.enclose(body)
		c.emit(instruction{op: opAtMark, slot: mark})
	} else {
		c.enclose(body)
	}
	if negated {
		c.emit(instruction{op: opReject, slot: mark})
		c.program[split].alternative = c.here()
	} else {
		c.emit(instruction{op: opCut, slot: mark})
		c.emit(instruction{op: opRewind, slot: mark})
	}
}
