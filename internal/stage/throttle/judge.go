package throttle

import (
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
	groups groupFinder
}

// claim is what one record asks of a bucket.
type claim struct {
	quota *quota // nil where none applies
	group groupKey
	time  time.Time
	cost  usage // its bytes are 0 unless the quota limits them
}

// Judge sets verdicts[i] for each records[i], and charges, warns and counts accordingly.
// So a record must be judged only once.
func (t *Throttle) Judge(records []*record.Record, verdicts []Verdict) {
	t.inBlocks(records, verdicts, t.charge)
	for _, w := range t.finishChunk() {
		w.log(t.scope.Log)
	}
}

// Trial sets the verdicts that Judge would set now. It charges, counts, logs and remembers nothing.
func (t *Throttle) Trial(records []*record.Record, verdicts []Verdict) {
	s := t.state
	s.mu.Lock()
	scratch := s.counts.overlay()
	s.mu.Unlock()
	t.inBlocks(records, verdicts, func(claims []claim, _ []*record.Record, verdicts []Verdict) {
		s.mu.Lock()
		defer s.mu.Unlock()
		now := t.scope.Now().UnixNano()
		scratch.downtime.noteJudging(now)
		for i := range claims {
			c := &claims[i]
			verdicts[i] = Pass
			if c.quota == nil || !c.quota.limited() {
				continue
			}
			passed, _ := scratch.charge(c, scratch.group(c, now), now)
			if !passed {
				verdicts[i] = c.quota.excess
			}
		}
	})
}

// inBlocks finds the records' claims a block at a time, and calls decide with each block's part of the slices.
func (t *Throttle) inBlocks(records []*record.Record, verdicts []Verdict, decide func([]claim, []*record.Record, []Verdict)) {
	set := t.quotas.Load()
	b := t.blocks.Get().(*block)
	defer t.blocks.Put(b)
	defer clear(b.groups.latest[:]) // the next batch has other values at these addresses
	changes := record.NewChangeDetector(set.paths)
	var (
		q     *quota
		group groupKey
	)
	for len(records) > 0 {
		claims := b.claims[:min(len(records), len(b.claims))]
		for i := range claims {
			c, r := &claims[i], records[i]
			unchanged := changes.Advance((*record.View)(r))
			if !unchanged {
				q = set.pick(r, &b.groups.text)
			}
			c.quota = q
			if q == nil || !q.limited() {
				continue
			}
			if !unchanged {
				group = b.groups.find(r, q, t.state.seed)
			}
			c.group = group
			c.time = r.Time
			c.cost = usage{records: 1}
			if q.BucketBytes != unlimited {
				c.cost.bytes = int64(r.View().Size())
			}
		}
		decide(claims, records, verdicts)
		records = records[len(claims):]
		verdicts = verdicts[len(claims):]
	}
}

func (t *Throttle) charge(claims []claim, records []*record.Record, verdicts []Verdict) {
	s := t.state
	s.mu.Lock()
	defer s.mu.Unlock()
	// Read under the lock, or a slow worker would take a bucket back to the window before.
	now := t.scope.Now().UnixNano()
	s.counts.downtime.noteJudging(now)
	for i := range claims {
		verdicts[i] = Pass
		q := claims[i].quota
		if q == nil {
			continue
		}
		if q.passed+q.refused == 0 {
			t.uncounted = append(t.uncounted, q)
		}
		if q.limited() {
			verdicts[i] = t.chargeRecord(&claims[i], records[i], now)
		}
		if verdicts[i] == Pass {
			q.passed++
		} else {
			q.refused++
		}
	}
}

// chargeRecord charges one record to its group. The caller holds the state's mutex.
func (t *Throttle) chargeRecord(c *claim, r *record.Record, now int64) Verdict {
	s := t.state
	g := s.counts.group(c, now)
	passed, decided := s.counts.charge(c, g, now)
	if s.file != nil && !g.unsaved {
		s.file.noteChange(c.group, g)
	}
	if passed {
		return Pass
	}
	s.offenders.note(c, r, g, decided.currentRate(c.quota), t.mask)
	return c.quota.excess
}

// finishChunk brings the metrics up to date, and returns the warnings that are due.
func (t *Throttle) finishChunk() (due []warning) {
	s := t.state
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range t.uncounted {
		q.passedTotal.Add(float64(q.passed))
		q.excessTotal.Add(float64(q.refused))
		if q.excess == Drop {
			t.dropped.Add(float64(q.refused))
		}
		q.passed = 0
		q.refused = 0
	}
	t.uncounted = t.uncounted[:0]

	now := t.scope.Now()
	for _, o := range s.offenders.takeActive() {
		due = s.warnings.appendIfDue(due, o, now, t.warningDelay)
	}
	if now.Sub(t.lastTidied).Abs() >= tickInterval {
		t.tidy(now)
	}
	return due
}
