package process

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"sluice/internal/record"
)

var (
	errNotText  = errors.New("the value is not text")
	errMetadata = errors.New("a name from the record may not be written into Kubernetes metadata")
	errTooDeep  = fmt.Errorf("the record would nest deeper than %d levels", record.MaxDepth)
)

// field is one field of one record, as a fieldWorker sees it. The worker never edits the record.
// It asks for edits here, and they are made all together or not at all.
//
// Keys and values given to it must last until the batch is reset, as do constants, cached values,
// parts of the field's own value, and what batch makes.
type field struct {
	value  record.Value // neither missing nor null
	batch  *record.Batch
	record *record.Record // to be read only

	makes         shape
	removesSource bool // the step has remove_source

	found       *foundField
	destination *destinationName

	result      record.Value // for the destination
	replacement record.Value // for the field itself
	removed     bool
	time        time.Time
	setsTime    bool
	beside      beside
	err         error

	keys    [][]byte
	scratch []byte
}

func (f *field) start(r *record.Record, found *foundField) {
	f.value, f.batch, f.record, f.found, f.destination = found.value, r.Batch(), r, found, found.choice.destination
	f.result, f.replacement, f.removed, f.setsTime, f.err = nil, nil, false, false, nil
	f.beside.reset()
}

// text returns the value's text, or errNotText. A number or boolean that the step names, and that
// no glob merely came across, gives the text that spells it.
func (f *field) text() ([]byte, error) {
	if text, ok := f.value.Text(); ok {
		return text, nil
	}
	kind := f.value.Kind()
	if f.found.choice.glob != nil || kind != record.Bool && kind != record.Integer && kind != record.Float {
		return nil, errNotText
	}
	f.scratch = f.value.AppendText(f.scratch[:0])
	return f.batch.Keep(f.scratch), nil
}

// set puts the result at the destination, or in the field if the step has none.
func (f *field) set(value record.Value) { f.result = value }

// replace changes the field itself, whatever the destination.
func (f *field) replace(value record.Value) { f.replacement = value }

// remove deletes the field itself.
func (f *field) remove() { f.removed = true }

// setTime changes the record's time.
func (f *field) setTime(t time.Time) { f.time, f.setsTime = t.UTC(), true }

// source returns the place of the field itself.
func (f *field) source() place {
	at := f.found.locate(f.record)
	if at.in == nil {
		f.err = errBlocked
	}
	return at
}

// sourceDepth returns the number of maps around the field, at most.
func (f *field) sourceDepth() int {
	if c := f.found.choice; c.glob != nil {
		return len(c.name.keys) + 1
	}
	return len(f.found.choice.name.keys)
}

// target returns the place of the destination, the number of maps around it, and whether it is
// part of the Kubernetes metadata.
func (f *field) target() (at place, depth int, inMetadata bool) {
	n := &f.destination.name
	if !f.destination.varies {
		return n.locate(f.record), len(n.keys), isMetadataKey(n.keys[0])
	}
	f.keys = f.destination.appendKeys(f.keys[:0], f.found.key, f.batch, &f.scratch)
	first := f.keys[0]
	if !n.prefix.IsZero() {
		first = n.keys[0]
	}
	at, inMetadata = n.below(f.record, f.keys), isMetadataKey(first)
	// The record chose this name, so it can be metadata only beside a field that already is.
	around := n.keys[:len(n.keys)-1]
	if inMetadata && (len(around) == 0 || !sameKeys(around, f.found.choice.name.keys)) {
		f.err = errMetadata
	}
	return at, len(n.keys), inMetadata
}

// commit makes the edits that the worker asked for, or none of them.
func (f *field) commit() error {
	removes := f.removed || f.isUsedUp()
	// The field is located first, since the result may replace a map around it.
	var source place
	if removes || f.replacement != nil {
		source = f.source()
	}
	if f.result != nil && (f.destination != nil || !bytes.Equal(f.result, f.value)) {
		target := f.commitResult()
		if f.err == nil && removes && target.open() == source.in && bytes.Equal(target.key, source.key) {
			removes = false
		}
	}
	if f.err != nil {
		return f.err
	}
	if removes {
		source.in.Delete(source.key)
	} else if f.replacement != nil {
		source.in.Set(source.key, f.replacement)
	}
	f.beside.commit()
	if f.setsTime {
		f.record.Time = f.time
	}
	return nil
}

// isUsedUp reports whether remove_source takes the field: it was parsed, and holds no result itself.
func (f *field) isUsedUp() bool {
	if !f.removesSource || f.replacement != nil {
		return false
	}
	return f.makes == manyKeys || f.setsTime || f.result != nil && f.destination != nil
}

// commitResult writes the result, and returns where.
func (f *field) commitResult() place {
	var at place
	var depth int
	if f.destination == nil {
		at, depth = f.source(), f.sourceDepth()
	} else {
		at, depth, _ = f.target()
	}
	if f.err != nil {
		return at
	}
	if !fitsBelow(depth, f.result) {
		f.err = errTooDeep
		return at
	}
	written := at.set(f.result)
	if !written {
		f.err = errBlocked
	}
	return at
}
