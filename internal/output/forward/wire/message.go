// Package wire speaks the client's side of the Forward protocol, version 1.
package wire

import (
	"encoding/binary"
	"time"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
)

// Format says how messages are written.
type Format struct {
	Ack          bool        // ask for an ack
	IntegerTime  bool        // whole seconds in place of EventTime
	Metadata     bool        // Fluent Bit's layout: [[time, metadata], body], and groups
	MarkReturned bool        // see IsMarkedReturned
	Compressor   *Compressor // nil for none
}

const (
	// optionsSize bounds what follows a message's entries.
	optionsSize = 1 + len("-size") + msgp.Uint32Size + len("-chunk") + 1 + idText + len("-compressed-gzip")
	// groupEndSize is the length of the entry that closes a group.
	groupEndSize = 14
	// PartOverhead bounds what AddPart adds to the piece itself.
	PartOverhead = 200
)

// First bytes of msgpack values.
const (
	emptyMap    = 0x80
	pair        = 0x92
	triple      = 0x93
	fixedString = 0xa0
	bin32       = 0xc6
	extension8  = 0xd7
)

// Message is a PackedForward message being written.
type Message struct {
	format *Format
	buffer []byte
	start  int // of the message, in buffer
	// entries is where the entries start in buffer.
	entries int
	count   uint32
	group   *record.Group // the one that is open

	// frames has the start of each frame in buffer. It is empty if the message is not to be compressed.
	frames []int
}

// Begin starts a message at the end of dst.
func (f *Format) Begin(dst []byte, tag string) Message {
	start := len(dst)
	dst = msgp.AppendString(append(dst, triple), tag)
	dst = append(dst, bin32, 0, 0, 0, 0)
	return Message{format: f, buffer: dst, start: start, entries: len(dst)}
}

// Size returns a close upper bound of the message's length, uncompressed, if it ended now.
func (m *Message) Size() int { return m.end() - m.start + optionsSize }

// end returns where the entries would end in buffer, once the open group is closed.
func (m *Message) end() int {
	if m.group != nil {
		return len(m.buffer) + groupEndSize
	}
	return len(m.buffer)
}

// Add adds a record. It returns false, and leaves the message as it was, if Size would then exceed
// room. It also does so to keep records that fit a frame apart from those that do not, since a
// message with one of the latter is not compressed.
func (m *Message) Add(view *record.View, room int) (added bool) {
	// A record takes at least its Size, so most that do not fit are not copied.
	if m.Size()+view.Size() > room {
		return false
	}
	before := mark{len(m.buffer), len(m.frames), m.count, m.group}
	m.appendRecord(view)
	added = true
	if m.format.Compressor != nil {
		added = m.placeInFrame(view, before)
	}
	if !added || m.Size() > room {
		m.goBackTo(before)
		return false
	}
	return true
}

// mark is how far a message had got.
type mark struct {
	length, frames int
	count          uint32
	group          *record.Group
}

// goBackTo undoes what was appended since then, but keeps the buffer that may have grown for it.
func (m *Message) goBackTo(before mark) {
	m.buffer, m.frames = m.buffer[:before.length], m.frames[:before.frames]
	m.count, m.group = before.count, before.group
}

// placeInFrame moves the record that was just appended to a new frame if the current one is too small
// for it. It returns false if the record needs another message.
func (m *Message) placeInFrame(view *record.View, before mark) (placed bool) {
	if before.count == 0 {
		if m.end()-m.entries <= frameSize {
			m.frames = append(make([]int, 0, 48), m.entries)
		}
		return true
	}
	if len(m.frames) == 0 {
		return m.end()-before.length > frameSize
	}
	if m.end()-m.frames[len(m.frames)-1] <= frameSize {
		return true
	}
	// Fluent Bit 4 takes each frame by itself, so a frame ends after a whole entry and outside a group.
	m.goBackTo(before)
	m.enter(nil)
	start := len(m.buffer)
	m.frames = append(m.frames, start)
	m.appendRecord(view)
	return m.end()-start <= frameSize
}

func (m *Message) appendRecord(view *record.View) {
	var metadata record.Value
	if m.format.Metadata {
		m.enter(view.Group)
		metadata = view.Metadata()
	}
	b := m.format.appendHeader(m.buffer, view.Time, metadata)
	m.buffer = keepTime(view.AppendPortableBody(b), len(b), view.Time)
	m.count++
}

// AddPart adds, to an empty message, one numbered piece of a record that cannot go whole.
// Such a message is not compressed.
func (m *Message) AddPart(at time.Time, piece []byte, id string, part, parts int) {
	b := m.format.appendHeader(m.buffer, at, nil)
	body := len(b)
	b = msgp.AppendMapHeader(b, 4)
	b = msgp.AppendBytes(msgp.AppendString(b, record.BrokenKey), piece)
	b = msgp.AppendString(msgp.AppendString(b, "__broken_id"), id)
	b = msgp.AppendUint(msgp.AppendString(b, "__broken_part"), uint(part))
	b = msgp.AppendUint(msgp.AppendString(b, "__broken_parts"), uint(parts))
	m.buffer = keepTime(b, body, at)
	m.count++
}

// enter closes the open group and opens another, either of which may be nil. Groups never span
// messages, since a receiver puts other senders' entries in between.
func (m *Message) enter(group *record.Group) {
	if group == m.group {
		return
	}
	if m.group != nil {
		m.buffer = appendGroupMarker(m.buffer, record.GroupEndSeconds, nil, nil)
		m.count++
	}
	if group != nil {
		m.buffer = appendGroupMarker(m.buffer, record.GroupStartSeconds, group.Metadata, group.Body)
		m.count++
	}
	m.group = group
}

// End completes the message, and returns the buffer that Begin was given with the message added.
func (m *Message) End(id ID) []byte {
	m.enter(nil)
	b := m.buffer
	compressed := false
	if len(m.frames) > 0 {
		b, compressed = m.format.Compressor.compress(b, m.frames)
	}
	binary.BigEndian.PutUint32(b[m.entries-4:], uint32(len(b)-m.entries))

	options := len(b) // where their count is
	b = append(b, emptyMap|1)
	b = msgp.AppendUint32(msgp.AppendString(b, "size"), m.count)
	if compressed {
		b[options]++
		b = m.format.Compressor.appendOption(b)
	}
	if m.format.Ack {
		b[options]++
		b = appendID(b, id)
	}
	return b
}
