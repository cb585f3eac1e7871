package delivery

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"sluice/internal/delivery/sender"
	"sluice/internal/output"
	"sluice/internal/storage/frame"
	"sluice/internal/storage/queue"
	"sluice/internal/storage/state"
)

// Process runs the stages over a chunk, which has that number in the journal. A trial makes the same
// decisions, but charges, counts and remembers nothing. ctx ends at the flush time-out.
type Process func(ctx context.Context, number uint64, trial bool) Processed

// Processed is what the stages made of a chunk. It is valid until Release.
type Processed interface {
	// Events returns the events for an output, numbered as in Settings.Destinations.
	Events(output int) []output.Event
	// Release ends the life of the events.
	Release()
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
	senders     []*sender.Sender
	whenSafe    func() // may be nil
	noted       bool   // the journal has it as Unanswered
}

func (a *admitted) reportSafe() {
	if a.whenSafe != nil {
		a.whenSafe()
		a.whenSafe = nil
	}
}

// Flush queues a chunk's records, and reports whether they are delivered or safely queued. If not,
// the caller brings the same chunk again. Nothing reads the chunk after Flush has returned.
//
// Usually false means that a queue was full, and that the chunk has left no trace. But if a disk does
// not take the records, they are sent from memory, and the chunk is remembered until they are safe.
func (o *Outputs) Flush(tag string, chunk []byte, process Process) (ok bool) {
	c := o.core
	start := time.Now()
	defer func() {
		if ok {
			c.okSeconds.Observe(time.Since(start).Seconds())
		} else {
			c.retrySeconds.Observe(time.Since(start).Seconds())
		}
	}()
	// The margin leaves time to queue the records and still answer within the time-out.
	ctx, cancel := context.WithDeadline(context.Background(), start.Add(c.shared.FlushTimeout()*9/10))
	defer cancel()

	var fingerprint state.Fingerprint
	if c.options.Journal.Stored() {
		fingerprint = state.FingerprintOf(tag, chunk)
	}
	queuedBefore := c.options.Journal.Claim(fingerprint)
	if queuedBefore {
		return true
	}
	a := c.claimUnsaved(fingerprint)
	if a != nil {
		return c.awaitSaved(ctx, a)
	}
	admit := o.findRoom(ctx, process)
	if !admit {
		return false
	}
	a, safe := o.enqueue(ctx, fingerprint, process)
	if safe || a == nil {
		return safe
	}
	return c.awaitSaved(ctx, a)
}

// Submit queues records that come from no chunk, however full the queues are. The caller bounds them,
// and keeps what they are made of until they are safe: see SafetyWatcher. It fails only if process panics.
func (o *Outputs) Submit(process Process) bool {
	ctx, cancel := context.WithTimeout(context.Background(), o.core.shared.FlushTimeout())
	defer cancel()
	a, safe := o.enqueue(ctx, state.Fingerprint{}, process)
	if a != nil && !safe {
		o.core.awaitSaved(ctx, a)
	}
	return a != nil
}

// findRoom waits a moment for the full queues that a chunk needs, and reports whether they can all take it.
func (o *Outputs) findRoom(ctx context.Context, process Process) bool {
	c := o.core
	var full []int
	for i, s := range o.senders {
		if s.MustRefuse(o.targets[i]) {
			full = append(full, i)
		}
	}
	// A reload waits without limit for the chunks in retry, so only a disk that takes nothing refuses them.
	if len(full) > 0 && c.options.Reloading != nil && c.options.Reloading() {
		full = slices.DeleteFunc(full, func(i int) bool { return o.senders[i].Queue().Saved() })
	}
	if len(full) == 0 {
		return true
	}
	err := c.scope.Guard(func() error {
		trial := process(ctx, 0, true)
		defer trial.Release()
		full = slices.DeleteFunc(full, func(i int) bool { return len(trial.Events(i)) == 0 })
		return nil
	})
	if err != nil {
		return false
	}
	for _, i := range full {
		hasRoom := o.senders[i].AwaitRoom(o.targets[i], timeLeft(ctx))
		if !hasRoom {
			return false
		}
	}
	return true
}

// enqueue processes a chunk and appends its events to the queues. If they are there but not yet safe,
// it returns the chunk and false. After a panic in the stages it returns nil.
func (o *Outputs) enqueue(ctx context.Context, fingerprint state.Fingerprint, process Process) (a *admitted, safe bool) {
	c := o.core
	a = &admitted{number: c.options.Journal.Next(), fingerprint: fingerprint}
	begun := c.note(a, state.Begun)

	var processed Processed
	frames := make([][]queue.Frame, len(o.senders))
	err := c.scope.Guard(func() error {
		processed = process(ctx, a.number, false)
		if watcher, ok := processed.(SafetyWatcher); ok {
			a.whenSafe = watcher.WhenSafe()
		}
		for i, t := range o.targets {
			events := processed.Events(i)
			c.giveIDs(events)
			frames[i] = frame.Encode(events, t.Output)
		}
		return nil
	})
	if processed != nil {
		defer processed.Release()
	}
	if err != nil {
		return nil, false
	}

	var appended [][]*queue.Entry
	for i, s := range o.senders {
		if len(frames[i]) > 0 {
			a.senders = append(a.senders, s)
			appended = append(appended, s.Append(o.targets[i], a.number, frames[i]))
		}
	}
	if a.saved() {
		noted := c.note(a, state.Queued)
		// A journal that never noted the beginning cannot abort the chunk either.
		safe = noted || !begun
	}
	// The senders see the frames only now, so that none has gone out if a crash aborts the chunk.
	for i, s := range a.senders {
		s.Publish(appended[i])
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

func timeLeft(ctx context.Context) time.Duration {
	deadline, _ := ctx.Deadline()
	return time.Until(deadline)
}
