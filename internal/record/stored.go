package record

import (
	"encoding/binary"
	"errors"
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
	storedEdited               // nothing; the body is not as it arrived
	storedWhole                // nothing; the body is msgpack, since its fields would not give back the bytes that arrived
)

// Otherwise the body is a msgpack map header and the fields. Each is its key, after its length, and a
// varint of the value's length times four plus these flags. Then comes the value, or with sharedValue
// a varint of how far before that varint it stands.
const (
	sharedValue = 1 << iota
	editedValue
	valueFlagBits = iota
)

const storedHeadSize = 13

var nilValue = Value{0xc0}

// StoredWriter writes records with all that an output can see of them, for a StoredReader. What
// neighbours share is written once. The zero StoredWriter starts a run that depends on no earlier one.
type StoredWriter struct {
	started bool
	source  *Source
	group   *Group
	// written has the offsets of the large maps written so far, by address, since the records of a pod
	// share one. latest is the last of them to be used.
	written      map[*byte]int
	latest       *byte
	latestOffset int
}

// StoredSize estimates what Append writes for a record that shares nothing.
func (v *View) StoredSize() int { return storedHeadSize + len(v.metadata) + v.Size() + 16 }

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
	if v.body == nil {
		flags |= storedEdited
		dst = msgp.AppendMapHeader(dst, uint32(len(v.root.fields)))
	} else if size, _, _ := header(v.body); v.headerOnly || v.isRegular(size) {
		dst = append(dst, v.body[:size]...)
	} else {
		dst[start] = flags | storedWhole
		return append(dst, v.body...)
	}
	dst[start] = flags
	for i := range v.root.fields {
		dst = w.appendField(dst, &v.root.fields[i])
	}
	return dst
}

// isRegular reports whether an untouched body is its header and its fields, with each key once and in
// the shortest form of text.
func (v *View) isRegular(headerSize int) bool {
	size := headerSize
	for i := range v.root.fields {
		f := &v.root.fields[i]
		if len(f.Key) > longestShortKey {
			size++
		}
		size += 1 + len(f.Key) + len(f.Value)
	}
	return size == len(v.body) && v.body.Len() == len(v.root.fields)
}

func (w *StoredWriter) appendField(dst []byte, f *Field) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(f.Key))), f.Key...)
	code := uint64(len(f.Value)) << valueFlagBits
	if f.edited {
		code |= editedValue
	}
	if len(f.Value) < fingerprintBytes || f.Value.Kind() != Map {
		return append(binary.AppendUvarint(dst, code), f.Value...)
	}
	address := &f.Value[0]
	offset, shared := w.latestOffset, true
	if address != w.latest {
		offset, shared = w.written[address]
	}
	if shared {
		dst = binary.AppendUvarint(dst, code|sharedValue)
		dst = binary.AppendUvarint(dst, uint64(len(dst)-offset))
	} else {
		dst = binary.AppendUvarint(dst, code)
		offset = len(dst)
		dst = append(dst, f.Value...)
		w.remember(address, offset)
	}
	w.latest, w.latestOffset = address, offset
	return dst
}

// remember keeps no more maps than a node has containers. Where each record has its own, more would only cost.
func (w *StoredWriter) remember(address *byte, offset int) {
	const most = 512
	if w.written == nil {
		w.written = map[*byte]int{}
	}
	if len(w.written) < most {
		w.written[address] = offset
	}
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
	if !ok || Value(rest).Kind() != Map {
		return nil, nil, ErrNotStored
	}
	if flags&storedWhole != 0 {
		rest, ok = b.readBody(r, rest)
	} else {
		rest, ok = s.readFields(r, rest)
	}
	if !ok {
		return nil, nil, ErrNotStored
	}
	if flags&storedEdited != 0 {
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
	value, rest = Cut(data)
	if value.Kind() == Nil {
		return nil, rest, true
	}
	return value, rest, value.Kind() == Map
}

func (s *StoredReader) readFields(r *Record, data []byte) (rest []byte, ok bool) {
	size, _, children := header(data)
	if size == 0 || children > len(data) {
		return nil, false
	}
	r.body, r.headerOnly = data[:size:size], true
	fields := s.Batch.fields.take(children / 2)[:children/2]
	rest = data[size:]
	wholeSize := size
	for i := range fields {
		f := &fields[i]
		// The length of nearly every key takes one byte.
		if len(rest) > 0 && rest[0] < 0x80 && int(rest[0]) < len(rest) {
			f.Key, rest = rest[1:1+rest[0]], rest[1+rest[0]:]
		} else {
			f.Key, rest, ok = CutSized(rest)
			if !ok {
				return nil, false
			}
		}
		code, size := binary.Uvarint(rest)
		if size <= 0 {
			return nil, false
		}
		f.edited = code&editedValue != 0
		length := code >> valueFlagBits
		rest = rest[size:]
		from := rest
		if code&sharedValue != 0 {
			distance, size := binary.Uvarint(rest)
			at := uint64(len(s.Data) - len(rest))
			if size <= 0 || distance > at {
				return nil, false
			}
			from, rest = s.Data[at-distance:], rest[size:]
		}
		if length == 0 || length > uint64(len(from)) {
			return nil, false
		}
		f.Value = from[:length:length]
		wholeSize += 1 + len(f.Key) + len(f.Value)
		if code&sharedValue == 0 {
			rest = rest[length:]
		}
	}
	r.root.fields, r.wholeSize = fields, int32(wholeSize)
	return rest, true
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
