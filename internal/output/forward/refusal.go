package forward

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"sluice/internal/output"
)

// A refusal is a hang-up on a message by a peer that still acknowledges an empty one.
const (
	// narrowingFactor is by how much the records of a message are cut after a refusal.
	narrowingFactor = 8
	// mostRefusedRecords is how many records of a tag may be refused in a row, each by itself, before
	// the tag's other records are marked refused without a try.
	mostRefusedRecords = 5
	// mostRefusedMessages is how many refusals in a row end a transfer. The peer logs each as an error.
	mostRefusedMessages = 16
	// refusalsToSetAside is how many earlier Writes must have ended with a record refused before it
	// may be set aside. They span some seconds, in which a peer that is only busy shows itself.
	refusalsToSetAside = 5
	// refusalsToOfferAlone is the same for a record with no others of its tag to compare with. They span
	// about a minute.
	refusalsToOfferAlone = 16
	// mostRefusedTags bounds a refusalHistory. Forgetting a tag only puts off setting its records aside.
	mostRefusedTags = 4096
)

// refusalError says that a peer works, and refused a record.
type refusalError struct {
	peer  *peer
	event int32 // the record's index in the Write
	tag   string
	cause error
}

func (e *refusalError) Error() string {
	return fmt.Sprintf("%s works but does not take records tagged %q; its buffer may be full, and its own log may say why: %v", e.peer, e.tag, e.cause)
}

// noteRefusal prepares the next exchange after the peer has refused the packer's first message.
// Messages shrink until one record is refused by itself. That record is then offered as
// record.BrokenKey data if it seems to be at fault, and otherwise marked refused.
func (t *transfer) noteRefusal(a attempt) {
	p := &t.packer
	event := p.event(0)
	count := int(a.stuck.to - a.stuck.from)
	t.messagesRefused++
	p.maxRecords = max(count/narrowingFactor, 1)
	if len(t.refused) == 0 {
		t.firstRefusal = &refusalError{peer: t.peer, event: p.indexes[0], tag: t.unackedTag, cause: a.err}
	}
	switch {
	case count > 1:
	case t.messagesRefused == 1 && event.Refusals == 0:
		// One hang-up may be a lost ack, and the record should not lose its place for that.
	case a.stuck.part == 0 && t.peer.refusals.suspects(event):
		p.breakFirst()
	default:
		// A peer that refuses even the broken form does not object to the record's content.
		if event.Refusals == 0 || a.stuck.part > 0 {
			t.peer.refusals.noteRefused(event.Tag.Text)
		}
		t.refuseFirst()
	}
}

// refuseFirst marks the packer's first event refused, and decides what is tried next.
func (t *transfer) refuseFirst() {
	p := &t.packer
	tag := p.event(0).Tag.Text
	hasTag := func(index int32) bool { return p.events[index].Tag.Text == tag }
	t.markRefused(p.indexes[0])
	p.dropFirst()
	t.recordsRefused++

	sameTag := slices.IndexFunc(p.indexes, func(index int32) bool { return !hasTag(index) })
	if sameTag < 0 {
		sameTag = len(p.indexes)
	}
	switch {
	case t.recordsRefused == mostRefusedRecords:
		for _, index := range p.indexes {
			if hasTag(index) {
				t.markRefused(index)
			}
		}
		p.indexes = slices.DeleteFunc(p.indexes, hasTag)
		t.recordsRefused = 0
	case sameTag == 0:
		t.recordsRefused = 0
	case t.recordsRefused > 1:
		// Bad records come in runs. One picked at random tells a run from a peer that takes none.
		p.moveToFront(rand.N(sameTag))
	}
}

func (t *transfer) markRefused(index int32) {
	t.results[index] = output.Refused
	t.refused = append(t.refused, index)
}

// refusalHistory tells a record that a peer will never take from a peer that is full. Fluentd hangs
// up on either, so one refusal proves nothing. It is safe for concurrent use.
type refusalHistory struct {
	// lastFull is when the peer took, unchanged, a record that had been refused: it was full, or faulty.
	lastFull timestamp

	mu sync.Mutex
	// flowing has the tags of refused records. A tag is true if the peer has taken new records of it
	// since it last refused one.
	flowing *simplelru.LRU[string, bool]
}

func newRefusalHistory() *refusalHistory {
	flowing, _ := simplelru.NewLRU[string, bool](mostRefusedTags, nil) // fails only for a size below 1
	return &refusalHistory{flowing: flowing}
}

// noteTaken notes an acknowledged message of whole records.
func (h *refusalHistory) noteTaken(tag string, refusedBefore bool) {
	if refusedBefore {
		h.lastFull.setToNow()
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	flowing, known := h.flowing.Peek(tag)
	if known && !flowing {
		h.flowing.Add(strings.Clone(tag), true)
	}
}

// noteRefused notes a refusal that a full buffer would explain as well as the record would.
func (h *refusalHistory) noteRefused(tag string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.flowing.Add(strings.Clone(tag), false)
}

// suspects reports whether a record that the peer has just refused by itself is to be offered as
// record.BrokenKey data: it was refused in several Writes, while the peer takes new records of its tag
// and shows no sign of being full.
//
// A tag may have no other records. The offer itself is then the test, since a full peer refuses that too.
// It is made only each time the refusals have doubled, so that it all but never meets the instant in
// which a full peer makes room.
func (h *refusalHistory) suspects(event *output.Event) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	flowing, _ := h.flowing.Peek(event.Tag.Text)
	refusedAmongOthers := flowing && event.Refusals >= refusalsToSetAside
	refusedAlone := event.Refusals >= refusalsToOfferAlone && bits.OnesCount(uint(event.Refusals)) == 1
	return (refusedAmongOthers || refusedAlone) && !h.lastFull.isRecent()
}
