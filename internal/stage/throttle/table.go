package throttle

// table is a hash table that forgets its least recently used entries. A library's LRU would keep a
// map and a list beside the values. Here one allocation holds all three, and a full table hands its
// oldest entry to the new key, so a flood of groups makes no garbage.
type table[V any] struct {
	limit          int
	slots          []*entry[V] // chains by hash; the length is a power of two
	newest, oldest *entry[V]
	count          int
	base           *table[V] // of an overlay: where values that it lacks are copied from
}

type entry[V any] struct {
	key                groupKey
	next, newer, older *entry[V]
	expires            int64 // Unix nanoseconds
	value              V
}

// overlay returns a table that starts with t's values, and whose changes leave t alone.
func (t *table[V]) overlay() table[V] { return table[V]{limit: t.limit, base: t} }

func (t *table[V]) slot(key groupKey) **entry[V] { return &t.slots[key[0]&uint64(len(t.slots)-1)] }

// find returns the entry under key for reading, or nil.
func (t *table[V]) find(key groupKey) *entry[V] {
	e := t.findOwn(key)
	if e == nil && t.base != nil {
		return t.base.findOwn(key)
	}
	return e
}

func (t *table[V]) findOwn(key groupKey) *entry[V] {
	if t.count == 0 {
		return nil
	}
	e := *t.slot(key)
	for e != nil && e.key != key {
		e = e.next
	}
	return e
}

// use returns the value under key, which it adds if need be, and makes it the most recently used.
// The value is the key's until the next call.
func (t *table[V]) use(key groupKey, expires int64) *V {
	e := t.newest
	if e == nil || e.key != key {
		e = t.findOwn(key)
		if e == nil {
			e = t.add(key)
		} else {
			t.unlink(e)
		}
		t.linkAsNewest(e)
	}
	e.expires = expires
	return &e.value
}

func (t *table[V]) add(key groupKey) *entry[V] {
	e := t.oldest
	if t.count == t.limit {
		t.remove(e)
	} else {
		e = new(entry[V])
	}
	if t.count == len(t.slots) {
		t.slots = make([]*entry[V], max(64, 2*len(t.slots)))
		for held := t.newest; held != nil; held = held.older {
			t.chain(held)
		}
	}
	*e = entry[V]{key: key}
	if t.base != nil {
		if original := t.base.findOwn(key); original != nil {
			e.value = original.value
		}
	}
	t.chain(e)
	t.count++
	return e
}

func (t *table[V]) chain(e *entry[V]) {
	slot := t.slot(e.key)
	e.next = *slot
	*slot = e
}

func (t *table[V]) remove(e *entry[V]) {
	link := t.slot(e.key)
	for *link != e {
		link = &(*link).next
	}
	*link = e.next
	t.unlink(e)
	t.count--
}

func (t *table[V]) linkAsNewest(e *entry[V]) {
	e.newer = nil
	e.older = t.newest
	if t.newest != nil {
		t.newest.newer = e
	} else {
		t.oldest = e
	}
	t.newest = e
}

// unlink takes e out of the order of use.
func (t *table[V]) unlink(e *entry[V]) {
	if e.newer != nil {
		e.newer.older = e.older
	} else {
		t.newest = e.older
	}
	if e.older != nil {
		e.older.newer = e.newer
	} else {
		t.oldest = e.newer
	}
}

// expire frees the least recently used entries, up to the first that is still needed.
func (t *table[V]) expire(now int64) {
	for t.oldest != nil && t.oldest.expires < now {
		t.remove(t.oldest)
	}
	if t.count == 0 {
		t.slots = nil
	}
}
