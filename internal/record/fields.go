package record

import (
	"bytes"
	"slices"
	"unsafe"
)

// Field is one key of a map, as text, with its value.
type Field struct {
	Key   []byte
	Value Value

	open   *Object // set in place of Value while the field is a map being edited
	edited bool
	// plain says that the field was cut from msgpack, where it is a short key and a scalar. It stays set if
	// another package replaces Key or Value, so plainPairs also compares their addresses.
	plain bool
	hole  int32 // where a compound Value belongs in an outline, or lies in a regular body; 0 for a scalar
}

func (f *Field) deleted() bool { return f.Value == nil && f.open == nil }

// AppendField fills the new field where it lies. Copying a finished one there stalls the processor.
func AppendField(fields []Field, key []byte, value Value) []Field {
	fields = append(fields, Field{})
	f := &fields[len(fields)-1]
	f.Key, f.Value = key, value
	return fields
}

// plainPairs returns the msgpack that the first fields were cut from, for as long as they are plain and lie
// end to end there, without the first key's header. One copy of that is much cheaper than two for each field.
func plainPairs(fields []Field) (pairs []byte, count int) {
	start := unsafe.SliceData(fields[0].Key)
	keyAt := addressOf(fields[0].Key)
	for ; count < len(fields); count++ {
		f := &fields[count]
		valueAt := keyAt + uintptr(len(f.Key))
		if !f.plain || addressOf(f.Key) != keyAt || addressOf(f.Value) != valueAt {
			break
		}
		keyAt = valueAt + uintptr(len(f.Value)) + 1
	}
	if count == 0 {
		return nil, 0
	}
	return unsafe.Slice(start, keyAt-1-addressOf(fields[0].Key)), count
}

func addressOf(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }

// searchLimit is the number of fields up to which a scan beats a hash table.
const searchLimit = 48

// AppendFields appends a map's fields to dst. Of a repeated key only the last is kept.
func (v Value) AppendFields(dst []Field) []Field {
	start := len(dst)
	for key, value := range v.Pairs() {
		dst = AppendField(dst, key, value)
	}
	return dst[:start+len(withoutRepeats(dst[start:]))]
}

// withoutRepeats removes, in place, each field whose key comes again later.
func withoutRepeats(fields []Field) []Field {
	if len(fields) > searchLimit {
		return withoutRepeatsAmongMany(fields)
	}
	var seen uint64
	repeats := false
	for i := range fields {
		bit := keyBit(fields[i].Key)
		if seen&bit != 0 {
			if earlier := searchLast(fields[:i], fields[i].Key); earlier >= 0 {
				fields[earlier].Value, repeats = nil, true
			}
		}
		seen |= bit
	}
	if repeats {
		return withoutDeleted(fields)
	}
	return fields
}

func withoutRepeatsAmongMany(fields []Field) []Field {
	var memory [1024]int32
	index := emptyIndex(len(fields), memory[:])
	repeats := false
	for i := range fields {
		earlier := index.put(fields, i)
		if earlier >= 0 {
			fields[earlier].Value, repeats = nil, true
		}
	}
	if repeats {
		return withoutDeleted(fields)
	}
	return fields
}

// keyBit is a one-word filter that spares most comparisons between keys.
func keyBit(key []byte) uint64 {
	if len(key) == 0 {
		return 1
	}
	return 1 << ((uint(len(key))*7 + uint(key[0]) + uint(key[len(key)-1])*3) % 64)
}

func withoutDeleted(fields []Field) []Field {
	return slices.DeleteFunc(fields, func(f Field) bool { return f.deleted() })
}

// search finds a key, which only deleted fields may share with a later one. It starts at the front, where
// the fields that arrived are: routes and quotas read those, and each field passed over is a cache line.
func search(fields []Field, key []byte) int {
	for i := range fields {
		if !bytes.Equal(fields[i].Key, key) {
			continue
		}
		if fields[i].deleted() {
			return searchLast(fields, key)
		}
		return i
	}
	return -1
}

func searchLast(fields []Field, key []byte) int {
	for i := len(fields) - 1; i >= 0; i-- {
		// Most keys of the right length differ in their last byte, which spares the call.
		candidate := fields[i].Key
		if len(candidate) == len(key) && (len(key) == 0 || candidate[len(key)-1] == key[len(key)-1] && bytes.Equal(candidate, key)) {
			return i
		}
	}
	return -1
}
