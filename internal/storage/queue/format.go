package queue

import (
	"encoding/binary"
	"hash/crc32"
)

// Version is the format of a queue's folder.
const Version = 1

// magic starts each frame on disk, so that the next one can be found after damage.
const magic = "\xffSLQ"

// header is the fixed part of a frame on disk, little-endian. The partition's name and the locations
// of the frames that this one replaces follow it, and then the compressed data.
type header struct {
	Magic [4]byte
	// Sum covers the frame's own location and the rest of the header. So bytes of a record that look
	// like a frame are never taken for one.
	Sum           uint32
	NamesSum      uint32
	PayloadSum    uint32
	PayloadLength uint32
	Size          uint32
	Records       uint32
	Part          uint32
	Chunk         uint64
	QueuedAt      int64
	Replaces      uint32
	NameLength    uint16
	Rewritten     bool
	_             byte
}

const (
	headerSize   = 56
	locationSize = 12
	// ackSize is an entry of a segment's list of removed frames: an offset, and its location's sum.
	ackSize = 8
)

// location is where a frame starts.
type location struct {
	Segment uint64
	Offset  uint32
}

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func (l location) appendTo(dst []byte) []byte {
	return order.AppendUint32(order.AppendUint64(dst, l.Segment), l.Offset)
}

func (l location) sum() uint32 { return checksum(l.appendTo(make([]byte, 0, locationSize))) }

func (h *header) namesLength() int64 { return int64(h.NameLength) + int64(h.Replaces)*locationSize }

func (h *header) frameLength() int64 { return headerSize + h.namesLength() + int64(h.PayloadLength) }

// appendHead appends all of an entry's frame but the compressed data.
func appendHead(dst []byte, e *Entry, at location, replaces []location) []byte {
	names := []byte(e.Partition)
	for _, l := range replaces {
		names = l.appendTo(names)
	}
	start := len(dst)
	dst, _ = binary.Append(dst, order, header{ // it fails only for a type of no fixed size
		Magic: [4]byte([]byte(magic)), NamesSum: checksum(names),
		PayloadSum: checksum(e.packed), PayloadLength: uint32(len(e.packed)),
		Size: uint32(e.Size), Records: uint32(e.Records),
		Part: e.position.part, Chunk: e.position.chunk, QueuedAt: e.queuedAt,
		Replaces: uint32(len(replaces)), NameLength: uint16(len(e.Partition)), Rewritten: e.rewritten,
	})
	order.PutUint32(dst[start+4:], crc32.Update(at.sum(), castagnoli, dst[start+8:]))
	return append(dst, names...)
}

// parseHeader reads the header that data starts with, if it is whole and belongs at that location.
func parseHeader(data []byte, at location) (h header, ok bool) {
	if len(data) < headerSize || string(data[:4]) != magic {
		return h, false
	}
	if order.Uint32(data[4:]) != crc32.Update(at.sum(), castagnoli, data[8:headerSize]) {
		return h, false
	}
	_, err := binary.Decode(data, order, &h)
	return h, err == nil
}

// parseNames reads what follows a header.
func parseNames(names []byte, h *header) (partition string, replaces []location, ok bool) {
	if checksum(names) != h.NamesSum {
		return "", nil, false
	}
	for rest := names[h.NameLength:]; len(rest) > 0; rest = rest[locationSize:] {
		replaces = append(replaces, location{order.Uint64(rest), order.Uint32(rest[8:])})
	}
	return string(names[:h.NameLength]), replaces, true
}
