package forward

import (
	"context"
	"errors"
	"math"
	"slices"

	"sluice/internal/output"
	"sluice/internal/output/forward/wire"
)

// smallestSuspectSize is the size up to which a message is never taken to be too large for a peer.
const smallestSuspectSize = 16 << 10

var errUnfit = errors.New("a record is too large or too deep for a peer, or the peer keeps refusing it")

// transfer takes one group of events to its peer, over as many connections as that needs.
type transfer struct {
	peer    *peer
	results []output.Result
	packer  packer // its indexes are the events that are still to go

	unackedTag string // of the latest message that was sent and got no ack

	sizeFailures int // how often in a row a message seemed too large
	refusedSize  int // of the latest message that was found too large

	refused         []int32 // the events marked output.Refused
	firstRefusal    *refusalError
	messagesRefused int // since the last ack
	recordsRefused  int // each by itself, since the last ack and of one tag
}

// attempt is how one exchange ended.
type attempt struct {
	err        error
	wasIdle    bool    // the connection had lain unused
	progressed bool    // the peer took something
	stuck      message // the first without an ack
	alone      bool    // no other message was awaiting its ack
}

func newTransfer(to *peer, b batch, indexes []int32) *transfer {
	settings := to.output.settings
	return &transfer{peer: to, results: b.results, packer: packer{
		format:     wire.Format{Ack: settings.RequireAck, IntegerTime: settings.TimeAsInteger, Metadata: settings.RetainMetadata},
		events:     b.events,
		indexes:    indexes,
		usualSize:  min(int(to.usualSize.Load()), int(settings.MaxMessageSize)),
		maxSize:    int(settings.MaxMessageSize),
		maxRecords: math.MaxInt32,
		depth:      depthCheck{levels: settings.MaxDepth},
	}}
}

// run returns the events that the peer did not take. If there are any, the peer is now down, or ctx
// has ended, or the peer works but refuses records, which the outcome's refusal then says.
func (t *transfer) run(ctx context.Context) outcome {
	err := t.sendAll(ctx)
	left := slices.Concat(t.refused, t.packer.indexes)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		t.peer.fail(err, t.unackedTag)
	case len(left) > 0:
		return outcome{left: left, refusal: t.firstRefusal}
	case t.refusedSize > 0:
		t.peer.noteSizeLimit(t.refusedSize, t.packer.usualSize)
	}
	return outcome{left: left}
}

// sendAll returns an error if the peer is down.
func (t *transfer) sendAll(ctx context.Context) error {
	connect := t.peer.connections.take
	for len(t.packer.indexes) > 0 && t.messagesRefused < mostRefusedMessages {
		conn, err := connect(ctx)
		if err != nil {
			return err
		}
		// When one idle connection has failed, the others are likely to.
		connect = t.peer.connections.open

		t.packer.format.Compressor, err = t.peer.chooseCompressor(ctx, conn, t.packer.firstTag())
		if err != nil {
			t.peer.connections.discard(conn)
			continue
		}
		result := t.exchange(ctx, conn)
		if result.err == nil || len(t.packer.indexes) == 0 {
			continue
		}
		if err := t.recoverFrom(ctx, result); err != nil {
			return err
		}
	}
	return nil
}

// exchange sends what it can over one connection, and notes the results.
func (t *transfer) exchange(ctx context.Context, conn *connection) attempt {
	o := t.peer.output
	sent := o.messages.take()
	defer o.messages.release(sent, largestPooledSlice)
	t.packer.loops = nil
	if conn.IsOwnProcess {
		t.packer.loops = o.loops
	}
	result := attempt{wasIdle: conn.wasIdle()}
	e := exchange{peer: t.peer, conn: conn, packer: &t.packer, series: wire.NewSeries(), sent: (*sent)[:0]}
	result.err = e.run(ctx)
	result.alone = e.inFlight == 1
	*sent = e.sent

	before := len(t.packer.indexes)
	t.noteResults(e.sent)
	firstUnacked := slices.IndexFunc(e.sent, func(m message) bool { return !m.acked })
	if firstUnacked >= 0 {
		result.stuck = e.sent[firstUnacked]
	}
	t.packer.rewind(e.sent, firstUnacked, t.isSettled)
	result.progressed = len(t.packer.indexes) < before || len(e.sent) > 0 && e.sent[0].acked
	if result.progressed {
		o.lastDelivery.setToNow()
		t.sizeFailures = 0
		t.messagesRefused = 0
		t.recordsRefused = 0
	}
	return result
}

