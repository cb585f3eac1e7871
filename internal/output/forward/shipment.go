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

// shipment takes one share to one peer, over as many connections as that needs.
type shipment struct {
	peer    *peer
	results []output.Result
	packer  packer
	// refusals counts the times running that the peer failed on a large message, yet answered a probe.
	refusals int
	shrunk   bool
}

// ship returns the events that the peer did not take. If there are any, it is now down or ctx has ended.
func ship(ctx context.Context, to *peer, b batch, indexes []int32) (left []int32) {
	o := to.output
	s := shipment{peer: to, results: b.results, packer: packer{
		format: &o.format, events: b.events, indexes: indexes,
		usualSize: int(to.usualSize.Load()), maxSize: int(o.settings.MaxMessageSize),
	}}
	if unackedTag, err := s.run(ctx); err != nil && ctx.Err() == nil {
		to.fail(err, unackedTag)
	} else if err == nil && s.shrunk {
		to.noteSizeLimit(min(s.packer.usualSize, s.packer.maxSize))
	}
	return s.packer.indexes
}

// run returns, with an error, the tag of a message that the peer was sent and did not acknowledge.
func (s *shipment) run(ctx context.Context) (unackedTag string, err error) {
	for fresh := false; len(s.packer.indexes) > 0; fresh = true {
		l, err := s.peer.links.take(ctx, fresh)
		if err != nil {
			return unackedTag, err
		}
		reused := l.reused
		sent, err := s.peer.exchange(ctx, l, &s.packer)
		progressed, stuck := s.settle(sent)
		if progressed {
			s.refusals = 0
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
		case unackedTag == "" || !s.retrySmaller(ctx, err, int(stuck.size), unackedTag):
			return unackedTag, err
		}
	}
	return "", nil
}

// settle notes the results of the messages sent, and leaves the packer with what is still to go.
// It reports whether any was acknowledged, and returns the first that was not.
func (s *shipment) settle(sent []message) (progressed bool, stuck message) {
	p := &s.packer
	p.partsDone, p.broken = 0, nil
	partMissing := int32(-1) // the position of the latest record that lacks the ack of a part
	for _, m := range sent {
		if !m.acked {
			if partMissing = m.from; stuck.size == 0 {
				stuck = m
			}
			continue
		}
		progressed = true
		if m.part == 0 {
			for _, index := range p.indexes[m.from:m.to] {
				s.results[index] = output.Delivered
			}
		} else if m.part == m.parts && partMissing != m.from {
			s.results[p.indexes[m.from]] = output.SetAside
		}
		if stuck.size == 0 && m.part == m.parts {
			p.partsDone = 0
		} else if stuck.size == 0 {
			p.partsDone = int(m.part)
		}
	}
	if len(sent) > 0 && stuck == sent[0] {
		p.partsDone = max(int(stuck.part)-1, 0)
	}
	p.next, p.indexes = 0, slices.DeleteFunc(p.indexes, func(index int32) bool { return s.results[index] != output.Pending })
	return progressed, stuck
}

// retrySmaller reports whether the peer may have failed only on the size of a message, and if so
// prepares the next try. Fluent Bit hangs up on a message over its limit, and Fluentd ignores it.
//
// Cutting up a record that the peer could have taken is harm too, so the size is blamed only once
// the peer has failed on it twice and answered a probe after each.
func (s *shipment) retrySmaller(ctx context.Context, cause error, size int, tag string) bool {
	ignored := errors.Is(cause, wire.ErrNoAck) && size > usualMessageSize
	if size <= smallestSuspectSize || !wire.IsHangUp(cause) && !ignored {
		return false
	}
	if s.peer.try(ctx, tag, s.peer.output.settings.ConnectTimeout) != nil {
		return false
	}
	if s.refusals++; s.refusals > 1 || s.shrunk {
		s.shrink(size)
	}
	return true
}

// shrink halves messages of many records before it cuts up a single one.
func (s *shipment) shrink(refused int) {
	p := &s.packer
	s.shrunk = true
	if refused <= p.usualSize && p.event(0).Record.Size() < refused/2 {
		p.usualSize = refused / 2
		return
	}
	p.maxSize, p.partsDone = refused/2, 0
}
