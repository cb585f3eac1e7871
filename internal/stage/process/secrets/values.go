package secrets

import (
	"bytes"
	"math/bits"
	"slices"
	"strings"
)

// readValue returns the secret in the value that starts at start. It is empty if there is none.
func (f *Finder) readValue(p *pair, start int) Span {
	text := f.text
	start = wrapperEnd(text, start)
	level, inside, isQuoted := quoteAt(text, start)
	switch first := byteAt(text, start); {
	case isQuoted && level <= f.quotes.level() && followsString(byteAt(text, inside)):
		return Span{} // the quote ends the string that the key lies in
	case isQuoted:
		f.quotes.closeFrom(level)
		return Span{Start: inside, End: trimLineEnd(text, inside, closingQuote(text, inside, level))}
	case first == '\'' || first == '`':
		return Span{Start: start + 1, End: f.singleQuotedEnd(start+1, first)}
	case p.encoded && hasPrefix(text[start:], "%22"):
		start += len("%22")
		return Span{Start: start, End: f.wordEnd(p, start)}
	case first == '{' || first == '[':
		if p.strength <= ambiguous {
			return Span{}
		}
		end := f.bracketsEnd(start)
		if p.keyQuote == "" {
			end = f.wordEnd(p, end)
		}
		if end-start == len("{}") {
			return Span{}
		}
		return Span{Start: start, End: end, Quote: f.quoteOfBareValue(p)}
	}
	end := f.wordEnd(p, start)
	last := f.lastWordEnd(p, start, end)
	judged := text[start:end]
	if last > end && isKnownScheme(judged) {
		judged = text[skip(text, end, blank):last]
	}
	if isNoValue(p, judged) {
		return Span{}
	}
	return Span{Start: start, End: last, Quote: f.quoteOfBareValue(p)}
}

// wrappers are what languages print before a text's quote: Python's b'x', Rust's Some("x"), and PHP's string(1) "x".
var wrappers = strings.Fields("b u Some( Secret( SecretStr( String( string(")

// wrapperEnd returns where the quote starts if a wrapper starts at i, and otherwise i.
func wrapperEnd(text []byte, i int) int {
	for _, wrapper := range wrappers {
		if !hasPrefix(text[i:], wrapper) {
			continue
		}
		end := i + len(wrapper)
		if lengthEnd := skip(text, end, digit); lengthEnd > end && hasPrefix(text[lengthEnd:], ") ") {
			end = lengthEnd + len(") ")
		}
		inside := quoteEnd(text, end)
		if inside > end && !followsString(byteAt(text, inside)) && (len(wrapper) > 1 || text[end] == '\'') {
			return end
		}
	}
	return i
}

// quoteOfBareValue returns the quote that keeps JSON valid when the pair's value becomes text.
func (f *Finder) quoteOfBareValue(p *pair) string {
	if p.separator != ':' {
		return ""
	}
	return p.keyQuote
}

// followsString reports whether a string's closing quote may be followed by c.
func followsString(c byte) bool { return is(c, whitespace) || strings.IndexByte(`,:}])\"`, c) >= 0 }

func trimLineEnd(text []byte, start, end int) int {
	if end < len(text) {
		return end
	}
	return max(start, skipBack(text, end, whitespace))
}

// endsString returns where the open string's closing quote starts, if the byte at i is that quote.
func (f *Finder) endsString(i int) (start int, ends bool) {
	if f.text[i] != '"' {
		return 0, false
	}
	level := quoteLevel(f.text, i)
	return i + 1 - len(quoteOf(level)), level <= f.quotes.level()
}

func (f *Finder) singleQuotedEnd(start int, quote byte) int {
	for i := start; i < len(f.text); i++ {
		if end, ends := f.endsString(i); ends {
			return max(start, end)
		}
		if f.text[i] == quote && byteAt(f.text, i-1) != '\\' && !is(byteAt(f.text, i+1), alphanumeric) {
			return i
		}
	}
	return trimLineEnd(f.text, start, len(f.text))
}

// bracketsEnd returns the end of the map or list at start. One that is not closed takes all it can.
func (f *Finder) bracketsEnd(start int) int {
	open := 0
	for i := start; i < len(f.text); i++ {
		switch f.text[i] {
		case '{', '[':
			open++
		case '}', ']':
			open--
			if open == 0 {
				return i + 1
			}
		case '"':
			if end, ends := f.endsString(i); ends {
				return end
			}
			level := quoteLevel(f.text, i)
			end := closingQuote(f.text, i+1, level)
			closing, after, _ := quoteAt(f.text, end)
			if closing < level {
				return end
			}
			i = after - 1
		}
	}
	return trimLineEnd(f.text, start, len(f.text))
}

