package regex

import (
	"slices"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2/syntax"
)

// looksBehind reports whether a node is a look-behind or part of one. The parser prepares these to
// run from right to left. We run them forwards, as Ruby and Java do, so the order of their parts and
// the atomic groups that the parser has added to them do not apply.
func looksBehind(n *syntax.RegexNode) bool { return n.Options&syntax.RightToLeft != 0 }

func inTextOrder(n *syntax.RegexNode) []*syntax.RegexNode {
	if !looksBehind(n) {
		return n.Children
	}
	children := slices.Clone(n.Children)
	slices.Reverse(children)
	return children
}

func isOneCharacter(n *syntax.RegexNode) bool {
	return n.T == syntax.NtOne || n.T == syntax.NtNotone || n.T == syntax.NtSet
}

func isRun(n *syntax.RegexNode) bool {
	return n.IsOneloopFamily() || n.IsNotoneloopFamily() || n.IsSetloopFamily()
}

func isLoop(n *syntax.RegexNode) bool {
	return n.T == syntax.NtLoop || n.T == syntax.NtLazyloop || n.T == syntax.NtNestedloop
}

// isSequence reports whether a node matches just what its children do, one after the other.
func isSequence(n *syntax.RegexNode) bool {
	return n.T == syntax.NtConcatenate || n.T == syntax.NtGroup || n.T == syntax.NtCapture || n.T == syntax.NtAtomic
}

func isLazy(n *syntax.RegexNode) bool {
	switch n.T {
	case syntax.NtLazyloop, syntax.NtOnelazy, syntax.NtNotonelazy, syntax.NtSetlazy:
		return true
	case syntax.NtNestedloop:
		return isLazy(n.Children[0])
	}
	return false
}

// width returns the fewest and the most characters that a node consumes.
func width(n *syntax.RegexNode) (shortest, longest int) {
	switch {
	case isOneCharacter(n):
		return 1, 1
	case isRun(n):
		return n.M, n.N
	case isLoop(n):
		shortest, longest = width(n.Children[0])
		shortest, longest = shortest*n.M, longest*n.N
	case isSequence(n):
		for _, child := range n.Children {
			low, high := width(child)
			shortest, longest = shortest+low, longest+high
		}
	case n.T == syntax.NtAlternate:
		shortest = unbounded
		for _, child := range n.Children {
			low, high := width(child)
			shortest, longest = min(shortest, low), max(longest, high)
		}
	case n.T == syntax.NtMulti:
		return len(n.Str), len(n.Str)
	case n.T == syntax.NtRef:
		return 0, unbounded
	}
	return min(shortest, unbounded), min(longest, unbounded)
}

// needle returns the longest literal that every match of a node contains.
func needle(n *syntax.RegexNode) (longest string) {
	switch {
	case n.T == syntax.NtOne && n.Ch != utf8.RuneError:
		return string(n.Ch)
	case n.T == syntax.NtMulti && !slices.Contains(n.Str, utf8.RuneError):
		return string(n.Str)
	case isSequence(n), isLoop(n) && n.M > 0:
		for _, child := range n.Children {
			if literal := needle(child); len(literal) > len(longest) {
				longest = literal
			}
		}
	}
	return longest
}
