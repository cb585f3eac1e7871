package queue

import (
	"slices"
	"time"
)

const (
	// cacheLifetime is how long a frame waits uncompressed for its sender.
	cacheLifetime = time.Second
	// idleLifetime is how long a segment stays open with nothing left in it.
	idleLifetime = 5 * time.Second
	// crowded is the number of small frames in a row that are worth joining. That bounds the index
	// of a backlog of tiny chunks, and they compress far better together.
	crowded = 16
	// tidyTime bounds one call of Tidy, during which the queue is locked.
	tidyTime = 25 * time.Millisecond
)

// Tidy does the upkeep of a queue with a backlog, and should be called about once a second. It
// reports whether another call will be needed even if nothing more is appended.
func (q *Queue) Tidy() (again bool) {
	deadline := time.Now().Add(tidyTime)
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.loaded || q.closed {
		return !q.closed
	}
	q.save(false)
	stale := time.Now().Add(-cacheLifetime).UnixNano()
	for _, p := range q.partitions {
		for _, e := range p.entries {
			if e.queuedAt < stale {
				q.evict(e)
			}
		}
	}
	for _, p := range q.partitions {
		q.compact(p, stale, deadline)
	}
	if !q.OnDisk() {
		return q.records > 0
	}
	if q.log.active != nil && q.log.active.frames == 0 && time.Since(q.log.lastWrite) > idleLifetime {
		q.log.seal()
	}
	if err := q.log.trimAll(); err != nil {
		q.options.OnError(err)
	}
	return q.records > 0 || len(q.log.segments) > 0
}

// compact rewrites those runs of a partition's entries that are many and small, or that keep mostly
// removed segments on the disk.
func (q *Queue) compact(p *partition, stale int64, deadline time.Time) {
	for start := 0; start < len(p.entries) && len(q.unsaved) == 0 && time.Now().Before(deadline); start++ {
		if p.entries[start].queuedAt >= stale {
			return // these are about to be sent
		}
		run := joinable(p.entries[start:])
		if len(run) < crowded && !slices.ContainsFunc(run, q.pinsSegment) {
			start += len(run) - 1
			continue
		}
		frame, ok := join(run)
		if !ok {
			start += len(run) - 1 // the sender finds the cause, and deals with it
			continue
		}
		joined := q.replace(slices.Clone(run), []Frame{frame})[0]
		delete(q.taken, joined)
		p.entries = slices.Replace(p.entries, start, start+len(run), joined)
	}
}

// joinable returns the first entries that may become one frame, which is at least one. A frame that
// is large already is left alone, or a growing backlog would rewrite it again and again.
func joinable(entries []*Entry) []*Entry {
	const largest = 2 * FrameSize / crowded
	count, size := 1, entries[0].Size
	for _, e := range entries[1:] {
		large := entries[0].Size > largest || e.Size > largest
		if large || size+e.Size > FrameSize || e.Tries != entries[0].Tries {
			break
		}
		count++
		size += e.Size
	}
	return entries[:count]
}

// pinsSegment reports whether moving the entry would help to free disk space that is needed.
func (q *Queue) pinsSegment(e *Entry) bool {
	s := e.segment
	if s == nil || s == q.log.active {
		return false
	}
	dead := q.log.bytes - q.bytes
	return dead > min(q.deadAllowance()/2, max(q.bytes, 4*q.segmentSize())) && s.bytes < s.size*3/4
}

func join(run []*Entry) (Frame, bool) {
	size := 0
	for _, e := range run {
		size += e.Size
	}
	frame := Frame{Partition: run[0].Partition, Size: size, Data: GetBuffer(size)}
	for _, e := range run {
		frame.Records += e.Records
		if e.cache != nil {
			frame.Data = append(frame.Data, e.cache...)
			continue
		}
		data, err := e.decompress()
		if err != nil {
			return Frame{}, false
		}
		frame.Data = append(frame.Data, data...)
		PutBuffer(data)
	}
	return frame, true
}
