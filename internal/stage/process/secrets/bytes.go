package secrets

import "strings"

// class is a set of bytes, or a union of sets.
type class uint16

const (
	digit class = 1 << iota
	lower
	upper
	hexDigit
	blank      // space and tab
	whitespace // blanks, line ends and other control characters
	nameMark   // what joins the words of a name
	numberByte // what a JSON number is made of
	base64URL
	bearerByte
	localMark // in an e-mail address, before the @
	addressByte
	backslash

	letter       = lower | upper
	alphanumeric = letter | digit
	nameByte     = alphanumeric | nameMark
)

var classes = newClasses()

func newClasses() (table [256]class) {
	const digits, lowers = "0123456789", "abcdefghijklmnopqrstuvwxyz"
	alphanumerics := digits + lowers + strings.ToUpper(lowers)
	for set, members := range map[class]string{
		digit:       digits,
		lower:       lowers,
		upper:       strings.ToUpper(lowers),
		hexDigit:    digits + "abcdefABCDEF",
		blank:       " \t",
		nameMark:    "_-.",
		numberByte:  digits + "+-.eE",
		base64URL:   alphanumerics + "_-",
		bearerByte:  alphanumerics + "_-.~+/|:",
		localMark:   "._-+'",
		backslash:   `\`,
		addressByte: digits + "abcdefABCDEF:.",
	} {
		for _, member := range []byte(members) {
			table[member] |= set
		}
	}
	for c := range ' ' + 1 {
		table[c] |= whitespace
	}
	return table
}

func is(c byte, set class) bool { return classes[c]&set != 0 }

// byteAt returns 0 for a place outside the text.
func byteAt(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

// skip returns the end of the run of bytes in set that starts at i.
func skip(text []byte, i int, set class) int {
	for i < len(text) && is(text[i], set) {
		i++
	}
	return i
}

// skipBack returns the start of the run of bytes in set that ends at i.
func skipBack(text []byte, i int, set class) int {
	for i > 0 && is(text[i-1], set) {
		i--
	}
	return i
}

func isAll(text []byte, set class) bool { return skip(text, 0, set) == len(text) }

func hasAny(text []byte, set class) bool {
	for _, c := range text {
		if is(c, set) {
			return true
		}
	}
	return false
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

func hasSuffix(text []byte, suffix string) bool {
	return len(text) >= len(suffix) && string(text[len(text)-len(suffix):]) == suffix
}

func toLower(c byte) byte {
	if is(c, upper) {
		return c + 'a' - 'A'
	}
	return c
}

// escapeLength returns the length of the escape that starts at i, or 0 if none does. It knows those
// that end in a letter or digit, and so would pass for part of a word, such as \n, \u003c and %20.
func escapeLength(text []byte, i int) int {
	if i < 0 {
		return 0
	}
	rest := text[i:]
	switch {
	case len(rest) >= 3 && rest[0] == '%' && isAll(rest[1:3], hexDigit):
		return 3
	case len(rest) >= 6 && hasPrefix(rest, `\u`) && isAll(rest[2:6], hexDigit):
		return 6
	case len(rest) >= 2 && rest[0] == '\\' && strings.IndexByte("nrtbf", rest[1]) >= 0:
		return 2
	}
	return 0
}

// skipEscapedSpace returns the end of the white space at i, of which some may be written like \n.
func skipEscapedSpace(text []byte, i int) int {
	for {
		i = skip(text, i, whitespace)
		end := skip(text, i, backslash)
		if end == i || escapeLength(text, end-1) != len(`\n`) {
			return i
		}
		i = end + 1
	}
}

// skipSlash returns the end of the slash at i, which some JSON encoders escape, or i.
func skipSlash(text []byte, i int) int {
	end := skip(text, i, backslash)
	if byteAt(text, end) != '/' {
		return i
	}
	return end + 1
}

// startsWord reports whether no letter or digit comes before i, other than the end of an escape.
func startsWord(text []byte, i int) bool {
	if !is(byteAt(text, i-1), alphanumeric) {
		return true
	}
	return escapeLength(text, i-2) == 2 || escapeLength(text, i-3) == 3 || escapeLength(text, i-6) == 6 || colourBefore(text, i) < i
}

// Terminals' colour codes, such as ESC[36m, stand between keys and values in the logs of many programs.
const (
	colourStart        = "\x1b["
	escapedColourStart = `\u001b[`
	maxColourLength    = 24
)

// colourBefore returns the start of the colour code that ends at i, or i.
func colourBefore(text []byte, i int) int {
	if byteAt(text, i-1) != 'm' {
		return i
	}
	start := i - 1
	for start > max(0, i-maxColourLength) && (is(text[start-1], digit) || text[start-1] == ';') {
		start--
	}
	switch {
	case hasSuffix(text[:start], colourStart):
		return start - len(colourStart)
	case hasSuffix(text[:start], escapedColourStart):
		return skipBack(text, start-len(escapedColourStart), backslash)
	}
	return i
}

// colourAfter returns the end of the colour code that starts at i, or i.
func colourAfter(text []byte, i int) int {
	end := max(i, skip(text, i, backslash)-1)
	switch {
	case hasPrefix(text[i:], colourStart):
		end += len(colourStart)
	case hasPrefix(text[end:], escapedColourStart):
		end += len(escapedColourStart)
	default:
		return i
	}
	for end < len(text) && (is(text[end], digit) || text[end] == ';') {
		end++
	}
	if byteAt(text, end) != 'm' {
		return i
	}
	return end + 1
}
