package delivery

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/internal/record"
)

const (
	// chunkOverhead is charged to hold_limit for each held chunk, so that tiny ones are bounded too.
	chunkOverhead = 1024
	// crowdedHost is the number of held chunks at which secondaries step in, however small the chunks:
	// each occupies one of the host's tasks, which all its outputs share.
	crowdedHost = 1024
	// maxUnheld is twice the number of chunks that the host can have in retry.
	maxUnheld = 32768
	// unheldLifetime is well past the host's longest default back-off of 2,000 s.
	unheldLifetime = time.Hour
)

// fingerprint recognises a chunk that the host brings back, since a retry carries no identifier.
type fingerprint struct {
	tag  record.Tag
	hash xxh3.Uint128
}

// claim returns the chunk that this flush is a retry of, if any. While it is claimed, an equal
// chunk counts as new. Without chunks in retry, nothing is hashed.
func (d *Core) claim(tag record.Tag, lent []byte) (c *chunk) {
	var expecting bool
	if d.locked(func() { expecting = len(d.awaited) > 0 }); !expecting {
		return nil
	}
	key := fingerprint{tag, xxh3.Hash128(lent)}
	d.locked(func() {
		if equals := d.awaited[key]; len(equals) > 0 {
			c = equals[0]
			d.stopAwaiting(c)
		}
	})
	return c
}

// retain remembers a chunk that is being answered with a retry, and holds its bytes if there is room.
func (d *Core) retain(c *chunk, lent []byte) {
	key := fingerprint{c.tag, xxh3.Hash128(lent)}
	var data []byte
	var wanted bool
	if d.locked(func() { wanted = c.data == nil && d.hasRoom(c.size) }); wanted {
		data = bytes.Clone(lent)
	}
	d.locked(func() {
		if c.failed {
			return
		}
		if c.planning && !c.overdue {
			c.overdue = true
			d.overdue++
		}
		c.key, c.awaited = key, true
		d.awaited[key] = append(d.awaited[key], c)
		for _, j := range c.jobs {
			if !c.retried {
				j.lane.metrics.retried.Add(float64(j.pending))
			}
			j.retry.begin(time.Now())
		}
		c.retried = true
		d.hold(c, data)
		d.file(c)
		d.retryHeld()
	})
}

func (d *Core) hasRoom(size int) bool { return d.heldBytes+int64(size)+chunkOverhead <= d.holdLimit }

func (d *Core) hold(c *chunk, data []byte) {
	switch {
	case c.data != nil || c.settled():
	case data != nil && d.hasRoom(c.size):
		c.data = data
		d.charge(c, 1)
	case slices.ContainsFunc(c.jobs, func(j *job) bool { return j.pending > 0 && (j.target == nil || j.lane.secondary == nil) }):
		d.overLimit.Fail(fmt.Errorf("no room for a chunk of %d bytes beside the %d held", c.size, d.heldBytes))
	}
}

func (d *Core) charge(c *chunk, count int) {
	d.heldChunks += count
	d.heldBytes += int64(count * (c.size + chunkOverhead))
	d.scope.Metrics.HeldBytes.Set(float64(d.heldBytes))
	if d.heldChunks == 0 {
		d.overLimit.Recover("all held chunks are delivered")
	}
}

// file puts a chunk and its jobs on the lists where their state says they belong, and on no others.
func (d *Core) file(c *chunk) {
	if c.data != nil && (c.settled() || c.failed) {
		c.data = nil
		d.charge(c, -1)
	}
	for _, j := range c.jobs {
		switch due := c.data != nil && j.pending > 0; {
		case due && j.queued == nil:
			j.queued = j.lane.held.PushBack(j)
		case !due && j.queued != nil:
			j.lane.held.Remove(j.queued)
			j.queued = nil
		}
	}
	if c.settled() {
		c.jobs = nil
	}
	switch due := c.awaited && c.data == nil; {
	case due && c.listed == nil:
		c.listed, c.listedAt = d.unheld.PushBack(c), time.Now()
	case !due && c.listed != nil:
		d.unheld.Remove(c.listed)
		c.listed = nil
	}
}

func (d *Core) stopAwaiting(c *chunk) {
	if c.awaited {
		c.awaited = false
		if d.awaited[c.key] = slices.DeleteFunc(d.awaited[c.key], func(other *chunk) bool { return other == c }); len(d.awaited[c.key]) == 0 {
			delete(d.awaited, c.key)
		}
	}
	d.file(c)
}

// forgetStale gives up on the unheld chunks that the host is not going to bring back.
// Should it after all, the chunk is new and is delivered again.
func (d *Core) forgetStale(now time.Time) {
	for d.unheld.Len() > 0 {
		c := d.unheld.Front().Value.(*chunk)
		if d.unheld.Len() <= maxUnheld && now.Sub(c.listedAt) < unheldLifetime {
			return
		}
		if c.busy() { // what is lost is known only once that ends
			c.listedAt = now
			d.unheld.MoveToBack(c.listed)
			return
		}
		d.stopAwaiting(c)
		for _, j := range c.jobs {
			if j.pending > 0 {
				j.lane.metrics.lost.Add(float64(j.pending))
				j.lane.metrics.pending.Sub(float64(j.pending))
				d.loss.Fail(errors.New("Fluent Bit did not retry a chunk that was past hold_limit; set Retry_Limit no_limits"), //nolint:staticcheck // a name
					"output", j.lane.name, "records", j.pending)
			}
		}
	}
}
