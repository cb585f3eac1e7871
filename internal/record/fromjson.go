package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tinylib/msgp/msgp"
)

const jsonSpace = " \t\r\n"

// AppendFromJSON appends one JSON value as msgpack: see JSONReader.Append.
func AppendFromJSON(dst, text []byte) ([]byte, error) {
	return new(JSONReader).Append(dst, text)
}

// JSONReader converts JSON to msgpack, reusing its memory. The zero JSONReader is ready.
type JSONReader struct {
	input    bytes.Buffer
	decoder  jsontext.Decoder
	unquoted []byte
	open     []openContainer
	levels   int
}

type openContainer struct{ headerAt, values int }

// Append appends the JSON value in text, keeping key order and repeated keys. Invalid UTF-8 is no error.
// Integers keep every digit: one that 64 bits cannot hold becomes text.
// After an error, nothing is appended.
func (r *JSONReader) Append(dst, text []byte) ([]byte, error) {
	return r.appendWithin(dst, text, MaxDepth)
}

// AppendWrapped is Append for a value that holds a record one level down.
func (r *JSONReader) AppendWrapped(dst, text []byte) ([]byte, error) {
	return r.appendWithin(dst, text, MaxDepth+1)
}

func (r *JSONReader) appendWithin(dst, text []byte, levels int) ([]byte, error) {
	r.input, r.open, r.levels = *bytes.NewBuffer(text), r.open[:0], levels
	r.decoder.Reset(&r.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	out, err := r.appendToken(dst)
	for err == nil && len(r.open) > 0 {
		out, err = r.appendToken(out)
	}
	switch {
	case errors.Is(err, io.EOF):
		return dst, errors.New("not JSON: the text is empty")
	case err != nil:
		return dst, fmt.Errorf("not JSON: %w", err)
	case len(bytes.TrimLeft(text[r.decoder.InputOffset():], jsonSpace)) > 0:
		return dst, fmt.Errorf("not JSON: text follows the value at byte %d", r.decoder.InputOffset())
	}
	return out, nil
}

func (r *JSONReader) appendToken(dst []byte) ([]byte, error) {
	kind := r.decoder.PeekKind()
	if kind == '}' || kind == ']' {
		if _, err := r.decoder.ReadToken(); err != nil {
			return nil, err
		}
		return r.closeContainer(dst), nil
	}
	if len(r.open) > 0 {
		r.open[len(r.open)-1].values++
	}
	if kind == '{' || kind == '[' {
		if len(r.open) == r.levels {
			return nil, fmt.Errorf("nested deeper than %d levels", MaxDepth)
		}
		r.open = append(r.open, openContainer{headerAt: len(dst)})
		_, err := r.decoder.ReadToken()
		if kind == '{' {
			return append(dst, 0x80), err
		}
		return append(dst, 0x90), err
	}
	literal, err := r.decoder.ReadValue()
	switch {
	case err != nil:
		return nil, err
	case kind == '"':
		return msgp.AppendStringFromBytes(dst, r.unquote(literal)), nil
	case kind == '0':
		return appendNumber(dst, literal), nil
	case kind == 'n':
		return msgp.AppendNil(dst), nil
	}
	return msgp.AppendBool(dst, kind == 't'), nil
}

func (r *JSONReader) unquote(literal []byte) []byte {
	if bytes.IndexByte(literal, '\\') < 0 {
		return literal[1 : len(literal)-1]
	}
	r.unquoted, _ = jsontext.AppendUnquote(r.unquoted[:0], literal) // only invalid UTF-8 is left to complain of
	return r.unquoted
}

// closeContainer completes the one-byte header written before the count was known, widening it if need be.
func (r *JSONReader) closeContainer(dst []byte) []byte {
	closed := r.open[len(r.open)-1]
	r.open = r.open[:len(r.open)-1]
	at, count, wideLead := closed.headerAt, closed.values, byte(0xdd)
	if dst[at] == 0x80 {
		count, wideLead = count/2, 0xdf
	}
	if count < 16 {
		dst[at] |= byte(count)
		return dst
	}
	dst = append(dst, 0, 0, 0, 0)
	copy(dst[at+5:], dst[at+1:])
	dst[at] = wideLead
	binary.BigEndian.PutUint32(dst[at+1:], uint32(count))
	return dst
}

func appendNumber(dst, literal []byte) []byte {
	if bytes.ContainsAny(literal, ".eE") {
		if f, err := strconv.ParseFloat(string(literal), 64); err == nil {
			return msgp.AppendFloat64(dst, f)
		}
	} else if literal[0] == '-' {
		if n, err := strconv.ParseInt(string(literal), 10, 64); err == nil {
			return msgp.AppendInt64(dst, n)
		}
	} else if n, err := strconv.ParseUint(string(literal), 10, 64); err == nil {
		return msgp.AppendUint64(dst, n)
	}
	return msgp.AppendStringFromBytes(dst, literal)
}
