// Package record reads Fluent Bit's chunks in place and edits records without decoding them.
//
// Every slice that it returns points into the chunk or into the Batch, and is valid until the
// batch is reset. Whatever outlives a flush (cache keys, group names) must be copied.
package record

import (
	"encoding/binary"
	"iter"
	"math"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// Value is exactly one well-formed msgpack value, never modified. A nil Value is a missing one.
type Value []byte

// Kind is the msgpack type of a Value.
type Kind uint8

// The kinds of Value.
const (
	Missing Kind = iota
	Nil
	Bool
	Integer
	Float
	String
	Binary
	Array
	Map
	Extension
)

const (
	eventTimeExtension = 0  // Fluentd's EventTime
	timestampExtension = -1 // msgpack's own
)

// Kind returns the value's type.
func (v Value) Kind() Kind {
	if len(v) == 0 {
		return Missing
	}
	return kinds[v[0]]
}

// kinds has the kind of a value by its first byte.
var kinds = func() (kinds [256]Kind) {
	for lead := range kinds {
		switch {
		case lead <= 0x7f || lead >= 0xe0:
			kinds[lead] = Integer
		case lead <= 0x8f:
			kinds[lead] = Map
		case lead <= 0x9f:
			kinds[lead] = Array
		case lead <= 0xbf:
			kinds[lead] = String
		default:
			kinds[lead] = wideForms[lead-0xc0].kind
		}
	}
	return kinds
}()

// Text returns the bytes of a string, or of a binary value since some senders write text that way.
// They need not be valid UTF-8.
func (v Value) Text() ([]byte, bool) {
	if len(v) > 0 && v[0]&0xe0 == 0xa0 {
		return v[1:], true
	}
	if kind := v.Kind(); kind != String && kind != Binary {
		return nil, false
	}
	return v[wideForms[v[0]-0xc0].size:], true
}

// Bool returns a boolean's value.
func (v Value) Bool() (value, ok bool) {
	if v.Kind() != Bool {
		return false, false
	}
	return v[0] == 0xc3, true
}

// Int returns an integer that fits int64.
func (v Value) Int() (int64, bool) {
	if v.Kind() != Integer {
		return 0, false
	}
	n, _, err := msgp.ReadInt64Bytes(v)
	return n, err == nil
}

// Uint returns an integer that is not negative.
func (v Value) Uint() (uint64, bool) {
	if v.Kind() != Integer {
		return 0, false
	}
	n, _, err := msgp.ReadUint64Bytes(v)
	return n, err == nil
}

// Float returns a float of either width.
func (v Value) Float() (float64, bool) {
	switch {
	case v.Kind() != Float:
		return 0, false
	case v[0] == 0xca:
		return float64(math.Float32frombits(binary.BigEndian.Uint32(v[1:]))), true
	}
	return math.Float64frombits(binary.BigEndian.Uint64(v[1:])), true
}

// Extension returns an extension's type and data.
func (v Value) Extension() (code int8, data []byte, ok bool) {
	if v.Kind() != Extension {
		return 0, nil, false
	}
	size := wideForms[v[0]-0xc0].size
	return int8(v[size-1]), v[size:], true
}

// Date returns, in UTC, a value made by AppendDate, any other msgpack timestamp, or an EventTime.
func (v Value) Date() (time.Time, bool) {
	if v.isEventTime() {
		return v.eventTime(), true
	}
	code, data, _ := v.Extension()
	var seconds, nanos int64
	switch {
	case code == timestampExtension && len(data) == 4:
		seconds = int64(binary.BigEndian.Uint32(data))
	case code == timestampExtension && len(data) == 8:
		packed := binary.BigEndian.Uint64(data)
		seconds, nanos = int64(packed&(1<<34-1)), int64(packed>>34)
	case code == timestampExtension && len(data) == 12:
		seconds, nanos = int64(binary.BigEndian.Uint64(data[4:])), int64(binary.BigEndian.Uint32(data))
	default:
		return time.Time{}, false
	}
	return time.Unix(seconds, nanos).UTC(), true
}

// isEventTime reports whether the value is an extension of that type with eight bytes, in any of msgpack's forms.
func (v Value) isEventTime() bool {
	return len(v) >= 10 && v[len(v)-9] == eventTimeExtension && eventTimeLengths[v[0]] == len(v)
}

// eventTimeLengths has the length of an extension with eight bytes, by its first byte.
var eventTimeLengths = [256]int{0xd7: 10, 0xc7: 11, 0xc8: 12, 0xc9: 14}

func (v Value) eventTime() time.Time {
	packed := binary.BigEndian.Uint64(v[len(v)-8:])
	return time.Unix(int64(packed>>32), int64(uint32(packed))).UTC()
}

// AppendDate appends a date: a value that MongoDB stores as such and other outputs write as text.
func AppendDate(dst []byte, t time.Time) []byte {
	dst = append(dst, 0xc7, 12, 0xff)
	dst = binary.BigEndian.AppendUint32(dst, uint32(t.Nanosecond()))
	return binary.BigEndian.AppendUint64(dst, uint64(t.Unix()))
}

// Len returns the number of an array's items or a map's pairs, repeated keys included.
func (v Value) Len() int {
	_, _, children := header(v)
	if v.Kind() == Map {
		return children / 2
	}
	return children
}

// Items yields an array's items, and nothing for another kind.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() != Array {
			return
		}
		size, _, _ := header(v)
		for rest := []byte(v[size:]); len(rest) > 0; {
			var item Value
			item, rest = cut(rest)
			if !yield(item) {
				return
			}
		}
	}
}

