package mongotail

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/internal/record"
)

// lastISODate is the end of the year 9999. From 1970 up to it, Extended JSON writes a date as text.
const lastISODate = 253402300799999

// lineWriter writes documents as lines of relaxed Extended JSON. It serves one goroutine.
// It writes the types that logs are made of itself, which is several times as fast as the driver.
type lineWriter struct {
	out  *bufio.Writer
	json record.JSONWriter
	line []byte
	err  error // from the driver, for the line being written
}

func (w *lineWriter) write(document bson.Raw) error {
	w.err = nil
	w.line = w.appendValue(w.line[:0], bsoncore.Value{Type: bsoncore.TypeEmbeddedDocument, Data: document})
	w.line = append(w.line, '\n')
	if w.err != nil {
		return w.err
	}
	_, err := w.out.Write(escapeC1(w.line))
	return err
}

func (w *lineWriter) appendValue(dst []byte, v bsoncore.Value) []byte {
	switch v.Type {
	case bsoncore.TypeString:
		return w.json.AppendString(dst, v.Data[4:len(v.Data)-1])
	case bsoncore.TypeInt32, bsoncore.TypeInt64:
		return strconv.AppendInt(dst, v.AsInt64(), 10)
	case bsoncore.TypeBoolean:
		return strconv.AppendBool(dst, v.Boolean())
	case bsoncore.TypeNull:
		return append(dst, "null"...)
	case bsoncore.TypeDouble:
		if number := v.Double(); !math.IsNaN(number) && !math.IsInf(number, 0) {
			return appendDouble(dst, number)
		}
	case bsoncore.TypeEmbeddedDocument:
		return w.appendFields(dst, v, '{', '}')
	case bsoncore.TypeArray:
		return w.appendFields(dst, v, '[', ']')
	case bsoncore.TypeObjectID:
		dst = append(dst, `{"$oid":"`...)
		dst = hex.AppendEncode(dst, v.Data)
		return append(dst, `"}`...)
	case bsoncore.TypeDateTime:
		if v.DateTime() >= 0 && v.DateTime() <= lastISODate {
			dst = append(dst, `{"$date":"`...)
			dst = v.Time().UTC().AppendFormat(dst, time.RFC3339Nano)
			return append(dst, `"}`...)
		}
	}
	// The driver writes only whole documents.
	wrapped, err := bson.MarshalExtJSON(bson.Raw(bsoncore.BuildDocument(nil, bsoncore.AppendValueElement(nil, "", v))), false, false)
	if err != nil {
		w.err = err
		return dst
	}
	return append(dst, wrapped[len(`{"":`):len(wrapped)-len("}")]...)
}

// appendDouble appends a finite number as the driver does, in a form that tells it from an integer.
func appendDouble(dst []byte, number float64) []byte {
	start := len(dst)
	dst = strconv.AppendFloat(dst, number, 'G', -1, 64)
	if !bytes.ContainsAny(dst[start:], ".E") {
		dst = append(dst, ".0"...)
	}
	return dst
}

func (w *lineWriter) appendFields(dst []byte, v bsoncore.Value, opening, closing byte) []byte {
	dst = append(dst, opening)
	start := len(dst)
	for fields := fieldsOf(v.Data); fields.next(); {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if v.Type == bsoncore.TypeEmbeddedDocument {
			dst = w.json.AppendString(dst, fields.key)
			dst = append(dst, ':')
		}
		dst = w.appendValue(dst, fields.value)
	}
	return append(dst, closing)
}

func (w *lineWriter) flush() error { return w.out.Flush() }

// escapeC1 escapes the controls U+0080 to U+009F, which JSON allows in text and some terminals obey.
func escapeC1(line []byte) []byte {
	const firstByte = 0xc2
	if bytes.IndexByte(line, firstByte) < 0 {
		return line
	}
	var escaped []byte
	for i := 0; i < len(line); i++ {
		if line[i] == firstByte && i+1 < len(line) && line[i+1] >= 0x80 && line[i+1] <= 0x9f {
			i++
			escaped = fmt.Appendf(escaped, `\u%04x`, line[i])
		} else {
			escaped = append(escaped, line[i])
		}
	}
	return escaped
}
