package record

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// A stored record is a byte of flags, its seconds (8 bytes, little-endian) and nanoseconds (4), the
// parts that the flags announce, in their order, and the body. The flags are a stored format.
const (
	storedSource   = 1 << iota // a length and the Source's tag, which holds from here on; empty for none
	storedGroup                // two msgpack values, the metadata and body of a Group that holds from here on
	storedInGroup              // nothing; the record is in that Group
	storedMetadata             // a msgpack map
	storedWhole                // nothing; the body is msgpack, since it is unedited and not regular: see Record
)

// Otherwise the body is the length of its outline and the number of holes, the outline, and what fills
// each hole: a byte of these flags, the hole's offset, the length of the key before it, the length of
// the value, and the value. With sharedValue, the distance back to an equal value takes its place.
// Each of these numbers has four bytes.
const (
	sharedValue = 1 << iota
	editedValue
)

const outlineHeadSize, fillingHeadSize = 8, 13

const storedHeadSize = 13

var nilValue = Value{0xc0}

// StoredWriter writes records with all that an output can see of them, for a StoredReader. What
// neighbours share is written once. The zero StoredWriter starts a run that depends on no earlier one.
type StoredWriter struct {
	started bool
	source  *Source
	group   *Group
	// written has the offsets of the large maps written so far, since the records of a pod share one.
	written AddressMap[int]
	// latest has the most recent filling of each place. It is quicker to ask, and knows small values too.
	latest [4]writtenValue
	holes  []hole // of the record that is being written
}

type writtenValue struct {
	address *byte
	offset  int
}

type hole struct {
	offset  int
	filling *Field
}

// keptHoles bounds what a writer retains after an unusually wide record, and has to clear at every Reset.
const keptHoles = 1024

// Reset starts a run that depends on no earlier one.
func (w *StoredWriter) Reset() {
	w.started, w.source, w.group = false, nil, nil
	w.written.Clear()
	clear(w.latest[:])
	if cap(w.holes) > keptHoles {
		w.holes = nil
	}
	clear(w.holes[:cap(w.holes)])
}

// StoredSize estimates what Append writes for a record that shares nothing.
func (v *View) StoredSize() int {
	return storedHeadSize + len(v.metadata) + outlineHeadSize + v.Size() + 2*fillingHeadSize
}

// Append appends one record. dst must hold all that the writer has written, and the values of those
// records must not have changed.
func (w *StoredWriter) Append(dst []byte, v *View) []byte {
	start := len(dst)
	var flags byte
	dst = binary.LittleEndian.AppendUint64(append(dst, 0), uint64(v.Time.Unix()))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(v.Time.Nanosecond()))
	source := v.Source
	if !source.NamesContainer() {
		source = nil
	}
	if !w.started || source != w.source {
		flags |= storedSource
		dst = AppendSized(dst, source.Tag().Text)
		w.started, w.source = true, source
	}
	if v.Group != nil {
		flags |= storedInGroup
		if v.Group != w.group {
			flags |= storedGroup
			dst = append(append(dst, orNil(v.Group.Metadata)...), orNil(v.Group.Body)...)
			w.group = v.Group
		}
	}
	if v.metadata != nil {
		flags |= storedMetadata
		dst = append(dst, v.metadata...)
	}
	if v.body != nil && !v.regular && !v.inOutline() {
		dst[start] = flags | storedWhole
		return append(dst, v.body...)
	}
	dst[start] = flags

	head := len(dst)
	dst = w.appendOutline(binary.LittleEndian.AppendUint64(dst, 0), v)
	binary.LittleEndian.PutUint32(dst[head:], uint32(len(dst)-head-outlineHeadSize))
	binary.LittleEndian.PutUint32(dst[head+4:], uint32(len(w.holes)))
	for i, h := range w.holes {
		dst = w.appendFilling(dst, h, &w.latest[i%len(w.latest)])
	}
	return dst
}

