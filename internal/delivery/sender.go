package delivery

import (
	"context"
	"errors"
	"sync"
	"time"

	"sluice/internal/queue"
	"sluice/internal/telemetry"
)

const (
	tidyInterval = time.Second
	// roomWait is the longest that a flush waits for a full queue that is draining. Fluent Bit would
	// take seconds to bring a refused chunk back.
	roomWait = 250 * time.Millisecond
	// forgetAfter is how long a partition with nothing to send is remembered as failing or slow.
	forgetAfter = 10 * time.Minute
)

// sender empties one output's queue. It has no goroutine of its own: schedule runs whenever a flush,
// the end of a write or a timer may have made another write possible.
type sender struct {
	name    string
	core    *Core
	queue   *queue.Queue
	scope   telemetry.Scope
	metrics senderMetrics
	loaded  chan struct{} // closed once the backlog of earlier runs is counted, or the sender stops
	backlog int           // records; set before loaded is closed

	fullLog, divertLog, dropLog, diskLog, damageLog *telemetry.Trouble

	// mu guards what follows. It is taken before the queue's lock, and never held during a write.
	mu         sync.Mutex
	chain      []*target // the output, then its secondaries
	phase      phase
	ctx        context.Context // of the writes that start now
	cancel     context.CancelFunc
	partitions map[string]*partition // those that are being written, failing or slow
	writes     map[*write]struct{}
	candidates []queue.Waiting // what schedule has yet to look at
	listAgain  time.Time       // the earliest time for new candidates
	listPutOff bool            // schedule is waiting for that time

	progress time.Time // when records last left the queue
	// retriesFail says that the last retry failed, at lastFailure. Retries are then paced.
	retriesFail bool
	lastFailure time.Time
	// waitFailed says that a flush waited for room in vain, and that nothing has left the queue since.
	waitFailed bool

	timer, tidyTimer *time.Timer
	timerDue         time.Time
	tidying          bool
	waiters          int
	changed          chan struct{} // closed and replaced when a write ends, if there are waiters
}

func (c *Core) newSender(name string) (*sender, error) {
	scope := c.scope.With("output", name)
	s := &sender{
		name: name, core: c, scope: scope, metrics: newSenderMetrics(c.scope.Metrics, name), loaded: make(chan struct{}),
		fullLog:    scope.Trouble("the queue is full, so chunks for this output wait in Fluent Bit"),
		divertLog:  scope.Nuisance("records are going to the secondary"),
		dropLog:    scope.Trouble("the queue is full, so its oldest records are dropped"),
		diskLog:    scope.Trouble("cannot write to the queue, so records are sent from memory while Fluent Bit keeps their chunks"),
		damageLog:  scope.Trouble("a frame of the queue is damaged, and its records cannot be sent"),
		partitions: map[string]*partition{}, writes: map[*write]struct{}{}, changed: make(chan struct{}),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	options := queue.Options{
		Sync: c.options.Sync, Memory: c.memory, Aborted: c.options.Journal.Aborted, Urgent: c.options.Reloading,
		OnError: func(cause error) { s.diskLog.Fail(cause) },
		OnDamage: func(cause error, records int) {
			s.metrics.damagedFrames.Inc()
			s.metrics.drop(s.metrics.damaged, records)
			s.countUnreadable(telemetry.DroppedAsDamaged, records)
			s.damageLog.Fail(cause)
		},
	}
	if c.options.QueueDir != nil {
		options.Dir = c.options.QueueDir(name)
	}
	var err error
	s.queue, err = queue.Open(options)
	return s, err
}

// setChain gives the sender its output and that output's secondaries. Writes that run are not disturbed.
func (s *sender) setChain(chain []*target) {
	s.queue.SetLimit(chain[0].QueueLimit)
	s.mu.Lock()
	defer s.mu.Unlock()
	for rank, t := range chain {
		t.hold()
		// A corrected address gets the backlog at once.
		changed := rank >= len(s.chain) || s.chain[rank].connection != t.connection
		for _, p := range s.partitions {
			if rank == len(p.retry) {
				p.retry = append(p.retry, backoff{})
			} else if changed {
				p.retry[rank] = backoff{}
			}
		}
	}
	for _, t := range s.chain {
		t.release()
	}
	s.chain = chain
	s.schedule()
}

func (s *sender) status() Status {
	return Status{Name: s.name, Stats: s.queue.Stats(), Full: s.queue.Full() != nil && !s.queue.Empty()}
}

// stalledFor returns how long nothing has left the queue, counting from since at the earliest.
func (s *sender) stalledFor(since time.Time) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(later(since, s.progress))
}

// start takes over an inherited queue, which may be nil, and reads the backlog in the background.
func (s *sender) start(inherited *queue.Queue) {
	if inherited != nil {
		s.metrics.enter(inherited.Stats().Records)
		s.queue.Adopt(inherited)
	}
	ctx := s.ctx
	s.scope.Go(func() {
		defer close(s.loaded)
		if s.load(ctx) {
			s.locked(func() {
				s.keepTidy()
				s.schedule()
				s.notify()
			})
		}
	})
}

