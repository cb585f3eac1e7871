// Package queue keeps frames of records, in memory or on disk, until each is removed.
//
// Frames belong to partitions. Each partition is first in, first out, and they drain independently.
// The order lives in an index in memory (this file), and on disk the frames of all partitions share
// one log (log.go). docs/formats.md describes the files.
package queue

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// Options configure a queue.
type Options struct {
	// Dir is the queue's folder. Without one, the queue is in memory.
	Dir string
	// Limit bounds the bytes on disk.
	Limit int64
	// Sync makes what is saved survive a power cut.
	Sync bool
	// Memory is charged for all that the queue keeps in memory.
	Memory *Budget
	// Aborted reports whether the append of a chunk was cut off by a crash. Its frames are then
	// discarded, since Fluent Bit brings the chunk back. It may be nil.
	Aborted func(chunk uint64) bool
	// Urgent reports whether frames must be saved even in the disk's reserve. It may be nil.
	Urgent func() bool
	// OnDamage is told of each unreadable frame, with its number of records if that is known.
	// OnError is told of failures of the disk. Both run under the queue's lock, and may be nil.
	OnDamage func(cause error, records int)
	OnError  func(cause error)
}

// Queue is safe for concurrent use.
type Queue struct {
	options Options

	mu         sync.Mutex
	partitions map[string]*partition // those with waiting entries
	taken      map[*Entry]struct{}
	records    int
	bytes      int64 // of the frames, as stored
	memory     int64 // charged to the budget
	cached     int64 // the part of memory that is uncompressed frames
	loaded     bool
	closed     bool

	log *log // nil in memory
	// unsaved are the entries that the disk has not taken yet. superseded are entries that those
	// replace, and which stay on disk until then.
	unsaved, superseded []*Entry
}

// partition holds the entries that wait, oldest first.
type partition struct {
	entries []*Entry
	size    int64 // see Frame
}

// Open returns the queue that options describe. On disk, it takes the folder's lock. The queue
// accepts frames at once, and gives out none before Load has run.
func Open(options Options) (*Queue, error) {
	if options.OnDamage == nil {
		options.OnDamage = func(error, int) {}
	}
	if options.OnError == nil {
		options.OnError = func(error) {}
	}
	q := &Queue{options: options, partitions: map[string]*partition{}, taken: map[*Entry]struct{}{}}
	if options.Dir == "" {
		return q, nil
	}
	var err error
	q.log, err = openLog(options.Dir, options.Sync)
	if err != nil {
		return nil, err
	}
	return q, nil
}

// OnDisk reports whether the queue outlives the process.
func (q *Queue) OnDisk() bool { return q.log != nil }

// SetLimit changes Options.Limit.
func (q *Queue) SetLimit(limit int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.options.Limit = limit
}

