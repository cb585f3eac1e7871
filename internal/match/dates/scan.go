package dates

import "bytes"

const (
	// noMatch is returned in place of a position in the text.
	noMatch = -1
	// maxDigits is as many as cannot overflow a uint64.
	maxDigits = 19
)

// fields is what a text has said so far.
type fields struct {
	values [fieldCount]int64
	seen   fieldSet
	// impossible notes a number out of its range, or a field given twice with different values.
	impossible bool
	// beforeEpoch and epochPlaces are the sign and unit of epochSecond, which also apply to a fraction after it.
	beforeEpoch bool
	epochPlaces int
	// epochHasFraction says that a fraction followed a count of units smaller than a second.
	// epochFraction is that fraction, in billionths of the unit.
	epochHasFraction bool
	epochFraction    int64
	// zoneStart and zoneEnd are where the zone's name stands in the text.
	zoneStart, zoneEnd int
}

func (f *fields) set(which field, value int64) {
	if f.seen.has(which) && f.values[which] != value {
		f.impossible = true
	}
	f.seen |= 1 << which
	f.values[which] = value
}

// scan matches elements from text[at:] and returns where they end. Like Java, it never goes back into a section.
func (f *fields) scan(elements []element, text []byte, at int) int {
	for i := 0; i < len(elements) && at != noMatch; i++ {
		switch e := &elements[i]; e.kind {
		case literal:
			at = scanLiteral(e.text, text, at)
		case spaces:
			end := skipSpaces(text, at)
			// The text was trimmed, so spaces at the ends of a pattern have nothing to match.
			if end-at < e.min && at > 0 && at < len(text) {
				return noMatch
			}
			at = end
		case number:
			at = f.scanNumber(e, text, at)
		case fraction:
			at = f.scanFraction(e, text, at)
		case epoch:
			at = f.scanEpoch(e, text, at)
		case name:
			at = f.scanName(e, text, at)
		case offset:
			at = f.scanOffset(text, at)
		case offsetOrZone:
			at = f.scanOffsetOrZone(text, at)
		case optional:
			before := *f
			if end := f.scan(elements[i+1:i+1+e.span], text, at); end != noMatch {
				at = end
			} else {
				*f = before
			}
			i += e.span
		}
	}
	return at
}

func scanLiteral(want string, text []byte, at int) int {
	if len(text)-at < len(want) {
		return noMatch
	}
	for i := range len(want) {
		if c := text[at+i]; c != want[i] && (!isLetter(c) || c^0x20 != want[i]) {
			return noMatch
		}
	}
	return at + len(want)
}

func (f *fields) scanNumber(e *element, text []byte, at int) int {
	if e.padded {
		at = skipSpaces(text, at)
	}
	value, count := readDigits(text[at:], e.max, e.reserve)
	// A second space stands in for a leading zero, as in syslog's "Mar  4".
	if count < e.min && (count != 1 || e.min != 2 || e.field == year || !bytes.HasSuffix(text[:at], []byte("  "))) {
		return noMatch
	}
	if e.meaning == asWritten {
		f.set(e.field, int64(value))
	} else {
		meant, possible := e.meaning.of(int64(value))
		f.impossible = f.impossible || !possible
		f.set(e.field, meant)
	}
	return at + count
}

func (m meaning) of(n int64) (value int64, possible bool) {
	switch m {
	case after2000:
		return 2000 + n, true
	case after1969:
		return 1969 + (n+31)%100, true
	case clock12:
		return n % 12, n <= 12
	case clock24:
		return n % 24, n <= 24
	case fromSunday:
		return n - 1, n >= 1 && n <= 7
	case fromMonday:
		return n % 7, n >= 1 && n <= 7
	case fromSundayZero:
		return n, n <= 6
	case milliseconds:
		return n * 1e6, true
	}
	return n, true
}

func (f *fields) scanFraction(e *element, text []byte, at int) int {
	value, count := readDigits(text[at:], e.max, e.reserve)
	if count < e.min {
		return noMatch
	}
	if count <= 9 {
		value *= powerOfTen(9 - count)
	} else {
		value /= powerOfTen(count - 9)
	}
	if f.epochPlaces > 0 {
		f.values[nanosecond] += int64(value / powerOfTen(f.epochPlaces))
		f.epochHasFraction, f.epochFraction = true, int64(value)
	} else {
		f.set(nanosecond, int64(value))
	}
	return at + count
}

func (f *fields) scanEpoch(e *element, text []byte, at int) int {
	if at < len(text) && text[at] == '-' {
		f.beforeEpoch = true
		at++
	}
	value, count := readDigits(text[at:], maxDigits, e.reserve)
	if count == 0 {
		return noMatch
	}
	perSecond := powerOfTen(e.max)
	f.set(epochSecond, int64(min(value/perSecond, lastSecond+1)))
	f.epochPlaces = e.max
	if e.max > 0 {
		f.set(nanosecond, int64(value%perSecond*powerOfTen(9-e.max)))
	}
	return at + count
}

func (f *fields) scanName(e *element, text []byte, at int) int {
	value, size := e.names.find(text[at:])
	if size == 0 {
		return noMatch
	}
	f.set(e.field, value)
	at += size
	if at < len(text) && text[at] == '.' && (!e.beforeDot || bytes.HasPrefix(text[at:], []byte(".."))) {
		at++
	}
	return at
}

// readDigits reads at most limit digits, and fewer if that is needed to leave reserve of them unread.
func readDigits(text []byte, limit, reserve int) (value uint64, count int) {
	if reserve > 0 {
		run := 0
		for run < len(text) && run < limit+reserve && isDigit(text[run]) {
			run++
		}
		limit = run - reserve
	}
	for count < limit && count < len(text) && isDigit(text[count]) {
		value = value*10 + uint64(text[count]-'0')
		count++
	}
	return value, count
}

func powerOfTen(exponent int) uint64 {
	return [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10}[exponent]
}

func skipSpaces(text []byte, at int) int {
	for {
		width := spaceWidth(text[at:])
		if width == 0 {
			return at
		}
		at += width
	}
}

// spaceWidth returns the size of the space that text starts with, or 0.
// It knows the two no-break spaces because newer locale data puts them before AM and PM.
func spaceWidth(text []byte) int {
	switch {
	case len(text) == 0:
		return 0
	case text[0] == ' ' || text[0] == '\t':
		return 1
	case len(text) >= 2 && string(text[:2]) == "\u00a0":
		return 2
	case len(text) >= 3 && string(text[:3]) == "\u202f":
		return 3
	}
	return 0
}

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return c|0x20-'a' <= 'z'-'a' }
