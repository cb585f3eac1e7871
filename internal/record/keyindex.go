package record

import (
	"bytes"
	"hash/maphash"
	"math/bits"
)

// keyIndex finds a key among many fields. It is a hash table with open addressing, since a Go map would
// allocate for every key of every wide record, and make reading one five times slower.
type keyIndex struct {
	slots []int32 // positions plus one, or 0; a power of two long, and at most half full
}

// keySeed is random, so that no sender can choose keys that collide.
var keySeed = maphash.MakeSeed()

// emptyIndex returns an index with room for that many keys. It uses memory, which is zero, if that is enough.
func emptyIndex(keys int, memory []int32) keyIndex {
	size := 2 << bits.Len(uint(keys))
	if size > len(memory) {
		memory = make([]int32, size)
	}
	return keyIndex{slots: memory[:size]}
}

func indexByKey(fields []Field) *keyIndex {
	index := emptyIndex(len(fields), nil)
	for i := range fields {
		index.put(fields, i)
	}
	return &index
}

// hasRoom reports whether the index can hold that many keys.
func (x *keyIndex) hasRoom(keys int) bool { return 2*keys <= len(x.slots) }

// find returns the position of key in fields, or -1.
func (x *keyIndex) find(fields []Field, key []byte) int { return int(*x.slot(fields, key)) - 1 }

// put indexes fields[i], and returns the position that its key had before, or -1.
func (x *keyIndex) put(fields []Field, i int) (earlier int) {
	slot := x.slot(fields, fields[i].Key)
	earlier = int(*slot) - 1
	*slot = int32(i + 1)
	return earlier
}

// slot returns the slot that has key, or else the empty one where it belongs.
func (x *keyIndex) slot(fields []Field, key []byte) *int32 {
	for i := maphash.Bytes(keySeed, key); ; i++ {
		slot := &x.slots[i&uint64(len(x.slots)-1)]
		if *slot == 0 || bytes.Equal(fields[*slot-1].Key, key) {
			return slot
		}
	}
}
