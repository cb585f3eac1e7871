package wire

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"sluice/internal/nameserver"
)

// missedPulses is how many of the kernel's keep-alive probes may go unanswered.
const missedPulses = 5

// Endpoint is all that it takes to reach one peer. Equal endpoints can share connections.
type Endpoint struct {
	Address     string // host:port
	Nameserver  nameserver.Address
	TLS         *tls.Config // nil for none
	ServerName  string      // what the peer's certificate must name
	Credentials Credentials
	// ConnectTimeout covers the name look-up, the connection and both handshakes.
	ConnectTimeout time.Duration
	// Pulse is how often the kernel checks a quiet connection; 0 leaves that to Go's default.
	Pulse time.Duration
}

// Conn is a connection that is ready for messages. Only Abort may be called concurrently.
type Conn struct {
	// OneMessage is set if the peer said that it closes a connection after its first message.
	OneMessage bool

	socket  *net.TCPConn
	stream  net.Conn // socket, or TLS over it
	replies replies
}

// Dial connects and goes through the handshakes.
func (e Endpoint) Dial(ctx context.Context) (*Conn, error) {
	deadline := time.Now().Add(e.ConnectTimeout)
	dialer := net.Dialer{Resolver: e.Nameserver.Resolver(), Deadline: deadline}
	if e.Pulse > 0 {
		dialer.KeepAliveConfig = net.KeepAliveConfig{Enable: true, Idle: e.Pulse, Interval: e.Pulse, Count: missedPulses}
	}
	socket, err := dialer.DialContext(ctx, "tcp", e.Address)
	if err != nil {
		return nil, e.Nameserver.NameIn(err)
	}
	c := &Conn{socket: socket.(*net.TCPConn), stream: socket}
	defer context.AfterFunc(ctx, c.Abort)()
	_ = socket.SetDeadline(deadline) // deadlines fail only on a closed socket, and so will what follows
	if err := c.greet(e); err != nil {
		c.Abort()
		return nil, err
	}
	return c, nil
}

func (c *Conn) greet(e Endpoint) error {
	if e.TLS != nil {
		settings := e.TLS.Clone()
		settings.ServerName = e.ServerName
		secured := tls.Client(c.socket, settings)
		if err := secured.Handshake(); err != nil {
			return fmt.Errorf("TLS handshake: %w", err)
		}
		c.stream = secured
	}
	c.replies.from = c.stream
	if !e.Credentials.needHandshake() {
		return nil
	}
	keepalive, err := e.Credentials.handshake(&c.replies, c.stream)
	c.OneMessage = !keepalive
	return err
}

// Send writes whole messages.
func (c *Conn) Send(messages []byte, timeout time.Duration) error {
	_ = c.socket.SetWriteDeadline(time.Now().Add(timeout))
	_, err := c.stream.Write(messages)
	if isTimeout(err) {
		return fmt.Errorf("the peer stopped reading: a message was not sent within %v", timeout)
	}
	return err
}

// ReadAck waits for the next ack.
func (c *Conn) ReadAck(timeout time.Duration) (ID, error) {
	_ = c.socket.SetReadDeadline(time.Now().Add(timeout))
	id, err := c.replies.nextAck()
	switch {
	case isTimeout(err):
		err = fmt.Errorf("%w within %v", ErrNoAck, timeout)
	case IsHangUp(err):
		err = fmt.Errorf("the peer closed the connection without an ack: %w", err)
	}
	return id, err
}

// NewID returns the first ID of a new series.
func NewID() (id ID) {
	_, _ = rand.Read(id.Series[:]) // never fails
	return id
}

// Probe has the peer acknowledge a message that holds no records, only so many bytes of padding.
// It sends one each second, so that a peer which wakes is noticed soon. More acks may follow, so the
// connection is of no further use.
func (c *Conn) Probe(tag string, padding int, timeout time.Duration) error {
	id := NewID()
	for left := timeout; left > 0; left -= time.Second {
		id.Number++
		if err := c.Send(appendProbe(nil, tag, padding, id), timeout); err != nil {
			return err
		}
		acked, err := c.ReadAck(min(left, time.Second))
		if err == nil && acked.Series != id.Series {
			return ErrWrongAck
		} else if !errors.Is(err, ErrNoAck) {
			return err
		}
	}
	return fmt.Errorf("%w within %v", ErrNoAck, timeout)
}

// Check returns an error if a connection on which no ack is due was closed, or spoken on.
// If neither happened, it costs one system call.
func (c *Conn) Check() error {
	for len(c.replies.unread) > 0 || !c.isQuiet() {
		// What arrived may be TLS's own business, such as a session ticket.
		_ = c.socket.SetReadDeadline(time.Now().Add(5 * time.Millisecond))
		switch _, err := c.replies.nextAck(); {
		case err == nil:
			return ErrWrongAck
		case !isTimeout(err):
			return err
		case len(c.replies.unread) > 0:
			return notForward(c.replies.unread)
		}
	}
	return nil
}

func (c *Conn) isQuiet() (quiet bool) {
	raw, err := c.socket.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		var first [1]byte
		_, _, err := syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		quiet = errors.Is(err, syscall.EAGAIN)
	}) == nil && quiet
}

// Finish says that nothing more will be sent, and waits for the peer to close its side. Without
// acks, that is the only sign that it has read everything.
func (c *Conn) Finish(timeout time.Duration) {
	_ = c.socket.SetDeadline(time.Now().Add(timeout))
	if c.stream.(interface{ CloseWrite() error }).CloseWrite() == nil {
		_, _ = io.CopyN(io.Discard, c.stream, maxReply)
	}
}

// Close ends the connection in good order, and does not wait for the peer.
func (c *Conn) Close() {
	// Closing over unread bytes would reset the connection and discard what is still to be sent.
	_ = c.Check()
	// TLS would wait five seconds to say goodbye to a peer that reads nothing.
	defer time.AfterFunc(100*time.Millisecond, c.Abort).Stop()
	_ = c.stream.Close()
}

// Abort closes the socket, which ends any call that waits on it.
func (c *Conn) Abort() { _ = c.socket.Close() }

// IsHangUp reports whether err means that the peer closed or reset the connection.
func IsHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// IsObjection reports whether an error of Check is something that the peer said, such as a request
// for a handshake or a TLS alert, as opposed to the mere end of the connection.
func IsObjection(err error) bool {
	var errno syscall.Errno
	return err != nil && !IsHangUp(err) && !errors.As(err, &errno)
}

func isTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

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
	if _, err = socket.Write(beat); err == nil {
		_, err = socket.Read(beat)
	}
	if err != nil {
		return fmt.Errorf("no answer to the UDP heartbeat (Fluent Bit gives none; use heartbeat_type tcp): %w", err)
	}
	return nil
}
