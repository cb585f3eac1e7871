package fluentd

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Glob is a tag pattern without alternatives: literal bytes, and the two wildcards below.
type Glob string

// The wildcards of a Glob. They are control characters, so that no character of a tag needs an escape.
const (
	AnyInPart = "\x01" // any text without a dot
	AnyText   = "\x02"
)

// These exist only while a pattern is parsed.
const (
	partEnd  = "\x03" // a dot or the end of the tag comes next
	tagStart = "\x04"
)

const (
	wildcards = AnyInPart + AnyText
	maxGlobs  = 1024
	maxWord   = 1024
)

// Pattern is the argument of a <match> or <filter>. It fits a tag that any of its members fits.
type Pattern struct {
	Globs []Glob
	// Regexps are the words written as /expression/, in Ruby's syntax. Each must fit the whole tag.
	Regexps []string
}

// ParsePattern reads words with *, ** and {a,b}. No word at all fits every tag.
func ParsePattern(text string) (Pattern, error) {
	var p Pattern
	words := strings.Fields(text)
	if len(words) == 0 {
		words = []string{"**"}
	}
	seen := map[Glob]bool{}
	for _, word := range words {
		switch {
		case len(word) > maxWord:
			return Pattern{}, errors.New("a word of the pattern is longer than the limit of 1,024 bytes")
		case strings.ContainsAny(word, wildcards+partEnd+tagStart):
			return Pattern{}, errors.New("the pattern holds a control character")
		case word[0] == '/' && (len(word) == 1 || !strings.HasSuffix(word, "/")):
			return Pattern{}, errors.New("the pattern's regular expression does not end with /")
		case word[0] == '/':
			p.Regexps = append(p.Regexps, word[1:len(word)-1])
			continue
		}
		alternatives, err := expand(word)
		if err != nil {
			return Pattern{}, err
		}
		for _, alternative := range alternatives {
			for _, glob := range resolve(alternative) {
				if glob != "" && !seen[glob] {
					seen[glob] = true
					p.Globs = append(p.Globs, glob)
				}
			}
		}
	}
	if slices.Contains(p.Globs, AnyText) {
		p = Pattern{Globs: []Glob{AnyText}}
	}
	return p, nil
}

