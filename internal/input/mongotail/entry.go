package mongotail

import (
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/internal/record"
)

const idKey = "_id_str"

// entryWriter turns documents into Fluent Bit's chunk entries. It serves one goroutine.
type entryWriter struct {
	// Each of these paths is its keys.
	timeKey  []string
	textKeys [][]string

	changes     changes
	entry, text []byte
}

// changes names the values of one document that do not arrive as they are, by their first bytes.
// A nil *changes names none.
type changes struct {
	omitted *byte
	asText  []*byte
}

func (c *changes) omits(v bsoncore.Value) bool {
	return c != nil && len(v.Data) > 0 && c.omitted == &v.Data[0]
}

func (c *changes) makesText(v bsoncore.Value) bool {
	return c != nil && len(v.Data) > 0 && slices.Contains(c.asText, &v.Data[0])
}

func newEntryWriter(timeKey record.Path, textKeys []record.Path) *entryWriter {
	w := &entryWriter{timeKey: timeKey.Keys()}
	for _, path := range textKeys {
		w.textKeys = append(w.textKeys, path.Keys())
	}
	return w
}

// write returns [[time, {}], body], valid until the next call. now is the time of a document without one.
func (w *entryWriter) write(document bson.Raw, now time.Time) []byte {
	w.changes = changes{asText: w.changes.asText[:0]}
	stamp := lookUp(bsoncore.Document(document), w.timeKey)
	if own, ok := timeOf(stamp); ok {
		now = own
		w.changes.omitted = &stamp.Data[0]
	}
	for _, keys := range w.textKeys {
		if value := lookUp(bsoncore.Document(document), keys); len(value.Data) > 0 {
			w.changes.asText = append(w.changes.asText, &value.Data[0])
		}
	}

	const pair, emptyMap = 0x92, 0x80
	dst := append(w.entry[:0], pair, pair)
	dst = record.AppendEventTime(dst, now)
	dst = append(dst, emptyMap)
	dst, header := openContainer(dst, true)
	count := 0
	for fields := fieldsOf(document); fields.next(); {
		switch {
		case string(fields.key) == "_id":
			w.text = appendText(w.text[:0], fields.value)
			dst = msgp.AppendString(dst, idKey)
			dst = msgp.AppendStringFromBytes(dst, w.text)
		case w.changes.omits(fields.value):
			continue
		case string(fields.key) == idKey:
			dst = msgp.AppendString(dst, spareKey(document))
			dst = appendValue(dst, fields.value, maxDepth-1, &w.changes)
		default:
			dst = msgp.AppendStringFromBytes(dst, fields.key)
			dst = appendValue(dst, fields.value, maxDepth-1, &w.changes)
		}
		count++
	}
	w.entry = closeContainer(dst, header, count)
	return w.entry
}

// spareKey names a document's own _id_str, which one that has been tailed and stored before has.
func spareKey(document bson.Raw) string {
	key := "original" + idKey
	for !document.Lookup(key).IsZero() {
		key = "original_" + key
	}
	return key
}
