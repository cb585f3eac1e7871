package mongotail

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/tinylib/msgp/msgp"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/internal/record"
)

// maxDepth is the deepest nesting that is handed over as such, the record being the first level.
// Fluent Bit gives up on a whole chunk at 32 levels (64 in later releases), and its outputs add a few.
const maxDepth = 24

// appendValue appends a BSON value as msgpack, in types that every Fluent Bit output can print.
// room is how many levels of maps and arrays may still open; what lies deeper becomes JSON text.
func appendValue(dst []byte, v bson.RawValue, room int, changed *changes) []byte {
	if changed.makesText(v) {
		return appendAsText(dst, v)
	}
	switch v.Type {
	case bson.TypeString, bson.TypeSymbol, bson.TypeJavaScript:
		return msgp.AppendStringFromBytes(dst, v.Value[4:len(v.Value)-1])
	case bson.TypeInt32, bson.TypeInt64:
		return msgp.AppendInt64(dst, v.AsInt64())
	case bson.TypeBoolean:
		return msgp.AppendBool(dst, v.Boolean())
	case bson.TypeNull, bson.TypeUndefined:
		return msgp.AppendNil(dst)
	case bson.TypeDouble:
		if number := v.Double(); !math.IsNaN(number) && !math.IsInf(number, 0) {
			return msgp.AppendFloat64(dst, number)
		}
	case bson.TypeEmbeddedDocument, bson.TypeArray, bson.TypeTimestamp, bson.TypeDBPointer, bson.TypeCodeWithScope:
		if room > 0 {
			return appendComposite(dst, v, room-1, changed)
		}
	}
	return appendAsText(dst, v)
}

func appendAsText(dst []byte, v bson.RawValue) []byte {
	var scratch [64]byte
	return msgp.AppendStringFromBytes(dst, appendText(scratch[:0], v))
}

func appendComposite(dst []byte, v bson.RawValue, room int, changed *changes) []byte {
	switch v.Type {
	case bson.TypeTimestamp:
		seconds, increment := v.Timestamp()
		dst = msgp.AppendUint32(msgp.AppendString(msgp.AppendMapHeader(dst, 2), "t"), seconds)
		return msgp.AppendUint32(msgp.AppendString(dst, "i"), increment)
	case bson.TypeDBPointer:
		namespace, id := v.DBPointer()
		dst = msgp.AppendString(msgp.AppendString(msgp.AppendMapHeader(dst, 2), "$ref"), namespace)
		return msgp.AppendString(msgp.AppendString(dst, "$id"), id.Hex())
	case bson.TypeCodeWithScope:
		code, scope := v.CodeWithScope()
		dst = msgp.AppendString(msgp.AppendString(msgp.AppendMapHeader(dst, 2), "code"), code)
		return appendValue(msgp.AppendString(dst, "scope"), bson.RawValue{Type: bson.TypeEmbeddedDocument, Value: scope}, room, nil)
	}
	isMap := v.Type == bson.TypeEmbeddedDocument
	dst, header := openContainer(dst, isMap)
	count := 0
	for fields := fieldsOf(v.Value); fields.next(); {
		if changed.omits(fields.value) {
			continue
		}
		if isMap {
			dst = msgp.AppendStringFromBytes(dst, fields.key)
		}
		dst = appendValue(dst, fields.value, room, changed)
		count++
	}
	return closeContainer(dst, header, count)
}

// openContainer appends the header of a map or array whose length is not known yet.
func openContainer(dst []byte, isMap bool) (extended []byte, header int) {
	const array32, map32 = 0xdd, 0xdf
	if isMap {
		return append(dst, map32, 0, 0, 0, 0), len(dst)
	}
	return append(dst, array32, 0, 0, 0, 0), len(dst)
}

func closeContainer(dst []byte, header, count int) []byte {
	binary.BigEndian.PutUint32(dst[header+1:], uint32(count))
	return dst
}

// appendText appends a BSON value as text. What has parts becomes JSON.
func appendText(dst []byte, v bson.RawValue) []byte {
	switch v.Type {
	case bson.TypeString, bson.TypeSymbol, bson.TypeJavaScript:
		return append(dst, v.Value[4:len(v.Value)-1]...)
	case bson.TypeObjectID:
		return hex.AppendEncode(dst, v.Value)
	case bson.TypeDateTime:
		return v.Time().UTC().AppendFormat(dst, "2006-01-02T15:04:05.000Z07:00")
	case bson.TypeDecimal128:
		return append(dst, v.Decimal128().String()...)
	case bson.TypeDouble:
		return strconv.AppendFloat(dst, v.Double(), 'g', -1, 64)
	case bson.TypeBinary:
		subtype, data := v.Binary()
		if subtype == bson.TypeBinaryUUID && len(data) == 16 {
			return fmt.Appendf(dst, "%x-%x-%x-%x-%x", data[:4], data[4:6], data[6:8], data[8:10], data[10:])
		}
		return base64.StdEncoding.AppendEncode(dst, data)
	case bson.TypeRegex:
		pattern, flags := v.Regex()
		return fmt.Appendf(dst, "/%s/%s", pattern, flags)
	case bson.TypeMinKey:
		return append(dst, "MinKey"...)
	case bson.TypeMaxKey:
		return append(dst, "MaxKey"...)
	}
	return append(dst, record.Value(appendValue(nil, v, record.MaxDepth, nil)).AppendJSON(nil)...)
}

// timeOf reads a date, a timestamp, seconds as a number or as text, or RFC 3339 text, if Fluent Bit can hold that time.
func timeOf(v bson.RawValue) (t time.Time, ok bool) {
	switch v.Type {
	case bson.TypeDateTime:
		t = v.Time()
	case bson.TypeTimestamp:
		seconds, _ := v.Timestamp()
		t = time.Unix(int64(seconds), 0)
	case bson.TypeInt32, bson.TypeInt64:
		t = time.Unix(v.AsInt64(), 0)
	case bson.TypeDouble:
		t = timeOfSeconds(v.Double())
	case bson.TypeString:
		t = timeOfText(v.StringValue())
	}
	// Fluent Bit before 5.1 takes seconds past 2038 for negative ones, and drops such records.
	return t, t.Unix() >= 0 && t.Unix() <= math.MaxInt32
}

// timeOfSeconds returns the zero time for a number that is out of range.
func timeOfSeconds(seconds float64) time.Time {
	if seconds >= 0 && seconds < record.GroupEndSeconds {
		return time.UnixMicro(int64(math.Round(seconds * 1e6)))
	}
	return time.Time{}
}

// timeOfText returns the zero time for text that is neither RFC 3339 nor a number of seconds.
func timeOfText(text string) time.Time {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t
	}
	// Fewer than nine digits are far likelier a year or a compact date than a moment before 1973.
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 1e8 {
		return timeOfSeconds(seconds)
	}
	return time.Time{}
}

// fields walks a document that the server has validated, without allocating.
type fields struct {
	rest  []byte
	key   []byte
	value bson.RawValue
}

func fieldsOf(document []byte) fields { return fields{rest: document[4 : len(document)-1]} }

func (f *fields) next() bool {
	element, rest, ok := bsoncore.ReadElement(f.rest)
	if ok {
		f.rest, f.key = rest, element.KeyBytes()
		f.value = bson.RawValue{Type: bson.Type(element[0]), Value: element[len(f.key)+2:]}
	}
	return ok
}
