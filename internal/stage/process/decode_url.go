package process

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"

	"sluice/internal/config"
	"sluice/internal/match/regex"
)

type decodeURLSettings struct {
	Common
	Source
	Target
	Parsing
	Encoding string `key:"encoding" default:"UTF-8" doc:"The character set of the escaped bytes, by its IANA or Java name."`
	Loop     bool   `key:"loop" doc:"Decode again until nothing changes or decodes."`
	Depth    int    `key:"depth" default:"31" min:"0" max:"31" doc:"How often loop decodes again, at most."`
	Strict   bool   `key:"strict" default:"true" doc:"Count text that cannot be decoded as a failure. It stays as it is either way."`
}

func (s *decodeURLSettings) build(*Shared) func() worker {
	charset, err := findCharset(s.Encoding)
	if err != nil {
		s.At.Key("encoding").Errorf("%v", err)
	}
	if s.At.Has("depth") && !s.Loop {
		s.At.Key("depth").Errorf("counts only with loop: true")
	}
	return fieldWorkers(&s.Common, &s.Source, &s.Target, oneValue, func() fieldWorker {
		d := &urlDecoder{rounds: 1, strict: s.Strict}
		if s.Loop {
			d.rounds += s.Depth
		}
		if charset != nil {
			d.charset = charset.NewDecoder()
		}
		return d
	})
}

// findCharset returns nil for UTF-8, which needs no decoding.
func findCharset(name string) (encoding.Encoding, error) {
	if config.Fold(name) == "utf8" {
		return nil, nil
	}
	// Java writes ISO8859_1 and EUC_JP. Its Cp1252 is among the names that browsers know.
	hyphenated := strings.NewReplacer("_", "-", "ISO8859", "ISO-8859").Replace(strings.ToUpper(name))
	asWritten, _ := ianaindex.IANA.Encoding(name) // nil too for a known name that it cannot decode
	asJava, _ := ianaindex.IANA.Encoding(hyphenated)
	asBrowsers, _ := htmlindex.Get(name)
	charset := cmp.Or(asWritten, asJava, asBrowsers)
	if charset == nil {
		return nil, fmt.Errorf("unknown character set %q; use an IANA name such as UTF-8, ISO-8859-1 or windows-1252", name)
	}
	if plain, _ := charset.NewDecoder().String("az"); plain != "az" {
		return nil, fmt.Errorf("%q cannot be used in a URL, since it does not extend ASCII", name)
	}
	return charset, nil
}

var (
	errBadEscape    = errors.New("a % is not followed by two hexadecimal digits")
	errWrongCharset = errors.New("the escaped bytes are not text in the configured encoding")
)

type urlDecoder struct {
	charset *encoding.Decoder // nil for UTF-8
	rounds  int
	strict  bool
	buffers [2][]byte // each round reads one and writes the other
}

func (d *urlDecoder) apply(f *field) error { return f.eachItem(d.decode) }

func (d *urlDecoder) decode(f *field) error {
	text, err := f.text()
	if err != nil {
		return err
	}
	f.set(f.value)
	pathEnd := 0
	for round := 0; round < d.rounds && bytes.ContainsAny(text, "%+"); round++ {
		// A ? that an earlier round has uncovered in the path does not end it.
		pathEnd = cmp.Or(pathEnd, pathLength(text))
		decoded, pathErr := d.appendDecoded(d.buffers[round%2][:0], text[:pathEnd], '+')
		query := text[pathEnd:]
		pathEnd = len(decoded)
		decoded, queryErr := d.appendDecoded(decoded, query, ' ')
		err := cmp.Or(pathErr, queryErr)
		if err != nil && round == 0 && d.strict {
			return err
		}
		if err != nil || bytes.Equal(decoded, text) {
			break // a later round may meet the 100% that 100%25 has become
		}
		text, d.buffers[round%2] = decoded, decoded
		f.set(f.batch.NewText(text))
	}
	return nil
}

// pathLength returns how much of a URL comes before its query, and 0 for text that is no URL.
func pathLength(text []byte) int {
	if !startsURL.Match(text) {
		return 0
	}
	path, _, _ := bytes.Cut(text, []byte("?"))
	return len(path)
}

// startsURL takes few schemes without slashes, since a form's value may be title:red+shoes.
var startsURL, _ = regex.CompileRE2(`^(?:/|[A-Za-z][-+.A-Za-z\d]*:/|(?:mailto|tel|sips?|urn|data):)`)

// appendDecoded copies what is not ASCII: that was never escaped, so it is not in the character set.
func (d *urlDecoder) appendDecoded(dst, text []byte, plus byte) ([]byte, error) {
	for len(text) > 0 {
		start := len(dst)
		var err error
		dst, text, err = appendUnescaped(dst, text, plus)
		if err != nil {
			return nil, err
		}
		unescaped, err := d.toUTF8(dst[start:])
		if err != nil {
			return nil, err
		}
		dst = append(dst[:start], unescaped...)
		for len(text) > 0 && text[0] >= utf8.RuneSelf {
			dst, text = append(dst, text[0]), text[1:]
		}
	}
	return dst, nil
}

// appendUnescaped decodes the ASCII that text starts with, and returns the rest.
func appendUnescaped(dst, text []byte, plus byte) (decoded, rest []byte, err error) {
	for len(text) > 0 && text[0] < utf8.RuneSelf {
		switch text[0] {
		case '%':
			if len(text) < 3 {
				return nil, nil, errBadEscape
			}
			dst, err = hex.AppendDecode(dst, text[1:3])
			if err != nil {
				return nil, nil, errBadEscape
			}
			text = text[3:]
		case '+':
			dst, text = append(dst, plus), text[1:]
		default:
			dst, text = append(dst, text[0]), text[1:]
		}
	}
	return dst, text, nil
}

func (d *urlDecoder) toUTF8(text []byte) ([]byte, error) {
	if d.charset == nil && utf8.Valid(text) {
		return text, nil
	}
	if d.charset == nil {
		return nil, errWrongCharset
	}
	text, err := d.charset.Bytes(text)
	if err != nil || bytes.ContainsRune(text, utf8.RuneError) {
		return nil, errWrongCharset
	}
	return text, nil
}
