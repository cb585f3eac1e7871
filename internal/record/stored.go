package record

import (
	"encoding/binary"
	"errors"
	"time"
)

// A stored record is a byte of flags, its seconds (8 bytes, little-endian) and nanoseconds (4), the
// parts that the flags announce, in their order, and the body. The flags are a stored format.
const (
	storedSource   = 1 << iota // a length and the Source's tag, which holds from here on; empty for none
	storedGroup                // two msgpack values, the metadata and body of a Group that holds from here on
	storedInGroup              // nothing; the record is in that Group
	storedMetadata             // a msgpack map
	storedEdits                // 8 bytes, with a bit for each field that may hold dates from edits
)

const (
	storedHeadSize = 13
	// lastEditBit stands for all further fields.
	lastEditBit = 63
	// storedDepth is far past what edits can make of a record, and bounds recursion over a forged one.
	storedDepth = 64 * MaxDepth
)

var nilValue = Value{0xc0}

// StoredWriter writes records with all that an output can see of them, for a StoredReader. What
// neighbours share is written once. The zero StoredWriter starts a run that depends on no earlier one.
type StoredWriter struct {
	started bool
	source  *Source
	group   *Group
}

// StoredSize estimates what Append writes for a record.
func (v *View) StoredSize() int { return storedHeadSize + len(v.metadata) + v.Size() + 16 }

// Append appends one record.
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
	if edits := v.editsWithDates(); edits != 0 {
		flags |= storedEdits
		dst = binary.LittleEndian.AppendUint64(dst, edits)
	}
	dst[start] = flags
	return v.AppendBody(dst)
}

func orNil(value Value) Value {
	if value == nil {
		return nilValue
	}
	return value
}

// editsWithDates marks the fields that AppendPortableBody looks into.
func (v *View) editsWithDates() (bits uint64) {
	for i := 0; v.body == nil && i < len(v.root.fields); i++ {
		if f := &v.root.fields[i]; f.edited && f.Value.Kind() >= Array {
			bits |= 1 << min(i, lastEditBit)
		}
	}
	return bits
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
// batch is reset.
type StoredReader struct {
	Batch *Batch

	source *Source
	group  *Group
}

// ErrNotStored is the error for bytes that no StoredWriter wrote.
var ErrNotStored = errors.New("not a stored record")

// Read adds the record that data starts with to the batch.
func (s *StoredReader) Read(data []byte) (r *Record, rest []byte, err error) {
	if len(data) < storedHeadSize {
		return nil, nil, ErrNotStored
	}
	b, flags := s.Batch, data[0]
	stamp := time.Unix(int64(binary.LittleEndian.Uint64(data[1:])), int64(binary.LittleEndian.Uint32(data[9:])))
	rest, ok := s.readShared(flags, data[storedHeadSize:])
	if !ok {
		return nil, nil, ErrNotStored
	}
	r = b.records.one()
	*r = Record{Time: stamp.UTC(), Index: len(b.Records), Source: s.source, batch: b}
	if flags&storedInGroup != 0 {
		r.Group = s.group
	}
	if flags&storedMetadata != 0 {
		r.metadata, rest, ok = cutOptionalMap(rest)
	}
	var edits uint64
	if flags&storedEdits != 0 && len(rest) >= 8 {
		edits, rest = binary.LittleEndian.Uint64(rest), rest[8:]
	}
	if !ok || Value(rest).Kind() != Map {
		return nil, nil, ErrNotStored
	}
	rest, ok = b.readStoredBody(r, rest)
	if !ok {
		return nil, nil, ErrNotStored
	}
	for i := 0; edits != 0 && i < len(r.root.fields); i++ {
		r.root.fields[i].edited = edits&(1<<min(i, lastEditBit)) != 0
		r.body = nil
	}
	b.Records = append(b.Records, r)
	return r, rest, nil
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
	value, rest = cutWithin(data, storedDepth)
	if value.Kind() == Nil {
		return nil, rest, true
	}
	return value, rest, value.Kind() == Map
}

// readStoredBody is readBody, but it also takes a body that edits made deeper than a chunk's may be.
func (b *Batch) readStoredBody(r *Record, data []byte) (rest []byte, ok bool) {
	if rest, ok := b.readBody(r, data); ok {
		return rest, true
	}
	r.body, rest = cutWithin(data, storedDepth)
	r.root.fields = r.body.AppendFields(nil)
	return rest, r.body != nil
}

// WithMetadataIn returns the record with a copy of all its metadata in the body, under key. What the
// body itself has there moves to original_<key>. It uses the record's batch.
func (v *View) WithMetadataIn(key []byte) *View {
	if len(key) == 0 || !v.HasMetadata() {
		return v
	}
	fork := (*Record)(v).Fork()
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
