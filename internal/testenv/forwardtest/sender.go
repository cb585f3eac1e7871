package forwardtest

import (
	"crypto/rand"
	"fmt"
	"net"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"sluice/internal/testenv"
)

// Sender feeds a Forward input. It connects when it needs to, and is for one goroutine at a time.
type Sender struct {
	Addr string

	connection net.Conn
	replies    *msgpack.Decoder
}

// Send sends entries (see Encode) as one PackedForward message and waits for its ack.
// After an error the message may or may not have been taken.
func (s *Sender) Send(tag string, entries []byte) error {
	err := s.exchange(tag, entries)
	if err != nil {
		s.Close()
	}
	return err
}

func (s *Sender) exchange(tag string, entries []byte) error {
	if s.connection == nil {
		connection, err := net.DialTimeout("tcp", s.Addr, testenv.Patience)
		if err != nil {
			return err
		}
		s.connection, s.replies = connection, msgpack.NewDecoder(connection)
	}
	if err := s.connection.SetDeadline(time.Now().Add(testenv.Patience)); err != nil {
		return err
	}
	id := rand.Text()
	if _, err := s.connection.Write(Pack([]any{tag, entries, map[string]any{"chunk": id}})); err != nil {
		return err
	}
	reply, err := s.replies.DecodeMap()
	if err == nil && reply["ack"] != id {
		return fmt.Errorf("the answer to message %s was %v", id, reply)
	}
	return err
}

// Close drops the connection. The sender stays usable.
func (s *Sender) Close() {
	if s.connection != nil {
		s.connection.Close()
		s.connection = nil
	}
}
