package mongotail

import (
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"
	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/record"
)

const idKey = "_id_str"

// entryWriter turns documents into Fluent Bit's chunk entries. It serves one goroutine.
type entryWriter struct {
	timeKey  string
	textKeys []string

	entry, text []byte
}

// write returns [[time, {}], body], valid until the next call. now is the time of a document without one.
func (w *entryWriter) write(document bson.Raw, now time.Time) []byte {
	timed := false
	if w.timeKey != "" {
		if t, ok := timeOf(document.Lookup(w.timeKey)); ok {
			now, timed = t, true
		}
	}
	const pair, emptyMap = 0x92, 0x80
	dst := append(record.AppendEventTime(append(w.entry[:0], pair, pair), now), emptyMap)

	dst, header := openContainer(dst, true)
	count := 0
	for fields := fieldsOf(document); fields.next(); {
		key := fields.key
		switch {
		case string(key) == "_id":
			dst = w.appendAsText(msgp.AppendString(dst, idKey), fields.value)
		case timed && string(key) == w.timeKey:
			timed = false // of a repeated key, only the one that was read goes
			continue
		case string(key) == idKey:
			dst = appendValue(msgp.AppendString(dst, spareKey(document)), fields.value, maxDepth-1)
		case fields.value.Type != bson.TypeNull && slices.ContainsFunc(w.textKeys, func(name string) bool { return name == string(key) }):
			dst = w.appendAsText(msgp.AppendStringFromBytes(dst, key), fields.value)
		default:
			dst = appendValue(msgp.AppendStringFromBytes(dst, key), fields.value, maxDepth-1)
		}
		count++
	}
	w.entry = closeContainer(dst, header, count)
	return w.entry
}

func (w *entryWriter) appendAsText(dst []byte, v bson.RawValue) []byte {
	w.text = appendText(w.text[:0], v)
	return msgp.AppendStringFromBytes(dst, w.text)
}

// spareKey names a document's own _id_str, which one that has been tailed and stored before has.
func spareKey(document bson.Raw) string {
	key := "original" + idKey
	for !document.Lookup(key).IsZero() {
		key = "original_" + key
	}
	return key
}
