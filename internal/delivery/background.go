package delivery

import "time"

const (
	retryTick = 50 * time.Millisecond
	staleTick = time.Minute
)

// retryHeld starts the background attempts that are due, and arranges to be called again for as long
// as any chunk is remembered. A healthy instance has no timer.
func (d *Core) retryHeld() {
	if d.heldChunks == 0 && d.unheld.Len() == 0 || d.ctx.Err() != nil {
		return
	}
	now := time.Now()
	d.forgetStale(now)
	due := func(j *job) bool { return !now.Before(j.retry.next) }
	// A secondary's own back-off paces it, unless it merely refuses the records.
	divertible := func(j *job) bool { return !j.refused || due(j) }
	for _, l := range d.lanes {
		if !l.retrying && l.ready(now) && !now.Before(l.restUntil) && d.phase != diverting {
			if j := l.firstIdle(due); j != nil {
				d.runInBackground(j, l, &l.retrying, now)
			}
		}
		if !l.diverting && l.secondary != nil && (l.down() || d.phase == diverting) {
			if j := l.firstIdle(divertible); j != nil {
				if target := d.fallback(j, l, now); target != nil {
					d.runInBackground(j, target, &l.diverting, now)
				}
			}
		}
	}
	if d.heldChunks > 0 {
		d.tickWithin(retryTick, now)
	} else if d.unheld.Len() > 0 {
		d.tickWithin(staleTick, now)
	}
}

func (l *lane) firstIdle(wanted func(*job) bool) *job {
	for element := l.held.Front(); element != nil; element = element.Next() {
		if j := element.Value.(*job); j.target == nil && wanted(j) {
			return j
		}
	}
	return nil
}

func (d *Core) runInBackground(j *job, target *lane, slot *bool, now time.Time) {
	a := d.begin(j, target, now)
	a.data, a.slot, *slot = j.chunk.data, slot, true
	d.scope.Go(func() { d.run(a) })
}

func (d *Core) tickWithin(delay time.Duration, now time.Time) {
	if d.timer != nil {
		if !d.timerDue.After(now.Add(delay)) {
			return
		}
		d.timer.Stop()
	}
	d.timerDue = now.Add(delay)
	var timer *time.Timer
	timer = time.AfterFunc(delay, func() {
		_ = d.scope.Guard(func() error { // Guard has logged it
			d.locked(func() {
				if d.timer == timer {
					d.timer = nil
				}
				d.retryHeld()
			})
			return nil
		})
	})
	d.timer = timer
}
