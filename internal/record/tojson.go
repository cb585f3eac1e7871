package record

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// AppendJSON appends the value as JSON. Invalid UTF-8 in a string becomes U+FFFD, a date becomes
// RFC 3339 text, NaN and the infinities become text, and bytes that are not text become base64.
func (v Value) AppendJSON(dst []byte) []byte {
	var w JSONWriter
	return w.AppendValue(dst, v)
}

// JSONWriter writes record bodies as JSON, reusing its memory.
type JSONWriter struct {
	// Inexact is set, and never cleared, when something is written that would not read back with
	// the same type and bytes.
	Inexact bool

	bodyFields []Field
	fields     []Field // of the nested maps that are being written
	cache      *jsonCache
}

// AppendBody appends a record's body, on the terms of Value.AppendJSON.
func (w *JSONWriter) AppendBody(dst []byte, view *View) []byte {
	return w.appendObject(dst, view.FieldsIn(&w.bodyFields), true)
}

func (w *JSONWriter) appendObject(dst []byte, fields []Field, isBody bool) []byte {
	dst = append(dst, '{')
	for i := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		f := &fields[i]
		dst = append(w.AppendString(dst, f.Key), ':')
		switch kind := f.Value.Kind(); {
		case kind == Map && isBody && len(f.Value) >= smallestCachedMap && len(f.Value) <= largestCachedMap:
			dst = w.appendRecurringMap(dst, f.Value)
		case kind == Binary && string(f.Key) == BrokenKey:
			dst = w.appendBase64(dst, f.Value.AsText())
		default:
			dst = w.AppendValue(dst, f.Value)
		}
	}
	return append(dst, '}')
}

// AppendValue appends a value, on the terms of Value.AppendJSON.
func (w *JSONWriter) AppendValue(dst []byte, v Value) []byte {
	switch v.Kind() {
	case Bool:
		truth, _ := v.Bool()
		return strconv.AppendBool(dst, truth)
	case Integer:
		if n, ok := v.Int(); ok {
			return strconv.AppendInt(dst, n, 10)
		}
		n, _ := v.Uint()
		return strconv.AppendUint(dst, n, 10)
	case Float:
		f, _ := v.Float()
		return w.appendFloat(dst, f)
	case String:
		return w.AppendString(dst, v.AsText())
	case Binary:
		if data := v.AsText(); !utf8.Valid(data) {
			return w.appendBase64(dst, data)
		}
		return w.AppendString(dst, v.AsText())
	case Array:
		dst = append(dst, '[')
		first := len(dst)
		for item := range v.Items() {
			if len(dst) > first {
				dst = append(dst, ',')
			}
			dst = w.AppendValue(dst, item)
		}
		return append(dst, ']')
	case Map:
		outer := len(w.fields)
		w.fields = v.AppendFields(w.fields)
		dst = w.appendObject(dst, w.fields[outer:], false)
		w.fields = w.fields[:outer]
		return dst
	case Extension:
		if date, ok := v.Date(); ok {
			w.Inexact = true
			return append(date.AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
		}
		_, data, _ := v.Extension()
		return w.appendBase64(dst, data)
	}
	return append(dst, "null"...)
}

// AppendString appends text as a JSON string. It gives what jsontext.AppendQuote does, which looks at
// one byte at a time and takes three times as long.
func (w *JSONWriter) AppendString(dst, text []byte) []byte {
	if !utf8.Valid(text) {
		w.Inexact = true
		dst, _ = jsontext.AppendQuote(dst, text) // the error only says that it replaced bytes
		return dst
	}
	dst = append(dst, '"')
	for {
		end := skipPlain(text, 0)
		dst = append(dst, text[:end]...)
		if end == len(text) {
			return append(dst, '"')
		}
		dst = append(dst, jsonEscapes[text[end]]...)
		text = text[end+1:]
	}
}

// jsonEscapes has the spelling of each byte that skipPlain stops at.
var jsonEscapes = func() (escapes ['\\' + 1]string) {
	for c := range escapes {
		quoted, _ := jsontext.AppendQuote(nil, []byte{byte(c)}) // ASCII is valid
		escapes[c] = string(quoted[1 : len(quoted)-1])
	}
	return escapes
}()

func (w *JSONWriter) appendBase64(dst, data []byte) []byte {
	w.Inexact = true
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}

// appendFloat keeps a point or an exponent, so that the number reads back as a float.
func (w *JSONWriter) appendFloat(dst []byte, f float64) []byte {
	size := math.Abs(f)
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		w.Inexact = true
		return append(strconv.AppendFloat(append(dst, '"'), f, 'g', -1, 64), '"')
	case size >= 1e21 || size != 0 && size < 1e-6:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if !slices.Contains(dst[start:], '.') {
		dst = append(dst, ".0"...)
	}
	return dst
}
