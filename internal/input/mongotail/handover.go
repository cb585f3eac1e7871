package mongotail

import (
	"errors"
	"time"
)

const (
	// A poll that finds a backlog goes on taking what the reader brings, within these two times.
	pollDuration = 700 * time.Millisecond
	readerWait   = 200 * time.Millisecond
	// engineDelay is how long after the last append a poll waits for the count, rather than lose its
	// turn. Fluent Bit empties its ring every 250 ms.
	engineDelay   = 400 * time.Millisecond
	countInterval = 20 * time.Millisecond
)

// Host is Fluent Bit, as one input sees it. It is called only from within the Input's methods.
type Host interface {
	// Append queues count chunk entries for the engine. It keeps no reference to them.
	Append(entries []byte, count int64) error
	// Taken returns how many of all the entries appended have left that queue. hidesDrops is set if the
	// count may leave out entries that the input's own processors dropped.
	Taken() (count int64, hidesDrops bool)
	// Room returns the bytes that are free where the input's chunks are stored.
	Room() int64
}

// Poll hands what has been read to the host. It is called once a second.
func (in *Input) Poll() {
	if in.paused {
		return
	}
	in.tracker.polls++
	result := in.checkRound()
	in.saver.offer(in.tracker.takeDue())
	switch result {
	case roundWaiting:
		return
	case roundFailed:
		in.storageLog.Fail(errors.New("it did not count them, or its disk was full"))
		return
	case roundAssumed:
		in.uncountedLog.Fail(errors.New("the count stood still"), "seconds", stallPolls)
	case roundConfirmed:
	}
	in.appendRound()
}

func (in *Input) hostState() hostState {
	// The count comes first, so that the room is seen after the writes that it covers.
	taken, hidesDrops := in.host.Taken()
	return hostState{taken: taken, hidesDrops: hidesDrops, room: in.host.Room()}
}

func (in *Input) checkRound() outcome {
	for {
		result := in.tracker.check(in.hostState())
		if result != roundWaiting || time.Since(in.appendedAt) >= engineDelay {
			return result
		}
		time.Sleep(countInterval)
	}
}

// appendRound begins a round with as many batches as poll_size and the host's storage allow.
func (in *Input) appendRound() {
	t := &in.tracker
	host := in.hostState()
	deadline := time.Now().Add(pollDuration)
	var wait time.Duration
	if in.buffer.full() {
		wait = readerWait
	}
	for t.roundSize < int64(in.settings.PollSize) && time.Now().Before(deadline) {
		if len(t.unsent) == 0 {
			next := in.buffer.take(min(wait, time.Until(deadline)))
			if next == nil {
				return
			}
			t.unsent = append(t.unsent, next)
		}
		if err := in.append(t.unsent[0], host.room); err != nil {
			if len(t.round) == 0 {
				in.storageLog.Fail(err)
			}
			return
		}
		t.add(t.unsent[0], host.taken)
		t.unsent[0] = nil
		t.unsent = t.unsent[1:]
		if t.repeating {
			return
		}
		in.storageLog.Recover("Fluent Bit takes records again")
	}
}

func (in *Input) append(b *batch, room int64) error {
	if b.count == 0 {
		return nil
	}
	if !in.tracker.accepts(b, room) {
		return errors.New("the disk of storage.path is full")
	}
	in.appendedAt = time.Now()
	return in.host.Append(b.entries, b.count)
}
