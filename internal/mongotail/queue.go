package mongotail

import (
	"context"
	"sync"
	"time"
)

const (
	// pieceSize keeps Fluent Bit's chunks near their usual 2 MB: it never splits what it is given
	// at once, and receivers refuse much larger ones.
	pieceSize = 512 << 10
	// readAhead is how much is read before Fluent Bit asks for it.
	readAhead = 8 << 20
)

// piece is a run of entries, perhaps of none, and the position after it.
type piece struct {
	entries []byte
	count   int64
	after   position
}

// queue carries entries from the reading goroutine to the host's thread, and holds the reader back.
type queue struct {
	mu     sync.Mutex
	pieces []*piece
	size   int

	added, removed chan struct{}
}

func newQueue() *queue {
	return &queue{added: make(chan struct{}, 1), removed: make(chan struct{}, 1)}
}

// add copies in an entry, or only a position if entry is nil. It waits while the queue is full.
func (q *queue) add(ctx context.Context, entry []byte, after position) error {
	for !q.tryAdd(entry, after) {
		select {
		case <-q.removed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	nudge(q.added)
	return nil
}

func (q *queue) tryAdd(entry []byte, after position) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.size >= readAhead {
		return false
	}
	if len(q.pieces) == 0 {
		q.pieces = append(q.pieces, &piece{})
	} else if len(q.pieces[len(q.pieces)-1].entries)+len(entry) > pieceSize {
		q.pieces = append(q.pieces, &piece{entries: make([]byte, 0, pieceSize)})
	}
	last := q.pieces[len(q.pieces)-1]
	last.entries, last.after = append(last.entries, entry...), after
	q.size += len(entry)
	if entry != nil {
		last.count++
	}
	return true
}

// full reports whether the reader is being held back.
func (q *queue) full() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.size >= readAhead
}

// take removes the oldest piece, or returns nil. It first waits up to patience for a whole one.
func (q *queue) take(patience time.Duration) *piece {
	for timeUp := time.After(patience); ; {
		if p := q.takeOfAtLeast(2); p != nil {
			return p
		}
		select {
		case <-q.added:
		case <-timeUp:
			return q.takeOfAtLeast(1)
		}
	}
}

func (q *queue) takeOfAtLeast(count int) *piece {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.pieces) < count {
		return nil
	}
	first := q.pieces[0]
	q.pieces[0], q.pieces = nil, q.pieces[1:]
	q.size -= len(first.entries)
	nudge(q.removed)
	return first
}

// nudge wakes whoever waits on a channel with room for one, now or later.
func nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
