package throttle

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// The file of counts is a header and then frames. Numbers are little-endian, and sums are CRC-32.
//
//	header: "sluice-quota", version (4 bytes), seed of the group keys (8), sum of all that (4)
//	frame:  length of the body (4), sum of the length (4), sum of the body (4), body
//	body:   time up to which records were judged (8), then groups of savedGroupSize bytes
//
// A group is the 8-byte numbers that savedFields lists. Of several with one key, the last holds.
// Buckets of past windows are not saved; the group's history bounds what they pass.
const (
	fileMagic       = "sluice-quota"
	fileVersion     = 1
	headerSize      = len(fileMagic) + 4 + 8 + 4
	frameHeaderSize = 12
	savedGroupSize  = 8 * (3 + savedFieldCount)
	savedFieldCount = 11
)

var (
	errDamaged = errors.New("damaged")
	le         = binary.LittleEndian
)

// savedFields lists the numbers that stand between a group's key (two numbers) and its flags (one).
func savedFields(g *group, expires *int64) [savedFieldCount]*int64 {
	b, h := &g.present, &g.history
	return [...]*int64{
		expires, &b.window, &b.passed.records, &b.passed.bytes, &b.sampleStart, &b.sample.records, &b.sample.bytes,
		&h.since, &h.next, &h.spent.records, &h.spent.bytes,
	}
}

// savedFlags lists a group's flags, from the lowest bit up.
func savedFlags(g *group) [3]*bool {
	return [...]*bool{&g.present.full, &g.present.shut, &g.present.tooFast}
}

func appendHeader(data []byte, seed uint64) []byte {
	data = append(data, fileMagic...)
	data = le.AppendUint32(data, fileVersion)
	data = le.AppendUint64(data, seed)
	return le.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func appendFrame(data []byte, judgedUpTo int64, entries []*entry[group]) []byte {
	start := len(data)
	data = slices.Grow(data, frameHeaderSize+8+len(entries)*savedGroupSize)
	data = data[:start+frameHeaderSize]
	data = le.AppendUint64(data, uint64(judgedUpTo))
	for _, e := range entries {
		data = le.AppendUint64(data, e.key[0])
		data = le.AppendUint64(data, e.key[1])
		for _, field := range savedFields(&e.value, &e.expires) {
			data = le.AppendUint64(data, uint64(*field))
		}
		var flags uint64
		for bit, flag := range savedFlags(&e.value) {
			if *flag {
				flags |= 1 << bit
			}
		}
		data = le.AppendUint64(data, flags)
	}
	header, body := data[start:], data[start+frameHeaderSize:]
	le.PutUint32(header, uint32(len(body)))
	le.PutUint32(header[4:], crc32.ChecksumIEEE(header[:4]))
	le.PutUint32(header[8:], crc32.ChecksumIEEE(body))
	return data
}

// decode loads a file's counts, up to any damage. A last frame that was cut short is no damage,
// since a kill can interrupt an append.
func (s *state) decode(data []byte) error {
	if len(data) < headerSize || !bytes.HasPrefix(data, []byte(fileMagic)) {
		return fmt.Errorf("%w: no header", errDamaged)
	}
	header := data[len(fileMagic):]
	if version := le.Uint32(header); version > fileVersion {
		return fmt.Errorf("a newer sluice wrote it, in format %d where this one reads up to %d; upgrade, or delete the file to reset the counts", version, fileVersion)
	}
	if le.Uint32(header[12:]) != crc32.ChecksumIEEE(data[:headerSize-4]) {
		return fmt.Errorf("%w: wrong checksum in the header", errDamaged)
	}
	s.seed = le.Uint64(header[4:])

	for rest := data[headerSize:]; len(rest) >= frameHeaderSize; {
		offset := len(data) - len(rest)
		length := int(le.Uint32(rest))
		if le.Uint32(rest[4:]) != crc32.ChecksumIEEE(rest[:4]) || length%savedGroupSize != 8 {
			return fmt.Errorf("%w: wrong length at byte %d", errDamaged, offset)
		}
		if len(rest) < frameHeaderSize+length {
			break
		}
		body := rest[frameHeaderSize:][:length]
		if le.Uint32(rest[8:]) != crc32.ChecksumIEEE(body) {
			return fmt.Errorf("%w: wrong checksum at byte %d", errDamaged, offset)
		}
		s.counts.downtime.lastJudged = int64(le.Uint64(body))
		for saved := range slices.Chunk(body[8:], savedGroupSize) {
			s.decodeGroup(saved)
		}
		rest = rest[frameHeaderSize+length:]
	}
	return nil
}

func (s *state) decodeGroup(saved []byte) {
	g := group{known: true}
	var expires int64
	for i, field := range savedFields(&g, &expires) {
		*field = int64(le.Uint64(saved[16+8*i:]))
	}
	flags := le.Uint64(saved[savedGroupSize-8:])
	for bit, flag := range savedFlags(&g) {
		*flag = flags&(1<<bit) != 0
	}
	key := groupKey{le.Uint64(saved), le.Uint64(saved[8:])}
	*s.counts.groups.use(key, expires) = g
}
