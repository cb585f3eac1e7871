package delivery

import (
	"bytes"
	"container/list"
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/internal/output"
)

// job is what one output is owed from one chunk.
type job struct {
	chunk    *chunk
	lane     *lane
	progress progress
	pending  int

	target  *lane // where its attempt is writing: its own lane or a secondary; nil between attempts
	started time.Time
	retry   backoff
	refused bool
	queued  *list.Element // in lane.held
}

// attempt is one turn at a job: a write, and after a failure the next secondary if one is due.
type attempt struct {
	job   *job
	ctx   context.Context
	data  []byte
	plan  Plan  // the first pass's, until it has been used; later writes rebuild their events
	probe bool  // the target was down when the write began
	slot  *bool // the lane's background slot that it occupies, if any
}

// beginAnywhere begins an attempt on the job's own output, or else on a secondary, if either may be tried.
func (d *Core) beginAnywhere(j *job) *attempt {
	if j.pending == 0 || j.target != nil || d.phase == closed {
		return nil
	}
	now := time.Now()
	target := j.lane
	if !target.ready(now) || d.phase == diverting {
		if target = d.fallback(j, j.lane, now); target == nil {
			return nil
		}
	}
	return d.begin(j, target, now)
}

// begin reserves a job for an attempt, which the caller must give its data and run.
func (d *Core) begin(j *job, target *lane, now time.Time) *attempt {
	a := &attempt{job: j, ctx: d.ctx}
	a.aim(target, now)
	d.running++
	return a
}

func (a *attempt) aim(target *lane, now time.Time) {
	a.job.target, a.job.started = target, now
	if a.probe = target.down(); a.probe {
		target.probing = true
	}
}

// fallback returns the first secondary after from that should take the job now, or nil.
func (d *Core) fallback(j *job, from *lane, now time.Time) *lane {
	for l := from; l.secondary != nil && d.givenUpOn(l, j, now); l = l.secondary {
		if l.secondary.ready(now) {
			return l.secondary
		}
	}
	return nil
}

func (d *Core) givenUpOn(l *lane, j *job, now time.Time) bool {
	if !l.down() && !j.retry.failing() {
		return d.phase == diverting
	}
	full := j.chunk.data == nil && !d.hasRoom(j.chunk.size) || d.heldChunks >= crowdedHost
	l.overflowed = l.overflowed || full && l.down()
	return full || l.overflowed || d.phase == diverting ||
		l.health.failingFor(now, l.secondaryAfter) || j.retry.failingFor(now, l.secondaryAfter)
}

// run carries an attempt through to its end.
func (d *Core) run(a *attempt) {
	for again := true; again; {
		var results tally
		var err error
		if panicked := d.scope.Guard(func() error { err = d.write(a, &results); return nil }); panicked != nil {
			// Most likely these records' doing, so the output stays open to others.
			err = fmt.Errorf("%w: %w", output.ErrRefused, panicked)
		}
		d.locked(func() { again = d.finish(a, results, err) })
	}
}

// write sends the job's unsettled copies to its target, and counts what became of them even after a panic.
func (d *Core) write(a *attempt, counts *tally) error {
	j, plan := a.job, a.plan
	if a.plan = nil; plan == nil || j.target != j.lane {
		plan = d.stages.Rebuild(a.ctx, Chunk{j.chunk.tag, a.data, j.chunk.received}, j.progress.copies(), j.target.number, j.lane.number)
		defer plan.Release()
	}
	events := plan.Parcel(j.target.number).Events
	j.progress.label(events, j.chunk.received, j.target != j.lane)
	results := make([]output.Result, len(events))
	defer func() { *counts = j.progress.settle(results) }()
	return j.target.output.Write(a.ctx, events, results)
}

// finish books one write, and reports whether the attempt goes on to a secondary.
func (d *Core) finish(a *attempt, results tally, err error) (again bool) {
	j, target, now := a.job, a.job.target, time.Now()
	defer signal(j.chunk.wake)
	j.pending -= results.settled()
	j.lane.count(results, target)
	if a.probe {
		target.probing = false
	}
	if j.pending == 0 {
		d.succeeded(j, target, results)
	} else if a.ctx.Err() == nil {
		d.failed(j, target, now, err)
		if next := d.fallback(j, target, now); next != nil {
			a.aim(next, now)
			return true
		}
	}
	if j.target = nil; a.slot != nil {
		*a.slot = false
	}
	if c := j.chunk; d.phase == lastTry && j.pending > 0 && c.data == nil {
		// The host will not bring it back now, and its bytes are in memory as it is.
		c.data = bytes.Clone(a.data)
		d.charge(c, 1)
	}
	d.file(j.chunk)
	d.retryHeld()
	d.goroutineEnded()
	return false
}

func (d *Core) succeeded(j *job, target *lane, results tally) {
	target.markUp()
	if target != j.lane {
		j.lane.diversions.Fail(errors.New("the output is failing"), "records", results.settled())
	} else if j.refused {
		target.refusals.Recover("output took the records that it had refused")
	}
}

func (d *Core) failed(j *job, target *lane, now time.Time, err error) {
	if err == nil {
		err = errors.New("the output left records unsettled without an error")
	}
	// The job backs off too, or one that always fails would take the output down after each success.
	j.retry.fail(now)
	if errors.Is(err, output.ErrRefused) {
		target.markUp()
		target.refusals.Fail(err)
		j.refused = true
		if d.phase == open {
			target.restUntil = now.Add(retryTick)
		} else {
			j.retry.next = now.Add(time.Hour) // that was its last try
		}
	} else {
		target.markDown(now, err)
		target.abandoned = d.phase != open
	}
	// To the back, so that a job which can never succeed is not the only probe.
	if j.queued != nil {
		j.lane.held.MoveToBack(j.queued)
	}
}

func (d *Core) goroutineEnded() {
	d.running--
	signal(d.changed)
}
