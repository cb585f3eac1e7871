// Package forwardtest speaks the Forward protocol for tests and the demo. It shares no code with
// sluice's own msgpack reader and writer, so each checks the other.
package forwardtest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// The seconds that mark an entry as the start or end of a Fluent Bit group.
const (
	GroupStart = 0xffffffff
	GroupEnd   = 0xfffffffe
)

// Record is one entry. Decoded values are nil, bool, int64 (uint64 past its range), float64,
// string, []byte, Extension, []any or map[string]any.
type Record struct {
	Tag      string
	Time     time.Time
	Metadata map[string]any // nil when the entry came as [time, body]
	Body     map[string]any
	RawBody  []byte // the body's bytes; Encode prefers them to Body
}

// IsGroupMarker reports whether the entry starts or ends a group rather than being a record.
func (r Record) IsGroupMarker() bool { return r.Time.Unix() == GroupStart || r.Time.Unix() == GroupEnd }

// Extension is a msgpack extension value.
type Extension struct {
	Type int8
	Data []byte
}

// EncodeMsgpack implements msgpack.CustomEncoder.
func (e Extension) EncodeMsgpack(encoder *msgpack.Encoder) error {
	if err := encoder.EncodeExtHeader(e.Type, len(e.Data)); err != nil {
		return err
	}
	_, err := encoder.Writer().Write(e.Data)
	return err
}

// EventTime returns the protocol's encoding of a time with nanoseconds.
func EventTime(at time.Time) Extension {
	seconds := binary.BigEndian.AppendUint32(nil, uint32(at.Unix()))
	return Extension{Data: binary.BigEndian.AppendUint32(seconds, uint32(at.Nanosecond()))}
}

// Pack encodes values one after another, with map keys in order. It panics on a value that has no encoding.
func Pack(values ...any) []byte {
	var packed bytes.Buffer
	encoder := msgpack.NewEncoder(&packed)
	encoder.SetSortMapKeys(true)
	encoder.UseCompactInts(true)
	if err := encoder.EncodeMulti(values...); err != nil {
		panic(err)
	}
	return packed.Bytes()
}

// Encode returns the records as a Fluent Bit chunk, a run of [[time, metadata], body]. Tags play no part.
func Encode(records ...Record) []byte {
	entries := make([]any, len(records))
	for i, record := range records {
		var body any = record.Body
		if record.RawBody != nil {
			body = msgpack.RawMessage(record.RawBody)
		}
		if record.Metadata == nil {
			record.Metadata = map[string]any{}
		}
		entries[i] = []any{[]any{EventTime(record.Time), record.Metadata}, body}
	}
	return Pack(entries...)
}

// Decode reads a run of entries in either layout.
func Decode(tag string, entries []byte) ([]Record, error) {
	var records []Record
	for reader := bytes.NewReader(entries); reader.Len() > 0; {
		var entry []msgpack.RawMessage
		if err := msgpack.NewDecoder(reader).Decode(&entry); err != nil {
			return nil, err
		}
		record, err := decodeEntry(tag, entry)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

func decodeEntry(tag string, entry []msgpack.RawMessage) (Record, error) {
	if len(entry) != 2 {
		return Record{}, fmt.Errorf("an entry has %d elements", len(entry))
	}
	header, headerErr := unpack(entry[0])
	body, bodyErr := unpack(entry[1])
	if err := errors.Join(headerErr, bodyErr); err != nil {
		return Record{}, err
	}
	record := Record{Tag: tag, RawBody: entry[1]}
	var isMap bool
	record.Body, isMap = body.(map[string]any)
	if !isMap {
		return Record{}, fmt.Errorf("a body is a %T", body)
	}
	if pair, ok := header.([]any); ok && len(pair) == 2 {
		header = pair[0]
		record.Metadata, isMap = pair[1].(map[string]any)
		if !isMap {
			return Record{}, fmt.Errorf("metadata is a %T", pair[1])
		}
	}
	var err error
	record.Time, err = decodeTime(header)
	return record, err
}

func decodeTime(value any) (time.Time, error) {
	switch value := value.(type) {
	case int64:
		return time.Unix(value, 0).UTC(), nil
	case float64:
		seconds, fraction := math.Modf(value)
		return time.Unix(int64(seconds), int64(fraction*1e9)).UTC(), nil
	case Extension:
		if value.Type == 0 && len(value.Data) == 8 {
			seconds, nanoseconds := binary.BigEndian.Uint32(value.Data), binary.BigEndian.Uint32(value.Data[4:])
			return time.Unix(int64(seconds), int64(nanoseconds)).UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%v is no time", value)
}

func unpack(packed []byte) (any, error) {
	return decodeValue(msgpack.NewDecoder(bytes.NewReader(packed)))
}

// decodeValue gives each kind of value one Go type, whatever width it was encoded in.
func decodeValue(decoder *msgpack.Decoder) (any, error) {
	code, err := decoder.PeekCode()
	switch {
	case err != nil:
		return nil, err
	case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
		return decodeMap(decoder)
	case isArray(code):
		return decodeArray(decoder)
	case msgpcode.IsBin(code):
		return decoder.DecodeBytes()
	case msgpcode.IsExt(code):
		kind, size, err := decoder.DecodeExtHeader()
		if err != nil {
			return nil, err
		}
		extension := Extension{Type: kind, Data: make([]byte, size)}
		return extension, decoder.ReadFull(extension.Data)
	}
	value, err := decoder.DecodeInterfaceLoose()
	if unsigned, ok := value.(uint64); ok && unsigned <= math.MaxInt64 {
		return int64(unsigned), err
	}
	return value, err
}

func isArray(code byte) bool {
	return msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32
}

func decodeMap(decoder *msgpack.Decoder) (map[string]any, error) {
	size, err := decoder.DecodeMapLen()
	if err != nil {
		return nil, err
	}
	result := map[string]any{}
	for range size {
		key, keyErr := decoder.DecodeInterfaceLoose()
		value, valueErr := decodeValue(decoder)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return nil, err
		}
		result[fmt.Sprint(key)] = value
	}
	return result, nil
}

func decodeArray(decoder *msgpack.Decoder) ([]any, error) {
	size, err := decoder.DecodeArrayLen()
	if err != nil {
		return nil, err
	}
	result := []any{}
	for range size {
		value, err := decodeValue(decoder)
		if err != nil {
			return nil, err
		}
		result = append(result, value)
	}
	return result, nil
}
