package secrets

// pair is a secret's key in text, with how it is written. That says where its value ends.
type pair struct {
	strength  keyStrength
	keyStart  int
	separator byte   // = or :, a space after a flag, or a comma in a list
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
		p.strength = f.strengthInContext(nameEnd)
	}
	if p.strength == noSecret {
		return
	}
	p.keyStart = skipBack(f.text, nameEnd, nameByte)
	switch next := byteAt(f.text, end); {
	case f.namesResource(&p, start, next):
		return
	case separator == ':' && next == ':':
		return // a module's path, as in auth::token::refresh
	case separator == '=' && next == '>', next == '=':
		end++
	}
	f.addValue(&p, end)
}

// strengthInContext judges a key that names no secret by itself. It ends at end.
func (f *Finder) strengthInContext(end int) keyStrength {
	isOAuthCode := hasSuffix(f.text[:end], "?code") || hasSuffix(f.text[:end], "&code")
	if isOAuthCode && f.rules.Kinds[SecretKeys] {
		return ifLong
	}
	return f.entryStrength(end)
}

// namesResource reports whether the pair is the shell's PWD=/home, or part of a name such as
// ghcr.io/sealed-secrets:v1 and arn:aws:secretsmanager:secret:db. Its separator is at i, before next.
func (f *Finder) namesResource(p *pair, i int, next byte) bool {
	key, before := f.text[p.keyStart:i], byteAt(f.text, p.keyStart-1)
	if p.separator == '=' {
		return string(key) == "PWD" && next == '/' && before != ';'
	}
	return (before == '/' || before == ':') && is(next, alphanumeric) && (hasSuffix(key, "secret") || hasSuffix(key, "secrets"))
}

// readKeyEnd returns where the key's name ends that comes before the separator at i.
func (p *pair) readKeyEnd(text []byte, i int) int {
	i = colourBefore(text, colourBefore(text, i))
	i = keyEnd(text, skipBack(text, i, blank))
	switch {
	case byteAt(text, i-1) == '"':
		p.keyQuote, p.quoted = quoteOf(quoteLevel(text, i-1)), true
		i -= len(p.keyQuote)
	case byteAt(text, i-1) == '\'', byteAt(text, i-1) == '`':
		p.quoted = true
		i--
	case hasSuffix(text[:i], "%22"):
		p.quoted = true
		i -= len("%22")
	}
	return keyEnd(text, i)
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
	if p.strength == ifLong && span.End-span.Start < minLongSecret {
		return
	}
	f.valueEnd = max(f.valueEnd, span.End)
	if span.Start < span.End {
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
	start := skip(f.text, i, blank)
	if end := skip(f.text, start, backslash); end > start && byteAt(f.text, end) == 't' && p.separator == ':' {
		f.quotes.advance(f.text, start)
		if _, escape := f.readEscape(start); escape != nil {
			start = skip(f.text, end+1, blank) // a tab, inside a string
		}
	}
	start = colourAfter(f.text, start)
	if p.separator == '=' && start > i && startsPair(f.text, start) {
		return i // the value is empty, as in "password= user=ann"
	}
	return start
}
