package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/tinylib/msgp/msgp"
)

var errNotFluentBit = errors.New("it is not Fluent Bit")

// Probe has the peer acknowledge a message that holds no records, only so many bytes of padding.
// One without padding is sent anew each second, so that a peer which wakes is noticed soon. More acks
// may follow, so the connection is of no further use.
func (c *Conn) Probe(tag string, padding int, timeout time.Duration) error {
	interval := time.Second
	if padding > 0 {
		interval = timeout
	}
	id := ID{Series: NewSeries()}
	for left := timeout; left > 0; left -= interval {
		id.Number++
		if err := c.Send(appendProbe(nil, tag, padding, id), timeout); err != nil {
			return err
		}
		acked, err := c.ReadAck(min(left, interval))
		if err == nil && acked.Series != id.Series {
			return ErrWrongAck
		}
		if !errors.Is(err, ErrNoAck) {
			return err
		}
	}
	return fmt.Errorf("%w within %v", ErrNoAck, timeout)
}

// appendProbe appends a message that has no entries and asks for an ack. It is in Forward mode,
// because Fluent Bit takes an empty PackedForward message for an error and hangs up.
func appendProbe(dst []byte, tag string, padding int, id ID) []byte {
	dst = msgp.AppendString(append(dst, triple), tag)
	dst = msgp.AppendArrayHeader(dst, 0)
	if padding == 0 {
		return appendID(msgp.AppendMapHeader(dst, 1), id)
	}
	// Receivers skip an option that they do not know.
	dst = appendID(msgp.AppendMapHeader(dst, 2), id)
	return msgp.AppendBytes(msgp.AppendString(dst, "padding"), make([]byte, padding))
}

// ProbeZstd returns nil if the peer shows that it reads zstd. It makes no record at the peer.
//
// The protocol has no way to ask, and Fluentd before 1.19 acknowledges zstd without reading it. So the
// probe is an empty zstd message with two ids. Fluent Bit before 4.1 hangs up on it, and a later one
// acknowledges the first id. Fluentd, whose version cannot be told, keeps the last of two equal keys.
func (c *Conn) ProbeZstd(tag string, timeout time.Duration) error {
	first := ID{Series: NewSeries()}
	last := ID{Series: first.Series, Number: 1}
	probe := msgp.AppendString([]byte{triple}, tag)
	probe = msgp.AppendBytes(probe, nil)
	probe = msgp.AppendMapHeader(probe, 3)
	probe = Zstd.appendOption(probe)
	probe = appendID(probe, first)
	probe = appendID(probe, last)
	if err := c.Send(probe, timeout); err != nil {
		return err
	}
	acked, err := c.ReadAck(timeout)
	if err == nil && acked != first {
		return errNotFluentBit
	}
	return err
}

// Ping sends Fluentd's UDP heartbeat and waits for the answer.
func (e Endpoint) Ping(ctx context.Context, timeout time.Duration) error {
	dialer := net.Dialer{Resolver: e.Nameserver.Resolver(), Timeout: e.ConnectTimeout}
	socket, err := dialer.DialContext(ctx, "udp", e.Address)
	if err != nil {
		return e.Nameserver.NameIn(err)
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	_ = socket.SetDeadline(time.Now().Add(timeout))
	beat := []byte{0}
	_, err = socket.Write(beat)
	if err == nil {
		_, err = socket.Read(beat)
	}
	if err != nil {
		return fmt.Errorf("no answer to the UDP heartbeat (Fluent Bit gives none; use heartbeat_type tcp): %w", err)
	}
	return nil
}
