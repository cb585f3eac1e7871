package mongotail

import (
	"errors"
	"time"
)

const (
	// A poll that finds a backlog goes on taking what the reader brings, within these two times.
	pollDuration = 900 * time.Millisecond
	readerWait   = 200 * time.Millisecond
	// engineDelay is how long after the last append a poll waits for the count, rather than lose its
	// turn. Fluent Bit empties its ring every 250 ms.
	engineDelay   = 400 * time.Millisecond
	countInterval = 20 * time.Millisecond
	// A poll divides poll_size into this many rounds, so that we and the ring hold only a part of it.
	// It waits for the end of a round until lastRoundStart, by when the ring has been emptied three times.
	roundsPerPoll  = 4
	lastRoundStart = 800 * time.Millisecond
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
	began := time.Now()
	in.tracker.polls++
	result := in.awaitRound(in.appendedAt.Add(engineDelay), in.tracker.check)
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
	in.appendRounds(began)
}

func (in *Input) hostState() hostState {
	// The count comes first, so that the room is seen after the writes that it covers.
	taken, hidesDrops := in.host.Taken()
	return hostState{taken: taken, hidesDrops: hidesDrops, room: in.host.Room()}
}

// awaitRound repeats check until it gives a verdict, or the deadline has passed.
func (in *Input) awaitRound(deadline time.Time, check func(hostState) outcome) outcome {
	for {
		result := check(in.hostState())
		if result != roundWaiting || !time.Now().Before(deadline) {
			return result
		}
		time.Sleep(countInterval)
	}
}

// appendRounds appends as many batches as poll_size and the host's storage allow. It leaves the last
// round to the next poll. A round that the engine is slow to take goes on growing instead.
func (in *Input) appendRounds(pollBegan time.Time) {
	t := &in.tracker
	var host hostState // as it was before the round
	deadline := pollBegan.Add(pollDuration)
	var wait time.Duration
	if in.buffer.full() {
		wait = readerWait
	}
	roundLimit := max(int64(in.settings.PollSize)/roundsPerPoll, readAhead)
	for left := int64(in.settings.PollSize); left > 0 && time.Now().Before(deadline); {
		if t.roundSize >= roundLimit && !host.hidesDrops {
			in.awaitRound(pollBegan.Add(lastRoundStart), t.checkEarly)
		}
		if len(t.round) == 0 {
			host = in.hostState()
		}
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
		left -= int64(len(t.unsent[0].entries))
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