func (t *transfer) isSettled(index int32) bool {
	return t.results[index] == output.Delivered || t.results[index] == output.SetAside
}

// noteResults settles the events whose messages have all been acknowledged.
func (t *transfer) noteResults(sent []message) {
	p := &t.packer
	incomplete := int32(-1) // the position of the latest record that lacks an ack
	for _, m := range sent {
		first := p.event(int(m.from))
		switch {
		case !m.acked:
			incomplete = m.from
		case m.part == 0:
			refusedBefore := false
			for _, index := range p.indexes[m.from:m.to] {
				t.results[index] = output.Delivered
				refusedBefore = refusedBefore || p.events[index].Refusals > 0
			}
			t.peer.refusals.noteTaken(first.Tag.Text, refusedBefore)
		case m.part == m.parts && incomplete != m.from:
			t.results[p.indexes[m.from]] = output.SetAside
			t.peer.output.setAsideLog.Fail(errUnfit, "tag", p.wireTag(first.Tag.Text))
		}
	}
}

// recoverFrom finds out why an exchange failed and prepares the next one. It returns the cause if
// the peer is down.
//
// Fluent Bit hangs up on a message over its size limit, and Fluentd ignores one. Fluentd hangs up
// when a plugin raises an error, be it for a record or for a full buffer.
func (t *transfer) recoverFrom(ctx context.Context, a attempt) error {
	settings := t.peer.output.settings
	hungUp := wire.IsHangUp(a.err)
	large := a.stuck.size > smallestSuspectSize
	ignored := large && errors.Is(a.err, wire.ErrNoAck)
	if settings.RequireAck {
		t.unackedTag = t.packer.firstTag()
	}
	if ctx.Err() != nil {
		return a.err
	}
	if hungUp && (a.wasIdle || a.progressed) {
		return nil // peers and proxies close old connections, so only a new one tells of the peer
	}
	if !settings.RequireAck || !hungUp && !ignored {
		return a.err
	}
	// A peer that hung up may be slow and still work. One that is silent has had its time already.
	patience := settings.ConnectTimeout
	if hungUp {
		patience = settings.AckTimeout
	}
	if t.peer.probe(ctx, t.unackedTag, 0, patience) != nil {
		return a.err
	}
	if hungUp && !a.alone {
		return nil // the next exchange starts one message at a time, which shows the one at fault
	}
	if large && t.failsOnSize(ctx, a) {
		t.suspectSize(a.stuck)
		return nil
	}
	if ignored {
		return a.err
	}
	t.noteRefusal(a)
	return nil
}

// failsOnSize reports whether the peer treats an empty message, padded to the same size, as it did
// the one that is stuck.
func (t *transfer) failsOnSize(ctx context.Context, a attempt) bool {
	settings := t.peer.output.settings
	if wire.IsHangUp(a.err) {
		return wire.IsHangUp(t.peer.probe(ctx, t.unackedTag, int(a.stuck.size), settings.SendTimeout))
	}
	return errors.Is(t.peer.probe(ctx, t.unackedTag, int(a.stuck.size), settings.AckTimeout), wire.ErrNoAck)
}

// suspectSize prepares the next try at a large message. Cutting up a record that the peer could
// have taken is harm too, so messages shrink only at the second failure.
func (t *transfer) suspectSize(stuck message) {
	t.sizeFailures++
	if t.sizeFailures < 2 {
		return
	}
	t.sizeFailures = 0
	t.refusedSize = int(stuck.size)
	t.packer.shrinkBelow(stuck)
}
