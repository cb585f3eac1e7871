package spool

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// fileHeader starts a file that is not empty, and gives the format's version.
const fileHeader = "sluice pieces 1\n"

// A frame has, in little-endian order: its size (4 bytes), a CRC-32 of the rest (4), its kind (1), the
// number of a chunk (8), an entry's id (8), and that entry's data. An erased frame has only its size.
const (
	checksumAt = 4
	kindAt     = 8
	chunkAt    = 9
	idAt       = 17
	dataAt     = 25
)

type frameKind byte

const (
	damaged frameKind = iota // never stored
	addition
	removal
)

type frame struct {
	extent
	kind  frameKind
	chunk uint64
	id    ID
	data  []byte
}

func (f frame) append(dst []byte) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(dataAt+len(f.data)))
	dst = append(dst, 0, 0, 0, 0, byte(f.kind))
	dst = binary.LittleEndian.AppendUint64(dst, f.chunk)
	dst = binary.LittleEndian.AppendUint64(dst, uint64(f.id))
	dst = append(dst, f.data...)
	binary.LittleEndian.PutUint32(dst[start+checksumAt:], crc32.ChecksumIEEE(dst[start+kindAt:]))
	return dst
}

func appendErased(dst []byte, size int64) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(size))
	return append(dst, make([]byte, size-checksumAt)...)
}

// readFrames returns a file's frames but for the erased ones, and where the last whole one ends.
func readFrames(content []byte) (frames []frame, end int64, err error) {
	rest, hasHeader := bytes.CutPrefix(content, []byte(fileHeader))
	if !hasHeader {
		// A crash during the first write leaves a part of the header, and a power cut may leave zeros.
		start := bytes.TrimRight(content[:min(len(content), len(fileHeader))], "\x00")
		if bytes.HasPrefix([]byte(fileHeader), start) {
			return nil, 0, nil
		}
		return nil, 0, errors.New("not a file of pieces in format 1; it may be from a newer release")
	}
	for len(rest) >= dataAt {
		size := int(binary.LittleEndian.Uint32(rest))
		if size < dataAt || size > len(rest) {
			break
		}
		stored := rest[:size]
		f := frame{extent: extent{int64(len(content) - len(rest)), int64(size)}}
		rest = rest[size:]
		if binary.LittleEndian.Uint32(stored[checksumAt:]) == crc32.ChecksumIEEE(stored[kindAt:]) {
			f.kind, f.data = frameKind(stored[kindAt]), stored[dataAt:]
			f.chunk, f.id = binary.LittleEndian.Uint64(stored[chunkAt:]), ID(binary.LittleEndian.Uint64(stored[idAt:]))
		}
		if len(bytes.TrimLeft(stored[checksumAt:], "\x00")) > 0 {
			frames = append(frames, f)
		}
	}
	return frames, int64(len(content) - len(rest)), nil
}
