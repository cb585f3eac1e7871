package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"sluice/internal/network/nameserver"
)

// missedKeepAlives is how many of the kernel's keep-alive probes may go unanswered.
const missedKeepAlives = 5

// Endpoint is all that it takes to reach one peer. Equal endpoints can share connections.
type Endpoint struct {
	Network     string // "tcp" or "unix"
	Address     string // host:port, or a socket's path
	Nameserver  nameserver.Address
	TLS         *tls.Config // nil for none
	ServerName  string      // what the peer's certificate must name
	Credentials Credentials
	// ConnectTimeout covers the name look-up, the connection and both handshakes.
	ConnectTimeout time.Duration
	// KeepAliveInterval is how often the kernel checks a quiet connection; 0 leaves that to Go's default.
	KeepAliveInterval time.Duration
}

// Conn is a connection that is ready for messages. One goroutine may call Send while another
// calls ReadAck, and any may call Abort and ExtendSend.
type Conn struct {
	// OneMessage is set if the peer said that it closes a connection after its first message.
	OneMessage bool
	// IsOwnProcess is set if the peer is a Unix socket on which this very process listens.
	IsOwnProcess bool

	socket  socket
	stream  net.Conn // socket, or TLS over it
	replies replies
}

// socket is a TCP or a Unix connection.
type socket interface {
	net.Conn
	syscall.Conn
}

// Dial connects and goes through the handshakes.
func (e Endpoint) Dial(ctx context.Context) (*Conn, error) {
	deadline := time.Now().Add(e.ConnectTimeout)
	dialer := net.Dialer{Resolver: e.Nameserver.Resolver(), Deadline: deadline}
	if e.KeepAliveInterval > 0 {
		dialer.KeepAliveConfig = net.KeepAliveConfig{Enable: true, Idle: e.KeepAliveInterval, Interval: e.KeepAliveInterval, Count: missedKeepAlives}
	}
	conn, err := dialer.DialContext(ctx, e.Network, e.Address)
	if err != nil {
		return nil, e.Nameserver.NameIn(err)
	}
	c := &Conn{socket: conn.(socket), stream: conn}
	c.IsOwnProcess = e.Network == "unix" && peerProcess(c.socket) == os.Getpid()
	defer context.AfterFunc(ctx, c.Abort)()
	_ = conn.SetDeadline(deadline) // deadlines fail only on a closed socket, and so will what follows
	if err := c.greet(e); err != nil {
		c.Abort()
		return nil, err
	}
	return c, nil
}

// peerProcess returns the id of the process that listens on a Unix socket, or 0.
func peerProcess(s socket) (id int) {
	raw, err := s.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) {
		credentials, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
		if err == nil {
			id = int(credentials.Pid)
		}
	})
	return id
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
	c.ExtendSend(timeout)
	_, err := c.stream.Write(messages)
	if isTimeout(err) {
		return fmt.Errorf("the peer stopped reading: a message was not sent within %v", timeout)
	}
	return err
}

// ExtendSend gives a Send that is under way its time-out anew.
func (c *Conn) ExtendSend(timeout time.Duration) {
	_ = c.socket.SetWriteDeadline(time.Now().Add(timeout))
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
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		var first [1]byte
		_, _, err := syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return quiet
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
