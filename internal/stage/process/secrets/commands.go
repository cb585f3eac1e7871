package secrets

import (
	"bytes"
	"slices"
)

// This file finds the secrets of command lines and SQL statements, which have no = or : after the key.

// findFlagValue finds the value in --password value. The flag's name starts at i.
func (f *Finder) findFlagValue(i int) {
	text, dashes := f.text, i-len("-")
	if byteAt(text, dashes-1) == '-' {
		dashes--
	}
	if dashes < f.valueEnd || is(byteAt(text, dashes-1), nameByte) || hasPrefix(text[i:], "no-") {
		return
	}
	end := skip(text, i, nameByte)
	flag := text[dashes:end]
	p := pair{strength: f.rules.strengthOf(flag), keyStart: dashes, separator: ' '}
	hasValue := byteAt(text, end) == ' ' && byteAt(text, end+1) != '-'
	switch {
	case hasValue && p.strength >= certain:
		f.addValue(&p, end)
	case !f.rules.Kinds[SecretKeys]:
	case hasValue && (string(flag) == "-u" || string(flag) == "--user") && f.followsCommand(dashes, "curl "):
		f.findUserPassword(&p, end+1)
	case hasPrefix(flag, "-p") && !is(byteAt(text, i+1), whitespace) && f.followsCommand(dashes, "mysql ", "mysqldump ", "mysqladmin ", "mariadb "):
		p.strength = password
		f.addValue(&p, i+1)
	}
}

// followsCommand reports whether one of the commands comes shortly before i.
func (f *Finder) followsCommand(i int, commands ...string) bool {
	const maxDistance = 200
	before := f.text[max(0, i-maxDistance):i]
	return slices.ContainsFunc(commands, func(command string) bool { return bytes.Contains(before, []byte(command)) })
}

// findUserPassword finds the password in the user:password that starts at i.
func (f *Finder) findUserPassword(p *pair, i int) {
	f.quotes.advance(f.text, i)
	p.strength = password
	span := f.readValue(p, i)
	f.valueEnd = max(f.valueEnd, span.End)
	colon := bytes.IndexByte(f.text[span.Start:span.End], ':')
	if colon >= 0 && is(f.text[span.Start], nameByte) {
		f.add(span.Start+colon+1, span.End, SecretKeys)
	}
}

// findQuotedValue finds the value in PASSWORD 'value' and IDENTIFIED BY 'value'. The space before its
// quote is at i. Other keys do not count here, since Kubernetes writes: secret "name" not found.
func (f *Finder) findQuotedValue(i int) {
	text := f.text
	inside := quoteEnd(text, i+1)
	if i < f.valueEnd || inside == i+1 || followsString(byteAt(text, inside)) || !f.rules.Kinds[SecretKeys] {
		return
	}
	p := pair{strength: password, separator: ' '}
	switch before := text[:i]; {
	case endsIn(before, "password") >= 0, endsIn(before, "identifiedby") >= 0:
	case endsIn(before, "token") >= 0, endsIn(before, "apikey") >= 0:
		p.strength = ifLong // parsers write: unexpected token "}"
	default:
		return
	}
	p.keyStart = skipBack(text, i, nameByte)
	f.addValue(&p, i)
}
