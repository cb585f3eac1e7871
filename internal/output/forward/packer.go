package forward

import (
	"cmp"
	"encoding/hex"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/output"
	"sluice/internal/output/forward/wire"
	"sluice/internal/record"
)

const (
	// usualMessageSize is where records that follow start a new message. It keeps buffers small and
	// in the CPU's cache, and spares Fluent Bit, which parses a message anew each time more of it arrives.
	usualMessageSize = 256 << 10
	// longestTag is about what a Fluent Bit chunk can hold.
	longestTag = 65000
)

// message is what must be remembered of one until its ack.
type message struct {
	from, to int32 // its events, as positions in the packer's indexes
	// part numbers the piece of a record that it holds, from 1, and is 0 for whole records.
	part, parts int32
	size        int32 // uncompressed
	acked       bool
}

// packer turns events into messages, one at a time.
type packer struct {
	format  *wire.Format
	events  []output.Event
	indexes []int32
	// A message grows to usualSize. Only one of a single whole record may go on to maxSize.
	usualSize, maxSize int

	next      int    // the first position in indexes that is not packed
	partsDone int    // of the record at next
	broken    []byte // that record's bytes, while it is being cut up
	depth     depthCheck
}

func (p *packer) done() bool { return p.next == len(p.indexes) }

func (p *packer) event(position int) *output.Event { return &p.events[p.indexes[position]] }

// wireTag returns a tag that receivers take. One made from a record's fields can be any text, and
// Fluent Bit acknowledges and then drops the records of a tag that starts with NUL.
func (p *packer) wireTag(tag string) string {
	tag = strings.ReplaceAll(tag, "\x00", "_")
	if longest := min(longestTag, p.usualSize/2); len(tag) > longest {
		tag = strings.ToValidUTF8(tag[:longest], "")
	}
	return cmp.Or(tag, "unknown")
}

// appendMessage appends the next message.
func (p *packer) appendMessage(dst []byte, id wire.ID) ([]byte, message) {
	from, tag := p.next, p.event(p.next).Tag.Text
	m := p.format.Begin(dst, p.wireTag(tag))
	for room := p.maxSize; p.partsDone == 0 && !p.done(); room = p.usualSize {
		event := p.event(p.next)
		if event.Tag.Text != tag || !p.add(&m, event.Record, room) {
			break
		}
		p.next++
	}
	note := message{from: int32(from), to: int32(p.next)}
	if p.next == from {
		note.part, note.parts = p.addPart(&m)
		note.to++
	}
	note.size = int32(m.Size())
	return m.End(id), note
}

// add adds a record, unless the message would then exceed room or be unreadable.
func (p *packer) add(m *wire.Message, view *record.View, room int) bool {
	// Size is only an estimate, but saves copying a record that is far too large.
	if view.Size() > 2*room || !p.depth.allows(view, p.format.Metadata) {
		return false
	}
	before := *m
	if m.Add(view); m.Size() > room {
		*m = before
		return false
	}
	return true
}

func (p *packer) addPart(m *wire.Message) (part, parts int32) {
	event := p.event(p.next)
	if p.broken == nil {
		p.broken = brokenBytes(event.Record, p.format.Metadata)
	}
	pieceSize := p.usualSize - m.Size() - wire.PartOverhead
	total := (len(p.broken) + pieceSize - 1) / pieceSize
	rest := p.broken[p.partsDone*pieceSize:]
	p.partsDone++
	m.AddPart(event.Record.Time, rest[:min(len(rest), pieceSize)], hex.EncodeToString(event.ID[:]), p.partsDone, total)
	part = int32(p.partsDone)
	if p.partsDone == total {
		p.next, p.partsDone, p.broken = p.next+1, 0, nil
	}
	return part, int32(total)
}

// brokenBytes returns the body to cut up. Metadata that would have gone beside it goes inside,
// since that may be what is too large.
func brokenBytes(view *record.View, withMetadata bool) []byte {
	body := view.AppendPortableBody(make([]byte, 0, view.Size()))
	if !withMetadata || !view.HasMetadata() {
		return body
	}
	count, pairs, _ := msgp.ReadMapHeaderBytes(body) // a body is always a map
	body = append(msgp.AppendMapHeader(nil, count+1), pairs...)
	return view.AppendAllMetadata(msgp.AppendString(body, "_metadata"))
}
