package wire

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"

	"github.com/tinylib/msgp/msgp"
)

const (
	idBytes = 16
	idText  = 24 // as base64
)

// ID is a message's "chunk" option, which its ack repeats.
type ID struct {
	Series Series
	Number uint32
}

// Series is the random part of the IDs of messages that are sent together.
type Series [12]byte

// NewSeries returns a series that no other sender has.
func NewSeries() (series Series) {
	_, _ = rand.Read(series[:]) // never fails
	return series
}

func appendID(dst []byte, id ID) []byte {
	var raw [idBytes]byte
	copy(raw[:], id.Series[:])
	binary.BigEndian.PutUint32(raw[len(id.Series):], id.Number)
	dst = msgp.AppendString(dst, "chunk")
	return base64.StdEncoding.AppendEncode(append(dst, fixedString|idText), raw[:])
}
