package regex

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2/syntax"
)

// maxSpellings bounds the texts that are listed for one stretch of an expression.
const maxSpellings = 16

// CompileWithLiterals is Compile, and also returns sets of texts such that whatever the expression matches
// holds, once folded, one text of each set. A caller with many expressions can rule most out in one pass.
func CompileWithLiterals(expression string, dialect Dialect) (*Regex, [][]string, error) {
	translated, root, err := parse(expression, dialect)
	if err != nil {
		return nil, nil, err
	}
	literals := required([]*syntax.RegexNode{root})
	compiled, err := compile(root, translated.names, dialect)
	return compiled, literals, err
}

// Fold maps all the cases of a letter to the same one.
func Fold(r rune) rune {
	if r < utf8.RuneSelf {
		return unicode.ToUpper(r)
	}
	lowest := r
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		lowest = min(lowest, other)
	}
	return lowest
}

// required returns the sets of texts for nodes that match one after the other.
func required(sequence []*syntax.RegexNode) (sets [][]string) {
	stretch := []string{""}
	endStretch := func() {
		if !slices.Contains(stretch, "") {
			sets = append(sets, stretch)
		}
		stretch = []string{""}
	}
	for _, n := range flatten(sequence) {
		if texts := spellings(n); texts != nil {
			if len(stretch)*len(texts) > maxSpellings {
				endStretch()
			}
			stretch = product(stretch, texts)
			continue
		}
		endStretch()
		if n.T == syntax.NtAlternate {
			if either := requiredOfEither(n.Children); either != nil {
				sets = append(sets, either)
			}
		} else if isLoop(n) && n.M > 0 {
			sets = append(sets, required(n.Children)...)
		}
	}
	endStretch()
	return sets
}

// requiredOfEither joins the most telling set of each branch. It returns nil if a branch has none.
func requiredOfEither(branches []*syntax.RegexNode) (texts []string) {
	for _, branch := range branches {
		sets := required([]*syntax.RegexNode{branch})
		if len(sets) == 0 {
			return nil
		}
		texts = append(texts, slices.MaxFunc(sets, func(a, b []string) int { return shortest(a) - shortest(b) })...)
	}
	return texts
}

func shortest(texts []string) int {
	return len(slices.MinFunc(texts, func(a, b string) int { return len(a) - len(b) }))
}

func flatten(sequence []*syntax.RegexNode) (flat []*syntax.RegexNode) {
	for _, n := range sequence {
		if isSequence(n) {
			flat = append(flat, flatten(n.Children)...)
		} else {
			flat = append(flat, n)
		}
	}
	return flat
}

// spellings returns every folded text that a node can match, or nil if they are many.
func spellings(n *syntax.RegexNode) (texts []string) {
	switch {
	case n.T == syntax.NtEmpty:
		return []string{""}
	case n.T == syntax.NtMulti:
		return []string{strings.Map(Fold, string(n.Str))}
	case isOneCharacter(n):
		return characterSpellings(n)
	case isRun(n) && n.N <= 3:
		return repeatedSpellings(characterSpellings(n), n.M, n.N)
	case isLoop(n) && n.N == 1:
		return repeatedSpellings(spellings(n.Children[0]), n.M, n.N)
	case isSequence(n):
		texts = []string{""}
		for _, child := range n.Children {
			texts = ifFew(product(texts, spellings(child)))
		}
	case n.T == syntax.NtAlternate:
		for _, child := range n.Children {
			branch := spellings(child)
			if branch == nil {
				return nil
			}
			texts = append(texts, branch...)
		}
	}
	return ifFew(texts)
}

func characterSpellings(n *syntax.RegexNode) (texts []string) {
	const maxCharacters = 6 // leaves out digits, which say little
	var characters []rune
	if n.IsOneFamily() {
		characters = []rune{n.Ch}
	} else if n.IsSetFamily() && !n.Set.IsNegated() {
		characters = n.Set.GetSetChars(maxCharacters)
	}
	for _, r := range characters {
		texts = append(texts, string(Fold(r)))
	}
	return ifFew(texts)
}

func repeatedSpellings(once []string, least, most int) (texts []string) {
	repeated := []string{""}
	for count := 0; count <= most; count++ {
		if repeated == nil {
			return nil
		}
		if count >= least {
			texts = append(texts, repeated...)
		}
		repeated = product(repeated, once)
	}
	return ifFew(texts)
}

func product(heads, tails []string) (texts []string) {
	for _, head := range heads {
		for _, tail := range tails {
			texts = append(texts, head+tail)
		}
	}
	return texts
}

// ifFew returns the distinct texts, or nil if they are too many.
func ifFew(texts []string) []string {
	slices.Sort(texts)
	texts = slices.Compact(texts)
	if len(texts) > maxSpellings {
		return nil
	}
	return texts
}