// Pairs yields a map's keys, as text, and its values, and nothing for another kind.
// A repeated key is yielded each time: see AppendFields.
func (v Value) Pairs() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		if v.Kind() != Map {
			return
		}
		size, _, _ := header(v)
		for rest := []byte(v[size:]); len(rest) > 0; {
			var key, value Value
			key, rest = cut(rest)
			value, rest = cut(rest)
			if !yield(key.AsText(), value) {
				return
			}
		}
	}
}

// Key returns the last value that a map has under key.
func (v Value) Key(key []byte) (found Value) {
	for candidate, value := range v.Pairs() {
		if string(candidate) == string(key) {
			found = value
		}
	}
	return found
}

// AsText returns text as it is, nothing for a missing or nil value, a date as RFC 3339, and any
// other value as JSON. Only these last two allocate.
func (v Value) AsText() []byte {
	if text, ok := v.Text(); ok {
		return text
	}
	return v.AppendText(nil)
}

// AppendText appends what AsText returns.
func (v Value) AppendText(dst []byte) []byte {
	if text, ok := v.Text(); ok {
		return append(dst, text...)
	}
	if date, ok := v.Date(); ok {
		return date.AppendFormat(dst, time.RFC3339Nano)
	}
	if v.Kind() <= Nil {
		return dst
	}
	return v.AppendJSON(dst)
}

// Any decodes the value into nil, bool, int64, uint64 (past int64), float64, string, time.Time,
// []any, map[string]any, or []byte for an unknown extension. The result shares no memory with v.
func (v Value) Any() any {
	switch v.Kind() {
	case Bool:
		b, _ := v.Bool()
		return b
	case Integer:
		if n, ok := v.Int(); ok {
			return n
		}
		n, _ := v.Uint()
		return n
	case Float:
		f, _ := v.Float()
		return f
	case String, Binary:
		return string(v.AsText())
	case Array:
		items := make([]any, 0, v.Len())
		for item := range v.Items() {
			items = append(items, item.Any())
		}
		return items
	case Map:
		pairs := make(map[string]any, v.Len())
		for key, value := range v.Pairs() {
			pairs[string(key)] = value.Any()
		}
		return pairs
	case Extension:
		if date, ok := v.Date(); ok {
			return date
		}
		_, data, _ := v.Extension()
		return append([]byte{}, data...)
	}
	return nil
}
