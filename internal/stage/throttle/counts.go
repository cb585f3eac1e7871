package throttle

import (
	"math"
	"time"
)

const (
	// maxGroups and maxPastBuckets bound a throttle's memory.
	maxGroups      = 200_000
	maxPastBuckets = 100_000
	// pastWindows is the most past windows that one group has buckets for.
	pastWindows = 1024
	// keepPastBucket is the least time that a past window's bucket waits for more of its records.
	keepPastBucket = 5 * time.Minute
	// keepSilentGroup is how long the auto clock waits for the backlog of a group that has gone silent.
	keepSilentGroup = 24 * time.Hour
)

// counts is what a throttle's groups have used. It is not safe for concurrent use.
type counts struct {
	groups   table[group]
	past     table[pastBucket]
	downtime downtime
}

// group is the counts of the records that share a quota and the values of its group_by.
type group struct {
	present bucket
	history history
	// unreported counts refused records that the list of offenders does not have yet.
	unreported int32
	known      bool // false until its first record
	unsaved    bool // its key is on the list of those to save
}

// pastBucket is a group's bucket for a window that has ended.
type pastBucket struct {
	bucket
	known    bool
	openedIn int64 // the window that was the present one when its first record came
}

func newCounts(now int64) counts {
	return counts{
		groups:   table[group]{limit: maxGroups},
		past:     table[pastBucket]{limit: maxPastBuckets},
		downtime: downtime{lastJudged: now - lookBack},
	}
}

// overlay returns counts that start as c, and whose changes leave c alone.
func (c *counts) overlay() counts {
	return counts{groups: c.groups.overlay(), past: c.past.overlay(), downtime: c.downtime}
}

func (c *counts) expire(now int64) {
	c.groups.expire(now)
	c.past.expire(now)
}

// expiry returns when to forget a bucket that is used now. It outlasts the next window, which
// use_approx_rate may have to keep shut.
func expiry(q *quota, now int64, atLeast time.Duration) int64 {
	keep := max(int64(q.Duration), int64(atLeast)/2)
	return now + 2*min(keep, (math.MaxInt64-now)/2)
}

// group returns the claim's group, with its bucket in the present window. It is valid until the next call.
func (c *counts) group(cl *claim, now int64) *group {
	q := cl.quota
	var keep time.Duration
	if q.clock == clockAuto {
		keep = keepSilentGroup
	}
	g := c.groups.use(cl.group, expiry(q, now, keep))
	start := g.present.window * int64(q.Duration)
	switch {
	case !g.known || now < start: // the machine's clock may have been set back
		g.known = true
		g.present = bucket{window: q.windowAt(now), sampleStart: now}
		g.history = c.downtime.newHistory(now)
	case now-start >= int64(q.Duration):
		c.endWindow(cl, g, now)
	}
	return g
}

// endWindow moves a group on to the present window, and keeps its bucket for records that come late.
func (c *counts) endWindow(cl *claim, g *group, now int64) {
	q, ended := cl.quota, g.present
	if q.clock != clockArrival && (ended.passed.records > 0 || ended.full) {
		kept := c.past.use(pastKey(cl.group, ended.window), expiry(q, now, keepPastBucket))
		*kept = pastBucket{bucket: ended, known: true, openedIn: ended.window}
	}
	g.history.spent = g.history.spent.plus(ended.passed)
	g.history.closeOldWindows(q, now)
	g.present.moveTo(q, q.windowAt(now))
}

// charge charges a record of g to the window that the quota's clock puts it in. It returns the
// bucket that decided, which is valid until the next call.
func (c *counts) charge(cl *claim, g *group, now int64) (passed bool, decided *bucket) {
	q, present := cl.quota, g.present.window
	at := now
	if q.clock != clockArrival {
		at = eventTime(cl.time, now)
	}
	if at < present*int64(q.Duration) {
		passed, decided = c.chargePast(cl, g, at, now)
		if decided != nil {
			return passed, decided
		}
	}
	if q.clock != clockEvent {
		at = now
	}
	return g.present.charge(q, at, cl.cost), &g.present
}

// chargePast charges a record to the past window of its time. It returns no bucket if that time is
// not believed, so that the record belongs in the present window.
func (c *counts) chargePast(cl *claim, g *group, at, now int64) (passed bool, decided *bucket) {
	q, present := cl.quota, g.present.window
	window := q.windowAt(at)
	if q.clock == clockAuto && !g.history.covers(q, window, present, cl.cost) {
		return false, nil
	}
	b := c.pastBucket(cl, at, now)
	if b.charge(q, at, cl.cost) {
		g.history.spent = g.history.spent.plus(cl.cost)
		c.downtime.noteLateRecord(at, now)
		return true, &b.bucket
	}
	if q.clock == clockAuto && b.openedIn < present {
		// The window's records have come over several windows, as from a sender whose clock stands
		// still. By their arrival they may well be within the quota.
		return false, nil
	}
	return false, &b.bucket
}

// pastBucket returns the group's bucket for the window of the time at. A new one goes on from the
// window before it, as the present bucket does.
func (c *counts) pastBucket(cl *claim, at, now int64) *pastBucket {
	q := cl.quota
	window := q.windowAt(at)
	b := c.past.use(pastKey(cl.group, window), expiry(q, now, keepPastBucket))
	if b.known && b.window == window {
		return b
	}
	*b = pastBucket{bucket: bucket{window: window, sampleStart: at}, known: true, openedIn: q.windowAt(now)}
	before := c.past.find(pastKey(cl.group, window-1))
	if before != nil && before.value.window == window-1 {
		b.bucket = before.value.bucket
		b.moveTo(q, window)
	}
	return b
}

// pastKey places a group's windows in a ring, so that one group cannot fill the table.
func pastKey(group groupKey, window int64) groupKey {
	return group.with(uint64(window)%pastWindows, 0)
}
