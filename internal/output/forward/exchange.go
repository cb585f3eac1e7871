package forward

import (
	"context"
	"errors"
	"math"
	"net"
	"time"

	"sluice/internal/output/forward/wire"
)

const (
	// sendSize and messagesPerSend bound the small messages that are gathered for one system call.
	// The acks of one such call must fit the socket's buffer, since they are read only after it.
	sendSize        = 64 << 10
	messagesPerSend = 128
	// largestPooledBuffer has room for sendSize and one usual message.
	largestPooledBuffer = 2 * usualMessageSize

	// ackReaderDelay is how long sending may last before acks are read beside it, in a goroutine.
	// A peer whose acks nobody reads stops reading too, but most exchanges are over sooner.
	ackReaderDelay = 10 * time.Millisecond
	// lastAckWait is the time given to acks that were on their way when sending failed.
	lastAckWait = 100 * time.Millisecond
	// oneByOneTime is how long an exchange with a peer that has lately hung up waits for each ack
	// before the next message. A full Fluentd drops the acks that it has not yet sent when it hangs
	// up, and would get those messages again at every try. The bound spares a peer that is slow.
	oneByOneTime = time.Second
)

// exchange sends a packer's messages over one connection, and notes which the peer acknowledges.
type exchange struct {
	peer   *peer
	conn   *connection
	packer *packer
	series wire.Series // message n has the number n in it
	sent   []message
	// inFlight is how many messages the latest round sent.
	inFlight int
}

// run sends until the packer is done, the connection takes no more, or something fails.
// It releases or discards the connection.
func (e *exchange) run(ctx context.Context) error {
	pool := &e.peer.connections
	succeeded := false
	defer func() {
		if succeeded {
			pool.release(e.conn)
		} else {
			pool.discard(e.conn)
		}
	}()
	stopWatching := context.AfterFunc(ctx, e.conn.Abort)
	err := e.sendAll()
	succeeded = stopWatching() && err == nil
	if wire.IsHangUp(err) {
		e.peer.lastHangUp.setToNow()
	}
	return err
}

func (e *exchange) sendAll() error {
	switch acks := e.peer.output.settings.RequireAck; {
	case e.conn.OneMessage && acks:
		return e.round(1)
	case e.conn.OneMessage:
		return e.sendWithoutAcks(1)
	case !acks:
		return e.sendWithoutAcks(math.MaxInt)
	}
	started := time.Now()
	for !e.packer.done() {
		limit := math.MaxInt
		if e.peer.lastHangUp.isRecent() && time.Since(started) < oneByOneTime {
			limit = 1
		}
		if err := e.round(limit); err != nil {
			return err
		}
	}
	return nil
}

// round sends up to limit messages without waiting for their acks, and returns once it has them all.
func (e *exchange) round(limit int) error {
	first := len(e.sent)
	due := make(chan struct{}, math.MaxInt32) // an item for each ack to read; they take no memory
	read := make(chan error, 1)
	var acked []uint32
	readAcks := func() {
		read <- e.peer.output.scope.Guard(func() (err error) {
			acked, err = e.readAcks(due)
			return err
		})
	}
	reader := time.AfterFunc(ackReaderDelay, readAcks)

	sendErr := e.peer.output.scope.Guard(func() error { return e.sendMessages(limit, due) })
	close(due)
	if sendErr != nil {
		// What the peer did acknowledge must not be repeated, and it may have said what is wrong.
		defer time.AfterFunc(lastAckWait, e.conn.Abort).Stop()
	}
	readerWaits := reader.Stop()
	if readerWaits {
		readAcks()
	}
	readErr := <-read

	e.inFlight = len(e.sent) - first
	for _, number := range acked {
		if int(number) >= len(e.sent) || e.sent[number].acked {
			return wire.ErrWrongAck
		}
		e.sent[number].acked = true
	}
	// Each side closes the connection to stop the other, whose error then says only that.
	if readErr == nil || sendErr != nil && errors.Is(readErr, net.ErrClosed) {
		return sendErr
	}
	return readErr
}

// readAcks reads an ack for each item of due, and returns their numbers, which may be in any order.
// It may run beside send.
func (e *exchange) readAcks(due <-chan struct{}) (numbers []uint32, err error) {
	settings := e.peer.output.settings
	for range due {
		id, err := e.conn.ReadAck(settings.AckTimeout)
		if err == nil && id.Series != e.series {
			err = wire.ErrWrongAck
		}
		if err != nil {
			e.conn.Abort()
			return numbers, err
		}
		numbers = append(numbers, id.Number)
		e.conn.ExtendSend(settings.SendTimeout) // a peer that works through its backlog has not stopped reading
	}
	return numbers, nil
}

// sendMessages sends up to limit messages, and adds an item to due for each.
func (e *exchange) sendMessages(limit int, due chan<- struct{}) error {
	for limit > 0 && !e.packer.done() {
		count, err := e.sendBuffer(limit)
		for range count {
			due <- struct{}{}
		}
		if err != nil {
			return err
		}
		limit -= count
	}
	return nil
}

// sendWithoutAcks takes a message for delivered once the kernel has it and the peer has not objected.
func (e *exchange) sendWithoutAcks(limit int) error {
	for limit > 0 && !e.packer.done() {
		count, err := e.sendBuffer(limit)
		if said := e.conn.Check(); wire.IsObjection(said) {
			return said
		}
		if err != nil {
			return err
		}
		for i := len(e.sent) - count; i < len(e.sent); i++ {
			e.sent[i].acked = true
		}
		limit -= count
	}
	if !e.peer.connections.mayReuse(e.conn) {
		e.conn.Finish(e.peer.output.settings.ConnectTimeout) // or the next connection could overtake this one
	}
	return nil
}

// sendBuffer packs up to limit messages and sends them in one system call. It returns how many it packed.
func (e *exchange) sendBuffer(limit int) (count int, err error) {
	o := e.peer.output
	buffer := o.buffers.take()
	defer o.buffers.release(buffer, largestPooledBuffer)
	*buffer = (*buffer)[:0]
	for count < min(limit, messagesPerSend) && len(*buffer) < sendSize && !e.packer.done() {
		var m message
		*buffer, m = e.packer.appendMessage(*buffer, wire.ID{Series: e.series, Number: uint32(len(e.sent))})
		e.sent = append(e.sent, m)
		count++
	}
	return count, e.conn.Send(*buffer, o.settings.SendTimeout)
}
