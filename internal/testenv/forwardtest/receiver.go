package forwardtest

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"sluice/internal/testenv"
)

// Behaviour is what a Receiver does with a message that it has read.
type Behaviour int

// Only Ack and LoseAck keep the message.
const (
	Ack             Behaviour = iota // keep it, and acknowledge it if asked to
	LoseAck                          // keep it, then close the connection
	CloseWithoutAck                  // close the connection
	Silent                           // say nothing and read on
	Garbage                          // answer with bytes that are no msgpack
	WrongAck                         // acknowledge some other message
)

// Receiver is an in-process Forward peer on loopback. Its methods are safe for concurrent use,
// but for Listen and Stop with one another.
type Receiver struct {
	Addr string // host:port, or the path of a Unix socket
	// TLS, if set before Listen, makes it a TLS server.
	TLS *tls.Config
	// Sink, if set before Listen, is given each kept message in place of storing it.
	Sink func(Message)

	stop    context.CancelFunc
	serving sync.WaitGroup

	mutex     sync.Mutex
	behaviour Behaviour
	delay     time.Duration
	messages  []Message
	seen      int
	accepted  int
	open      int
	faults    []error
}

// New returns a receiver on a free port that does not listen yet. It is stopped with the test,
// which fails if it was sent a malformed message.
func New(t testing.TB) *Receiver {
	t.Helper()
	r := &Receiver{Addr: testenv.FreeAddr(t)}
	t.Cleanup(func() {
		r.Stop()
		if err := r.Err(); err != nil {
			t.Errorf("the receiver on %s was sent a malformed message: %v", r.Addr, err)
		}
	})
	return r
}

// Start is New and Listen.
func Start(t testing.TB) *Receiver {
	t.Helper()
	r := New(t)
	if err := r.Listen(); err != nil {
		t.Fatal(err)
	}
	return r
}

// StartOnSocket is Start on a Unix socket.
func StartOnSocket(t testing.TB) *Receiver {
	t.Helper()
	r := New(t)
	r.Addr = SocketPath(t)
	if err := r.Listen(); err != nil {
		t.Fatal(err)
	}
	return r
}

// SocketPath returns a free path that is short enough for a Unix socket, as one in t.TempDir may not be.
func SocketPath(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "socket")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return filepath.Join(dir, "forward.sock")
}

// Listen starts the receiver, or starts it again after Stop with all it had. It does nothing while it runs.
func (r *Receiver) Listen() error {
	if r.stop != nil {
		return nil
	}
	network := "tcp"
	if filepath.IsAbs(r.Addr) {
		network = "unix"
	}
	listener, err := net.Listen(network, r.Addr)
	if err != nil {
		return err
	}
	r.Addr = listener.Addr().String() // Port 0 is now a real one.
	if r.TLS != nil {
		listener = tls.NewListener(listener, r.TLS)
	}
	ctx, cancel := context.WithCancel(context.Background())
	r.stop = func() { listener.Close(); cancel() }
	r.serving.Go(func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			r.serving.Go(func() { r.serve(ctx, connection) })
		}
	})
	return nil
}

// Stop closes the port and every connection. A message is either kept and acknowledged, or neither.
func (r *Receiver) Stop() {
	if r.stop != nil {
		r.stop()
		r.serving.Wait()
		r.stop = nil
	}
}

// Set changes the behaviour from the next message on.
func (r *Receiver) Set(behaviour Behaviour) { r.locked(func() { r.behaviour = behaviour }) }

// SetDelay makes the receiver slow: it waits so long before it acts on each message.
func (r *Receiver) SetDelay(delay time.Duration) { r.locked(func() { r.delay = delay }) }

// Messages returns the messages kept so far.
func (r *Receiver) Messages() (messages []Message) {
	r.locked(func() { messages = slices.Clone(r.messages) })
	return messages
}

// Records returns the entries kept so far, in order of arrival.
func (r *Receiver) Records() (records []Record) {
	for _, message := range r.Messages() {
		records = append(records, message.Records...)
	}
	return records
}

// Count returns len(Records()) without the copy.
func (r *Receiver) Count() (count int) {
	for _, message := range r.Messages() {
		count += len(message.Records)
	}
	return count
}

// Await waits until count entries are kept, and returns all there are.
func (r *Receiver) Await(t testing.TB, count int) []Record {
	t.Helper()
	for deadline := time.Now().Add(testenv.Patience); r.Count() < count; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s has %d records after %v, want %d", r.Addr, r.Count(), testenv.Patience, count)
		}
	}
	return r.Records()
}

// Seen returns how many messages were read, kept or not.
func (r *Receiver) Seen() (seen int) {
	r.locked(func() { seen = r.seen })
	return seen
}

// Connections returns how many connections were ever accepted, and how many are open.
func (r *Receiver) Connections() (accepted, open int) {
	r.locked(func() { accepted, open = r.accepted, r.open })
	return accepted, open
}

// Err reports the messages that arrived whole but broke the protocol.
func (r *Receiver) Err() (err error) {
	r.locked(func() { err = errors.Join(r.faults...) })
	return err
}

func (r *Receiver) locked(action func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	action()
}

func (r *Receiver) serve(ctx context.Context, connection net.Conn) {
	r.locked(func() { r.accepted++; r.open++ })
	defer r.locked(func() { r.open-- })
	defer connection.Close()
	// Only reading is interrupted, so that the ack of a kept message still goes out.
	defer context.AfterFunc(ctx, func() { _ = connection.SetReadDeadline(time.Now()) })()

	for decoder := msgpack.NewDecoder(connection); ; {
		var parts []msgpack.RawMessage
		if decoder.Decode(&parts) != nil {
			return
		}
		message, err := decodeMessage(parts)
		if err != nil {
			r.locked(func() { r.faults = append(r.faults, err) })
			return
		}
		if !r.answer(ctx, connection, message) {
			return
		}
	}
}

func (r *Receiver) answer(ctx context.Context, connection net.Conn, message Message) (stayOpen bool) {
	var behaviour Behaviour
	var delay time.Duration
	r.locked(func() { r.seen++; behaviour, delay = r.behaviour, r.delay })
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return false
	}
	var reply []byte
	switch behaviour {
	case Ack:
		r.keep(message)
		if id, asked := message.Options["chunk"]; asked {
			reply = Pack(map[string]any{"ack": id})
		}
	case LoseAck:
		r.keep(message)
		return false
	case CloseWithoutAck:
		return false
	case Garbage:
		reply = []byte("\xc1HTTP/1.1 400 Bad Request\r\n\r\n")
	case WrongAck:
		reply = Pack(map[string]any{"ack": "some other message"})
	}
	_, err := connection.Write(reply)
	return err == nil
}

func (r *Receiver) keep(message Message) {
	if r.Sink != nil {
		r.Sink(message)
		return
	}
	r.locked(func() { r.messages = append(r.messages, message) })
}
