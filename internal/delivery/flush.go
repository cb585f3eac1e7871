package delivery

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"sluice/internal/output"
	"sluice/internal/queue"
	"sluice/internal/state"
)

// Process runs the stages over a chunk, which has that number in the journal. A trial makes the same
// decisions, but charges, counts and remembers nothing. ctx ends at the flush time-out.
type Process func(ctx context.Context, number uint64, trial bool) Processed

// Processed is what the stages made of a chunk. It is valid until Release.
type Processed interface {
	// Events returns the events for an output, numbered as in Options.Destinations.
	Events(output int) []output.Event
	// Release ends the life of the events. safe says that they are in their queues for good.
	Release(safe bool)
}

// SafetyWatcher is a Processed whose stages keep something until its records are in their queues for good.
type SafetyWatcher interface {
	// WhenSafe returns what to call then, or nil. That may be long after Release.
	WhenSafe() func()
}

// admitted is a chunk whose records are in the queues.
type admitted struct {
	number      uint64
	fingerprint state.Fingerprint
	senders     []*sender
	whenSafe    func() // may be nil
}

func (a *admitted) reportSafe() {
	if a.whenSafe != nil {
		a.whenSafe()
	}
}

// Flush queues a chunk's records, and reports whether they are delivered or safely queued. If not,
// the caller brings the same chunk again. Nothing reads the chunk after Flush has returned.
//
// Usually false means that a queue was full, and that the chunk has left no trace. But if a disk does
// not take the records, they are sent from memory, and the chunk is remembered until they are safe.
func (c *Core) Flush(tag string, chunk []byte, process Process) (ok bool) {
	start := time.Now()
	defer func() {
		if ok {
			c.okSeconds.Observe(time.Since(start).Seconds())
		} else {
			c.retrySeconds.Observe(time.Since(start).Seconds())
		}
	}()
	// The margin leaves time to queue the records and still answer within the time-out.
	ctx, cancel := context.WithDeadline(context.Background(), start.Add(c.options.FlushTimeout*9/10))
	defer cancel()

	var fingerprint state.Fingerprint
	if c.options.Journal.Stored() {
		fingerprint = state.FingerprintOf(tag, chunk)
	}
	if c.options.Journal.Claim(fingerprint) {
		return true
	}
	if a := c.claimUnsaved(fingerprint); a != nil {
		return c.awaitSaved(ctx, a)
	}
	if !c.hasRoomFor(ctx, process) {
		return false
	}
	a, ok := c.enqueue(ctx, fingerprint, process)
	return ok || a != nil && c.awaitSaved(ctx, a)
}

// Submit queues records that come from no chunk, and that the caller keeps until they are safe.
// It reports false if a queue is full, and process has then only had a trial.
func (c *Core) Submit(process Process) bool {
	ctx, cancel := context.WithTimeout(context.Background(), c.options.FlushTimeout)
	defer cancel()
	if !c.hasRoomFor(ctx, process) {
		return false
	}
	a, safe := c.enqueue(ctx, state.Fingerprint{}, process)
	if a != nil && !safe {
		// No chunk will come back for these, so their frames must not be discarded after a crash.
		c.note(a, state.Queued)
	}
	return a != nil
}

// SubmitAdmitted is Submit for records made of what earlier chunks brought, which no full queue refuses.
// The caller keeps those parts until the records are safe: see SafetyWatcher.
func (c *Core) SubmitAdmitted(process Process) {
	ctx, cancel := context.WithTimeout(context.Background(), c.options.FlushTimeout)
	defer cancel()
	a, safe := c.enqueue(ctx, state.Fingerprint{}, process)
	if a != nil && !safe {
		c.awaitSaved(ctx, a)
	}
}

// hasRoomFor reports whether the queues that a chunk needs can take it.
func (c *Core) hasRoomFor(ctx context.Context, process Process) bool {
	var full []int
	for i, s := range c.senders {
		if s.mustRefuse() {
			full = append(full, i)
		}
	}
	// A reload waits without limit for the chunks in retry.
	if len(full) == 0 || c.options.Reloading != nil && c.options.Reloading() {
		return true
	}
	err := c.scope.Guard(func() error {
		trial := process(ctx, 0, true)
		defer trial.Release(false)
		full = slices.DeleteFunc(full, func(i int) bool { return len(trial.Events(i)) == 0 })
		return nil
	})
	if err != nil {
		return false
	}
	for _, i := range full {
		if !c.senders[i].awaitRoom(timeLeft(ctx)) {
			return false
		}
	}
	return true
}

