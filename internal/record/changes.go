package record

import "unsafe"

// ChangeDetector tells that a record has the same values at some paths as the record before it, for far less
// than the look-ups cost. It can tell when all the paths lead into one map that both records share, such as
// a pod's metadata. It goes by address, so it must not outlive the batch. The zero one can never tell.
type ChangeDetector struct {
	paths []Path
	key   []byte // that all the paths start with

	field   int   // where the record before had that key
	address *byte // of its value there
	// decides says that this value has something at every path, so that nothing else in a record matters.
	// That is checked only once a second record has the value.
	checked, decides bool
}

// NewChangeDetector returns a detector that has seen no record.
func NewChangeDetector(paths []Path) ChangeDetector {
	if len(paths) == 0 {
		return ChangeDetector{}
	}
	for _, path := range paths {
		if len(path.steps) < 2 || string(path.steps[0].keys[0]) != string(paths[0].steps[0].keys[0]) {
			return ChangeDetector{}
		}
	}
	return ChangeDetector{paths: paths, key: paths[0].steps[0].keys[0]}
}

// Advance moves on to the next record, and reports whether its values are known to be the same.
func (d *ChangeDetector) Advance(view *View) (unchanged bool) {
	if d.paths == nil {
		return false
	}
	fields := view.root.fields
	if uint(d.field) >= uint(len(fields)) || string(fields[d.field].Key) != string(d.key) {
		d.field = (*Record)(view).indexOf(d.key)
	}
	var value Value
	if d.field >= 0 {
		value = fields[d.field].Value
	}
	if address := unsafe.SliceData(value); address != d.address {
		d.address, d.checked = address, false
		return false
	}
	if !d.checked {
		d.checked, d.decides = true, d.allFoundIn(value)
	}
	return d.decides
}

func (d *ChangeDetector) allFoundIn(value Value) bool {
	for _, path := range d.paths {
		if value.at(path.steps[1:]).Kind() <= Nil {
			return false
		}
	}
	return true
}
