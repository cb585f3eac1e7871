package queue

import (
	"fmt"
	"time"

	"sluice/internal/storage/disk"
)

// Stats describe a whole queue, taken entries included.
type Stats struct {
	Records int
	Bytes   int64     // as stored
	Limit   int64     // on disk, or of the memory that it shares
	Oldest  time.Time // zero if the queue is empty
}

// Stats returns the queue's size. Until Load has run, it knows only the bytes of what was stored.
func (q *Queue) Stats() Stats {
	q.mu.Lock()
	defer q.mu.Unlock()
	stats := Stats{Records: q.records, Bytes: q.bytes, Limit: q.options.Memory.Limit()}
	if q.OnDisk() {
		stats.Limit = q.options.Limit
		stats.Bytes += q.log.unloadedBytes
	}
	consider := func(e *Entry) {
		if stats.Oldest.IsZero() || e.QueuedAt().Before(stats.Oldest) {
			stats.Oldest = e.QueuedAt()
		}
	}
	for _, p := range q.partitions {
		consider(p.entries[0])
	}
	for e := range q.taken {
		consider(e)
	}
	return stats
}

// Waiting describes the entries of one partition that are not taken.
type Waiting struct {
	Partition string
	Size      int64 // see Frame
	FirstSize int64 // of the first entry
	Since     time.Time
}

// AppendWaiting appends each partition that has something to take, in no order.
func (q *Queue) AppendWaiting(dst []Waiting) []Waiting {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.loaded {
		return dst
	}
	for name, p := range q.partitions {
		dst = append(dst, Waiting{name, p.size, int64(p.entries[0].Size), p.entries[0].QueuedAt()})
	}
	return dst
}

// Empty reports whether the queue holds nothing, whether waiting, taken or still to be loaded.
func (q *Queue) Empty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.records == 0 && (!q.OnDisk() || q.log.unloadedBytes == 0)
}

// Saved reports whether everything appended so far is as safe as the queue can make it, or removed.
func (q *Queue) Saved() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.unsaved) == 0
}

// smallestIndex is the memory that a queue on disk may always use, however low hold_limit is.
const smallestIndex = 4 << 20

// Full returns the reason why the queue should not grow, or nil.
func (q *Queue) Full() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	// The last quarter is kept for the writes, and for queues that hold little.
	budget := q.options.Memory
	own := q.memory
	if q.OnDisk() {
		own -= q.cached + smallestIndex
	}
	if own > 0 && budget.Free() <= 0 || own > budget.Limit()/16 && budget.Free() <= budget.Limit()/4 {
		return fmt.Errorf("hold_limit (%d bytes) is reached", budget.Limit())
	}
	if !q.OnDisk() {
		return nil
	}
	if len(q.unsaved) > 0 {
		return q.log.lastError
	}
	// Removed frames take up space until their segment goes, so some is allowed for them.
	live := q.bytes + q.log.unloadedBytes
	if max(q.log.bytes, live+q.deadAllowance()) >= q.options.Limit {
		return fmt.Errorf("queue_limit (%d bytes) is reached", q.options.Limit)
	}
	return disk.CheckRoom(q.options.Dir, q.diskMargin())
}

// CanMakeRoom reports whether dropping frames would let a full queue take new ones.
func (q *Queue) CanMakeRoom() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.OnDisk() {
		return true
	}
	_, room := disk.Space(q.options.Dir)
	return q.loaded && len(q.unsaved) == 0 && room > q.diskMargin()-q.log.bytes
}

// diskMargin is about what a chunk takes.
func (q *Queue) diskMargin() int64 { return min(2*FrameSize, q.log.diskSize/32) }

func (q *Queue) deadAllowance() int64 { return min(q.options.Limit, q.log.diskSize) / 16 }

func (q *Queue) segmentSize() int64 {
	return min(max(min(q.options.Limit, q.log.diskSize)/64, 4<<10), 8<<20)
}
