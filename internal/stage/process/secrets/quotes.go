package secrets

import (
	"bytes"
	"math/bits"
	"strings"
)

// A double quote has a level, which says how often the text around it was put into a JSON string:
// " has level 0, \" level 1, \\\" level 2, and so on up to maxLevel.
const maxLevel = 7

// quoteLevel returns the level of the quote at i. Other backslashes before it are escaped ones.
func quoteLevel(text []byte, i int) int {
	backslashes := uint(i - skipBack(text, i, backslash))
	return min(bits.TrailingZeros(^backslashes), maxLevel)
}

var deepestQuote = strings.Repeat(`\`, 1<<maxLevel-1) + `"`

// quoteOf returns how a quote of a level is written.
func quoteOf(level int) string { return deepestQuote[len(deepestQuote)-1<<level:] }

// quoteAt returns the level of the quote whose backslashes start at i, and where it ends.
func quoteAt(text []byte, i int) (level, end int, found bool) {
	end = skip(text, i, backslash)
	if byteAt(text, end) != '"' {
		return 0, i, false
	}
	level = quoteLevel(text, end)
	return level, end + 1, len(quoteOf(level)) == end+1-i
}

// quoteEnd returns the end of the single or double quote that starts at i, or i.
func quoteEnd(text []byte, i int) int {
	if byteAt(text, i) == '\'' {
		return i + 1
	}
	_, end, found := quoteAt(text, i)
	if !found {
		return i
	}
	return end
}

// closingQuote returns where the first quote from i on starts that has at most the given level, or
// the length of the text.
func closingQuote(text []byte, i, level int) int {
	for from := i; ; i++ {
		offset := bytes.IndexByte(text[i:], '"')
		if offset < 0 {
			return len(text)
		}
		i += offset
		if found := quoteLevel(text, i); found <= level {
			return max(from, i+1-len(quoteOf(found)))
		}
	}
}

// quoteTracker knows which strings are open at a place in a text, and which of them hold JSON.
// It only moves forward, and only as far as it is asked to, so clean text costs it nothing.
type quoteTracker struct {
	at   int
	open uint // a bit for each level whose string is open
	// brackets counts the open brackets of JSON, outside all strings and then inside that of each level.
	brackets [maxLevel + 2]int
	// jsonLevel is the level of the latest quote that JSON with open brackets has used, by the same index.
	jsonLevel [maxLevel + 2]int
}

// level returns the level of the innermost open string, or -1 if none is open.
func (q *quoteTracker) level() int { return bits.Len(q.open) - 1 }

func (q *quoteTracker) advance(text []byte, to int) {
	for ; q.at < to; q.at++ {
		inside := q.level() + 1
		switch text[q.at] {
		case '"':
			q.passQuote(quoteLevel(text, q.at))
		case '{', '[':
			if q.brackets[inside] > 0 || startsJSON(text, q.at) {
				q.brackets[inside]++
			}
		case '}', ']':
			q.brackets[inside] = max(0, q.brackets[inside]-1)
		}
	}
}

func (q *quoteTracker) passQuote(level int) {
	wasOpen := q.open&(1<<level) != 0
	q.closeFrom(level)
	q.jsonLevel[q.level()+1] = level
	if !wasOpen {
		q.open |= 1 << level
		q.brackets[level+1], q.jsonLevel[level+1] = 0, min(level+1, maxLevel)
	}
}

// closeFrom notes that no string of the level or a deeper one is open.
func (q *quoteTracker) closeFrom(level int) { q.open &= 1<<level - 1 }

// jsonQuote returns the quote that a string would need here, or nothing if this is not between the
// brackets of JSON.
func (q *quoteTracker) jsonQuote() string {
	inside := q.level() + 1
	if q.brackets[inside] == 0 {
		return ""
	}
	return quoteOf(q.jsonLevel[inside])
}

// startsJSON tells the bracket at i from those of [INFO] and {name}.
func startsJSON(text []byte, i int) bool {
	_, _, quoted := quoteAt(text, skipEscapedSpace(text, i+1))
	if quoted || text[i] == '{' {
		return quoted
	}
	isWholeText := skipBack(text, i, whitespace) == 0 && hasSuffix(text[:skipBack(text, len(text), whitespace)], "]")
	return isWholeText
}
