package document

import (
	"bytes"
	"hash/maphash"
)

// Smaller maps are quick to encode, and larger ones would cost too much memory.
const (
	smallestCachedMap = 64
	largestCachedMap  = 4 << 10
)

// mapCache remembers the BSON of top-level maps that come again and again, such as a pod's metadata.
// It keeps copies, so it may outlive the records.
type mapCache struct {
	seed    maphash.Seed
	entries [256]cachedMap
}

type cachedMap struct {
	// candidate is the hash of the last map that missed here. A map is kept only when it misses twice
	// in a row, so that maps which never repeat neither cost a copy nor push the others out.
	candidate uint64
	msgpack   []byte
	bson      []byte
}

func newMapCache() *mapCache { return &mapCache{seed: maphash.MakeSeed()} }

// find returns a map's BSON if it is known. Otherwise it may return an entry to fill with keep.
func (c *mapCache) find(msgpack []byte) (encoded []byte, toFill *cachedMap) {
	if len(msgpack) < smallestCachedMap || len(msgpack) > largestCachedMap {
		return nil, nil
	}
	hash := maphash.Bytes(c.seed, msgpack)
	entry := &c.entries[hash%uint64(len(c.entries))]
	switch {
	case bytes.Equal(entry.msgpack, msgpack):
		return entry.bson, nil
	case entry.candidate == hash:
		return nil, entry
	}
	entry.candidate = hash
	return nil, nil
}

func (entry *cachedMap) keep(msgpack, encoded []byte) {
	if len(encoded) <= 2*largestCachedMap {
		entry.msgpack = append(entry.msgpack[:0], msgpack...)
		entry.bson = append(entry.bson[:0], encoded...)
	}
}