func (s *sender) load(ctx context.Context) bool {
	failures := s.scope.Trouble("cannot read the queue, so nothing is sent from it")
	for {
		records, err := s.queue.Load(ctx)
		if err == nil {
			s.metrics.enter(records)
			s.backlog = records
			return true
		}
		if ctx.Err() != nil {
			return false
		}
		failures.Fail(err)
		select {
		case <-ctx.Done():
		case <-time.After(maxBackoff):
		}
	}
}

// locked runs change under the lock, which a panic then cannot leave held.
func (s *sender) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// after runs work in a guarded goroutine, once delay has passed.
func (s *sender) after(delay time.Duration, work func()) *time.Timer {
	return time.AfterFunc(delay, func() {
		_ = s.scope.Guard(func() error { work(); return nil }) // Guard has logged it
	})
}

// mustRefuse reports whether a chunk would have to wait in a full queue. An empty queue always takes
// one, so that an output that works is never cut off by another's use of the disk or the memory.
func (s *sender) mustRefuse(t *target) bool {
	if s.queue.Empty() {
		return false
	}
	return s.queue.Full() != nil && (!t.DropOldest || !s.queue.CanMakeRoom())
}

// awaitRoom gives a full queue a moment to drain, and reports whether it can now take a chunk.
func (s *sender) awaitRoom(t *target, limit time.Duration) bool {
	s.locked(func() {
		if s.waitFailed || s.failing() && len(s.chain) == 1 {
			limit = 0
		}
	})
	if s.await(min(limit, roomWait), func() bool { return !s.mustRefuse(t) }) {
		return true
	}
	s.locked(func() { s.waitFailed = true })
	if cause := s.queue.Full(); cause != nil {
		s.fullLog.Fail(cause)
	}
	return false
}

// append adds a chunk's frames to the queue. They are sent only after publish.
func (s *sender) append(t *target, chunk uint64, frames []queue.Frame) []*queue.Entry {
	if t.DropOldest {
		s.dropWhileFull()
	}
	for _, frame := range frames {
		s.metrics.enter(frame.Records)
	}
	return s.queue.Append(chunk, frames)
}

func (s *sender) dropWhileFull() {
	// An output that works, or a secondary, is given a moment to make room without a loss.
	full := func() bool { return s.queue.Full() != nil && !s.queue.Empty() && s.queue.CanMakeRoom() }
	if !full() {
		return
	}
	var patient bool
	s.locked(func() { patient = !s.waitFailed && (!s.failing() || len(s.chain) > 1) })
	if patient && s.await(roomWait, func() bool { return !full() }) {
		return
	}
	s.locked(func() { s.waitFailed = true })
	for cause := s.queue.Full(); cause != nil; cause = s.queue.Full() {
		records, ok := s.dropOldest()
		if !ok {
			return
		}
		s.metrics.drop(s.metrics.overflowed, records)
		s.dropLog.Fail(cause, "records", records)
	}
}

func (s *sender) publish(entries []*queue.Entry) {
	notable := s.queue.Publish(entries, batchSize)
	s.locked(func() {
		s.keepTidy()
		if notable {
			s.schedule()
		}
	})
}

// failing reports whether the output's latest word was a failure. The caller holds the lock.
func (s *sender) failing() bool { return s.retriesFail }

// await waits until done, which runs under the lock, and reports whether that was within limit.
// Meanwhile no write waits to fill its batch.
func (s *sender) await(limit time.Duration, done func() bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiters++
	defer func() { s.waiters-- }()
	s.schedule()
	timeout := time.NewTimer(limit)
	defer timeout.Stop()
	for expired := limit <= 0; !done(); {
		if expired {
			return false
		}
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-timeout.C:
			expired = true
		}
		s.mu.Lock()
	}
	return true
}

func (s *sender) notify() {
	if s.waiters > 0 {
		close(s.changed)
		s.changed = make(chan struct{})
	}
}

// keepTidy has the queue tidied each second, for as long as it needs that. An idle sender has no timer.
func (s *sender) keepTidy() {
	if !s.tidying && s.phase == running {
		s.tidying = true
		s.tidyTimer = s.after(tidyInterval, s.tidy)
	}
}

func (s *sender) tidy() {
	again := true
	defer s.locked(func() {
		s.tidying = false
		if again || !s.queue.Empty() {
			s.keepTidy()
		}
		for name, p := range s.partitions {
			if len(p.writes) == 0 && time.Since(p.used) > forgetAfter+s.chain[0].SecondaryAfter {
				delete(s.partitions, name)
			}
		}
		s.schedule()
		s.notify()
	})
	again = s.queue.Tidy()
	s.core.noteSavedChunks()
	if s.queue.Full() == nil {
		s.fullLog.Recover("the queue has room again")
		s.diskLog.Recover("the queue can be written again")
	}
}

var errUnsettled = errors.New("the output left records unsettled without an error")
