package regex

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"unicode"
)

// RE2 tests text against an expression in the syntax of Go's regexp, and gives that package's
// answers, only sooner. It is safe for concurrent use.
type RE2 struct {
	regex    *Regex // nil if the expression is too large for our machine
	standard *regexp.Regexp
	matchers sync.Pool // of *Matcher
}

// CompileRE2 compiles an expression. Its errors are those of Go's regexp.
func CompileRE2(expression string) (*RE2, error) {
	standard, err := regexp.Compile(expression)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	r := &RE2{standard: standard}
	r.regex, _ = Compile(inJavaSyntax(tree), Java)
	r.matchers.New = func() any { return new(Matcher) }
	return r, nil
}

// Match reports whether the text holds a match. Its cost is linear in the text, because a search
// that uses up its own allowance of steps goes on in Go's regexp.
func (r *RE2) Match(text []byte) bool {
	if r.regex == nil {
		return r.standard.Match(text)
	}
	matcher := r.matchers.Get().(*Matcher)
	matcher.borrowed = reserveSteps
	match, err := matcher.Find(r.regex, text)
	r.matchers.Put(matcher)
	if err != nil {
		return r.standard.Match(text)
	}
	return match != nil
}

// inJavaSyntax writes an expression without flags, names or classes that dialects read differently.
func inJavaSyntax(n *syntax.Regexp) string {
	var parts []string
	for _, child := range n.Sub {
		parts = append(parts, "(?:"+inJavaSyntax(child)+")")
	}
	switch n.Op {
	case syntax.OpLiteral:
		return literalInJavaSyntax(n)
	case syntax.OpCharClass:
		return rangesInJavaSyntax(n.Rune)
	case syntax.OpAlternate:
		return strings.Join(parts, "|")
	case syntax.OpRepeat:
		if n.Max < 0 {
			return fmt.Sprintf("%s{%d,}", parts[0], n.Min)
		}
		return fmt.Sprintf("%s{%d,%d}", parts[0], n.Min, n.Max)
	}
	return strings.Join(parts, "") + map[syntax.Op]string{
		syntax.OpStar: "*", syntax.OpPlus: "+", syntax.OpQuest: "?",
		syntax.OpNoMatch: "(?!)", syntax.OpAnyChar: "(?s:.)", syntax.OpAnyCharNotNL: ".",
		syntax.OpBeginLine: "(?m:^)", syntax.OpEndLine: "(?m:$)", syntax.OpBeginText: `\A`, syntax.OpEndText: `\z`,
		syntax.OpWordBoundary: `\b`, syntax.OpNoWordBoundary: `\B`,
	}[n.Op]
}

func literalInJavaSyntax(n *syntax.Regexp) string {
	var text strings.Builder
	for _, r := range n.Rune {
		cases := []rune{r, r}
		for other := unicode.SimpleFold(r); n.Flags&syntax.FoldCase != 0 && other != r; other = unicode.SimpleFold(other) {
			cases = append(cases, other, other)
		}
		text.WriteString(rangesInJavaSyntax(cases))
	}
	return text.String()
}

// rangesInJavaSyntax takes the first and the last character of each range.
func rangesInJavaSyntax(bounds []rune) string {
	if len(bounds) == 0 {
		return "(?!)"
	}
	var members strings.Builder
	for i := 0; i < len(bounds); i += 2 {
		fmt.Fprintf(&members, `\x{%x}-\x{%x}`, bounds[i], bounds[i+1])
	}
	return "[" + members.String() + "]"
}
