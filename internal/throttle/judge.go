package throttle

import (
	"math"
	"time"

	"sluice/internal/record"
)

// Verdict is what becomes of a record.
type Verdict uint8

// The verdicts.
const (
	Pass Verdict = iota
	Drop
	Reemit
)

// String returns the verdict as the result label of the quota metrics has it.
func (v Verdict) String() string { return [...]string{"passed", "dropped", "reemitted"}[v] }

// block is the memory for judging a part of a chunk. Quotas and groups are found outside the lock,
// so workers wait for each other only while buckets are charged.
type block struct {
	claims [256]claim
	text   textBuffer
}

// claim is what one record asks of a bucket.
type claim struct {
	quota *quota // nil where none applies
	group groupKey
	size  int64 // 0 unless the quota limits bytes
}

// Judge sets verdicts[i] for each records[i], and charges, warns and counts accordingly.
// So a record must be judged only once.
func (t *Throttle) Judge(records []*record.Record, verdicts []Verdict) {
	set := t.quotas.Load()
	b := t.blocks.Get().(*block)
	for len(records) > 0 {
		claims := b.claims[:min(len(records), len(b.claims))]
		for i := range claims {
			r := records[i]
			q := set.pick(r, &b.text)
			claims[i] = claim{quota: q}
			if q != nil && q.limited() {
				claims[i].group = t.hasher.groupOf(r, q, &b.text)
				if q.BucketBytes != unlimited {
					claims[i].size = int64(r.View().Size())
				}
			}
		}
		t.charge(claims, records, verdicts)
		records, verdicts = records[len(claims):], verdicts[len(claims):]
	}
	t.blocks.Put(b)
	for _, w := range t.settle() {
		w.log(t.scope.Log)
	}
}

func (t *Throttle) charge(claims []claim, records []*record.Record, verdicts []Verdict) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Read under the lock, or a slow worker would take a bucket back to the window before.
	now := t.scope.Now().UnixNano()
	for i := range claims {
		verdicts[i] = Pass
		q := claims[i].quota
		if q == nil {
			continue
		}
		if q.passed+q.refused == 0 {
			t.tallied = append(t.tallied, q)
		}
		if !q.limited() || t.admit(&claims[i], records[i], now) {
			q.passed++
		} else {
			q.refused++
			verdicts[i] = q.excess
		}
	}
}

const (
	// eventWindows is the most windows that a group has buckets for under the event clock.
	eventWindows = 1024
	// backlogPatience is the least time that such a bucket waits for more records of its window.
	backlogPatience = 5 * time.Minute
)

func (t *Throttle) admit(c *claim, r *record.Record, now int64) bool {
	q := c.quota
	at, keep := now, q.Duration
	var e *entry
	var window int64
	if q.Clock == clockEvent {
		at, keep = eventTime(r.Time, now), max(keep, backlogPatience/2)
		window = at / int64(q.Duration)
		e = t.eventBucket(c.group, window)
	} else {
		window = at / int64(q.Duration)
		e = t.buckets.use(c.group)
	}
	// Twice, to outlast the next window, which use_approx_rate may have to keep shut.
	e.expires = now + 2*min(int64(keep), (math.MaxInt64-now)/2)
	if e.admit(q, at, window, c.size) {
		return true
	}
	t.offenders.note(c, r, &e.bucket)
	return false
}

// eventTime returns a record's time, held between the epoch and now.
func eventTime(t time.Time, now int64) int64 {
	switch seconds := t.Unix(); {
	case seconds < 0:
		return 0
	case seconds > now/int64(time.Second):
		return now
	}
	return min(t.UnixNano(), now)
}

// eventBucket returns a group's entry for a window. Windows take their places in a ring, and a new
// one goes on from the window before it, as a bucket does under the arrival clock.
func (t *Throttle) eventBucket(group groupKey, window int64) *entry {
	place := func(window int64) groupKey { return group.with(uint64(window)%eventWindows, 0) }
	e := t.buckets.use(place(window))
	if !e.used || e.window != window {
		e.bucket = bucket{}
		if before := t.buckets.find(place(window - 1)); before != nil && before.window == window-1 {
			e.bucket, before.unreported = before.bucket, 0
		}
	}
	return e
}

// settle brings the metrics up to date after a chunk, and returns the warnings that are due.
func (t *Throttle) settle() (due []warning) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, q := range t.tallied {
		q.passedTotal.Add(float64(q.passed))
		q.excessTotal.Add(float64(q.refused))
		if q.excess == Drop {
			t.dropped.Add(float64(q.refused))
		}
		q.passed, q.refused = 0, 0
	}
	t.tallied = t.tallied[:0]

	now := t.scope.Now()
	for _, o := range t.offenders.takeActive() {
		due = t.warnings.appendIfDue(due, o, now)
	}
	if now.Sub(t.lastTidied).Abs() >= tickInterval {
		t.tidy(now)
	}
	return due
}
