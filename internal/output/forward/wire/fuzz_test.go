package wire

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"sluice/internal/testenv/forwardtest"
)

var helo = forwardtest.Pack([]any{"HELO", map[string]any{"nonce": []byte("nonce"), "auth": "salt", "keepalive": false}})

func ackOf(id ID) []byte {
	return append([]byte("\x81\xa3ack"), appendID(nil, id)[len("-chunk"):]...)
}

func readAcks(from io.Reader) (ids []ID, held int, err error) {
	for in := (replies{from: from}); ; {
		id, err := in.nextAck()
		if err != nil {
			return ids, cap(in.buffer), err
		}
		ids = append(ids, id)
	}
}

func TestAcksAreReadInEveryValidForm(t *testing.T) {
	id := ID{Series: [12]byte{1, 2, 3}, Number: 70_000}
	text := ackOf(id)[6:]
	stream := bytes.Repeat(append(ackOf(id), forwardtest.Pack(map[string]any{"ack": text, "more": []any{1}})...), 2000)
	ids, held, err := readAcks(bytes.NewReader(stream))
	if len(ids) != 4000 || ids[0] != id || ids[3999] != id || err != io.EOF || held > 2*readSize { //nolint:errorlint // exactly that
		t.Errorf("got %d acks and %v, in a buffer of %d", len(ids), err, held)
	}
}

func TestBadAnswersAreNamed(t *testing.T) {
	for answer, want := range map[string]string{
		"HTTP/1.1 400":                       `not the Forward protocol: it starts with "HTTP/1.1 400"`,
		"\x81\xa3ack\xc1":                    "not the Forward protocol",
		"\x81\xa3ack\x01":                    "not the Forward protocol",
		"\x81\xa3ack\xa1x":                   "that it was not sent",
		string(helo):                         "set shared_key",
		strings.Repeat("\x91", 300) + "\x01": "not the Forward protocol",
		strings.Repeat("\x91", 100_000):      "longer than 64 KiB",
	} {
		if _, _, err := readAcks(strings.NewReader(answer)); !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %s", answer, err, want)
		}
	}
}

// However an answer is cut into packets, the same acks are read from it, in bounded memory.
func FuzzAcks(f *testing.F) {
	f.Add(append(ackOf(ID{Number: 1}), ackOf(ID{Number: 2})...))
	f.Add(helo)
	f.Add([]byte("\xdf\xff\xff\xff\xff\xc6\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, answer []byte) {
		answer = answer[:min(len(answer), 4096)]
		whole, held, _ := readAcks(bytes.NewReader(answer))
		bytewise, _, _ := readAcks(iotest.OneByteReader(bytes.NewReader(answer)))
		if fmt.Sprint(whole) != fmt.Sprint(bytewise) || held > maxReply {
			t.Errorf("got %v at once and %v byte by byte, holding %d", whole, bytewise, held)
		}
	})
}

// Each handshake has a new salt, so no fixed answer may pass.
func FuzzHandshake(f *testing.F) {
	f.Add(append(helo, forwardtest.Pack([]any{"PONG", true, "", "peer", digest("", "peer", "nonce", "key")})...))
	f.Add(append(helo, forwardtest.Pack([]any{"PONG", false, "why", "", ""})...))
	f.Add(forwardtest.Pack([]any{"HELO", nil}, []any{"PONG", true, nil, nil, nil}))
	f.Fuzz(func(t *testing.T, answer []byte) {
		c := Credentials{Hostname: "agent", SharedKey: "key", Username: "ann", Password: "pw"}
		if _, err := c.handshake(&replies{from: bytes.NewReader(answer)}, io.Discard); err == nil {
			t.Error("the handshake passed")
		}
	})
}
