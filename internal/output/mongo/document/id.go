package document

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/internal/output"
	"sluice/internal/record"
)

const (
	idKey = "_id"
	// longestID keeps the _id index small; a longer value is stored as its digest.
	longestID = 512
)

// ID returns the _id of a document made here.
func ID(doc []byte) bson.RawValue { return bson.Raw(doc).Index(0).Value() }

// idResolution is how finely ids tell times apart. It is below the gap between two lines of a
// container, and above twice the error of a time that was carried as a float, as by a Lua filter.
// Such a time is thus rounded back to the whole millisecond that it was.
const idResolution = 250 * time.Nanosecond

// idRanges gives the number of ids for a time that is a multiple of unit. Round times come from coarse
// clocks and are shared by more records, so each row has about 2^62 ids in a second.
var idRanges = [...]struct {
	unit time.Duration
	size uint64
}{{idResolution, 1 << 40}, {time.Microsecond, 1 << 42}, {time.Millisecond, 1 << 52}, {time.Second, 1 << 62}}

// ObjectID returns the _id of an event that id_key does not identify. Such ids sort by the record's time,
// and then by the event's id. A stored date has only milliseconds, and events' ids alone follow the
// order in which chunks happened to be processed.
//
// The first four bytes are the record's seconds. The other eight are divided into one range for each
// time within the second, in order, and the event's counter picks a place in that range.
//
// A repeated insert is recognised by this id, so it must never change.
func ObjectID(event *output.Event) (id bson.ObjectID) {
	rounded := event.Record.Time.Add(idResolution / 2)
	seconds := rounded.Unix()
	if seconds < 0 || seconds > math.MaxUint32 {
		return event.ID
	}
	fraction := time.Duration(rounded.Nanosecond()).Truncate(idResolution)
	var start, size uint64
	for _, r := range idRanges {
		earlierMultiples := (fraction + r.unit - 1) / r.unit
		start += uint64(earlierMultiples) * r.size
		if fraction%r.unit == 0 {
			size = r.size
		}
	}
	counter := binary.BigEndian.Uint64(event.ID[4:])
	binary.BigEndian.PutUint32(id[:4], uint32(seconds))
	binary.BigEndian.PutUint64(id[4:], start+counter%size)
	return id
}

// appendID appends the _id element, and reports whether it is the record's own _id field.
func (e *Encoder) appendID(dst []byte, event *output.Event) (_ []byte, own bool) {
	if !e.isIdentified(event) {
		return bsoncore.AppendObjectIDElement(dst, idKey, ObjectID(event)), false
	}
	if path := e.format.IDKey[0]; len(e.format.IDKey) == 1 {
		if value := e.finder.GetWithTag(event.Record, event.Tag, path); len(value) <= longestID && value.Kind() != record.Array && isStoredExactly(value, 1) {
			return e.appendAsID(dst, path, value), path.String() == idKey
		}
	}
	digest := sha256.Sum256(e.identity(event))
	return bsoncore.AppendBinaryElement(dst, idKey, bson.TypeBinaryGeneric, digest[:16]), false
}

// isIdentified reports whether the record has a value for every path of id_key. Null and empty text
// are no value: taking them for one would make all such records duplicates of the first.
func (e *Encoder) isIdentified(event *output.Event) bool {
	for _, path := range e.format.IDKey {
		value := e.finder.GetWithTag(event.Record, event.Tag, path)
		if text, isText := value.Text(); value.Kind() <= record.Nil || isText && len(text) == 0 {
			return false
		}
	}
	return len(e.format.IDKey) > 0
}

func (e *Encoder) appendAsID(dst []byte, path record.Path, value record.Value) []byte {
	typeAt := len(dst)
	dst = bsoncore.AppendHeader(dst, 0, idKey)
	for _, conversion := range e.format.Conversions {
		if conversion.dotted == path.String() {
			// Not to a date, which would drop all below a millisecond.
			if converted, bsonType := conversion.apply(dst, value); bsonType == bson.TypeObjectID {
				converted[typeAt] = byte(bsonType)
				return converted
			}
		}
	}
	e.begin(typeAt)
	dst, _ = e.finishElement(dst, typeAt, value, 1) // isStoredExactly has ruled out every error
	return dst
}

// isStoredExactly reports whether MongoDB takes the value as an _id, and no other value becomes the same BSON.
func isStoredExactly(value record.Value, depth int) bool {
	text, _ := value.Text()
	exact := depth < MaxDepth && value.Kind() != record.Extension && utf8.Valid(text)
	for item := range value.Items() {
		exact = exact && isStoredExactly(item, depth+1)
	}
	for key, item := range value.Pairs() {
		exact = exact && utf8.Valid(key) && !bytes.ContainsAny(key, "\x00$.") && isStoredExactly(item, depth+1)
	}
	return exact
}

// identity returns the values of id_key in a form that is the same however a sender encoded them.
// It is valid until the encoder's next use. Stored ids depend on it, so it must never change.
func (e *Encoder) identity(event *output.Event) []byte {
	e.scratch = e.scratch[:0]
	for _, path := range e.format.IDKey {
		e.scratch = appendCanonical(e.scratch, e.finder.GetWithTag(event.Record, event.Tag, path))
	}
	return e.scratch
}

// appendCanonical appends msgpack in its shortest form, with binary as strings, whole floats as
// integers, other floats in 64 bits, dates as 96-bit timestamps, and keys sorted.
func appendCanonical(dst []byte, value record.Value) []byte {
	if text, ok := value.Text(); ok {
		return msgp.AppendStringFromBytes(dst, text)
	}
	if date, ok := value.Date(); ok {
		return record.AppendDate(dst, date)
	}
	if n, ok := value.Uint(); ok {
		return msgp.AppendUint64(dst, n)
	}
	if n, ok := value.Int(); ok {
		return msgp.AppendInt64(dst, n)
	}
	switch number, _ := value.Float(); value.Kind() {
	case record.Float:
		if number != math.Trunc(number) || math.Abs(number) >= math.MaxInt64 {
			return msgp.AppendFloat64(dst, number)
		}
		return appendCanonical(dst, msgp.AppendInt64(nil, int64(number)))
	case record.Array:
		dst = msgp.AppendArrayHeader(dst, uint32(value.Len()))
		for item := range value.Items() {
			dst = appendCanonical(dst, item)
		}
		return dst
	case record.Map:
		fields := value.AppendFields(nil)
		slices.SortFunc(fields, func(a, b record.Field) int { return bytes.Compare(a.Key, b.Key) })
		dst = msgp.AppendMapHeader(dst, uint32(len(fields)))
		for _, field := range fields {
			dst = appendCanonical(msgp.AppendStringFromBytes(dst, field.Key), field.Value)
		}
		return dst
	}
	return append(dst, value...)
}
