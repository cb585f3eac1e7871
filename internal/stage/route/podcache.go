package route

import "unsafe"

// podKey stands for a pod's metadata: a batch gives equal maps one address, and never changes the bytes there.
type podKey struct{ kubernetes, namespace *byte }

// podMatch is what the selectors have found for a pod.
type podMatch struct {
	// numbers are the routes taken, or if conditional, the positions of the rules whose conditions decide.
	numbers     []int
	conditional bool
}

// maxCachedPods bounds a Matcher's memory on a chunk in which no two records share their metadata.
const maxCachedPods = 2048

// podCache is a hash table with open addressing. A Go map here would be over a third of the cost of
// routing interleaved pods. The zero podCache is ready.
type podCache struct {
	slots []podSlot // a power of two, at most half of them in use
	count int
}

type podSlot struct {
	key   podKey
	match podMatch
	used  bool
}

// slot returns the slot that has key, or else the empty one where it belongs.
func (c *podCache) slot(key podKey) *podSlot {
	addresses := uintptr(unsafe.Pointer(key.kubernetes)) ^ uintptr(unsafe.Pointer(key.namespace))<<20
	hash := uint64(addresses) * 0x9e3779b97f4a7c15
	for i := int(hash >> 40); ; i++ {
		if slot := &c.slots[i&(len(c.slots)-1)]; slot.key == key || !slot.used {
			return slot
		}
	}
}

// get returns nil for an unknown pod. The match is valid until the next add.
func (c *podCache) get(key podKey) *podMatch {
	if c.count > 0 {
		if slot := c.slot(key); slot.used {
			return &slot.match
		}
	}
	return nil
}

func (c *podCache) add(key podKey, match podMatch) {
	if 2*c.count == len(c.slots) {
		c.grow()
	}
	*c.slot(key) = podSlot{key: key, match: match, used: true}
	c.count++
}

func (c *podCache) grow() {
	old := c.slots
	c.slots = make([]podSlot, max(2, 4*len(old)))
	for _, slot := range old {
		if slot.used {
			*c.slot(slot.key) = slot
		}
	}
}

func (c *podCache) clear() {
	clear(c.slots)
	c.count = 0
}
