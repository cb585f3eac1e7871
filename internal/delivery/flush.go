package delivery

import (
	"bytes"
	"container/list"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"sluice/internal/record"
)

// chunk is what is known of one chunk, from its first flush until the host is told that it is settled.
type chunk struct {
	tag      record.Tag
	received time.Time
	size     int
	jobs     []*job
	wake     chan struct{}  // signalled whenever its flush might stop waiting
	copying  sync.WaitGroup // the first pass is still reading the host's memory

	planning bool
	overdue  bool // counted in Core.overdue
	failed   bool // planning panicked, so nothing is known about it
	retried  bool // the host has been told to retry it

	data     []byte // a private copy, while held
	key      fingerprint
	awaited  bool
	listed   *list.Element // in Core.unheld
	listedAt time.Time
}

func (c *chunk) settled() bool {
	return !c.planning && !c.failed && !slices.ContainsFunc(c.jobs, func(j *job) bool { return j.pending > 0 })
}

func (c *chunk) busy() bool {
	return c.planning || slices.ContainsFunc(c.jobs, func(j *job) bool { return j.target != nil })
}

// Flush delivers a chunk, and reports whether every record in it is settled. If not, the caller is
// expected to bring the same chunk again. Flush returns within the flush time-out, and nothing
// reads lent afterwards.
func (d *Core) Flush(tag record.Tag, lent []byte) (settled bool) {
	start := time.Now()
	defer func() {
		if settled {
			d.okSeconds.Observe(time.Since(start).Seconds())
		} else {
			d.retrySeconds.Observe(time.Since(start).Seconds())
		}
	}()
	c := d.claim(tag, lent)
	if c != nil {
		d.resume(c, lent)
	} else if c = d.admit(tag, lent, start); c == nil {
		return false
	}
	defer c.copying.Wait()
	d.await(c, start)
	d.locked(func() { settled = c.settled() })
	if !settled {
		d.retain(c, lent)
	}
	return settled
}

// admit starts on a new chunk, unless there is no way to take it now.
func (d *Core) admit(tag record.Tag, lent []byte, now time.Time) (c *chunk) {
	d.locked(func() {
		switch {
		case d.phase != open:
		case d.overdue > 0 && !d.hasRoom(len(lent)):
			// Chunks that take longer to plan than the host waits would otherwise pile up without bound.
			d.overLimit.Fail(errors.New("processing a chunk takes longer than flush_timeout"))
		default:
			c = &chunk{tag: tag, received: now, size: len(lent), wake: make(chan struct{}, 1), planning: true}
			d.running++
		}
	})
	if c != nil {
		// The goroutine makes the copy, so that it lands in the cache of the core that will read it.
		c.copying.Add(1)
		d.scope.Go(func() {
			growStack()
			d.firstPass(c, d.takeCopy(c, lent))
		})
	}
	return c
}

func (d *Core) takeCopy(c *chunk, lent []byte) []byte {
	defer c.copying.Done()
	return d.buffers.copyOf(lent)
}

// firstPass plans a chunk and makes the first attempt at each of its jobs, side by side.
func (d *Core) firstPass(c *chunk, data []byte) {
	defer d.locked(d.goroutineEnded)
	var plan Plan
	var jobs []*job
	var ctx context.Context
	d.locked(func() { ctx = d.ctx })
	err := d.scope.Guard(func() error {
		plan = d.stages.Plan(ctx, Chunk{c.tag, data, c.received})
		for _, l := range d.lanes {
			if copies := plan.Parcel(l.number).Copies; len(copies) > 0 {
				jobs = append(jobs, &job{chunk: c, lane: l, progress: newProgress(copies), pending: len(copies)})
			}
		}
		return nil
	})
	var attempts []*attempt
	d.locked(func() { attempts = d.planned(c, jobs, err != nil) })
	if err != nil {
		return
	}
	var writing sync.WaitGroup
	for i, a := range attempts {
		a.data, a.plan = data, plan
		if i == len(attempts)-1 {
			d.run(a)
			break
		}
		writing.Add(1)
		d.scope.Go(func() {
			defer writing.Done()
			d.run(a)
		})
	}
	writing.Wait()
	plan.Release()
	d.buffers.put(data)
}

// planned takes on a chunk's jobs, and begins those that can be tried now.
func (d *Core) planned(c *chunk, jobs []*job, failed bool) (attempts []*attempt) {
	defer signal(c.wake)
	if c.overdue {
		d.overdue--
	}
	if c.planning, c.overdue, c.failed = false, false, failed; failed {
		d.stopAwaiting(c)
		return nil
	}
	c.jobs = jobs
	for _, j := range jobs {
		j.progress.firstID = d.nextID
		d.nextID += uint64(j.pending)
		j.lane.metrics.addressed.Add(float64(j.pending))
		j.lane.metrics.pending.Add(float64(j.pending))
		if c.retried {
			j.lane.metrics.retried.Add(float64(j.pending))
		}
		if a := d.beginAnywhere(j); a != nil {
			attempts = append(attempts, a)
		}
	}
	d.file(c)
	return attempts
}

// resume tries again whatever is left of a chunk that the host has brought back.
func (d *Core) resume(c *chunk, lent []byte) {
	var attempts []*attempt
	var data []byte
	d.locked(func() {
		data = c.data
		for _, j := range c.jobs {
			if a := d.beginAnywhere(j); a != nil {
				attempts = append(attempts, a)
			}
		}
	})
	if data == nil && attempts != nil {
		data = bytes.Clone(lent)
	}
	for _, a := range attempts {
		a.data = data
		d.scope.Go(func() { d.run(a) })
	}
}

// growStack gives a new goroutine the stack that a pass needs in one step, while there is nothing on
// it to move. Otherwise each flush doubles it several times, deep in its work.
//
//go:noinline
func growStack() {
	var room [12 << 10]byte
	runtime.KeepAlive(&room)
}
