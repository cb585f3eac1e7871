package regex

import (
	"slices"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2/syntax"
)

// class is a set of characters, laid out for scanning text.
type class struct {
	ascii  [256]bool       // false from 128 on, so that a scan stops there without a second test
	wide   func(rune) bool // nil if the class is known to be all ASCII
	allBut int             // the one ASCII character that the class lacks, or -1 for any other class
}

// classKey is the same for nodes that test for the same characters.
type classKey struct {
	set     string
	char    rune
	negated bool
}

func keyOf(node *syntax.RegexNode) classKey {
	if node.IsSetFamily() {
		return classKey{set: string(node.Set.Hash())}
	}
	return classKey{char: node.Ch, negated: node.IsNotoneFamily()}
}

// newClass returns the class of a node that matches one character, or a run of them.
func newClass(node *syntax.RegexNode) *class {
	char, negated := node.Ch, node.IsNotoneFamily()
	c := &class{allBut: -1, wide: func(r rune) bool { return (r == char) != negated }}
	if node.IsSetFamily() {
		c.wide = node.Set.Contains
	}
	for r := range rune(utf8.RuneSelf) {
		c.ascii[r] = c.wide(r)
	}
	switch {
	case node.IsSetFamily() && isASCIISet(node.Set):
		c.wide = nil
	case node.IsSetFamily() || char >= utf8.RuneSelf:
	case negated:
		c.allBut = int(char)
	default:
		c.wide = nil
	}
	return c
}

func isASCIISet(set *syntax.CharSet) bool {
	members := set.GetSetChars(utf8.RuneSelf)
	return !set.IsNegated() && len(members) > 0 && slices.Max(members) < utf8.RuneSelf
}

// widthAt returns the length of the character at pos, or 0 if it is not in the class or there is none.
func (c *class) widthAt(text []byte, pos int) int {
	if pos < len(text) && c.ascii[text[pos]] {
		return 1
	}
	return c.wideWidthAt(text, pos)
}

func (c *class) wideWidthAt(text []byte, pos int) int {
	if pos < len(text) && text[pos] >= utf8.RuneSelf && c.wide != nil {
		if r, width := utf8.DecodeRune(text[pos:]); c.wide(r) {
			return width
		}
	}
	return 0
}

// endsAt reports whether the character before pos is in the class.
func (c *class) endsAt(text []byte, pos int) bool {
	return pos > 0 && c.widthAt(text, previous(text, pos)) > 0
}

// previous returns where the character before pos starts.
func previous(text []byte, pos int) int {
	if text[pos-1] < utf8.RuneSelf {
		return pos - 1
	}
	_, width := utf8.DecodeLastRune(text[:pos])
	return pos - width
}
