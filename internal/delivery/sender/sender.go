package sender

import (
	"context"
	"errors"
	"sync"
	"time"

	"sluice/internal/storage/queue"
	"sluice/internal/telemetry"
	"sluice/internal/tick"
)

const (
	tidyInterval = time.Second
	// forgetAfter is how long a partition with nothing to send is remembered as failing or slow.
	forgetAfter = 10 * time.Minute
)

// Sender empties one output's queue. It has no goroutine of its own: schedule runs whenever a flush,
// the end of a write or a timer may have made another write possible.
type Sender struct {
	name    string
	shared  *Shared
	queue   *queue.Queue
	scope   telemetry.Scope
	metrics senderMetrics
	loaded  chan struct{} // closed once the backlog of earlier runs is counted, or the sender stops
	backlog int           // records; set before loaded is closed

	fullLog, divertLog, dropLog, diskLog, damageLog *telemetry.RateLimitedLog

	// mu guards what follows. It is taken before the queue's lock, and never held during a write.
	mu         sync.Mutex
	chain      []*Target // the output, then its secondaries
	phase      phase
	ctx        context.Context // of the writes that start now
	cancel     context.CancelFunc
	partitions map[string]*partition // those that are being written, failing or slow
	writes     map[*write]struct{}
	nextWrite  **write         // set only inside finishAndTakeNext, whose goroutine takes the write put there
	candidates []queue.Waiting // what schedule has yet to look at
	listAgain  time.Time       // the earliest time for new candidates
	listPutOff bool            // schedule is waiting for that time

	progress time.Time // when records last left the queue
	quick    bool      // the output's last write took less than quickWrite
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

// NewSender opens the queue of the output with that name. SetChain and Start follow.
func (c *Shared) NewSender(name string) (*Sender, error) {
	scope := c.Scope.With("output", name)
	s := &Sender{
		name: name, shared: c, scope: scope, metrics: newSenderMetrics(c.Scope.Metrics, name), loaded: make(chan struct{}),
		fullLog:    scope.ErrorLog("the queue is full, so chunks for this output wait in Fluent Bit"),
		divertLog:  scope.WarningLog("records are going to the secondary"),
		dropLog:    scope.ErrorLog("the queue is full, so its oldest records are dropped"),
		diskLog:    scope.ErrorLog("cannot write to the queue, so records are sent from memory while Fluent Bit keeps their chunks"),
		damageLog:  scope.ErrorLog("a frame of the queue is damaged, and its records cannot be sent"),
		partitions: map[string]*partition{}, writes: map[*write]struct{}{}, changed: make(chan struct{}),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	options := queue.Options{
		Sync: c.Sync, Memory: c.Memory, Aborted: c.Aborted, Urgent: c.Reloading,
		OnError: func(cause error) { s.diskLog.Fail(cause) },
		OnDamage: func(cause error, records int) {
			s.metrics.damagedFrames.Inc()
			s.metrics.drop(s.metrics.damaged, records)
			s.countUnreadable(telemetry.DroppedAsDamaged, records)
			s.damageLog.Fail(cause)
		},
	}
	if c.QueueDir != nil {
		options.Dir = c.QueueDir(name)
	}
	var err error
	s.queue, err = queue.Open(options)
	return s, err
}

// SetChain gives the sender its output and that output's secondaries. Writes that run are not disturbed.
func (s *Sender) SetChain(chain []*Target) {
	s.queue.SetLimit(chain[0].QueueLimit)
	s.mu.Lock()
	defer s.mu.Unlock()
	for rank, t := range chain {
		t.Hold()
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
		t.Release()
	}
	s.chain = chain
	s.schedule()
}

// Status is one output's state.
type Status struct {
	Name string
	queue.Stats
	Full bool
}

// Name returns the output's name.
func (s *Sender) Name() string { return s.name }

// Queue returns the queue, for looking at it.
func (s *Sender) Queue() *queue.Queue { return s.queue }

// AwaitLoaded returns the number of records that earlier runs left, once they are counted or the sender has stopped.
func (s *Sender) AwaitLoaded() int {
	<-s.loaded
	return s.backlog
}

// AwaitEmpty waits up to limit for the queue to empty, and reports whether it has.
func (s *Sender) AwaitEmpty(limit time.Duration) bool { return s.await(limit, s.queue.Empty) }

// RefreshGauges sets the queue's gauges.
func (s *Sender) RefreshGauges() { s.metrics.show(s.Status()) }

// Status returns the output's state.
func (s *Sender) Status() Status {
	return Status{Name: s.name, Stats: s.queue.Stats(), Full: s.queue.Full() != nil && !s.queue.Empty()}
}

// StalledFor returns how long nothing has left the queue, counting from since at the earliest.
func (s *Sender) StalledFor(since time.Time) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(later(since, s.progress))
}

// Start takes over an inherited queue, which may be nil, and reads the backlog in the background.
func (s *Sender) Start(inherited *queue.Queue) {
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

func (s *Sender) load(ctx context.Context) bool {
	failures := s.scope.ErrorLog("cannot read the queue, so nothing is sent from it")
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
func (s *Sender) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// after runs work in a guarded goroutine, once delay has passed.
func (s *Sender) after(delay time.Duration, work func()) *time.Timer {
	return time.AfterFunc(delay, func() {
		_ = s.scope.Guard(func() error { work(); return nil }) // Guard has logged it
	})
}

// failing reports whether the output's latest word was a failure. The caller holds the lock.
func (s *Sender) failing() bool { return s.retriesFail }

// await waits until done, which runs under the lock, and reports whether that was within limit.
// Meanwhile no write waits to fill its batch.
func (s *Sender) await(limit time.Duration, done func() bool) bool {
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

func (s *Sender) notify() {
	if s.waiters > 0 {
		close(s.changed)
		s.changed = make(chan struct{})
	}
}

// keepTidy has the queue tidied each second, for as long as it needs that. An idle sender has no timer.
func (s *Sender) keepTidy() {
	if !s.tidying && s.phase == running {
		s.tidying = true
		s.tidyTimer = s.after(tick.Until(tidyInterval), s.tidy)
	}
}

func (s *Sender) tidy() {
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
	s.shared.OnTidy()
	if s.queue.Full() == nil {
		s.fullLog.Recover("the queue has room again")
		s.diskLog.Recover("the queue can be written again")
	}
}

var errUnsettled = errors.New("the output left records unsettled without an error")