// wordEnd returns the end of a value without quotes.
func (f *Finder) wordEnd(p *pair, start int) int {
	end := start
	for {
		end = skip(f.text, end, nameByte)
		if end == len(f.text) || is(f.text[end], whitespace) {
			break
		}
		if quote, ends := f.endsString(end); ends {
			end = max(start, quote)
			break
		}
		if f.text[end] == '\\' {
			escapeStart, escape := f.readEscape(end)
			if breaksWord(escape) {
				end = escapeStart
				break
			}
			end = skip(f.text, end, backslash)
			continue
		}
		if f.endsValue(p, end) {
			break
		}
		end++
	}
	return trimPunctuation(f.text, start, end)
}

// endsValue reports whether the punctuation at i ends a value. A password may hold any character,
// so it does only where the way that the pair is written says so.
func (f *Finder) endsValue(p *pair, i int) bool {
	c, beforeKey := f.text[i], byteAt(f.text, p.keyStart-1)
	switch {
	case p.encoded && (hasPrefix(f.text[i:], "%26") || hasPrefix(f.text[i:], "%22")):
		return true
	case p.encoded || beforeKey == '?' || beforeKey == '&':
		return c == '&' || c == '#' || c == '"' && f.text[i-1] != '\\' && followsString(byteAt(f.text, i+1))
	case p.quoted:
		return c == ',' || c == '}' || c == ']'
	case beforeKey == ';' && hasPrefix(f.text[i:], "&amp;"):
		return true
	case beforeKey == ';' && c == '?': // as in /cart;jsessionid=abc?page=2
		return startsPair(f.text, i+1)
	}
	return (c == '&' || c == ',' || c == ';') && startsPair(f.text, i+1)
}

// readEscape reads the backslashes at i. If they end in an escape of an open string, it returns where
// that starts, and the text from its last backslash on. Each level of escaping doubles the backslashes.
func (f *Finder) readEscape(i int) (start int, escape []byte) {
	end := skip(f.text, i, backslash)
	level := bits.TrailingZeros(uint(end - i))
	if level > f.quotes.level() {
		return end, nil
	}
	return end - 1<<level, f.text[end-1:]
}

func breaksLine(escape []byte) bool { return hasPrefix(escape, `\n`) || hasPrefix(escape, `\r`) }

// breaksWord also knows a colour code, and the & before a query's next pair, which Go's JSON encoder escapes.
func breaksWord(escape []byte) bool {
	const ampersand = `\u0026`
	return breaksLine(escape) || hasPrefix(escape, `\t`) || hasPrefix(escape, `\u001b`) || hasPrefix(escape, ampersand) && startsPair(escape, len(ampersand))
}

// startsPair reports whether a name and a separator start at i. Base64 that ends in = is no name.
func startsPair(text []byte, i int) bool {
	if byteAt(text, i) == '{' || byteAt(text, i) == '"' {
		i++
	}
	end := skip(text, i, nameByte)
	if end == i || is(text[i], digit) {
		return false
	}
	if byteAt(text, end) == '"' {
		end++
	}
	next := byteAt(text, end+1)
	return byteAt(text, end) == ':' || byteAt(text, end) == '=' && next != '=' && (!is(next, whitespace) || end-i < minLongSecret)
}

// trimPunctuation leaves out what ends a value only because a list or a bracket around it goes on or ends.
func trimPunctuation(text []byte, start, end int) int {
	const closers, openers = ")]}>'", "([{<'"
	var opened [len(openers)]bool
	for i := range opened {
		opened[i] = bytes.IndexByte(text[start:max(start, end-1)], openers[i]) >= 0
	}
	for ; end > start; end-- {
		last := text[end-1]
		closer := strings.IndexByte(closers, last)
		belongsOutside := last == ',' || last == ';' || closer >= 0 && !opened[closer]
		if !belongsOutside || byteAt(text, end-2) == '\\' {
			break
		}
	}
	return end
}

var (
	// emptyValues say that there is no secret, or only whether there is one.
	emptyValues = strings.Fields("null nil <nil> None undefined true false True False YES NO ? $1 $2 $3 $4 $5 $6 $7 $8 $9")
	// errorWords start the cause in a chain of errors, as in "cannot refresh token: connection refused".
	errorWords = strings.Fields(`a an the no not cannot can't could couldn't failed failure unable error invalid missing expired
		unexpected unknown bad wrong empty required must too is has was context connection dial rpc open read write
		permission access unauthorized forbidden timeout timed request token secret secrets signature EOF Get Post
		malformed denied revoked rejected incorrect mismatch parse unsupported illegal 400 401 403 404 429 500 502 503 504`)
	// wordsAfterFlag go on with a sentence about a flag, as in "--token is required".
	wordsAfterFlag = strings.Fields("is was not must to or and flag option")
	// schemes come before the credentials in an Authorization header.
	schemes = strings.Fields("bearer basic token negotiate ntlm apikey api-key key bot jwt dpop ssws splunk digest oauth hawk aws aws4-hmac-sha256 signature sharedkey")
)

