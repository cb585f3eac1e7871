package secrets

import (
	"slices"
	"strings"
)

// Many programs escape the punctuation that the search goes by: nginx writes a quote as \x22, Gson an
// equals sign as \u003d, and HTML a quote as &quot;. Text with such an escape is searched a second
// time, with those undone.

// escape is one way to write a punctuation mark, in lower case and without any backslashes before it.
type escape struct {
	spelling string
	mark     byte
}

// Double quotes become single ones, so that they cannot be taken for the end of a string around them.
var (
	backslashEscapes = []escape{
		{"x22", '\''}, {"u0022", '\''}, {"u0027", '\''}, {"u003d", '='}, {"u003c", '<'}, {"u003e", '>'}, {"u0026", '&'}, {"u0040", '@'},
	}
	otherEscapes = []escape{
		{"&quot;", '\''}, {"&#34;", '\''}, {"&#39;", '\''}, {"&#x27;", '\''}, {"&lt;", '<'}, {"&gt;", '>'},
		{"%3a", ':'}, {"%2f", '/'}, {"%40", '@'},
	}
)

// readEscapedMark returns the mark whose escape starts at i, and where that ends. If there is none,
// the mark is 0 and the end is the next place where one could start.
func readEscapedMark(text []byte, i int) (mark byte, end int) {
	escapes := otherEscapes
	switch text[i] {
	case '\\':
		escapes = backslashEscapes
	case '&', '%':
	default:
		return 0, i + 1
	}
	start := skip(text, i, backslash)
	for _, e := range escapes {
		end = start + len(e.spelling)
		if end <= len(text) && strings.EqualFold(string(text[start:end]), e.spelling) {
			return e.mark, end
		}
	}
	return 0, max(start, i+1)
}

// shift says that the unescaped text is shorter than the original by some bytes, from a place in it on.
type shift struct{ from, by int }

// scanUnescaped adds the secrets that the text has once its punctuation is unescaped.
func (f *Finder) scanUnescaped() {
	original, earlier := f.text, len(f.spans)
	f.unescaped, f.shifts = f.unescaped[:0], append(f.shifts[:0], shift{})
	for i := 0; i < len(original); {
		mark, end := readEscapedMark(original, i)
		if mark == 0 {
			f.unescaped = append(f.unescaped, original[i:end]...)
		} else {
			f.unescaped = append(f.unescaped, mark)
			f.shifts = append(f.shifts, shift{from: len(f.unescaped), by: end - len(f.unescaped)})
		}
		i = end
	}
	f.scan(f.unescaped)
	f.text = original
	for i := earlier; i < len(f.spans); i++ {
		span := &f.spans[i]
		span.Start, span.End = f.placeInOriginal(span.Start), f.placeInOriginal(span.End)
	}
}

func (f *Finder) placeInOriginal(i int) int {
	next, _ := slices.BinarySearchFunc(f.shifts, i+1, func(s shift, from int) int { return s.from - from })
	return i + f.shifts[next-1].by
}
