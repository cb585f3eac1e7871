package forward

import (
	"context"
	"errors"
	"time"

	"sluice/internal/output/forward/wire"
)

const (
	// sendSize is how many bytes of small messages are gathered for one system call.
	sendSize = 64 << 10
	// largestKeptBuffer has room for that and one usual message.
	largestKeptBuffer = 2 * usualMessageSize
	// window bounds the messages that await an ack. Acks are not read while sending, so they must
	// fit the socket's buffer, or each side would wait for the other.
	window = 512
	// lastAckWait is the time given to acks that were on their way when sending failed.
	lastAckWait = 100 * time.Millisecond
)

// exchange is the messages and acks of one shipment on one connection.
type exchange struct {
	output  *Output
	link    *link
	first   wire.ID // message n has the number n in this series
	sent    []message
	unacked int
	window  int
}

// exchange sends what the packer holds and collects the acks. It gives the link back or closes it.
// The messages are appended to sent, which is empty.
func (p *peer) exchange(ctx context.Context, l *link, from *packer, sent []message) (_ []message, err error) {
	intact := false
	defer func() { p.links.release(l, intact) }()
	stopWatching := context.AfterFunc(ctx, l.Abort)
	e := exchange{output: p.output, link: l, first: wire.NewID(), sent: sent, window: window}
	if p.hungUp.isRecent() {
		// A full Fluentd hangs up with acks unsent, so it would get the same first messages at every try.
		e.window = 1
	}
	if err = e.sendAll(from); err == nil {
		err = e.awaitAcks(0, p.output.settings.AckTimeout)
	}
	if err == nil && !p.output.settings.RequireAck && !p.links.keeps(l) {
		l.Finish(p.output.settings.ConnectTimeout) // or the next connection could overtake this one
	}
	if wire.IsHangUp(err) {
		p.hungUp.note()
	}
	intact = stopWatching() && err == nil
	return e.sent, err
}

func (e *exchange) sendAll(from *packer) error {
	buffer := e.output.buffers.take()
	defer e.output.buffers.release(buffer, largestKeptBuffer)
	more := func() bool { return !from.done() && (len(e.sent) == 0 || !e.link.OneMessage) }
	for more() {
		if e.unacked == e.window {
			if err := e.awaitAcks(e.window/2, e.output.settings.AckTimeout); err != nil {
				return err
			}
		}
		for *buffer = (*buffer)[:0]; more() && len(*buffer) < sendSize && e.unacked < e.window; e.unacked++ {
			var m message
			*buffer, m = from.appendMessage(*buffer, wire.ID{Series: e.first.Series, Number: uint32(len(e.sent))})
			e.sent = append(e.sent, m)
		}
		if err := e.send(*buffer); err != nil {
			return err
		}
	}
	return nil
}

func (e *exchange) send(messages []byte) error {
	settings := e.output.settings
	if err := e.link.Send(messages, settings.SendTimeout); err != nil {
		// Messages that the peer did acknowledge must not be repeated, and it may have said what is wrong.
		if said := e.awaitAcks(0, lastAckWait); said != nil && !errors.Is(said, wire.ErrNoAck) {
			return said
		}
		return err
	}
	e.link.noteProgress()
	if settings.RequireAck {
		return nil
	}
	if err := e.link.Check(); wire.IsObjection(err) {
		return err
	}
	for ; e.unacked > 0; e.unacked-- {
		e.sent[len(e.sent)-e.unacked].acked = true
	}
	return nil
}

// awaitAcks reads acks, which may come in any order, until no more than remaining are due.
func (e *exchange) awaitAcks(remaining int, timeout time.Duration) error {
	for ; e.unacked > remaining; e.unacked-- {
		id, err := e.link.ReadAck(timeout)
		if err != nil {
			return err
		}
		if id.Series != e.first.Series || id.Number >= uint32(len(e.sent)) || e.sent[id.Number].acked {
			return wire.ErrWrongAck
		}
		e.sent[id.Number].acked = true
		e.link.noteProgress()
	}
	return nil
}