func isNoValue(p *pair, word []byte) bool {
	isWord := func(known string) bool { return known == string(word) }
	// A cause may also start with the name of a package or an error, as in "cannot get token: oauth2: no reply".
	namesCause := p.strength == certain && len(word) <= maxCauseLength && hasSuffix(word, ":") && isName(word[:len(word)-1])
	switch {
	case slices.ContainsFunc(emptyValues, isWord):
		return true
	case p.separator == ' ':
		return slices.ContainsFunc(wordsAfterFlag, isWord)
	}
	return p.isProse() && (namesCause || slices.ContainsFunc(errorWords, isWord))
}

const maxCauseLength = 32

// isName reports whether a word has only letters, but for one digit at its end.
func isName(word []byte) bool { return len(word) > 1 && isAll(word[:len(word)-1], letter) }

func isKnownScheme(word []byte) bool {
	return slices.ContainsFunc(schemes, func(scheme string) bool { return strings.EqualFold(scheme, string(word)) })
}

// lastWordEnd returns the end of a value that may go on after its first word, which ends at end.
func (f *Finder) lastWordEnd(p *pair, start, end int) int {
	text := f.text
	switch {
	case start == end:
	case isNoValue(p, text[start:end]) && (p.strength != authorization || !isKnownScheme(text[start:end])):
	case byteAt(text, end) == ' ' && isScheme(p, text[start:end], startsPair(text, end+1)):
		return max(end, f.credentialsEnd(p, skip(text, end, blank)))
	case p.strength == cookie:
		return f.cookiesEnd(end)
	case p.strength == password && p.isProse() && startsLine(text, p.keyStart):
		for byteAt(text, end) == ' ' && !startsPair(text, end+1) {
			next := f.wordEnd(p, end+1)
			if next == end+1 {
				break
			}
			end = next
		}
	}
	return end
}

// isScheme reports whether a value's first word is like Bearer, and so has the credentials after it.
// In an Authorization header any short word with a capital is, unless the line goes on with other pairs.
func isScheme(p *pair, word []byte, beforePair bool) bool {
	couldBe := p.strength == authorization && is(word[0], upper) && len(word) < minLongSecret && isAll(word, nameByte)
	return isKnownScheme(word) || couldBe && !beforePair
}

// credentialsEnd returns the end of the credentials that follow a scheme: one word, or
// parameters with commas between them, as Digest and AWS have.
func (f *Finder) credentialsEnd(p *pair, start int) int {
	end := f.wordEnd(p, start)
	if end == start {
		return 0
	}
	word := bytes.TrimRight(f.text[start:end], "=")
	if bytes.IndexByte(word, '=') >= 0 && (byteAt(f.text, end) == ',' || bytes.IndexByte(word, '"') >= 0) {
		return f.lineEnd(end)
	}
	return end
}

// cookiesEnd returns the end of "a=1; b=2", whose first word ends at end.
func (f *Finder) cookiesEnd(end int) int {
	p := &pair{}
	for byteAt(f.text, end) == ';' {
		start := skip(f.text, end+1, blank)
		next := f.wordEnd(p, start)
		if next == start {
			break
		}
		end = next
	}
	return end
}

// lineEnd returns the end of the line, or of the open string if that comes first.
func (f *Finder) lineEnd(start int) int {
	for i := start; i < len(f.text); i++ {
		if quote, ends := f.endsString(i); ends {
			return max(start, quote)
		}
		switch f.text[i] {
		case '\n', '\r':
			return i
		case '\\':
			escapeStart, escape := f.readEscape(i)
			if breaksLine(escape) {
				return escapeStart
			}
			i = skip(f.text, i, backslash) - 1
		}
	}
	return len(f.text)
}

// startsLine reports whether only blanks come between i and the start of a line or of a string.
func startsLine(text []byte, i int) bool {
	if byteAt(text, i-1) == '\\' && byteAt(text, i) == 'n' { // the n of \n passes for part of a name
		return true
	}
	before := text[:skipBack(text, i, blank)]
	return len(before) == 0 || hasSuffix(before, "\n") || hasSuffix(before, `\n`) || hasSuffix(before, `"`)
}
