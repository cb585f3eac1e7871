package throttle

// maxBuckets bounds a throttle's memory, at about 24 MiB.
const maxBuckets = 200_000

// table holds buckets in the order of their use. A full one hands the least recently used entry to
// the new group, so a flood of groups makes no garbage. The zero table is ready.
type table struct {
	slots          []*entry // chains by hash; the length is a power of two
	newest, oldest *entry
	count          int
}

type entry struct {
	key                groupKey
	next, newer, older *entry
	expires            int64 // on the arrival clock; after that the bucket has nothing to tell
	bucket
}

func (t *table) slot(key groupKey) **entry { return &t.slots[key[0]&uint64(len(t.slots)-1)] }

// find returns the entry under key, or nil.
func (t *table) find(key groupKey) *entry {
	if t.count == 0 {
		return nil
	}
	e := *t.slot(key)
	for e != nil && e.key != key {
		e = e.next
	}
	return e
}

// use returns the entry under key, which it adds if need be, as the most recently used.
// The entry is the key's until the next call.
func (t *table) use(key groupKey) *entry {
	if t.newest != nil && t.newest.key == key {
		return t.newest
	}
	e := t.find(key)
	if e != nil {
		t.unlink(e)
	} else {
		e = t.add(key)
	}
	e.newer, e.older = nil, t.newest
	if t.newest != nil {
		t.newest.newer = e
	} else {
		t.oldest = e
	}
	t.newest = e
	return e
}

func (t *table) add(key groupKey) (e *entry) {
	if t.count == maxBuckets {
		e = t.oldest
		t.remove(e)
	} else {
		e = new(entry)
	}
	if t.count == len(t.slots) {
		t.slots = make([]*entry, max(64, 2*len(t.slots)))
		for held := t.newest; held != nil; held = held.older {
			t.chain(held)
		}
	}
	*e = entry{key: key}
	t.chain(e)
	t.count++
	return e
}

func (t *table) chain(e *entry) {
	slot := t.slot(e.key)
	e.next, *slot = *slot, e
}

func (t *table) remove(e *entry) {
	link := t.slot(e.key)
	for *link != e {
		link = &(*link).next
	}
	*link = e.next
	t.unlink(e)
	t.count--
}

// unlink takes e out of the order of use.
func (t *table) unlink(e *entry) {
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
func (t *table) expire(now int64) {
	for t.oldest != nil && t.oldest.expires < now {
		t.remove(t.oldest)
	}
	if t.count == 0 {
		t.slots = nil
	}
}
