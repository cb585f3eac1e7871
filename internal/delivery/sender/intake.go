package sender

import (
	"time"

	"sluice/internal/storage/queue"
)

// roomWait is the longest that a flush waits for a full queue that is draining. Fluent Bit would
// take seconds to bring a refused chunk back.
const roomWait = 250 * time.Millisecond

// MustRefuse reports whether a chunk would have to wait in a full queue. An empty queue always takes
// one, so that an output that works is never cut off by another's use of the disk or the memory.
func (s *Sender) MustRefuse(t *Target) bool {
	if s.queue.Empty() {
		return false
	}
	return s.queue.Full() != nil && (!t.DropOldest || !s.queue.CanMakeRoom())
}

// AwaitRoom gives a full queue a moment to drain, and reports whether it can now take a chunk.
func (s *Sender) AwaitRoom(t *Target, limit time.Duration) bool {
	hasRoom := s.awaitDraining(limit, func() bool { return !s.MustRefuse(t) })
	if hasRoom {
		return true
	}
	if cause := s.queue.Full(); cause != nil {
		s.fullLog.Fail(cause)
	}
	return false
}

// awaitDraining waits a moment for hasRoom, and returns its last answer. It does not wait for an output
// that fails and has no secondary, nor twice in vain.
func (s *Sender) awaitDraining(limit time.Duration, hasRoom func() bool) bool {
	s.locked(func() {
		if s.waitFailed || s.failing() && len(s.chain) == 1 {
			limit = 0
		}
	})
	found := s.await(min(limit, roomWait), hasRoom)
	if !found {
		s.locked(func() { s.waitFailed = true })
	}
	return found
}

// Append adds a chunk's frames to the queue. They are sent only after Publish.
func (s *Sender) Append(t *Target, chunk uint64, frames []queue.Frame) []*queue.Entry {
	if t.DropOldest {
		s.dropWhileFull()
	}
	for _, frame := range frames {
		s.metrics.enter(frame.Records)
	}
	return s.queue.Append(chunk, frames)
}

func (s *Sender) dropWhileFull() {
	// An output that works, or a secondary, is given a moment to make room without a loss.
	full := func() bool { return s.queue.Full() != nil && !s.queue.Empty() && s.queue.CanMakeRoom() }
	if !full() {
		return
	}
	hasRoom := s.awaitDraining(roomWait, func() bool { return !full() })
	if hasRoom {
		return
	}
	for cause := s.queue.Full(); cause != nil; cause = s.queue.Full() {
		records, ok := s.dropOldest()
		if !ok {
			return
		}
		s.metrics.drop(s.metrics.overflowed, records)
		s.dropLog.Fail(cause, "records", records)
	}
}

// Publish lets the frames that Append returned be sent.
func (s *Sender) Publish(entries []*queue.Entry) {
	notable := s.queue.Publish(entries, batchSize)
	s.locked(func() {
		s.keepTidy()
		if notable {
			s.schedule()
		}
	})
}

// AwaitSaved waits up to limit until the queue has nothing that its disk did not take, or the output fails.
func (s *Sender) AwaitSaved(limit time.Duration) {
	s.await(limit, func() bool { return s.queue.Saved() || s.failing() })
}
