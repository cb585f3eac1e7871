package record

import (
	"bytes"

	"github.com/zeebo/xxh3"
)

// The sizes of map that are worth caching. With the number of entries, the upper one bounds the memory.
const smallestCachedMap, largestCachedMap = 96, 4096

// jsonCache keeps the JSON of maps that recur, above all a pod's metadata, which is most of a record.
// It holds copies, so it may outlive the batches that the maps came from.
type jsonCache [128][2]cachedJSON

type cachedJSON struct {
	hash         uint64
	packed, json []byte // empty until the map has come a second time
	inexact      bool
}

// entry returns the entry for a map with this hash, and whether such a map has come recently.
// Each hash has two places, so that two pods which collide do not push each other out.
func (c *jsonCache) entry(hash uint64) (entry *cachedJSON, seen bool) {
	pair := &c[hash%uint64(len(c))]
	for i := range pair {
		if pair[i].hash == hash {
			return &pair[i], true
		}
	}
	pair[0], pair[1] = pair[1], pair[0]
	pair[0] = cachedJSON{hash: hash, packed: pair[0].packed[:0], json: pair[0].json[:0]}
	return &pair[0], false
}

// appendRecurringMap is AppendValue for a map that may have come before.
func (w *JSONWriter) appendRecurringMap(dst []byte, v Value) []byte {
	if w.cache == nil {
		w.cache = new(jsonCache)
	}
	entry, seen := w.cache.entry(xxh3.Hash(v))
	if !seen {
		return w.AppendValue(dst, v)
	}
	if !bytes.Equal(entry.packed, v) {
		inner := JSONWriter{fields: w.fields[len(w.fields):]}
		entry.json = inner.AppendValue(entry.json[:0], v)
		entry.packed = append(entry.packed[:0], v...)
		entry.inexact = inner.Inexact
	}
	w.Inexact = w.Inexact || entry.inexact
	return append(dst, entry.json...)
}
