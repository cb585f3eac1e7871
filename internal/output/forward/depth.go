package forward

import (
	"bytes"

	"sluice/internal/record"
)

// depthCheck finds the records that nest too deeply for a receiver. Fluent Bit acknowledges such a
// record, and then loses it along with the rest of the chunk that it is in.
//
// Records share their large maps, such as Kubernetes metadata, so it remembers those that
// passed. It must not outlive the Write whose records it has seen.
type depthCheck struct {
	levels int // the body is the first
	passed record.AddressMap[struct{}]
	// latest has the value that last passed in each place, which spares small maps that repeat, such as a namespace's.
	latest [4]record.Value
}

func (d *depthCheck) allows(view *record.View, withMetadata bool) bool {
	fields := view.CompoundFields()
	for i := range fields {
		value, latest := fields[i].Value, &d.latest[i%len(d.latest)]
		if bytes.Equal(value, *latest) {
			continue
		}
		if !d.allowsValue(value) {
			return false
		}
		*latest = value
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
	switch {
	case len(value) < d.levels: // each level takes a byte at least
		return true
	case len(value) < record.SmallestShared:
		return value.NestsWithin(d.levels - 1)
	}
	if _, passed := d.passed.Get(value); passed {
		return true
	}
	if !value.NestsWithin(d.levels - 1) {
		return false
	}
	d.passed.Put(value, struct{}{})
	return true
}
