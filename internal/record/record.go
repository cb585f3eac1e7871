package record

import "time"

// BrokenKey holds, as binary, the bytes of what could not be delivered as a record.
const BrokenKey = "__broken_data"

// Record is one entry of a chunk: a view of its bytes plus the edits made since.
// It belongs to the goroutine that read its Batch.
type Record struct {
	Time  time.Time // in UTC
	Index int       // among the chunk's records, from 0
	Group *Group    // nil outside a group
	// Source gives the tag, and the container's names where the metadata lacks them. It may be nil.
	Source *Source

	metadata Value // nil when there is none or it is empty
	body     Value // as it arrived; nil once edited
	root     Object
	editing  bool // root's fields are this record's alone, and may be open or deleted
	// regular says that root's fields tell where each value lies in body: they have the bytes that arrived,
	// and each key came once, as text in its shortest form, and shorter than 256 bytes.
	regular bool
	// wholeSize is the body's length if the record is in outline, and otherwise 0: see outline.go.
	wholeSize int32
	batch     *Batch
}

// Group is an OpenTelemetry resource and scope that a run of records shares.
type Group struct {
	Metadata Value // nil when empty
	Body     Value
}

// Batch returns the batch that the record is part of, which makes values for it.
func (r *Record) Batch() *Batch { return r.batch }

// Get returns the value at path. It does not allocate, and looking into a map that neighbouring
// records share, such as their Kubernetes metadata, costs next to nothing.
// The tag, and a container's names that the metadata lacks, come from the Source.
func (r *Record) Get(path Path) Value { return r.batch.finder.Get((*View)(r), path) }

// indexOf returns the place of a top-level key among the fields, or -1.
func (r *Record) indexOf(key []byte) int {
	if r.editing {
		return r.root.indexOf(key)
	}
	// A wide record that is sealed has no index: it could not be shared, and would cost as much as 30 searches.
	return search(r.root.fields, key)
}

// Kind returns the kind of what the body has at path, so it never consults the Source.
// Unlike Get, it need not encode a map that is being edited.
func (r *Record) Kind(path Path) Kind {
	if path.IsTag() {
		return Missing
	}
	return r.batch.finder.inObject(&r.root, path.steps, true).Kind()
}

// Root opens the body for editing.
func (r *Record) Root() *Object {
	if !r.editing {
		own := r.batch.fields.take(len(r.root.fields) + r.batch.expectedGrowth)
		r.root = Object{record: r, fields: append(own, r.root.fields...)}
		r.editing = true
	}
	return &r.root
}

// Parent opens the map that holds path's last key, and returns that key. Where the path exists,
// that is where Get finds it; otherwise missing maps on the way are created. The object is nil if
// something other than a map is in the way, or if the path names the tag.
func (r *Record) Parent(path Path) (parent *Object, key []byte) {
	if path.IsTag() {
		return nil, nil
	}
	parent = r.Root()
	for steps := path.steps; len(steps) > 0 && parent != nil; {
		taken := 1
		if len(steps[0].keys) > 1 {
			_, taken = r.batch.finder.choose(parent, steps, true)
		}
		key, steps = steps[0].keys[taken-1], steps[taken:]
		if len(steps) == 0 {
			return parent, key
		}
		parent = parent.Child(key)
	}
	return nil, nil
}

// Open opens the map at path, creating it if need be. The zero Path is the body.
// It returns nil if something other than a map is in the way.
func (r *Record) Open(path Path) *Object {
	if path.IsZero() {
		return r.Root()
	}
	parent, key := r.Parent(path)
	if parent == nil {
		return nil
	}
	return parent.Child(key)
}

// Set puts value at path, on the terms of Object.Set.
// If something other than a map is in the way it changes nothing and returns false.
func (r *Record) Set(path Path, value Value) bool {
	parent, key := r.Parent(path)
	if parent != nil {
		parent.Set(key, value)
	}
	return parent != nil
}

// Delete removes what is at path.
func (r *Record) Delete(path Path) {
	if r.Kind(path) != Missing {
		parent, key := r.Parent(path)
		parent.Delete(key)
	}
}

// SetMetadata replaces the entry's own metadata with a map that lives as long as the batch.
func (r *Record) SetMetadata(metadata Value) {
	r.metadata = nil
	if metadata.Len() > 0 {
		r.metadata = metadata
	}
}

// DropRepeats makes sure that a top-level key that arrived twice leaves only with its last value.
// Otherwise an untouched record leaves as the bytes that came in.
func (r *Record) DropRepeats() {
	if r.body.Len() != len(r.root.fields) {
		r.body = nil
	}
}

// AdoptDates has the dates in the body count as put there by edits, as they were before the record
// was saved and read again: see View.AppendPortableBody.
func (r *Record) AdoptDates() {
	for _, f := range r.View().Fields() {
		if f.Value.Kind() >= Array {
			r.Root().Set(f.Key, f.Value)
		}
	}
}

// Fork returns a copy whose edits and the original's do not show in each other.
func (r *Record) Fork() *Record {
	r.View()
	fork := r.batch.records.one()
	*fork = *r
	return fork
}

// View seals the edits so far and returns the record's read-only face,
// which any goroutine may use for as long as nobody edits the record again.
func (r *Record) View() *View {
	if r.editing {
		r.root.seal()
		r.editing = false
		r.batch.expectedGrowth = min(max(r.batch.expectedGrowth, len(r.root.fields)-r.batch.lastWidth), searchLimit)
	}
	return (*View)(r)
}