// expand writes out the alternatives of one word. As in Fluentd, a dot beside ** is optional, and a last dot is lost.
func expand(word string) ([]string, error) {
	type brace struct{ before, done []string }
	var open []brace
	current := []string{""}
	add := func(endings ...string) {
		var longer []string
		for _, start := range current {
			for _, ending := range endings {
				longer = append(longer, start+ending)
			}
			if len(longer) > maxGlobs {
				break
			}
		}
		current = longer
	}
	for word != "" {
		width := 1
		switch c := word[0]; {
		case word == "." || word == `\`:
		case strings.HasPrefix(word, ".**"):
			add(partEnd)
		case strings.HasPrefix(word, "**."):
			add(AnyText+".", tagStart)
			width = 3
		case strings.HasPrefix(word, "**"):
			add(AnyText)
			width = 2
		case c == '*':
			add(AnyInPart)
		case c == '\\':
			add(word[1:2])
			width = 2
		case c == '{':
			open = append(open, brace{before: current})
			current = []string{""}
		case c == ',' && len(open) > 0:
			inner := &open[len(open)-1]
			inner.done = append(inner.done, current...)
			current = []string{""}
		case c == '}' && len(open) > 0:
			inner := open[len(open)-1]
			open = open[:len(open)-1]
			choices := append(inner.done, current...)
			current = inner.before
			add(choices...)
		default:
			add(word[:1])
		}
		if len(current) > maxGlobs {
			return nil, errors.New("a word of the pattern has more than the limit of 1,024 alternatives")
		}
		word = word[width:]
	}
	if len(open) > 0 {
		return nil, errors.New("the pattern's { is not closed")
	}
	return current, nil
}

// resolve returns the globs that say what an alternative with tagStart and partEnd does.
func resolve(alternative string) []Glob {
	if at := strings.LastIndex(alternative, tagStart); at >= 0 {
		if strings.Trim(alternative[:at], wildcards+partEnd+tagStart) != "" || strings.Contains(alternative[:at], partEnd) {
			return nil
		}
		alternative = alternative[at+1:]
	}
	at := strings.LastIndex(alternative, partEnd)
	if at < 0 {
		return []Glob{Glob(alternative)}
	}
	// AnyText follows partEnd. Either it starts with the dot, or it is empty and what follows does.
	before := alternative[:at]
	after := strings.TrimLeft(alternative[at+1:], wildcards)
	var globs []Glob
	if after == "" || after[0] == '.' {
		globs = resolve(before + after)
	}
	return append(globs, resolve(before+"."+AnyText+after)...)
}

// Regexp returns the glob as an expression in RE2's syntax, without anchors.
func (g Glob) Regexp() string {
	return wildcardWriter.Replace(regexp.QuoteMeta(string(g)))
}

var wildcardWriter = strings.NewReplacer(AnyInPart, `[^.]*`, AnyText, `.*`)

// Covers reports whether g fits every tag that other does. It may miss that for unusual pairs, but is exact
// where other is a tag.
func (g Glob) Covers(other Glob) bool {
	return align(g, other, false)
}

// Overlaps reports whether some tag may fit both. A variable may be anything.
func (g Glob) Overlaps(other Glob) bool {
	return align(g.Widened(), other.Widened(), true)
}

// Widened returns the glob with a wildcard for each variable.
func (g Glob) Widened() Glob {
	if !strings.Contains(string(g), "\x00") {
		return g
	}
	return Glob(ReplaceVariables(string(g), func(string) string { return AnyText }))
}

// align reports whether a's wildcards, and with mutual also b's, can take up the text in which the two differ.
func align(a, b Glob, mutual bool) bool {
	isWild := func(c byte) bool { return c == AnyText[0] || c == AnyInPart[0] }
	takes := func(wildcard, c byte) bool {
		return wildcard == AnyText[0] || wildcard == AnyInPart[0] && c != '.' && (mutual || c != AnyText[0])
	}
	for a != "" && b != "" && !isWild(a[0]) && !isWild(b[0]) {
		if a[0] != b[0] {
			return false
		}
		a, b = a[1:], b[1:]
	}
	// In the round for i, row[j] says that a[:i] and b[:j] align.
	row := make([]bool, len(b)+1)
	next := make([]bool, len(b)+1)
	row[0] = true
	for i := 0; ; i++ {
		clear(next)
		for j := range row {
			inA, inB := i < len(a), j < len(b)
			if !row[j] {
				continue
			}
			if inB && (inA && takes(a[i], b[j]) || mutual && isWild(b[j])) {
				row[j+1] = true
			}
			if inA && (isWild(a[i]) || mutual && inB && takes(b[j], a[i])) {
				next[j] = true
			}
			if inA && inB && a[i] == b[j] {
				next[j+1] = true
			}
		}
		if i == len(a) {
			return row[len(b)]
		}
		row, next = next, row
	}
}

// FitsAll reports whether the pattern fits every tag.
func (p Pattern) FitsAll() bool { return len(p.Globs) == 1 && p.Globs[0] == AnyText }

// Covers reports whether p is known to fit every tag that other does.
func (p Pattern) Covers(other Pattern) bool {
	if p.FitsAll() {
		return true
	}
	for _, glob := range other.Globs {
		if !slices.ContainsFunc(p.Globs, func(own Glob) bool { return own.Covers(glob) }) {
			return false
		}
	}
	return !slices.ContainsFunc(other.Regexps, func(source string) bool { return !slices.Contains(p.Regexps, source) })
}

// Overlaps reports whether some tag may fit both.
func (p Pattern) Overlaps(other Pattern) bool {
	return len(p.Regexps)+len(other.Regexps) > 0 ||
		slices.ContainsFunc(p.Globs, func(own Glob) bool { return slices.ContainsFunc(other.Globs, own.Overlaps) })
}
