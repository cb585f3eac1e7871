package secrets

import (
	"bytes"
	"strings"
)

// maxPasswordLength bounds the search for the @ after a password that holds a / or the like.
const maxPasswordLength = 256

// authorityStart returns the end of the two slashes at i, or i.
func authorityStart(text []byte, i int) int {
	first := skipSlash(text, i)
	second := skipSlash(text, first)
	if second == first {
		return i
	}
	return second
}

// findURLPassword reads the authority of a URL.
func (f *Finder) findURLPassword(start int) {
	text := f.text
	end := indexOrEnd(text, start, "/?#")
	authority := text[start:end]
	colon, at := bytes.IndexByte(authority, ':'), bytes.LastIndexByte(authority, '@')
	if at < 0 && colon >= 0 && authority[0] != '[' && !startsPort(authority[colon+1:]) {
		// People paste passwords into URLs without escaping them.
		wider := text[:min(len(text), end+maxPasswordLength)]
		at = bytes.IndexByte(text[start:indexOrEnd(wider, end, "")], '@')
	}
	if at < 0 {
		// Only a host and port are passed over, since text such as ",password=" may follow directly.
		f.authorityEnd = skip(text, start, nameByte) + 1
		return
	}
	f.hostAt = start + at
	f.authorityEnd = skip(text, f.hostAt+1, nameByte) + 1
	switch user := text[start:f.hostAt]; {
	case !f.rules.Kinds[URLCredentials]:
	case colon >= 0 && colon < at:
		f.add(start+colon+1, f.hostAt, URLCredentials)
	case len(user) >= minLongSecret && isAll(user, alphanumeric) && hasAny(user, digit):
		f.add(start, f.hostAt, URLCredentials) // a token in the user's place, as git and Sentry take it
	}
}

// indexOrEnd returns the first place from i on that has one of the given bytes, or where a URL cannot go on.
func indexOrEnd(text []byte, i int, stops string) int {
	for ; i < len(text); i++ {
		c := text[i]
		if is(c, nameByte) {
			continue
		}
		if is(c, whitespace) || c == '"' || strings.IndexByte(stops, c) >= 0 {
			break
		}
	}
	return i
}

func startsPort(text []byte) bool {
	digits := skip(text, 0, digit)
	return digits > 0 && digits <= len("65535") && !is(byteAt(text, digits), letter)
}

// findDataSourcePassword finds the password in user:password@tcp(host), as Go's MySQL driver has it,
// and in jdbc:oracle:thin:user/password@host.
func (f *Finder) findDataSourcePassword(at int) {
	if !f.rules.Kinds[URLCredentials] {
		return
	}
	start := at
	for start > max(0, at-maxPasswordLength) && !is(f.text[start-1], whitespace) && f.text[start-1] != '"' {
		start--
	}
	var secret []byte
	if hasPrefix(f.text[at:], "@tcp(") {
		_, secret, _ = bytes.Cut(f.text[start:at], []byte(":"))
	} else if _, login, isOracle := bytes.Cut(f.text[start:at], []byte("jdbc:oracle:")); isOracle {
		_, secret, _ = bytes.Cut(login, []byte("/"))
	}
	f.add(at-len(secret), at, URLCredentials)
}
