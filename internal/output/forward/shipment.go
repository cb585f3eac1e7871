package forward

import (
	"context"
	"errors"
	"slices"

	"sluice/internal/output"
	"sluice/internal/output/forward/wire"
)

// smallestSuspectSize is the size up to which a message is never taken to be too large for a peer.
const smallestSuspectSize = 16 << 10

var errUnfit = errors.New("a record is too large or too deep for a peer, or the peers keep refusing it")

// shipment takes one share to one peer, over as many connections as that needs.
type shipment struct {
	peer    *peer
	results []output.Result
	packer  packer
	// failures counts the times running that the peer failed on a large message, yet answered a probe.
	failures    int
	refusedSize int  // of the latest message that was taken to be too large
	refused     bool // it ended with a hang-up that neither the size nor the peer's health explains
}

// ship returns the events that the peer did not take. If there are any, it is now down, ctx has
// ended, or it refused them: it hung up on the first, yet answers a probe. The caller judges a refusal.
func ship(ctx context.Context, to *peer, b batch, indexes []int32) (left []int32, refusal *failure) {
	o := to.output
	s := shipment{peer: to, results: b.results, packer: packer{
		format: &o.format, events: b.events, indexes: indexes, depth: depthCheck{levels: o.settings.MaxDepth},
		usualSize: min(int(to.usualSize.Load()), int(o.settings.MaxMessageSize)), maxSize: int(o.settings.MaxMessageSize),
	}}
	if b.asBroken {
		s.packer.maxSize = 0
	}
	switch unackedTag, err := s.run(ctx); {
	case ctx.Err() != nil:
	case s.refused:
		refusal = &failure{cause: err, unackedTag: unackedTag}
	case err != nil:
		to.fail(err, unackedTag)
	case s.refusedSize > 0:
		to.noteSizeLimit(s.refusedSize, s.packer.usualSize)
	}
	return s.packer.indexes, refusal
}

// run returns, with an error, the tag of a message that the peer was sent and did not acknowledge.
func (s *shipment) run(ctx context.Context) (unackedTag string, err error) {
	sent := s.peer.output.messages.take()
	defer s.peer.output.messages.release(sent, largestKeptPlan)
	for fresh := false; len(s.packer.indexes) > 0; fresh = true {
		l, err := s.peer.links.take(ctx, fresh)
		if err != nil {
			return unackedTag, err
		}
		reused := l.reused
		*sent, err = s.peer.exchange(ctx, l, &s.packer, (*sent)[:0])
		progressed, stuck := s.settle(*sent)
		if progressed {
			s.failures = 0
		}
		if err == nil || len(s.packer.indexes) == 0 {
			continue
		}
		if s.peer.output.settings.RequireAck {
			unackedTag = s.packer.wireTag(s.packer.event(0).Tag.Text)
		}
		switch {
		case ctx.Err() != nil:
			return "", err
		case wire.IsHangUp(err) && (reused || progressed):
			// Peers and what lies between close old connections; only a new one tells of the peer.
		case unackedTag == "" || !s.mayBlameMessage(ctx, err, stuck, unackedTag):
			return unackedTag, err
		case wire.IsHangUp(err) && !s.isTooLarge(ctx, stuck, unackedTag):
			s.refused = true
			return unackedTag, err
		default:
			s.suspectSize(stuck)
		}
	}
	return "", nil
}

// settle notes the results of the messages sent, and leaves the packer with what is still to go.
// It reports whether that is less than before, and returns the first message without an ack, if any.
func (s *shipment) settle(sent []message) (progressed bool, stuck message) {
	p := &s.packer
	incomplete := int32(-1) // the position of the latest record that lacks an ack
	for _, m := range sent {
		switch {
		case !m.acked:
			incomplete = m.from
		case m.part == 0:
			for _, index := range p.indexes[m.from:m.to] {
				s.results[index] = output.Delivered
			}
		case m.part == m.parts && incomplete != m.from:
			s.results[p.indexes[m.from]] = output.SetAside
			s.peer.output.setAside.Fail(errUnfit, "tag", p.wireTag(p.event(int(m.from)).Tag.Text))
		}
	}
	before := len(p.indexes)
	p.next, p.indexes = 0, slices.DeleteFunc(p.indexes, func(index int32) bool { return s.results[index] != output.Pending })

	first := slices.IndexFunc(sent, func(m message) bool { return !m.acked })
	if first >= 0 {
		stuck = sent[first]
		p.partsDone, p.broken = max(int(stuck.part)-1, 0), nil
	}
	return first != 0 || len(p.indexes) < before, stuck
}

// mayBlameMessage reports whether the peer works, and failed as it would on a message that it will
// not take. Fluent Bit hangs up on one over its size limit. Fluentd ignores that, and hangs up on
// one that makes a plugin raise an error, as a full buffer does.
func (s *shipment) mayBlameMessage(ctx context.Context, cause error, stuck message, tag string) bool {
	ignored := errors.Is(cause, wire.ErrNoAck) && stuck.size > usualMessageSize
	return (wire.IsHangUp(cause) || ignored) && s.peer.probe(ctx, tag, 0, s.peer.output.settings.ConnectTimeout) == nil
}

// isTooLarge reports whether the peer also hangs up on a probe of the message's size.
func (s *shipment) isTooLarge(ctx context.Context, stuck message, tag string) bool {
	return stuck.size > smallestSuspectSize && wire.IsHangUp(s.peer.probe(ctx, tag, int(stuck.size), s.peer.output.settings.SendTimeout))
}

// suspectSize prepares the next try at a large message. Cutting up a record that the peer could
// have taken is harm too, so the size is blamed only at the second failure.
func (s *shipment) suspectSize(stuck message) {
	if s.failures++; s.failures < 2 {
		return
	}
	p, size := &s.packer, int(stuck.size)
	s.failures, s.refusedSize = 0, size
	p.usualSize, p.partsDone = min(p.usualSize, size/2), 0
	if stuck.to-stuck.from == 1 {
		p.maxSize = min(p.maxSize, size-1)
	}
}
