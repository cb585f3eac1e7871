// Package wire speaks the client's side of the Forward protocol, version 1.
package wire

import (
	"encoding/base64"
	"encoding/binary"
	"time"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
)

// Format says how messages are written. It is safe for concurrent use.
type Format struct {
	Ack         bool        // ask for an ack
	IntegerTime bool        // whole seconds in place of EventTime
	Metadata    bool        // Fluent Bit's layout: [[time, metadata], body], and groups
	Compressor  *Compressor // nil for none
}

// ID is a message's "chunk" option, which its ack repeats: a random series and a number within it.
type ID struct {
	Series [12]byte
	Number uint32
}

const (
	idBytes = 16
	idText  = 24 // as base64

	// optionsSize bounds what follows a message's entries.
	optionsSize = 1 + len("-size") + msgp.Uint32Size + len("-chunk") + 1 + idText + len("-compressed-gzip")
	// groupEndSize is the length of the entry that closes a group.
	groupEndSize = 14

	emptyMap = 0x80
	pair     = 0x92
	triple   = 0x93
	bin32    = 0xc6
)

func appendID(dst []byte, id ID) []byte {
	var raw [idBytes]byte
	binary.BigEndian.PutUint32(raw[copy(raw[:], id.Series[:]):], id.Number)
	dst = msgp.AppendString(dst, "chunk")
	return base64.StdEncoding.AppendEncode(append(dst, 0xa0|idText), raw[:])
}

// Message is a PackedForward message being written. A copy is a point that can be gone back to.
type Message struct {
	format         *Format
	buffer         []byte
	start, entries int // where in buffer the message and its entries begin
	count          uint32
	group          *record.Group // the one that is open
}

// Begin starts a message at the end of dst.
func (f *Format) Begin(dst []byte, tag string) Message {
	start := len(dst)
	dst = append(msgp.AppendString(append(dst, triple), tag), bin32, 0, 0, 0, 0)
	return Message{format: f, buffer: dst, start: start, entries: len(dst)}
}

// Size returns a close upper bound of the message's length, uncompressed, if it ended now.
func (m *Message) Size() int {
	size := len(m.buffer) - m.start + optionsSize
	if m.group != nil {
		size += groupEndSize
	}
	return size
}

// Add adds a record.
func (m *Message) Add(view *record.View) {
	if m.format.Metadata {
		m.enter(view.Group)
		m.buffer = appendMap(m.appendTime(append(m.buffer, pair, pair), view.Time), view.Metadata())
	} else {
		m.buffer = m.appendTime(append(m.buffer, pair), view.Time)
	}
	m.buffer = view.AppendPortableBody(m.buffer)
	m.count++
}

// PartOverhead bounds what AddPart adds to the piece itself.
const PartOverhead = 128

// AddPart adds one numbered piece of a record that cannot go whole.
func (m *Message) AddPart(at time.Time, piece []byte, id string, part, parts int) {
	b := msgp.AppendMapHeader(m.appendTime(append(m.buffer, pair), at), 4)
	b = msgp.AppendBytes(msgp.AppendString(b, record.BrokenKey), piece)
	b = msgp.AppendString(msgp.AppendString(b, "__broken_id"), id)
	b = msgp.AppendUint(msgp.AppendString(b, "__broken_part"), uint(part))
	m.buffer = msgp.AppendUint(msgp.AppendString(b, "__broken_parts"), uint(parts))
	m.count++
}

func (m *Message) appendTime(dst []byte, t time.Time) []byte {
	if m.format.IntegerTime {
		return msgp.AppendUint32(dst, uint32(min(max(t.Unix(), 0), record.GroupEndSeconds-1)))
	}
	return record.AppendEventTime(dst, t)
}

// enter closes the open group and opens another, either of which may be nil. Groups never span
// messages, since a receiver puts other senders' entries in between.
func (m *Message) enter(group *record.Group) {
	if group == m.group {
		return
	}
	if m.group != nil {
		m.addMarker(record.GroupEndSeconds, nil, nil)
	}
	if m.group = group; group != nil {
		m.addMarker(record.GroupStartSeconds, group.Metadata, group.Body)
	}
}

func (m *Message) addMarker(seconds uint32, metadata, body record.Value) {
	b := binary.BigEndian.AppendUint64(append(m.buffer, pair, pair, 0xd7, 0), uint64(seconds)<<32)
	m.buffer = appendMap(appendMap(b, metadata), body)
	m.count++
}

func appendMap(dst []byte, value record.Value) []byte {
	if value == nil {
		return append(dst, emptyMap)
	}
	return append(dst, value...)
}

// End completes the message, and returns the buffer that Begin was given with the message added.
func (m *Message) End(id ID) []byte {
	m.enter(nil)
	b, options := m.buffer, byte(1)
	compressor := m.format.Compressor
	if compressor != nil {
		b = compressor.compressFrom(b, m.entries)
		options++
	}
	binary.BigEndian.PutUint32(b[m.entries-4:], uint32(len(b)-m.entries))
	if m.format.Ack {
		options++
	}
	b = msgp.AppendUint32(msgp.AppendString(append(b, emptyMap|options), "size"), m.count)
	if compressor != nil {
		b = msgp.AppendString(msgp.AppendString(b, "compressed"), compressor.method)
	}
	if m.format.Ack {
		b = appendID(b, id)
	}
	return b
}

// appendProbe appends a message that has no entries and asks for an ack. It is in Forward mode,
// because Fluent Bit takes an empty PackedForward message for an error and hangs up.
func appendProbe(dst []byte, tag string, padding int, id ID) []byte {
	dst = msgp.AppendArrayHeader(msgp.AppendString(append(dst, triple), tag), 0)
	if padding == 0 {
		return appendID(msgp.AppendMapHeader(dst, 1), id)
	}
	// Receivers skip an option that they do not know.
	dst = appendID(msgp.AppendMapHeader(dst, 2), id)
	return msgp.AppendBytes(msgp.AppendString(dst, "padding"), make([]byte, padding))
}