// Append adds one chunk's frames, whatever the limits: the caller asks Full first. It takes over
// their Data. The entries count as taken until Publish, so that nothing is sent of a chunk that a
// crash could still abort. If the disk does not take them, they stay in memory; see Saved.
func (q *Queue) Append(chunk uint64, frames []Frame) []*Entry {
	now := time.Now().UnixNano()
	entries := make([]*Entry, len(frames))
	cache := q.hasCacheRoom()
	for i, frame := range frames {
		entries[i] = newEntry(frame, position{chunk, uint32(i)}, now)
		if q.OnDisk() || !cache {
			entries[i].compress()
		}
		if !cache {
			entries[i].dropCache()
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range entries {
		q.add(e)
	}
	q.save(false)
	return entries
}

// Publish puts taken entries at the end of their partitions. It reports whether that gave a
// partition its first entry, or brought it to batchSize: only then need a sender look again.
func (q *Queue) Publish(entries []*Entry, batchSize int64) (notable bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range entries {
		p := q.putLast(e)
		before := p.size - int64(e.Size)
		notable = notable || len(p.entries) == 1 || before < batchSize && p.size >= batchSize
	}
	return notable
}

// putLast puts a taken entry at the end of its partition, which it returns.
func (q *Queue) putLast(e *Entry) *partition {
	p := q.partition(e.Partition)
	p.entries = append(p.entries, e)
	p.size += int64(e.Size)
	delete(q.taken, e)
	return p
}

// Take removes a partition's first entries from its line, up to that Size but at
// least one. Each must later be given to Remove, Return, Publish or Replace.
func (q *Queue) Take(name string, size int64) []*Entry {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.loaded {
		return nil
	}
	return q.take(name, size)
}

func (q *Queue) take(name string, size int64) []*Entry {
	p := q.partitions[name]
	if p == nil {
		return nil
	}
	count, total := 1, int64(p.entries[0].Size)
	for count < len(p.entries) && total+int64(p.entries[count].Size) <= size {
		total += int64(p.entries[count].Size)
		count++
	}
	entries := slices.Clone(p.entries[:count])
	clear(p.entries[:count])
	p.entries = p.entries[count:]
	p.size -= total
	if len(p.entries) == 0 {
		delete(q.partitions, name)
	}
	for _, e := range entries {
		q.taken[e] = struct{}{}
	}
	return entries
}

// Return puts taken entries of one partition back where they were.
func (q *Queue) Return(entries []*Entry) {
	if len(entries) == 0 {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	slices.SortStableFunc(entries, byPosition)
	p := q.partition(entries[0].Partition)
	// Older entries are there if they were taken earlier and returned first.
	at := 0
	for at < len(p.entries) && byPosition(p.entries[at], entries[0]) < 0 {
		at++
	}
	p.entries = slices.Insert(p.entries, at, entries...)
	for _, e := range entries {
		p.size += int64(e.Size)
		delete(q.taken, e)
		q.evict(e)
	}
}

// Remove ends the life of taken entries.
func (q *Queue) Remove(entries []*Entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.remove(entries)
}

func (q *Queue) remove(entries []*Entry) {
	for _, e := range entries {
		q.forget(e)
	}
	q.erase(entries)
}

// Replace swaps a taken entry for frames that hold some of its records, and returns their entries,
// which are taken. A crash leaves either the old entry or the new ones.
func (q *Queue) Replace(old *Entry, frames []Frame) []*Entry {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.replace([]*Entry{old}, frames)
}

func (q *Queue) replace(old []*Entry, frames []Frame) []*Entry {
	entries := make([]*Entry, len(frames))
	for i, frame := range frames {
		e := newEntry(frame, old[0].position, old[0].queuedAt)
		e.rewritten, e.Tries = true, old[0].Tries
		e.compress()
		e.dropCache()
		q.add(e)
		entries[i] = e
	}
	for _, e := range old {
		q.forget(e)
	}
	q.superseded = append(q.superseded, old...)
	// This may use the disk's reserve, since it frees as much as it takes.
	q.save(true)
	return entries
}

// TakeOldest takes the oldest entry that nobody has taken, or returns nil.
func (q *Queue) TakeOldest() *Entry {
	q.mu.Lock()
	defer q.mu.Unlock()
	var oldest *Entry
	for _, p := range q.partitions {
		if oldest == nil || byPosition(p.entries[0], oldest) < 0 {
			oldest = p.entries[0]
		}
	}
	if oldest == nil || !q.loaded {
		return nil
	}
	return q.take(oldest.Partition, 0)[0]
}

// Adopt moves everything that waits in another queue, which is in memory and no longer in use, to this one.
func (q *Queue) Adopt(other *Queue) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for name, p := range other.partitions {
		for _, e := range other.take(name, p.size) {
			e.compress()
			packed := e.packed
			other.forget(e)
			e.packed, e.rewritten, e.gone = packed, true, false
			q.add(e)
			q.putLast(e)
		}
	}
	q.save(true)
}

// Close saves what it can, and frees the folder and its part of the budget. It returns the number of records that are only in
// memory. No entry may be taken. A queue in memory keeps its entries, for Adopt.
func (q *Queue) Close() (unsavedRecords int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.options.Memory.Add(-q.memory)
	q.options.Memory = NewBudget(q.options.Memory.Limit())
	if !q.OnDisk() {
		return q.records
	}
	q.save(true)
	for _, e := range q.unsaved {
		unsavedRecords += e.Records
	}
	q.log.close()
	return unsavedRecords
}

func (q *Queue) partition(name string) *partition {
	p := q.partitions[name]
	if p == nil {
		p = new(partition)
		q.partitions[name] = p
	}
	return p
}

// add starts to account for a new entry, which is taken.
func (q *Queue) add(e *Entry) {
	q.taken[e] = struct{}{}
	q.records += e.Records
	if !q.OnDisk() {
		e.shrink()
	} else if e.segment == nil {
		q.unsaved = append(q.unsaved, e)
	}
	q.recharge(e)
}

// forget undoes add, and frees the entry's memory. Its frame stays on disk.
func (q *Queue) forget(e *Entry) {
	delete(q.taken, e)
	q.records -= e.Records
	e.dropCache()
	e.packed, e.gone = nil, true
	q.recharge(e)
	if e.segment == nil {
		q.unsaved = slices.DeleteFunc(q.unsaved, func(other *Entry) bool { return other == e })
	}
}

func byPosition(a, b *Entry) int {
	return cmp.Or(cmp.Compare(a.position.chunk, b.position.chunk), cmp.Compare(a.position.part, b.position.part))
}
