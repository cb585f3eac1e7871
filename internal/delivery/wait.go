package delivery

import (
	"fmt"
	"slices"
	"time"
)

// await waits for a chunk's attempts. The time-out ends the wait, not the writes.
func (d *Core) await(c *chunk, start time.Time) {
	// A write that was slow before this flush began has had its wait. The output may since have
	// found a way round what holds that write up, such as one silent peer.
	awaited := func(j *job) bool {
		return j.target != nil && !j.target.down() && !d.isSlow(j, start)
	}
	// The margin leaves time to copy the chunk and still answer within the time-out.
	timeout := time.NewTimer(d.flushTimeout - d.flushTimeout/50 - time.Since(start))
	defer timeout.Stop()
	for {
		var waiting bool
		if d.locked(func() { waiting = c.planning || slices.ContainsFunc(c.jobs, awaited) }); !waiting {
			return
		}
		select {
		case <-c.wake:
		case now := <-timeout.C:
			// Marking the output down spares later flushes the same wait, until one of its writes succeeds.
			d.locked(func() {
				for _, j := range c.jobs {
					if awaited(j) && d.isSlow(j, now) {
						j.target.markDown(now, fmt.Errorf("no answer within flush_timeout (%s)", d.flushTimeout))
					}
				}
			})
			return
		}
	}
}

// isSlow does not blame a write that began late, after slow planning or a failure.
func (d *Core) isSlow(j *job, at time.Time) bool { return at.Sub(j.started) >= d.flushTimeout/2 }
