package throttle

import "time"

// This file decides how far back the auto clock believes a record's time. A group can use what it
// left unused in those past windows, and no more, so false times never raise its average over the limit.

const (
	// usualDelay is how late any group's first records may be. Fluent Bit looks for new files once a minute by default.
	usualDelay = int64(time.Minute)
	// lookBack is the least time that a past window stays open to a known group, not counting the
	// group's silences. It outlasts Fluent Bit's longest wait before a retry, 2,000 s by default.
	// It is also the downtime that is assumed when no saved counts give the real one.
	lookBack = int64(time.Hour)
	// bulkOfBacklog is how many late records in a minute show that a backlog is being read. Fluent Bit
	// reads that many in a fraction of a second, and a sender's odd false time stays far below it.
	bulkOfBacklog = 1000
	// maxCatchUp bounds how long a downtime stays open to new groups, since false times can imitate bulk too.
	maxCatchUp = int64(30 * time.Minute)
)

// history is what a group has used of the past windows that are still open to it.
type history struct {
	since int64 // the open windows are that of this time and all later ones
	next  int64 // becomes since, once it is lookBack old
	spent usage // passed in the open windows, other than the present one
}

// closeOldWindows moves since forward when that is due. It moves one step for each call, so after
// a silence of any length the windows of that silence stay open for another lookBack.
func (h *history) closeOldWindows(q *quota, now int64) {
	if now-h.next < lookBack {
		return
	}
	closed := q.windowAt(h.next) - q.windowAt(h.since)
	h.spent.records = remainder(h.spent.records, q.BucketSize, closed)
	h.spent.bytes = remainder(h.spent.bytes, int64(q.BucketBytes), closed)
	h.since = h.next
	h.next = now
}

// remainder returns the part of spent that so many full windows cannot account for.
func remainder(spent, limit, windows int64) int64 {
	if limit <= 0 || windows > spent/limit {
		return 0
	}
	return spent - limit*windows
}

// covers reports whether a past window is open, and the open ones together have room for cost.
func (h *history) covers(q *quota, window, present int64, cost usage) bool {
	first := q.windowAt(h.since)
	return window >= first && q.allowsOver(h.spent.plus(cost), time.Duration(present-first)*q.Duration)
}

// downtime is the last stretch in which a throttle judged nothing. A group that began in it is new
// to the throttle and yet has a true backlog. So the downtime stays open to new groups while the
// agent catches up: for usualDelay, and then for as long as backlog keeps coming in bulk.
type downtime struct {
	from, to    int64
	lastJudged  int64
	lastBacklog int64 // when a record from the downtime last passed while it was open
	openUntil   int64
	deadline    int64 // when it closes however much backlog comes
	lateRecords int   // that have passed since openUntil last moved
}

// noteJudging notes that records are judged now.
func (d *downtime) noteJudging(now int64) {
	pause := now - d.lastJudged
	if pause > usualDelay {
		if d.isCatchingUp() {
			d.deadline += pause - usualDelay // each pause uses up a minute, so that pauses cannot put it off for ever
		} else {
			d.from = d.lastJudged
			d.deadline = now + maxCatchUp
		}
		d.to = now
		d.openUntil = now + usualDelay
		d.lateRecords = 0
	}
	d.lastJudged = now
}

// noteLateRecord notes that a record of the time at has passed in a past window.
func (d *downtime) noteLateRecord(at, now int64) {
	if at >= d.to-usualDelay || now > d.openUntil {
		return
	}
	d.lastBacklog = now
	d.lateRecords++
	if d.lateRecords == bulkOfBacklog {
		d.lateRecords = 0
		d.openUntil = min(now+usualDelay, d.deadline)
	}
}

// isCatchingUp reports whether backlog was still being read when records were last judged.
func (d *downtime) isCatchingUp() bool {
	return d.lastJudged-d.lastBacklog <= usualDelay && d.lastJudged <= min(d.openUntil, d.deadline)
}

// judgedUpTo returns the time before which no records are awaited, if judging stops here.
func (d *downtime) judgedUpTo() int64 {
	if d.isCatchingUp() {
		return d.from
	}
	return d.lastJudged
}

// newHistory returns the history of a group that is first seen now.
func (d *downtime) newHistory(now int64) history {
	since := now
	if now <= d.openUntil {
		since = min(d.from, now)
	}
	return history{since: max(since-usualDelay, 0), next: now}
}

// eventTime returns a record's time, held between the epoch and now.
func eventTime(t time.Time, now int64) int64 {
	seconds := t.Unix()
	if seconds < 0 {
		return 0
	}
	if seconds > now/int64(time.Second) {
		return now
	}
	return min(t.UnixNano(), now)
}
