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
	memo [1 << memoBits][ways]struct {
		in    *byte
		steps *step
		found Value
	}
	tags [ways]struct {
		tag   Tag
		steps *step
		value Value
	}
	latestField int // where the last search ended
}

const memoBits = 7

// ways is how many entries with one hash a table holds, the newest first. With just one, pods that
// collide, as the containers of a pod always do, would push each other out on every record.
const ways = 4

var emptyMap = Value{0x80}

// Get returns the value at path, as Record.Get does. An output uses GetWithTag.
func (f *Finder) Get(view *View, path Path) Value {
	switch {
	case path.kind == toField:
	case path.IsTag():
		return f.tagValue(view.Source.Tag(), path)
	case view.Source.NamesContainer():
		n := path.kind - toNamespaceName
		return view.Source.containerName(n, f.inView(view, nestedNames[n]))
	}
	return f.inView(view, path.steps)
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

func (f *Finder) inView(view *View, steps []step) Value {
	if len(steps) == 0 {
		return nil
	}
	// A wide record has no index here: it could not be shared, and would cost as much as 30 searches.
	for n, key := range steps[0].keys {
		var found Value
		if i := f.search(view.root.fields, key); i >= 0 {
			found = f.inField(&view.root.fields[i], steps[n+1:], false)
		} else if view.inOutline() && n == len(steps)-1 {
			found = view.inOutlineItself(key)
		}
		if found != nil {
			return found
		}
	}
	return nil
}

// search finds a key among sealed fields. Most look-ups are for one key, which most records have in one place.
func (f *Finder) search(fields []Field, key []byte) int {
	if i := f.latestField; i < len(fields) && bytes.Equal(fields[i].Key, key) {
		return i
	}
	i := search(fields, key)
	if i >= 0 {
		f.latestField = i
	}
	return i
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
	mixed := (uint64(uintptr(unsafe.Pointer(in))) ^ uint64(uintptr(unsafe.Pointer(&steps[0])))<<20) * 0x9e3779b97f4a7c15
	memo := &f.memo[mixed>>(64-memoBits)]
	for i := range memo {
		if memo[i].in == in && memo[i].steps == &steps[0] {
			return memo[i].found
		}
	}
	copy(memo[1:], memo[:])
	memo[0].in, memo[0].steps, memo[0].found = in, &steps[0], field.Value.at(steps)
	return memo[0].found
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
