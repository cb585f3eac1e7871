package secrets

import "bytes"

// pair is a secret's key in text, with how it is written. That says where its value ends.
type pair struct {
	strength  keyStrength
	keyStart  int
	separator byte   // = or :, or a space after a flag
	keyQuote  string // the double quote around the key, as escaped there, if it has one
	quoted    bool   // the key has quotes of either kind
	encoded   bool   // the separator is written like %3D
	spaced    bool   // a space follows the separator
}

// isProse reports whether the pair is written as in "token: abc", which may be a sentence's colon.
func (p *pair) isProse() bool { return p.separator == ':' && !p.quoted && p.spaced }

// findValue finds the value after the separator from start to end, if a secret's key comes before it.
func (f *Finder) findValue(start, end int, separator byte) {
	if start < f.valueEnd || start < f.authorityEnd {
		return
	}
	p := pair{separator: separator, encoded: end-start > 1}
	nameEnd := p.readKeyEnd(f.text, start)
	p.strength = f.rules.strengthOf(f.text[:nameEnd])
	if p.strength == noSecret {
		return
	}
	p.keyStart = skipBack(f.text, nameEnd, nameByte)
	switch next := byteAt(f.text, end); {
	case separator == ':' && next == ':':
		return // a module's path, as in auth::token::refresh
	case separator == '=' && next == '>', separator == ':' && next == '=':
		end++
	}
	f.addValue(&p, end)
}

// readKeyEnd returns where the key's name ends that comes before the separator at i.
func (p *pair) readKeyEnd(text []byte, i int) int {
	i = colourBefore(text, colourBefore(text, i))
	i = keyEnd(text, skipBack(text, i, blank))
	switch {
	case byteAt(text, i-1) == '"':
		p.keyQuote, p.quoted = quoteOf(quoteLevel(text, i-1)), true
		i -= len(p.keyQuote)
	case byteAt(text, i-1) == '\'':
		p.quoted = true
		i--
	case hasSuffix(text[:i], "%22"):
		p.quoted = true
		i -= len("%22")
	}
	return keyEnd(text, i)
}

// findFlagValue finds the value in a command line's --password value. The flag's name starts at i.
func (f *Finder) findFlagValue(i int) {
	dashes := i - len("--")
	if dashes < f.valueEnd || is(byteAt(f.text, dashes-1), nameByte) {
		return
	}
	end := skip(f.text, i, nameByte)
	if byteAt(f.text, end) != ' ' || byteAt(f.text, end+1) == '-' || hasPrefix(f.text[i:], "no-") {
		return
	}
	p := pair{strength: f.rules.strengthOf(f.text[:end]), keyStart: dashes, separator: ' '}
	if p.strength >= certain {
		f.addValue(&p, end)
	}
}

// findElementValue finds the text in <password>text</password>. The first tag's > is at i.
func (f *Finder) findElementValue(i int) {
	if i < f.valueEnd || f.rules.strengthOf(f.text[:i]) < certain {
		return
	}
	start := skipBack(f.text, i, nameByte)
	if byteAt(f.text, start-1) == ':' {
		start = skipBack(f.text, start-1, nameByte)
	}
	if byteAt(f.text, start-1) != '<' {
		return
	}
	length := bytes.IndexByte(f.text[i:], '<')
	if length < 0 || byteAt(f.text, i+length+1) != '/' {
		return
	}
	f.quotes.advance(f.text, i)
	f.valueEnd = closingQuote(f.text[:i+length], i, f.quotes.level())
	if f.valueEnd == i+length {
		f.add(i+1, f.valueEnd, SecretKeys)
	}
}

// addValue adds the value that starts at i, or after some space there.
func (f *Finder) addValue(p *pair, i int) {
	start := f.valueStart(p, i)
	p.spaced = start > colourAfter(f.text, i)
	if p.isProse() && (p.strength <= ambiguous || byteAt(f.text, p.keyStart-1) == '/') {
		return // such as "PASS: TestRoutes" and "open /etc/passwd: no such file"
	}
	f.quotes.advance(f.text, start)
	if p.keyQuote != "" {
		// The key is surer evidence than the quotes before it, since a line may have been cut anywhere.
		level, _, _ := quoteAt([]byte(p.keyQuote), 0)
		f.quotes.closeFrom(level)
	}
	span := f.readValue(p, start)
	f.valueEnd = max(f.valueEnd, span.End)
	if span.Start < span.End && (p.strength != ifLong || span.End-span.Start >= minLongSecret) {
		f.spans = append(f.spans, span)
	}
}

// valueStart passes over the space after a separator.
func (f *Finder) valueStart(p *pair, i int) int {
	if p.keyQuote != "" {
		i = skip(f.text, i, whitespace)
		if p.keyQuote != `"` {
			i = skipEscapedSpace(f.text, i)
		}
		return i
	}
	i = colourAfter(f.text, i)
	start := colourAfter(f.text, skip(f.text, i, blank))
	if p.separator == '=' && start > i && startsPair(f.text, start) {
		return i // the value is empty, as in "password= user=ann"
	}
	return start
}
