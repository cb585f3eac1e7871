package delivery

import (
	"context"
	"slices"
	"time"
)

const (
	// briefPatience is how long a last try may go without an answer when a secondary stands ready.
	briefPatience = 2 * time.Second
	// longestPhase keeps both phases together inside the 30 s that Kubernetes gives a pod to stop.
	longestPhase = 10 * time.Second
	cancelWait   = 2 * time.Second
)

// Close gives held chunks a last try, sends what is left to secondaries, and closes the outputs.
// It returns the number of records, counted for each output, that stay undelivered.
func (d *Core) Close() (undelivered int) {
	patience := min(briefPatience, d.flushTimeout)
	d.locked(func() {
		if slices.ContainsFunc(d.lanes, func(l *lane) bool { return l.held.Len() > 0 && l.secondary == nil }) {
			patience = d.flushTimeout
		}
	})
	d.drain(lastTry, patience)
	idle := d.drain(diverting, d.flushTimeout)
	d.locked(func() {
		d.phase = closed
		d.cancel()
		if d.timer != nil {
			d.timer.Stop()
		}
		undelivered = d.reportUndelivered()
	})
	if !idle {
		d.scope.Log.Error("a write does not end, so the outputs are left open")
		return undelivered
	}
	for _, l := range d.lanes {
		_ = d.scope.Guard(func() error { l.output.Close(); return nil }) // Guard has logged it
	}
	return undelivered
}

// drain enters a phase of closing, lets it run while it makes progress, and cancels what is left.
// It reports whether every attempt has ended.
func (d *Core) drain(next phase, patience time.Duration) (idle bool) {
	d.locked(func() {
		d.phase = next
		for _, l := range d.lanes {
			l.health.next = time.Time{}
			for element := l.held.Front(); element != nil; element = element.Next() {
				element.Value.(*job).retry.next = time.Time{}
			}
		}
		d.retryHeld()
	})
	if d.awaitIdle(patience) {
		return true
	}
	d.locked(d.cancel)
	idle = d.awaitIdle(cancelWait)
	d.locked(func() { d.ctx, d.cancel = context.WithCancel(context.Background()) })
	return idle
}

// awaitIdle waits until nothing runs, for as long as something ends at least once in each patience.
func (d *Core) awaitIdle(patience time.Duration) (idle bool) {
	limit := time.After(longestPhase)
	for {
		if d.locked(func() { idle = d.running == 0 }); idle {
			return true
		}
		select {
		case <-d.changed:
		case <-time.After(patience):
			return false
		case <-limit:
			return false
		}
	}
}

func (d *Core) reportUndelivered() (total int) {
	pending := make([]int, len(d.lanes))
	for _, equals := range d.awaited {
		for _, c := range equals {
			for _, j := range c.jobs {
				pending[j.lane.number] += j.pending
			}
		}
	}
	for i, count := range pending {
		if total += count; count > 0 {
			d.scope.Log.Error("stopping with records undelivered; they are lost unless their source keeps them, as Fluent Bit's filesystem storage does",
				"output", d.lanes[i].name, "records", count)
		}
	}
	return total
}