// enqueue processes a chunk and appends its events to the queues. If they are there but not yet safe,
// it returns the chunk and false.
func (c *Core) enqueue(ctx context.Context, fingerprint state.Fingerprint, process Process) (a *admitted, safe bool) {
	a = &admitted{number: c.options.Journal.Next(), fingerprint: fingerprint}
	marked := c.note(a, state.Begun)

	var processed Processed
	frames := make([][]queue.Frame, len(c.senders))
	err := c.scope.Guard(func() error {
		processed = process(ctx, a.number, false)
		if watcher, ok := processed.(SafetyWatcher); ok {
			a.whenSafe = watcher.WhenSafe()
		}
		for i, s := range c.senders {
			events := processed.Events(i)
			c.giveIDs(events)
			frames[i] = encodeFrames(events, s.chain[0].Output)
		}
		return nil
	})
	if processed != nil {
		defer func() { processed.Release(safe) }()
	}
	if err != nil {
		return nil, false
	}

	var appended [][]*queue.Entry
	for i, s := range c.senders {
		if len(frames[i]) > 0 {
			a.senders = append(a.senders, s)
			appended = append(appended, s.append(a.number, frames[i]))
		}
	}
	// The senders see the frames only now, so that none has gone out if a crash aborts the chunk.
	safe = a.saved() && (c.note(a, state.Queued) || !marked)
	for i, s := range a.senders {
		s.publish(appended[i])
	}
	if safe {
		a.reportSafe()
	}
	return a, safe
}

// giveIDs numbers the events that have no id yet.
func (c *Core) giveIDs(events []output.Event) {
	seconds := uint32(time.Now().Unix())
	last := c.nextID.Add(uint64(len(events)))
	for i := range events {
		if id := &events[i].ID; *id == [12]byte{} {
			binary.BigEndian.PutUint32(id[:4], seconds)
			binary.BigEndian.PutUint64(id[4:], last-uint64(len(events)-i))
		}
	}
}

func (c *Core) note(a *admitted, progress state.Progress) bool {
	err := c.options.Journal.Note(a.number, a.fingerprint, progress)
	if err != nil {
		c.journalLog.Fail(err)
	}
	return err == nil
}

func (a *admitted) saved() bool {
	return !slices.ContainsFunc(a.senders, func(s *sender) bool { return !s.queue.Saved() })
}

// awaitSaved waits until a chunk that a disk did not take is delivered, or saved after all.
// Failing that, it remembers the chunk for its retry.
func (c *Core) awaitSaved(ctx context.Context, a *admitted) bool {
	for _, s := range a.senders {
		s.await(timeLeft(ctx), func() bool { return s.queue.Saved() || s.failing() })
	}
	// While the journal says that the chunk has only begun, the next start would discard its frames.
	delivered := !slices.ContainsFunc(a.senders, func(s *sender) bool { return !s.queue.Empty() })
	if a.saved() && (c.note(a, state.Queued) || delivered) {
		a.reportSafe()
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsaved[a.fingerprint] = append(c.unsaved[a.fingerprint], a)
	return false
}

// claimUnsaved returns the chunk that this flush is a retry of, if any. Until it is remembered again,
// an equal chunk counts as new.
func (c *Core) claimUnsaved(fingerprint state.Fingerprint) *admitted {
	c.mu.Lock()
	defer c.mu.Unlock()
	equals := c.unsaved[fingerprint]
	if len(equals) == 0 {
		return nil
	}
	c.unsaved[fingerprint] = equals[1:]
	if len(equals) == 1 {
		delete(c.unsaved, fingerprint)
	}
	return equals[0]
}

// noteSavedChunks lets the next run recognise the chunks in retry that have become safe.
func (c *Core) noteSavedChunks() {
	for _, equals := range c.unsaved {
		for _, a := range equals {
			if a.saved() {
				c.note(a, state.Unanswered)
			}
		}
	}
}

func timeLeft(ctx context.Context) time.Duration {
	deadline, _ := ctx.Deadline()
	return time.Until(deadline)
}
