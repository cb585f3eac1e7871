// Package pairs finds name=value and name:value pairs in log text, whether spaces, semicolons or
// commas separate them. Times, URLs and addresses in the text are no pairs.
package pairs

import (
	"bytes"
	"iter"
	"strconv"
	"unicode/utf8"
)

// Pair is one pair in a text. Name and Value point into the text, unless the value had escapes.
type Pair struct {
	Name, Value []byte
	Start, End  int // of the whole pair, with the separator after it
}

// All yields the pairs of a text from left to right, at a cost in step with its length.
func All(text []byte) iter.Seq[Pair] {
	return func(yield func(Pair) bool) {
		spaced := false // whether only spaces have parted this pair from the one before it
		for at := 0; at < len(text); {
			pair, found := pairAt(text, at, spaced)
			if !found {
				at, spaced = nextWord(text, at), false
				continue
			}
			if !yield(pair) {
				return
			}
			at, spaced = pair.End, isBlank(text[pair.End-1])
		}
	}
}

// nextWord returns the next place after at where a name may start.
func nextWord(text []byte, at int) int {
	for ; at < len(text); at++ {
		switch text[at] {
		case ' ', '\t', '\r', '\n', ';', ',', '|', '(', '[', '{':
			return at + 1
		}
	}
	return at
}

func pairAt(text []byte, at int, spaced bool) (Pair, bool) {
	nameEnd, sign := signAt(text, at)
	if sign < 0 {
		return Pair{}, false
	}
	start := skipBlanks(text, sign+1)
	if start > sign+1 && startsPair(text, start) {
		start = sign + 1 // the value is empty
	}
	pair := Pair{Name: text[at:nameEnd], Start: at}
	var end int
	switch {
	case start < len(text) && (text[start] == '"' || text[start] == '\''):
		end = closingQuote(text, start) + 1
		if end == 0 || end < len(text) && isNameByte(text[end]) {
			return Pair{}, false
		}
		pair.Value = unquote(text[start:end])
	default:
		end = valueEnd(text, start, spaced && text[sign] == '=')
		if end == start && text[sign] == ':' {
			return Pair{}, false // such as the "error:" of "error: code=5"
		}
		pair.Value = text[start:end]
	}
	pair.End = afterSeparator(text, end)
	return pair, true
}

// signAt returns where the name at a position ends and where its = or : stands, or -1 for no pair.
func signAt(text []byte, at int) (nameEnd, sign int) {
	nameEnd = at
	for nameEnd < len(text) && isNameByte(text[nameEnd]) {
		nameEnd++
	}
	sign = nameEnd
	if sign < len(text) && text[sign] == ' ' {
		sign++
	}
	if nameEnd == at || sign == len(text) {
		return 0, -1
	}
	switch rest := text[sign+1:]; {
	case text[sign] == '=' && !bytes.HasPrefix(rest, []byte("=")) && !bytes.HasPrefix(rest, []byte(">")):
		return nameEnd, sign
	case text[sign] == ':' && !isDigit(text[at]) && !continuesToken(rest):
		return nameEnd, sign
	}
	return 0, -1
}

// continuesToken reports whether the text after a colon makes that colon part of a URL, a Windows path,
// or an address or name with several colons.
func continuesToken(rest []byte) bool {
	if bytes.HasPrefix(rest, []byte("//")) || bytes.HasPrefix(rest, []byte(`\`)) {
		return true
	}
	for i, c := range rest {
		if !isNameByte(c) {
			return c == ':' && i+1 < len(rest) && !isBlank(rest[i+1]) && !startsEquation(rest, i+1)
		}
	}
	return false
}

func startsPair(text []byte, at int) bool {
	_, sign := signAt(text, at)
	return sign >= 0
}

// startsEquation reports whether a name that starts with no digit, and then =, stand at a position.
func startsEquation(text []byte, at int) bool {
	end := at
	for end < len(text) && isNameByte(text[end]) {
		end++
	}
	return end > at && end < len(text) && text[end] == '=' && !isDigit(text[at])
}

// valueEnd returns where a value without quotes ends. Brackets keep what is between them together.
func valueEnd(text []byte, at int, oneWord bool) int {
	for depth := 0; at < len(text); at++ {
		switch c := text[at]; {
		case isNameByte(c):
		case c == '\n' || c == '\r':
			return at
		case c == '(' || c == '[' || c == '{':
			depth++
		case c == ')' || c == ']' || c == '}':
			if depth == 0 {
				return at
			}
			depth--
		case depth > 0:
		case c == ';':
			return at
		case c == ',' && (at+1 == len(text) || startsPair(text, skipBlanks(text, at+1)) || oneWord && isBlank(text[at+1])):
			return at
		case c == '|' && startsEquation(text, skipBlanks(text, at+1)):
			return at
		case isBlank(c):
			next := skipBlanks(text, at)
			if oneWord || next == len(text) || bytes.IndexByte([]byte("\r\n;|([{\""), text[next]) >= 0 || startsPair(text, next) {
				return at
			}
			at = next - 1
		}
	}
	return at
}

// afterSeparator passes over the separator after a value. Spaces count as one only before another pair.
func afterSeparator(text []byte, at int) int {
	next := skipBlanks(text, at)
	switch {
	case next == len(text):
		return next
	case text[next] == ';' || text[next] == ',' || text[next] == '|':
		return next + 1
	case startsPair(text, next):
		return next
	}
	return at
}

// closingQuote returns the position of the quote that closes the one at start, or -1.
func closingQuote(text []byte, start int) int {
	for at := start + 1; at < len(text); at++ {
		switch text[at] {
		case '\\':
			at++
		case text[start]:
			return at
		}
	}
	return -1
}

// unquote undoes the escapes that logfmt writes. Text with other backslashes stays as it is.
func unquote(quoted []byte) []byte {
	if quoted[0] == '"' && bytes.IndexByte(quoted, '\\') >= 0 {
		if text, err := strconv.Unquote(string(quoted)); err == nil {
			return []byte(text)
		}
	}
	return quoted[1 : len(quoted)-1]
}

func skipBlanks(text []byte, at int) int {
	for at < len(text) && isBlank(text[at]) {
		at++
	}
	return at
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }
func isDigit(c byte) bool { return c-'0' <= 9 }

func isNameByte(c byte) bool {
	return c|0x20-'a' <= 'z'-'a' || isDigit(c) || c == '_' || c == '-' || c == '.' || c == '@' || c >= utf8.RuneSelf
}
