package document

import (
	"bytes"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/internal/record"
)

// appendField appends one field of a map that is depth levels down.
func (e *Encoder) appendField(dst []byte, field *record.Field, keys *keyspace, depth int) ([]byte, error) {
	key, err := e.storedKey(field.Key, keys)
	if err != nil {
		return nil, err
	}
	typeAt := len(dst)
	dst = append(dst, 0)
	dst = append(dst, key...)
	dst = append(dst, 0)
	if depth == 1 && string(field.Key) == record.BrokenKey {
		if data, ok := field.Value.Text(); ok {
			dst[typeAt] = byte(bson.TypeBinary)
			return bsoncore.AppendBinary(dst, bson.TypeBinaryGeneric, data), nil
		}
	}
	if depth == 1 && field.Value.Kind() == record.Map && !e.convertsInside(field.Key) {
		return e.finishCachedMap(dst, typeAt, field)
	}
	if len(e.convertAt) == 0 {
		return e.finishElement(dst, typeAt, field.Value, depth)
	}
	e.trail = append(e.trail, field.Key)
	if converted, bsonType := e.convert(dst, field.Value); converted != nil {
		dst = converted
		dst[typeAt] = byte(bsonType)
	} else {
		dst, err = e.finishElement(dst, typeAt, field.Value, depth)
	}
	e.trail = e.trail[:len(e.trail)-1]
	return dst, err
}

// finishCachedMap is finishElement for a top-level map whose BSON depends on its bytes alone.
func (e *Encoder) finishCachedMap(dst []byte, typeAt int, field *record.Field) ([]byte, error) {
	encoded, repeats := e.maps.find(field.Value)
	if encoded != nil {
		dst[typeAt] = byte(bson.TypeEmbeddedDocument)
		return append(dst, encoded...), nil
	}
	start := len(dst)
	e.trail = append(e.trail, field.Key)
	dst, err := e.finishElement(dst, typeAt, field.Value, 1)
	e.trail = e.trail[:len(e.trail)-1]
	if err == nil && repeats {
		e.maps.keep(field.Value, dst[start:])
	}
	return dst, err
}

// finishElement appends an element's value after its key, and fills in its type.
func (e *Encoder) finishElement(dst []byte, typeAt int, value record.Value, depth int) ([]byte, error) {
	var bsonType bson.Type
	var err error
	switch kind := value.Kind(); {
	case kind != record.Map && kind != record.Array:
		dst, bsonType = appendScalar(dst, value, kind)
	case depth == MaxDepth:
		err = ErrTooDeep
	case kind == record.Map:
		bsonType = bson.TypeEmbeddedDocument
		dst, err = e.appendMap(dst, value, depth+1)
	default:
		bsonType = bson.TypeArray
		dst, err = e.appendArray(dst, value, depth+1)
	}
	if err != nil {
		return nil, err
	}
	// Checked as we go, since BSON can be ten times the size of its msgpack.
	if len(dst) > e.end {
		return nil, ErrTooLarge
	}
	dst[typeAt] = byte(bsonType)
	return dst, nil
}

func (e *Encoder) appendMap(dst []byte, value record.Value, depth int) (_ []byte, err error) {
	outer := len(e.fields)
	e.fields = value.AppendFields(e.fields)
	keys := keyspace{fields: e.fields[outer:], firstRenamed: len(e.renamed)}
	start, dst := bsoncore.AppendDocumentStart(dst)
	for i := range keys.fields {
		dst, err = e.appendField(dst, &keys.fields[i], &keys, depth)
		if err != nil {
			return nil, err
		}
	}
	e.fields, e.renamed = e.fields[:outer], e.renamed[:keys.firstRenamed]
	return closeDocument(dst, start), nil
}

func (e *Encoder) appendArray(dst []byte, value record.Value, depth int) (_ []byte, err error) {
	start, dst := bsoncore.AppendArrayStart(dst)
	var index int64
	for item := range value.Items() {
		typeAt := len(dst)
		dst = append(dst, 0)
		dst = strconv.AppendInt(dst, index, 10)
		dst = append(dst, 0)
		dst, err = e.finishElement(dst, typeAt, item, depth)
		if err != nil {
			return nil, err
		}
		index++
	}
	return closeDocument(dst, start), nil
}

func appendScalar(dst []byte, value record.Value, kind record.Kind) ([]byte, bson.Type) {
	switch kind {
	case record.String:
		text, _ := value.Text()
		return appendString(dst, repaired(text)), bson.TypeString
	case record.Binary:
		data, _ := value.Text()
		if utf8.Valid(data) {
			return appendString(dst, data), bson.TypeString
		}
		return bsoncore.AppendBinary(dst, bson.TypeBinaryGeneric, data), bson.TypeBinary
	case record.Integer:
		return appendInteger(dst, value)
	case record.Float:
		number, _ := value.Float()
		return bsoncore.AppendDouble(dst, number), bson.TypeDouble
	case record.Bool:
		truth, _ := value.Bool()
		return bsoncore.AppendBoolean(dst, truth), bson.TypeBoolean
	case record.Extension:
		if date, ok := value.Date(); ok && fitsBSON(date) {
			return bsoncore.AppendDateTime(dst, date.UnixMilli()), bson.TypeDateTime
		}
		code, data, _ := value.Extension()
		dst = append(bsoncore.AppendInt32(dst, int32(1+len(data))), bson.TypeBinaryUserDefined, byte(code))
		return append(dst, data...), bson.TypeBinary
	}
	return dst, bson.TypeNull
}

func appendInteger(dst []byte, value record.Value) ([]byte, bson.Type) {
	n, ok := value.Int()
	switch {
	case !ok:
		// The high word holds only the bias that stands for an exponent of 0.
		const exponentZero = 6176 << 49
		large, _ := value.Uint()
		return bsoncore.AppendDecimal128(dst, exponentZero, large), bson.TypeDecimal128
	case n < math.MinInt32 || n > math.MaxInt32:
		return bsoncore.AppendInt64(dst, n), bson.TypeInt64
	}
	return bsoncore.AppendInt32(dst, int32(n)), bson.TypeInt32
}

func appendString(dst, text []byte) []byte {
	dst = bsoncore.AppendInt32(dst, int32(len(text)+1))
	dst = append(dst, text...)
	return append(dst, 0)
}

// repaired returns text with U+FFFD for each run of bytes that is not UTF-8.
func repaired(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return bytes.ToValidUTF8(text, []byte("\uFFFD"))
}

// fitsBSON reports whether a date's milliseconds fit 64 bits.
func fitsBSON(date time.Time) bool {
	return date.Unix() > math.MinInt64/1000 && date.Unix() < math.MaxInt64/1000
}