// appendOutline appends the body without its compound values, and lists those in w.holes.
func (w *StoredWriter) appendOutline(dst []byte, v *View) []byte {
	w.holes = w.holes[:0]
	start, fields := len(dst), v.root.fields
	switch {
	case v.inOutline():
		for i := range fields {
			w.holes = append(w.holes, hole{int(fields[i].hole), &fields[i]})
		}
		return append(dst, v.body...)
	case v.body == nil:
		dst = msgp.AppendMapHeader(dst, uint32(len(fields)))
		for len(fields) > 0 {
			if pairs, count := plainPairs(fields); count > 0 {
				dst = append(append(dst, 0xa0|byte(len(fields[0].Key))), pairs...)
				fields = fields[count:]
				continue
			}
			f := &fields[0]
			fields = fields[1:]
			dst = appendKey(dst, f.Key)
			if f.Value.isCompound() {
				w.holes = append(w.holes, hole{len(dst) - start, f})
			} else {
				dst = append(dst, f.Value...)
			}
		}
		return dst
	}
	// What lies between two holes of an untouched body is copied in one piece.
	copied := 0
	for i := range fields {
		if f := &fields[i]; f.hole != 0 {
			dst = append(dst, v.body[copied:f.hole]...)
			w.holes = append(w.holes, hole{len(dst) - start, f})
			copied = int(f.hole) + len(f.Value)
		}
	}
	return append(dst, v.body[copied:]...)
}

func (w *StoredWriter) appendFilling(dst []byte, h hole, latest *writtenValue) []byte {
	f, flags := h.filling, len(dst)
	dst = binary.LittleEndian.AppendUint32(append(dst, 0), uint32(h.offset))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(f.Key)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(f.Value)))
	if f.edited {
		dst[flags] |= editedValue
	}
	const worthSharing = 16
	if len(f.Value) < worthSharing {
		return append(dst, f.Value...)
	}
	if latest.address != &f.Value[0] {
		*latest = writtenValue{&f.Value[0], w.offsetOf(f.Value, len(dst))}
	}
	if latest.offset == len(dst) {
		return append(dst, f.Value...)
	}
	dst[flags] |= sharedValue
	return binary.LittleEndian.AppendUint32(dst, uint32(len(dst)-latest.offset))
}

// offsetOf returns where a large value was written before. Otherwise it returns next, where the caller is to write it.
func (w *StoredWriter) offsetOf(value Value, next int) int {
	if len(value) < SmallestShared {
		return next
	}
	offset, known := w.written.Get(value)
	if known {
		return offset
	}
	w.written.Put(value, next)
	return next
}

func orNil(value Value) Value {
	if value == nil {
		return nilValue
	}
	return value
}

