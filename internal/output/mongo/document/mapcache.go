package document

import (
	"bytes"
	"hash/maphash"
	"slices"
)

const (
	// Smaller maps are quick to encode, and larger ones would cost too much memory.
	smallestCachedMap = 64
	largestCachedMap  = 4 << 10
	// A cache that passes either limit starts afresh. They leave room for the pods of a large node.
	mostCachedMaps  = 4096
	mostCachedBytes = 2 << 20
)

// mapCache remembers the BSON of top-level maps that come again and again, such as a pod's metadata.
// It keeps copies, so it may outlive the records.
type mapCache struct {
	seed maphash.Seed
	// byHash has nil for a map that was seen once, so that maps which never repeat cost no copy.
	byHash map[uint64]*cachedMap
	size   int
	latest *cachedMap // most records are of the same pod as the one before
}

type cachedMap struct{ msgpack, bson []byte }

func newMapCache() *mapCache {
	return &mapCache{seed: maphash.MakeSeed(), byHash: map[uint64]*cachedMap{}, latest: new(cachedMap)}
}

// find returns a map's BSON if it is known. Otherwise it says whether the map is worth a call of keep.
func (c *mapCache) find(msgpack []byte) (encoded []byte, repeats bool) {
	if len(msgpack) < smallestCachedMap || len(msgpack) > largestCachedMap {
		return nil, false
	}
	if bytes.Equal(c.latest.msgpack, msgpack) {
		return c.latest.bson, true
	}
	hash := maphash.Bytes(c.seed, msgpack)
	entry, seen := c.byHash[hash]
	if entry != nil && bytes.Equal(entry.msgpack, msgpack) {
		c.latest = entry
		return entry.bson, true
	}
	if !seen {
		c.put(hash, nil)
	}
	return nil, seen
}

func (c *mapCache) keep(msgpack, encoded []byte) {
	c.put(maphash.Bytes(c.seed, msgpack), &cachedMap{slices.Clone(msgpack), slices.Clone(encoded)})
	c.size += len(msgpack) + len(encoded)
}

func (c *mapCache) put(hash uint64, entry *cachedMap) {
	if len(c.byHash) >= mostCachedMaps || c.size >= mostCachedBytes {
		clear(c.byHash)
		c.size = 0
	}
	c.byHash[hash] = entry
}
