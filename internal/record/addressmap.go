package record

import "unsafe"

// AddressMap remembers something of each value that records share, such as a pod's metadata. It goes by
// address, which a batch makes the same for equal maps, so it must be cleared before the batch is reset.
//
// It takes no more values than a node has containers: where each record has its own, more would only cost.
// The zero AddressMap is ready. It is a hash table with open addressing, at a fifth of a Go map's cost.
type AddressMap[T any] struct {
	slots []addressSlot[T] // a power of two long, and at most half full
	count int
}

type addressSlot[T any] struct {
	address *byte
	known   T
}

const fewestAddressSlots, mostAddressSlots = 16, 2048

// slot returns the slot that has the address, or else the empty one where it belongs.
func (m *AddressMap[T]) slot(address *byte) *addressSlot[T] {
	for i := uint64(uintptr(unsafe.Pointer(address))) * 0x9e3779b97f4a7c15 >> 40; ; i++ {
		if slot := &m.slots[i&uint64(len(m.slots)-1)]; slot.address == address || slot.address == nil {
			return slot
		}
	}
}

// Get returns what was put for a value, which must not be missing.
func (m *AddressMap[T]) Get(value Value) (known T, ok bool) {
	if m.count == 0 {
		return known, false
	}
	slot := m.slot(&value[0])
	return slot.known, slot.address != nil
}

// Put adds a value that Get does not know, unless the map is full.
func (m *AddressMap[T]) Put(value Value, known T) {
	if 2*m.count >= mostAddressSlots {
		return
	}
	if 2*m.count >= len(m.slots) {
		m.grow()
	}
	*m.slot(&value[0]) = addressSlot[T]{&value[0], known}
	m.count++
}

func (m *AddressMap[T]) grow() {
	old := m.slots
	m.slots = make([]addressSlot[T], max(fewestAddressSlots, 2*len(old)))
	for _, slot := range old {
		if slot.address != nil {
			*m.slot(slot.address) = slot
		}
	}
}

// Clear forgets all values. A table that was far larger than they needed is let go, since clearing it would cost more than its use.
func (m *AddressMap[T]) Clear() {
	if len(m.slots) > max(16*m.count, fewestAddressSlots) {
		m.slots = nil
	}
	clear(m.slots)
	m.count = 0
}
