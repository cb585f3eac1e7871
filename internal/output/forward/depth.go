package forward

import (
	"unsafe"

	"sluice/internal/record"
)

// depthCheck finds the records that nest too deeply for a receiver. Fluent Bit acknowledges such a
// record, and then loses it along with the rest of the chunk that it is in.
//
// Records share their large maps, such as Kubernetes metadata, so it remembers by address those that
// passed. It must not outlive the Write whose records it has seen.
type depthCheck struct {
	levels int // the body is the first
	passed [1 << passedBits]*byte
}

const passedBits = 8

func (d *depthCheck) allows(view *record.View, withMetadata bool) bool {
	fields := view.Fields()
	for i := range fields {
		// Each level takes a byte at least.
		if value := fields[i].Value; len(value) >= d.levels && !d.allowsValue(value) {
			return false
		}
	}
	if !withMetadata {
		return true
	}
	if view.Group != nil && (!d.allowsValue(view.Group.Metadata) || !d.allowsValue(view.Group.Body)) {
		return false
	}
	return d.allowsValue(view.Metadata())
}

// allowsValue checks a value that lies one level below a body.
func (d *depthCheck) allowsValue(value record.Value) bool {
	if kind := value.Kind(); kind != record.Map && kind != record.Array {
		return true
	}
	address := uint64(uintptr(unsafe.Pointer(&value[0])))
	slot := &d.passed[address*0x9e3779b97f4a7c15>>(64-passedBits)] // Fibonacci hashing
	if *slot != &value[0] && !value.NestsWithin(d.levels-1) {
		return false
	}
	*slot = &value[0]
	return true
}
