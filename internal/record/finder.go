package record

import "unsafe"

// Finder looks up paths and remembers, by address, what it found inside nested maps.
// The zero Finder is ready. It serves one goroutine and must not outlive the batch it looked into,
// whose addresses the next chunk reuses.
type Finder struct {
	memo [1 << memoBits][ways]struct {
		in    *byte
		steps *step
		found Value
	}
}

const memoBits = 7

// ways is how many entries with one hash a table holds, the newest first. With just one, pods that
// collide, as the containers of a pod always do, would push each other out on every record.
const ways = 4

var emptyMap = Value{0x80}

// Get returns the value at path.
func (f *Finder) Get(view *View, path Path) Value {
	if len(path.steps) == 0 {
		return nil
	}
	// Not inObject, whose index for wide records is built on demand and so cannot be shared.
	for n, key := range path.steps[0].keys {
		if i := search(view.root.fields, key); i >= 0 {
			if found := f.inField(&view.root.fields[i], path.steps[n+1:], false); found != nil {
				return found
			}
		}
	}
	return nil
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
			if found = f.inField(field, steps[n+1:], kindOnly); found != nil {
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
