package mongotail

import "slices"

const (
	// stallPolls is how many polls the host's count may fall short, unchanged, before a round is given up.
	stallPolls = 10
	// chunkReserve is the room that Fluent Bit takes on disk for a new chunk, however little goes into it.
	chunkReserve = 320 << 10
)

// hostState is what the host says of itself at one moment.
type hostState struct {
	taken int64 // records, since the input started
	room  int64 // bytes free in its storage
	// hidesDrops is set if taken leaves out records that the input's own processors drop.
	hidesDrops bool
}

// tracker knows which position is safe to save.
//
// Fluent Bit does not say what became of appended records. They wait in a ring, which is not emptied in
// a pause and is thrown away at a stop. If its storage fails they are lost, some before they are
// counted and some after. So batches go in rounds, one at a time. A round is confirmed only when all
// of it has been counted and the storage has had room throughout. Otherwise it is appended again.
//
// The clock is the poll, which stands still in a pause: what was taken just before one is unsent too.
type tracker struct {
	lagPolls int64
	polls    int64

	round     []*batch // appended, and not confirmed
	roundSize int64    // bytes
	expected  int64    // what the host's count will be when it covers the round
	wasFull   bool     // the storage ran short during the round
	// repeating is set from a failed round until one is confirmed. Rounds then have a single batch, so
	// that little piles up in the ring of an engine that is only stuck.
	repeating bool

	lastTaken int64
	changedAt int64 // the poll at which the count last moved, or the round began

	unsent    []*batch  // to be appended before any new one
	confirmed *position // after the last record that the host has kept
	lagging   []checkpoint
}

// checkpoint is a confirmed position that is not yet lagPolls old. There is at most one for each poll.
type checkpoint struct {
	at   position
	poll int64
}

// accepts reports whether a batch may join the round, given the room that there was when that began.
// It asks for twice what is needed, so that a round that is written leaves enough for observe.
func (t *tracker) accepts(b *batch, room int64) bool {
	return 2*(t.roundSize+int64(len(b.entries))+chunkReserve) <= room
}

// add notes that a batch was appended. taken is the host's count from before the round began.
func (t *tracker) add(b *batch, taken int64) {
	if len(t.round) == 0 {
		t.expected = taken
		t.lastTaken = taken
		t.changedAt = t.polls
	}
	t.round = append(t.round, b)
	t.roundSize += int64(len(b.entries))
	t.expected += b.count
}

// outcome is what a look at the host has shown of the round.
type outcome int

const (
	roundWaiting   outcome = iota
	roundConfirmed         // also when there is no round
	roundFailed            // its batches are unsent again
	roundAssumed           // confirmed, on the assumption that processors dropped what is missing
)

// check ends the round if the host's state allows a verdict.
func (t *tracker) check(host hostState) outcome {
	t.observe(host)
	covered := host.taken >= t.expected
	// After a repeat, records of an earlier round may still be arriving, and would be taken for this one's.
	settled := t.polls > t.changedAt
	stalled := t.polls-t.changedAt >= stallPolls
	switch {
	case len(t.round) == 0:
		return roundConfirmed
	case t.wasFull:
		t.repeat()
		return roundFailed
	case covered && (settled || !t.repeating):
		t.confirm(len(t.round), t.polls)
		return roundConfirmed
	case stalled && host.hidesDrops:
		t.confirm(len(t.round), t.polls)
		return roundAssumed
	case stalled:
		t.repeat()
		return roundFailed
	}
	return roundWaiting
}

// checkEarly is check for a round that began in this poll, and is no repeat. It can only confirm, and
// leaves any other verdict to the next poll. The lag counts from that one too, so it is never cut short.
func (t *tracker) checkEarly(host hostState) outcome {
	t.observe(host)
	if t.wasFull || host.taken < t.expected {
		return roundWaiting
	}
	t.confirm(len(t.round), t.polls+1)
	return roundConfirmed
}

func (t *tracker) observe(host hostState) {
	if host.taken != t.lastTaken {
		t.lastTaken = host.taken
		t.changedAt = t.polls
	}
	// A write that failed for want of space leaves less free than it needed.
	for _, b := range t.round {
		t.wasFull = t.wasFull || b.count > 0 && host.room < int64(len(b.entries))+chunkReserve
	}
}

// finish is check for a stop, when the rest of the ring is thrown away. It confirms the first batches
// of the round, if exactly those have been counted.
func (t *tracker) finish(host hostState) {
	if t.check(host) != roundWaiting {
		return
	}
	count := t.expected
	for length := len(t.round); length > 0; length-- {
		if count == host.taken {
			t.confirm(length, t.polls)
			return
		}
		count -= t.round[length-1].count
	}
}

// confirm ends the round, and moves the position past its first length batches. Its lag counts from poll.
func (t *tracker) confirm(length int, poll int64) {
	after := t.round[length-1].after
	t.confirmed = &after
	if last := len(t.lagging) - 1; last >= 0 && t.lagging[last].poll == poll {
		t.lagging = t.lagging[:last]
	}
	t.lagging = append(t.lagging, checkpoint{after, poll})
	for _, b := range t.round[:length] {
		b.release()
	}
	t.repeating = false
	t.endRound()
}

func (t *tracker) repeat() {
	t.unsent = slices.Concat(t.round, t.unsent)
	t.repeating = true
	t.endRound()
}

func (t *tracker) endRound() {
	t.round = nil
	t.roundSize = 0
	t.wasFull = false
}

// takeDue removes and returns the newest position that has lagged long enough, or nil if there is none.
func (t *tracker) takeDue() *position {
	var newest *position
	for len(t.lagging) > 0 && t.polls-t.lagging[0].poll >= t.lagPolls {
		newest = new(t.lagging[0].at)
		t.lagging = t.lagging[1:]
	}
	return newest
}
