package record

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// View is a sealed record, as outputs see it. Look up paths in it with a Finder.
type View Record

// Fields returns the body's keys, each once, with their values. The slice must not be changed.
// It allocates for a record that was stored, so an output calls FieldsIn.
func (v *View) Fields() []Field {
	if v.inOutline() {
		return v.appendOutlinedFields(nil)
	}
	return v.root.fields
}

// FieldsIn is Fields with memory that it may use and grow. The result is valid until that is used again.
func (v *View) FieldsIn(memory *[]Field) []Field {
	if v.inOutline() {
		*memory = v.appendOutlinedFields((*memory)[:0])
		return *memory
	}
	return v.root.fields
}

// CompoundFields returns those of Fields that hold a map or an array, and perhaps others. It costs nothing.
func (v *View) CompoundFields() []Field { return v.root.fields }

// Metadata returns the entry's own metadata map, or nil if it has none or an empty one.
func (v *View) Metadata() Value { return v.metadata }

// HasMetadata reports whether AppendAllMetadata has anything to say.
func (v *View) HasMetadata() bool {
	return v.metadata != nil || v.Group != nil && v.Group.Body.Len() > 0
}

// AppendAllMetadata appends one map of the group's resource and scope and the entry's own metadata.
func (v *View) AppendAllMetadata(dst []byte) []byte {
	var shared Value
	if v.Group != nil {
		shared = v.Group.Body
	}
	dst = msgp.AppendMapHeader(dst, uint32(shared.Len()+v.metadata.Len()))
	for _, part := range []Value{shared, v.metadata} {
		size, _, _ := header(part)
		dst = append(dst, part[size:]...)
	}
	return dst
}

// Size returns the length of the body as msgpack. For an edited one it may be a few bytes off.
func (v *View) Size() int {
	if v.body != nil {
		return max(len(v.body), int(v.wholeSize))
	}
	size := 1
	for i := range v.root.fields {
		size += 1 + len(v.root.fields[i].Key) + len(v.root.fields[i].Value)
	}
	return size
}

// AppendBody appends the body as msgpack. An untouched record gives the bytes that came in.
func (v *View) AppendBody(dst []byte) []byte {
	if dst == nil {
		dst = make([]byte, 0, v.Size()+msgp.MapHeaderSize)
	}
	if v.body == nil {
		return v.root.appendTo(dst)
	}
	if v.inOutline() {
		return v.appendFilledOutline(dst, false)
	}
	return append(dst, v.body...)
}

// AppendPortableBody is AppendBody with the dates that edits put in written as RFC 3339 text,
// for receivers that know no date type.
func (v *View) AppendPortableBody(dst []byte) []byte {
	if v.inOutline() {
		return v.appendFilledOutline(dst, true)
	}
	if v.body != nil {
		return append(dst, v.body...)
	}
	dst = msgp.AppendMapHeader(dst, uint32(len(v.root.fields)))
	for i := range v.root.fields {
		f := &v.root.fields[i]
		dst = appendKey(dst, f.Key)
		if f.edited && f.Value.isCompound() {
			dst = appendDatesAsText(dst, f.Value)
		} else {
			dst = append(dst, f.Value...)
		}
	}
	return dst
}

// longestShortKey is the longest text whose length fits in msgpack's first byte.
const longestShortKey = 31

func appendKey(dst, key []byte) []byte {
	if len(key) > longestShortKey {
		return msgp.AppendStringFromBytes(dst, key)
	}
	return append(append(dst, 0xa0|byte(len(key))), key...)
}

// appendDatesAsText needs no recursion, since msgpack's containers count values and not bytes.
func appendDatesAsText(dst []byte, value Value) []byte {
	copied := 0
	for at := 0; at < len(value); {
		length := shortLength(value[at:])
		if length == 0 {
			size, payload, _ := header(value[at:])
			length = size + payload
		}
		token := value[at : at+length]
		if token.Kind() == Extension {
			if date, ok := token.Date(); ok {
				var text [48]byte
				dst = append(dst, value[copied:at]...)
				dst = msgp.AppendStringFromBytes(dst, date.AppendFormat(text[:0], time.RFC3339Nano))
				copied = at + len(token)
			}
		}
		at += len(token)
	}
	return append(dst, value[copied:]...)
}

// The seconds that mark a group's first and last entry, which no record's time may take.
const (
	GroupStartSeconds = math.MaxUint32
	GroupEndSeconds   = math.MaxUint32 - 1
)

// AppendEventTime appends t as Fluentd's EventTime, which holds the years 1970 to 2106.
// A time outside them becomes the nearest one inside.
func AppendEventTime(dst []byte, t time.Time) []byte {
	dst = append(dst, 0xd7, eventTimeExtension)
	dst = binary.BigEndian.AppendUint32(dst, uint32(min(max(t.Unix(), 0), GroupEndSeconds-1)))
	return binary.BigEndian.AppendUint32(dst, uint32(t.Nanosecond()))
}

// AppendEntry appends a chunk entry, [time, body], that Batch.Read gives back with exactly that time.
// Fluent Bit does too, for the years 1970 to 2106.
func AppendEntry(dst []byte, t time.Time, body Value) []byte {
	dst = append(dst, 0x92)
	if seconds := t.Unix(); seconds < 0 || seconds >= GroupEndSeconds {
		return append(AppendDate(dst, t), body...)
	}
	return append(AppendEventTime(dst, t), body...)
}
