package process

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"

	"sluice/internal/config"
)

type decodeURLSettings struct {
	Common
	Source
	Target
	Encoding string `key:"encoding" default:"UTF-8" doc:"The character set of the escaped bytes, by its IANA name."`
	Loop     bool   `key:"loop" doc:"Decode again until nothing changes or decodes, 32 times at most."`
}

const maxDecodingRounds = 32

func (s *decodeURLSettings) build(*Shared) func() worker {
	charset, err := findCharset(s.Encoding)
	if err != nil {
		s.At.Key("encoding").Errorf("%v", err)
	}
	return fieldWorkers(&s.Common, &s.Source, &s.Target, oneValue, func() fieldWorker {
		d := &urlDecoder{rounds: 1}
		if s.Loop {
			d.rounds = maxDecodingRounds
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
	charset, _ := ianaindex.IANA.Encoding(name) // nil too for a known name that it cannot decode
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
	buffers [2][]byte // each round reads one and writes the other
}

func (d *urlDecoder) apply(f *field) error {
	text, err := f.text()
	if err != nil {
		return err
	}
	round := 0
	for ; round < d.rounds && bytes.ContainsAny(text, "%+"); round++ {
		decoded, err := d.appendDecoded(d.buffers[round%2][:0], view(text))
		if err != nil && round == 0 {
			return err
		} else if err != nil {
			break // such as the 100% that 100%25 has become
		}
		text, d.buffers[round%2] = decoded, decoded
	}
	if round == 0 {
		f.set(f.value)
	} else {
		f.set(f.batch.NewText(text))
	}
	return nil
}

// appendDecoded copies what is not ASCII: that was never escaped, so it is not in the character set.
func (d *urlDecoder) appendDecoded(dst []byte, text string) ([]byte, error) {
	for text != "" {
		rest := strings.TrimLeftFunc(text, isASCII)
		decoded, err := d.decodeASCII(text[:len(text)-len(rest)])
		if err != nil {
			return nil, err
		}
		text = strings.TrimLeftFunc(rest, func(c rune) bool { return !isASCII(c) })
		dst = append(append(dst, decoded...), rest[:len(rest)-len(text)]...)
	}
	return dst, nil
}

func isASCII(c rune) bool { return c < utf8.RuneSelf }

func (d *urlDecoder) decodeASCII(text string) (string, error) {
	text, err := url.QueryUnescape(text)
	if err != nil {
		return "", errBadEscape
	}
	valid := utf8.ValidString(text)
	if d.charset != nil {
		text, err = d.charset.String(text)
		valid = err == nil && !strings.ContainsRune(text, utf8.RuneError)
	}
	if !valid {
		return "", errWrongCharset
	}
	return text, nil
}
