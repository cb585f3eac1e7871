package process

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
)

type parseLogfmtSettings struct {
	Common
	Source
	Target
	Parsing
	Overwrite bool `key:"overwrite" doc:"Let pairs replace existing keys. Otherwise a key that is taken gets the field's name in front, as in log_time. Kubernetes metadata is never replaced."`
}

func (s *parseLogfmtSettings) build(*Shared) func() worker {
	return fieldWorkers(&s.Common, &s.Source, &s.Target, manyKeys, func() fieldWorker { return &logfmtParser{overwrite: s.Overwrite} })
}

var (
	errLogfmtPair  = errors.New("not logfmt: a word is no key=value pair")
	errLogfmtQuote = errors.New("not logfmt: a quoted value does not end at a space")
)

type logfmtParser struct {
	overwrite bool
	parsed    []byte
	unquoted  []byte
	fields    []record.Field
}

func (p *logfmtParser) apply(f *field) error {
	text, err := f.text()
	if err != nil {
		return err
	}
	err = p.parse(bytes.TrimSpace(bytes.TrimPrefix(text, byteOrderMark)))
	if err != nil {
		return err
	}
	p.fields = record.Value(f.batch.Keep(p.parsed)).AppendFields(p.fields[:0])
	f.merge(p.fields, p.overwrite)
	return nil
}

// parse leaves the pairs in p.parsed, as a map. Every word must be a pair: if a word alone counted
// as a key, any sentence would be logfmt.
func (p *logfmtParser) parse(text []byte) error {
	p.parsed = append(p.parsed[:0], 0xdf, 0, 0, 0, 0) // a map whose count is filled in as it grows
	for count := uint32(1); ; count++ {
		end := 0
		for end < len(text) && isLogfmtKeyByte(text[end]) {
			end++
		}
		if end == 0 || end == len(text) || text[end] != '=' {
			return errLogfmtPair
		}
		value, rest, err := p.cutValue(text[end+1:])
		if err != nil {
			return err
		}
		p.parsed = msgp.AppendStringFromBytes(p.parsed, text[:end])
		p.parsed = msgp.AppendStringFromBytes(p.parsed, value)
		for len(rest) > 0 && isLogfmtSpace(rest[0]) {
			rest = rest[1:]
		}
		if len(rest) == 0 {
			binary.BigEndian.PutUint32(p.parsed[1:], count)
			return nil
		}
		text = rest
	}
}

// isLogfmtKeyByte leaves out ?, so that a URL with a query is not taken for a pair.
func isLogfmtKeyByte(c byte) bool { return c > ' ' && c != '=' && c != '"' && c != '?' }

func isLogfmtSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\t' || c == '\r' || c == '\n') }

// cutValue reads the value that text starts with. It is valid until the next call.
func (p *logfmtParser) cutValue(text []byte) (value, rest []byte, err error) {
	if len(text) == 0 || text[0] != '"' {
		end := 0
		for end < len(text) && !isLogfmtSpace(text[end]) {
			end++
		}
		return text[:end], text[end:], nil
	}
	p.unquoted, rest = p.unquoted[:0], text[1:]
	for {
		end := 0
		for end < len(rest) && rest[end] != '"' && rest[end] != '\\' {
			end++
		}
		if end == len(rest) {
			return nil, nil, errLogfmtQuote
		}
		p.unquoted, rest = append(p.unquoted, rest[:end]...), rest[end:]
		if rest[0] == '"' {
			break
		}
		p.unquoted, rest = appendEscapedChar(p.unquoted, rest)
	}
	rest = rest[1:]
	if len(rest) > 0 && !isLogfmtSpace(rest[0]) {
		return nil, nil, errLogfmtQuote
	}
	return p.unquoted, rest, nil
}

// appendEscapedChar undoes the escape that text starts with. Loggers quote as Go or as JSON does.
// A backslash that starts neither's escape stays, as in C:\Users.
func appendEscapedChar(dst, text []byte) (out, rest []byte) {
	char, isRune, tail, err := strconv.UnquoteChar(view(text), '"')
	switch {
	case err == nil && isRune:
		return utf8.AppendRune(dst, char), text[len(text)-len(tail):]
	case err == nil:
		return append(dst, byte(char)), text[len(text)-len(tail):]
	case bytes.HasPrefix(text, []byte(`\/`)):
		return append(dst, '/'), text[2:]
	}
	const escapeLength = len(`\ud83d`)
	if len(text) >= 2*escapeLength {
		char = utf16.DecodeRune(codeUnit(text[:escapeLength]), codeUnit(text[escapeLength:2*escapeLength]))
		if char != utf8.RuneError {
			return utf8.AppendRune(dst, char), text[2*escapeLength:]
		}
	}
	return append(dst, '\\'), text[1:]
}

// codeUnit returns the number in an escape such as \ud83d, or 0.
func codeUnit(escape []byte) rune {
	digits, found := bytes.CutPrefix(escape, []byte(`\u`))
	if !found {
		return 0
	}
	unit, err := strconv.ParseUint(view(digits), 16, 16)
	if err != nil {
		return 0
	}
	return rune(unit)
}
