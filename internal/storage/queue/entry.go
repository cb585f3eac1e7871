package queue

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/klauspost/compress/s2"
)

const (
	// FrameSize is the Size that a frame should keep to, unless one record is larger.
	FrameSize = 1 << 20
	// longestPartition bounds a partition's name. Longer names with one beginning share a partition.
	longestPartition = 1024
)

// Frame is some records of one partition. The queue does not look into Data, but it joins
// neighbouring frames, so two of them laid end to end must read as one.
type Frame struct {
	Partition string
	Records   int
	// Size is what the records take once they are written out, and at least the length of Data.
	// Frames and writes are bounded by it.
	Size int
	Data []byte // best from GetBuffer
}

// Entry is a frame in a queue. Only whoever has taken it may use it.
type Entry struct {
	Partition string
	Records   int
	Size      int // see Frame
	// Tries is the taker's own. It is not stored, and entries that differ in it are never joined.
	Tries Tries

	position  position
	queuedAt  int64 // Unix nanoseconds
	rewritten bool  // it replaces other frames, so its chunk can no longer be aborted
	gone      bool

	cache  []byte // the data, while the sender keeps up
	packed []byte // the compressed data, unless it is on disk

	segment        *segment // nil unless it is on disk
	offset, length int64

	charged charge
}

// Tries is what became of the writes of an entry so far.
type Tries struct {
	Failed   bool
	Refusals int32
}

// position orders the frames of a partition, also after a restart.
type position struct {
	chunk uint64
	part  uint32
}

func newEntry(frame Frame, at position, queuedAt int64) *Entry {
	return &Entry{
		Partition: frame.Partition[:min(len(frame.Partition), longestPartition)],
		Records:   frame.Records, Size: max(frame.Size, len(frame.Data)),
		position: at, queuedAt: queuedAt, cache: frame.Data,
	}
}

// QueuedAt returns when the entry's first record was queued.
func (e *Entry) QueuedAt() time.Time { return time.Unix(0, e.queuedAt) }

func (e *Entry) compress() {
	if e.packed == nil {
		e.packed = s2.EncodeSnappy(GetBuffer(s2.MaxEncodedLen(len(e.cache))), e.cache)
	}
}

// shrink moves the compressed data, which is to stay in memory, out of its far larger buffer.
func (e *Entry) shrink() {
	if cap(e.packed) > len(e.packed)+len(e.packed)/4 {
		buffer := e.packed
		e.packed = bytes.Clone(buffer)
		PutBuffer(buffer)
	}
}

func (e *Entry) dropCache() {
	PutBuffer(e.cache)
	e.cache = nil
}

// ErrDamaged is wrapped by Read's error when the frame can never be read.
var ErrDamaged = errors.New("damaged")

// Read returns the data of a taken entry, which stays valid while the entry is taken.
// After ErrDamaged, the caller gives the entry to SetAside.
func (q *Queue) Read(e *Entry) ([]byte, error) {
	q.mu.Lock()
	cache := e.cache
	// The compressed data is copied, since a save may free it while the lock is not held.
	var stored Entry
	if cache == nil {
		stored = Entry{Size: e.Size, packed: bytes.Clone(e.packed), segment: e.segment, offset: e.offset, length: e.length}
	}
	q.mu.Unlock()
	if cache != nil {
		return cache, nil
	}
	data, err := stored.decompress()
	if err != nil {
		return nil, err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.closed {
		e.cache = data
		q.recharge(e)
	}
	return data, nil
}

// Abandon returns entries whose taker may go on reading their data for ever, as a hung write does.
func (q *Queue) Abandon(entries []*Entry) {
	q.mu.Lock()
	for _, e := range entries {
		e.cache = bytes.Clone(e.cache)
		q.recharge(e)
	}
	q.mu.Unlock()
	q.Return(entries)
}

// SetAside removes a taken entry that cannot be read, and keeps its bytes in the folder "damaged".
func (q *Queue) SetAside(e *Entry, cause error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e.segment != nil {
		cause = e.segment.keepAside(e.offset, e.length, cause)
	}
	q.options.OnDamage(cause, e.Records)
	q.remove([]*Entry{e})
}

// evict frees the uncompressed data of an entry that will have to wait.
func (q *Queue) evict(e *Entry) {
	if e.cache == nil {
		return
	}
	if e.segment == nil {
		e.compress()
		e.shrink()
	}
	e.dropCache()
	q.recharge(e)
}

// decompress returns the data in a new buffer.
func (e *Entry) decompress() ([]byte, error) {
	packed := e.packed
	if packed == nil {
		buffer, payload, err := e.segment.readPayload(e.offset, e.length)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		if err != nil {
			return nil, err
		}
		defer PutBuffer(buffer)
		packed = payload
	}
	size, err := s2.DecodedLen(packed)
	if err != nil || size > e.Size {
		return nil, fmt.Errorf("%w: the frame is larger than it states", ErrDamaged)
	}
	data, err := s2.Decode(GetBuffer(size), packed)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return data, nil
}
