package record

import (
	"bytes"
	"unsafe"

	"github.com/tinylib/msgp/msgp"
)

// Finder looks up paths and remembers, by address, what it found inside nested maps.
// The zero Finder is ready. It serves one goroutine and must not outlive the batch it looked into,
// whose addresses the next chunk reuses.
type Finder struct {
	memo [1 << memoBits][ways]memoEntry
	tags [ways]struct {
		tag   Tag
		steps *step
		value Value
	}
	// Most look-ups are for one or two keys, which most records have in one place.
	latestField int // the place of the last key that was found
	latestMap   int // the place of the last map that was looked into
}

// memoEntry is what some steps lead to in the map at an address.
type memoEntry struct {
	in    *byte
	steps *step
	found Value
}

const memoBits = 7

// ways is how many entries with one hash a table holds, the newest first. With just one, pods that
// collide, as the containers of a pod always do, would push each other out on every record.
const ways = 4

var emptyMap = Value{0x80}

// Get returns the value at path, as Record.Get does. An output uses GetWithTag.
//
// It first tries the place where an earlier look-up found its key, and for a nested path the memo. That
// takes a fraction of the instructions of lookUp, which gives the same answer.
func (f *Finder) Get(view *View, path Path) Value {
	fields, steps := view.root.fields, path.steps
	var (
		field *Field
		found Value
	)
	if len(steps) > 1 && uint(f.latestMap) < uint(len(fields)) {
		field = &fields[f.latestMap]
		if entry := f.recall(unsafe.SliceData(field.Value), &steps[1]); entry != nil {
			found = entry.found
		}
	} else if len(steps) == 1 && path.kind == toField && uint(f.latestField) < uint(len(fields)) {
		field = &fields[f.latestField]
		found = field.Value
	}
	if found.Kind() > Nil && string(field.Key) == string(steps[0].keys[0]) {
		return found
	}
	return f.lookUp((*Record)(view), path)
}

func (f *Finder) lookUp(r *Record, path Path) Value {
	switch {
	case path.kind == toField:
	case path.IsTag():
		return f.tagValue(r.Source.Tag(), path)
	case r.Source.NamesContainer():
		// Such a path has two steps. Taking them apart passes over a top-level key such as
		// "kubernetes.pod_name", which a pod whose JSON is merged into its records could have written.
		return r.Source.containerName(path.kind-toNamespaceName, f.underKey(r, path.steps[0].keys[0], path.steps[1:]))
	}
	if path.IsZero() {
		return nil
	}
	// The shortest key is tried first, so that nested keys win over dotted ones.
	for n, key := range path.steps[0].keys {
		if found := f.underKey(r, key, path.steps[n+1:]); found != nil {
			return found
		}
	}
	return nil
}

// GetWithTag is Get for a record whose route may have given it another tag, which $TAG then names.
func (f *Finder) GetWithTag(view *View, tag Tag, path Path) Value {
	if path.IsTag() {
		return f.tagValue(tag, path)
	}
	return f.Get(view, path)
}

// tagValue returns the tag or a part of it as a value, and allocates only for one that is not recent.
func (f *Finder) tagValue(tag Tag, path Path) Value {
	for i := range f.tags {
		if f.tags[i].steps == &path.steps[0] && f.tags[i].tag == tag {
			return f.tags[i].value
		}
	}
	var value Value
	if text := path.InTag(tag); text != "" {
		value = msgp.AppendString(nil, text)
	}
	copy(f.tags[1:], f.tags[:])
	f.tags[0].tag, f.tags[0].steps, f.tags[0].value = tag, &path.steps[0], value
	return value
}

// underKey returns what steps lead to from a top-level key.
func (f *Finder) underKey(r *Record, key []byte, steps []step) Value {
	fields, i := r.root.fields, f.latestField
	if i >= len(fields) || !bytes.Equal(fields[i].Key, key) || fields[i].deleted() {
		i = r.indexOf(key)
	}
	switch {
	case i < 0 && len(steps) == 0 && (*View)(r).inOutline():
		return (*View)(r).inOutlineItself(key)
	case i < 0:
		return nil
	case len(steps) == 0:
		f.latestField = i
		return fields[i].value()
	}
	f.latestField, f.latestMap = i, i
	return f.inField(&fields[i], steps, false)
}

// With kindOnly, a map that is open for editing is not encoded: an empty one stands for it.
func (f *Finder) inObject(o *Object, steps []step, kindOnly bool) Value {
	if len(steps) == 0 {
		return nil
	}
	found, _ := f.choose(o, steps, kindOnly)
	return found
}

// choose returns the value at steps and how many of them its key in o spans, or nil and 1.
// The shortest key is tried first, so that nested keys win over dotted ones.
func (f *Finder) choose(o *Object, steps []step, kindOnly bool) (found Value, taken int) {
	for n, key := range steps[0].keys {
		if field := o.find(key); field != nil {
			found = f.inField(field, steps[n+1:], kindOnly)
			if found != nil {
				return found, n + 1
			}
		}
	}
	return nil, 1
}

func (f *Finder) inField(field *Field, steps []step, kindOnly bool) Value {
	switch {
	case len(steps) == 0 && kindOnly && field.open != nil:
		return emptyMap
	case len(steps) == 0:
		return field.value()
	case field.open != nil:
		return f.inObject(field.open, steps, kindOnly)
	case field.Value.Kind() != Map:
		return nil
	}
	in := &field.Value[0]
	if entry := f.recall(in, &steps[0]); entry != nil {
		return entry.found
	}
	memo := f.memoOf(in, &steps[0])
	copy(memo[1:], memo[:])
	memo[0].in, memo[0].steps, memo[0].found = in, &steps[0], field.Value.at(steps)
	return memo[0].found
}

func (f *Finder) memoOf(in *byte, steps *step) *[ways]memoEntry {
	mixed := (uint64(uintptr(unsafe.Pointer(in))) ^ uint64(uintptr(unsafe.Pointer(steps)))<<20) * 0x9e3779b97f4a7c15
	return &f.memo[mixed>>(64-memoBits)]
}

// recall returns the entry for steps into the map at an address, or nil.
func (f *Finder) recall(in *byte, steps *step) *memoEntry {
	memo := f.memoOf(in, steps)
	for i := range memo {
		if entry := &memo[i]; entry.in == in && entry.steps == steps {
			return entry
		}
	}
	return nil
}

// Get returns the value at path inside a map.
func (v Value) Get(path Path) Value { return v.at(path.steps) }

func (v Value) at(steps []step) Value {
	if len(steps) == 0 || v == nil {
		return v
	}
	for n, key := range steps[0].keys {
		if found := v.Key(key).at(steps[n+1:]); found != nil {
			return found
		}
	}
	return nil
}
