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
func appendValue(dst []byte, v bsoncore.Value, room int, changed *changes) []byte {
	if changed.makesText(v) {
		return appendAsText(dst, v)
	}
	switch v.Type {
	case bsoncore.TypeString, bsoncore.TypeSymbol, bsoncore.TypeJavaScript:
		return msgp.AppendStringFromBytes(dst, v.Data[4:len(v.Data)-1])
	case bsoncore.TypeInt32, bsoncore.TypeInt64:
		return msgp.AppendInt64(dst, v.AsInt64())
	case bsoncore.TypeBoolean:
		return msgp.AppendBool(dst, v.Boolean())
	case bsoncore.TypeNull, bsoncore.TypeUndefined:
		return msgp.AppendNil(dst)
	case bsoncore.TypeDouble:
		if number := v.Double(); !math.IsNaN(number) && !math.IsInf(number, 0) {
			return msgp.AppendFloat64(dst, number)
		}
	case bsoncore.TypeEmbeddedDocument, bsoncore.TypeArray, bsoncore.TypeTimestamp, bsoncore.TypeDBPointer, bsoncore.TypeCodeWithScope:
		if room > 0 {
			return appendComposite(dst, v, room-1, changed)
		}
	}
	return appendAsText(dst, v)
}

func appendAsText(dst []byte, v bsoncore.Value) []byte {
	var scratch [64]byte
	return msgp.AppendStringFromBytes(dst, appendText(scratch[:0], v))
}

func appendComposite(dst []byte, v bsoncore.Value, room int, changed *changes) []byte {
	switch v.Type {
	case bsoncore.TypeTimestamp:
		seconds, increment := v.Timestamp()
		dst = msgp.AppendUint32(msgp.AppendString(msgp.AppendMapHeader(dst, 2), "t"), seconds)
		return msgp.AppendUint32(msgp.AppendString(dst, "i"), increment)
	case bsoncore.TypeDBPointer:
		namespace, id := v.DBPointer()
		dst = msgp.AppendString(msgp.AppendString(msgp.AppendMapHeader(dst, 2), "$ref"), namespace)
		return msgp.AppendString(msgp.AppendString(dst, "$id"), bson.ObjectID(id).Hex())
	case bsoncore.TypeCodeWithScope:
		code, scope := v.CodeWithScope()
		dst = msgp.AppendString(msgp.AppendString(msgp.AppendMapHeader(dst, 2), "code"), code)
		return appendValue(msgp.AppendString(dst, "scope"), bsoncore.Value{Type: bsoncore.TypeEmbeddedDocument, Data: scope}, room, nil)
	}
	isMap := v.Type == bsoncore.TypeEmbeddedDocument
	dst, header := openContainer(dst, isMap)
	count := 0
	for fields := fieldsOf(v.Data); fields.next(); {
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
func appendText(dst []byte, v bsoncore.Value) []byte {
	switch v.Type {
	case bsoncore.TypeString, bsoncore.TypeSymbol, bsoncore.TypeJavaScript:
		return append(dst, v.Data[4:len(v.Data)-1]...)
	case bsoncore.TypeObjectID:
		return hex.AppendEncode(dst, v.Data)
	case bsoncore.TypeDateTime:
		return appendDate(dst, v.Time().UTC())
	case bsoncore.TypeDecimal128:
		return append(dst, bson.NewDecimal128(v.Decimal128()).String()...)
	case bsoncore.TypeDouble:
		return strconv.AppendFloat(dst, v.Double(), 'g', -1, 64)
	case bsoncore.TypeBinary:
		subtype, data := v.Binary()
		if subtype == bson.TypeBinaryUUID && len(data) == 16 {
			return fmt.Appendf(dst, "%x-%x-%x-%x-%x", data[:4], data[4:6], data[6:8], data[8:10], data[10:])
		}
		return base64.StdEncoding.AppendEncode(dst, data)
	case bsoncore.TypeRegex:
		pattern, flags := v.Regex()
		return fmt.Appendf(dst, "/%s/%s", pattern, flags)
	case bsoncore.TypeMinKey:
		return append(dst, "MinKey"...)
	case bsoncore.TypeMaxKey:
		return append(dst, "MaxKey"...)
	}
	return append(dst, record.Value(appendValue(nil, v, record.MaxDepth, nil)).AppendJSON(nil)...)
}

// appendDate appends a time in UTC with three decimals. Go is several times as quick with the
// RFC 3339 layout as with any other, so the decimals are put in afterwards.
func appendDate(dst []byte, t time.Time) []byte {
	dst = t.AppendFormat(dst, time.RFC3339)
	ms := t.Nanosecond() / 1e6
	return append(dst[:len(dst)-len("Z")], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z')
}

// timeOf reads a date, a timestamp, seconds as a number or as text, or RFC 3339 text, if Fluent Bit can hold that time.
func timeOf(v bsoncore.Value) (t time.Time, ok bool) {
	switch v.Type {
	case bsoncore.TypeDateTime:
		t = v.Time()
	case bsoncore.TypeTimestamp:
		seconds, _ := v.Timestamp()
		t = time.Unix(int64(seconds), 0)
	case bsoncore.TypeInt32, bsoncore.TypeInt64:
		t = time.Unix(v.AsInt64(), 0)
	case bsoncore.TypeDouble:
		t = timeOfSeconds(v.Double())
	case bsoncore.TypeString:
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

// fields walks a document that the server has validated, without allocating. Its values are the
// driver's low-level ones, which fit registers; a bson.RawValue is copied through memory at each call.
type fields struct {
	rest  []byte
	key   []byte
	value bsoncore.Value
}

func fieldsOf(document []byte) fields { return fields{rest: document[4 : len(document)-1]} }

func (f *fields) next() bool {
	if len(f.rest) == 0 {
		return false
	}
	kind := bsoncore.Type(f.rest[0])
	key, rest, ok := bsoncore.ReadKeyBytes(f.rest[1:])
	if ok {
		f.key = key
		f.value, f.rest, ok = bsoncore.ReadValue(rest, kind)
	}
	return ok
}