// AppendSized appends text with its length in front.
func AppendSized(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

// CutSized splits off what AppendSized wrote.
func CutSized(data []byte) (text, rest []byte, ok bool) {
	length, size := binary.Uvarint(data)
	if size <= 0 || length > uint64(len(data)-size) {
		return nil, nil, false
	}
	return data[size:][:length], data[size:][length:], true
}

// StoredReader reads what StoredWriters wrote into a batch. The data must stay unchanged until the
// batch is reset. It checks where values start and end, and leaves their content to a checksum.
type StoredReader struct {
	Batch *Batch
	// Data is all that was written. What Read is given is a part of it that reaches to its end.
	Data []byte

	source *Source
	group  *Group
	ahead  prefetcher
}

// ErrNotStored is the error for bytes that no StoredWriter wrote.
var ErrNotStored = errors.New("not a stored record")

// Read returns the record that data starts with. It is made by the batch, but is not among its Records.
func (s *StoredReader) Read(data []byte) (view *View, rest []byte, err error) {
	if len(data) < storedHeadSize {
		return nil, nil, ErrNotStored
	}
	s.ahead.reach(data)
	b, flags := s.Batch, data[0]
	stamp := time.Unix(int64(binary.LittleEndian.Uint64(data[1:])), int64(binary.LittleEndian.Uint32(data[9:])))
	rest, ok := s.readShared(flags, data[storedHeadSize:])
	if !ok {
		return nil, nil, ErrNotStored
	}
	r := b.records.one()
	r.Time, r.Source, r.batch = stamp.UTC(), s.source, b
	if flags&storedInGroup != 0 {
		r.Group = s.group
	}
	if flags&storedMetadata != 0 {
		r.metadata, rest, ok = cutOptionalMap(rest)
	}
	if ok && flags&storedWhole != 0 {
		rest, ok = b.readBody(r, rest)
	} else if ok {
		rest, ok = s.readOutline(r, rest)
	}
	if !ok {
		return nil, nil, ErrNotStored
	}
	return (*View)(r), rest, nil
}

func (s *StoredReader) readShared(flags byte, data []byte) (rest []byte, ok bool) {
	if flags&storedSource != 0 {
		var tag []byte
		tag, data, ok = CutSized(data)
		if !ok {
			return nil, false
		}
		if len(tag) == 0 {
			s.source = nil
		} else if string(tag) != s.source.Tag().Text {
			s.source = NewSource(Tag{Text: string(tag)})
		}
	}
	if flags&storedGroup == 0 {
		return data, true
	}
	s.group = new(Group)
	s.group.Metadata, data, ok = cutOptionalMap(data)
	if ok {
		s.group.Body, data, ok = cutOptionalMap(data)
	}
	return data, ok
}

func cutOptionalMap(data []byte) (value Value, rest []byte, ok bool) {
	value, rest = Cut(data)
	if value.Kind() == Nil {
		return nil, rest, true
	}
	return value, rest, value.Kind() == Map
}

func (s *StoredReader) readOutline(r *Record, data []byte) (rest []byte, ok bool) {
	if len(data) < outlineHeadSize {
		return nil, false
	}
	length, holes := readLength(data), readLength(data[4:])
	rest = data[outlineHeadSize:]
	if length == 0 || length+holes*fillingHeadSize > len(rest) {
		return nil, false
	}
	outline, rest := rest[:length:length], rest[length:]
	fields := s.Batch.fields.take(holes)[:holes]
	wholeSize, lastHole := length, 0
	for i := range fields {
		if len(rest) < fillingHeadSize {
			return nil, false
		}
		flags, offset, keyLength, valueLength := rest[0], readLength(rest[1:]), readLength(rest[5:]), readLength(rest[9:])
		rest = rest[fillingHeadSize:]
		from, taken := rest, valueLength
		if flags&sharedValue != 0 {
			at := len(s.Data) - len(rest)
			if len(rest) < 4 || readLength(rest) > at {
				return nil, false
			}
			from, taken = s.Data[at-readLength(rest):], 4
		}
		if offset-keyLength < lastHole || offset > length || valueLength == 0 || valueLength > len(from) {
			return nil, false
		}
		f := &fields[i]
		f.Key, f.Value = outline[offset-keyLength:offset:offset], from[:valueLength:valueLength]
		f.hole, f.edited = int32(offset), flags&editedValue != 0
		rest, lastHole = rest[taken:], offset
		wholeSize += valueLength
	}
	r.body, r.root.fields, r.wholeSize = outline, fields, int32(min(wholeSize, math.MaxInt32))
	return rest, true
}

func readLength(data []byte) int { return int(binary.LittleEndian.Uint32(data)) }

// WithMetadataIn returns the record with a copy of all its metadata in the body, under key. What the
// body itself has there moves to original_<key>. It uses the record's batch.
func (v *View) WithMetadataIn(key []byte) *View {
	if len(key) == 0 || !v.HasMetadata() {
		return v
	}
	fork := v.editable()
	v.batch.scratch = v.AppendAllMetadata(v.batch.scratch[:0])
	setKeepingOriginal(fork.Root(), key, v.batch.Keep(v.batch.scratch))
	return fork.View()
}

func setKeepingOriginal(body *Object, key []byte, value Value) {
	if own := body.Get(key); own != nil {
		setKeepingOriginal(body, append([]byte("original_"), key...), own)
	}
	body.Set(key, value)
}
