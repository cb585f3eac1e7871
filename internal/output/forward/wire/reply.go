package wire

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
)

const (
	// maxReply bounds an ack or a message of the handshake.
	maxReply = 64 << 10
	readSize = 2 << 10
)

var (
	errReplyTooLong = fmt.Errorf("the peer's answer is longer than %d KiB", maxReply>>10)
	errWantsKey     = errors.New("the peer asks for a handshake; set shared_key")
	// ErrNoAck is wrapped when the wait for an ack runs out.
	ErrNoAck = errors.New("no ack")
	// ErrWrongAck is an ack of no message that awaits one.
	ErrWrongAck = errors.New("the peer acknowledged a message that it was not sent")
)

// replies reads what a peer says, one msgpack map or array at a time.
type replies struct {
	from   io.Reader
	buffer []byte
	unread []byte // the end of buffer
}

// next returns a value that is valid until the next call.
func (r *replies) next() (record.Value, error) {
	for {
		if len(r.unread) > 0 {
			if kind := record.Value(r.unread).Kind(); kind != record.Map && kind != record.Array {
				return nil, notForward(r.unread)
			}
			if value, rest := record.Cut(r.unread); value != nil {
				r.unread = rest
				return value, nil
			}
			if _, err := msgp.Skip(r.unread); !errors.Is(err, msgp.ErrShortBytes) {
				return nil, notForward(r.unread)
			}
		}
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
}

func (r *replies) fill() error {
	have := len(r.unread)
	if have >= maxReply {
		return errReplyTooLong
	}
	r.buffer = slices.Grow(append(r.buffer[:0], r.unread...), readSize)
	n, err := io.ReadAtLeast(r.from, r.buffer[have:min(cap(r.buffer), maxReply)], 1)
	r.unread = r.buffer[:have+n]
	return err
}

func notForward(answer []byte) error {
	return fmt.Errorf("the peer's answer is not the Forward protocol: it starts with %q", answer[:min(len(answer), 24)])
}

// nextAck reads {"ack": id}.
func (r *replies) nextAck() (id ID, err error) {
	reply, err := r.next()
	if err != nil {
		return id, err
	}
	text, ok := reply.Key([]byte("ack")).Text()
	if !ok {
		if _, isHelo := arguments(reply, "HELO", 1); isHelo {
			return id, errWantsKey
		}
		return id, notForward(reply)
	}
	if len(text) != idText {
		return id, ErrWrongAck
	}
	var raw [idText]byte
	n, err := base64.StdEncoding.Decode(raw[:], text)
	if err != nil || n != idBytes {
		return id, ErrWrongAck
	}
	copy(id.Series[:], raw[:])
	id.Number = binary.BigEndian.Uint32(raw[len(id.Series):])
	return id, nil
}

// arguments returns the items after the first of [name, ...], if there are at least count.
func arguments(reply record.Value, name string, count int) ([]record.Value, bool) {
	items := slices.Collect(reply.Items())
	if len(items) <= count || string(items[0].AsText()) != name {
		return nil, false
	}
	return items[1:], true
}
