package forward

import (
	"cmp"
	"encoding/hex"
	"math"
	"slices"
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

// packer turns events into messages, one at a time. A record that cannot go whole goes as
// record.BrokenKey data, in numbered parts.
type packer struct {
	format  wire.Format
	events  []output.Event
	indexes []int32
	// A message grows to usualSize. Only one of a single whole record may go on to maxSize.
	usualSize, maxSize int
	// maxRecords bounds the next message, and doubles with each. It is lowered after a refusal.
	maxRecords int
	depth      depthCheck
	loops      *loopDetector // set if the messages go back to this process

	next      int           // the first position in indexes that is not packed
	mustBreak *output.Event // goes in parts, whatever its size
	partsDone int           // of the record at next
	broken    []byte        // that record's bytes, while it is being cut up
}

func (p *packer) done() bool { return p.next == len(p.indexes) }

func (p *packer) event(position int) *output.Event { return &p.events[p.indexes[position]] }

func (p *packer) firstTag() string { return p.wireTag(p.event(0).Tag.Text) }

// rewind drops the settled events after an exchange, and goes back to sent[firstUnacked] unless that
// index is negative. Its cost grows with what was sent, not with what is left.
func (p *packer) rewind(sent []message, firstUnacked int, isSettled func(index int32) bool) {
	end := min(p.next+1, len(p.indexes))
	kept := slices.DeleteFunc(p.indexes[:end], isSettled)
	copy(p.indexes[end-len(kept):], kept)
	p.indexes = p.indexes[end-len(kept):]
	p.next = 0
	if firstUnacked >= 0 {
		p.partsDone = max(int(sent[firstUnacked].part)-1, 0)
		p.broken = nil
	}
}

// The next four methods are called between exchanges, when the first event is the next to be packed.

func (p *packer) dropFirst() {
	p.indexes = p.indexes[1:]
	p.partsDone = 0
}

func (p *packer) breakFirst() { p.mustBreak = p.event(0) }

func (p *packer) moveToFront(position int) {
	index := p.indexes[position]
	copy(p.indexes[1:], p.indexes[:position])
	p.indexes[0] = index
}

// shrinkBelow makes messages smaller than one that the peer did not take.
func (p *packer) shrinkBelow(tooLarge message) {
	size := int(tooLarge.size)
	p.usualSize = min(p.usualSize, size/2)
	p.partsDone = 0
	if tooLarge.to-tooLarge.from == 1 {
		p.maxSize = min(p.maxSize, size-1)
	}
}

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
	from := p.next
	first := p.event(from)
	if p.loops != nil {
		p.loops.noteSent(first.Record)
	}
	p.format.MarkReturned = p.loops != nil && p.loops.isMarking()
	m := p.format.Begin(dst, p.wireTag(first.Tag.Text))
	if p.partsDone == 0 && first != p.mustBreak {
		p.addRecords(&m, first.Tag.Text)
	}
	packed := message{from: int32(from), to: int32(p.next)}
	if p.next == from {
		packed.part, packed.parts = p.addPart(&m)
		packed.to++
	}
	packed.size = int32(m.Size())
	p.maxRecords = min(2*p.maxRecords, math.MaxInt32)
	return m.End(id), packed
}

// addRecords adds as many whole records with the tag as the message takes, which may be none.
func (p *packer) addRecords(m *wire.Message, tag string) {
	end := min(len(p.indexes), p.next+p.maxRecords)
	for room := p.maxSize; p.next < end; room = p.usualSize {
		event := p.event(p.next)
		if event.Tag.Text != tag || !p.depth.allows(event.Record, p.format.Metadata) {
			return
		}
		added := m.Add(event.Record, room)
		if !added {
			return
		}
		p.next++
	}
}

func (p *packer) addPart(m *wire.Message) (part, parts int32) {
	event := p.event(p.next)
	if p.broken == nil {
		p.broken = brokenBytes(event.Record, p.format.Metadata)
	}
	pieceSize := p.usualSize - m.Size() - wire.PartOverhead
	total := (len(p.broken) + pieceSize - 1) / pieceSize
	rest := p.broken[p.partsDone*pieceSize:]
	number := p.partsDone + 1
	m.AddPart(event.Record.Time, rest[:min(len(rest), pieceSize)], hex.EncodeToString(event.ID[:]), number, total)
	p.partsDone = number
	if number == total {
		p.next++
		p.partsDone = 0
		p.broken = nil
	}
	return int32(number), int32(total)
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
