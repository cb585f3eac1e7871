package sender

import (
	"context"
	"time"
)

// phase is where a sender is in its life.
type phase uint8

const (
	running   phase = iota
	finishing       // the queue is kept, so only partitions that work are still written
	lastTry         // the queue is about to be lost, so each partition gets one more try
	diverting       // what the last try left goes to the secondaries
	stopped
)

const (
	// finishTime is how long a stop goes on sending from a queue that is kept.
	finishTime = time.Second
	// ackWait caps the wait after that for answers, each of which spares a repeat.
	ackWait = 5 * time.Second
	// briefPatience is how long a last try may go without an answer when a secondary stands ready.
	briefPatience = 2 * time.Second
	// longestPhase keeps both phases together inside the 30 s that Kubernetes gives a pod to stop.
	longestPhase = 10 * time.Second
	cancelWait   = 2 * time.Second
)

// Stop sends what it can in a bounded time, and leaves no entry of the queue taken.
// kept says that the queue outlives the sender.
func (s *Sender) Stop(kept bool) {
	timeout := s.shared.FlushTimeout()
	select {
	case <-s.loaded:
	case <-time.After(finishTime):
	}
	if kept {
		s.enter(finishing)
		s.await(finishTime, s.idle)
		s.enter(stopped)
		s.await(min(timeout, ackWait), s.idle)
	} else {
		patience := timeout
		if len(s.chain) > 1 {
			patience = min(briefPatience, timeout)
		}
		s.drain(lastTry, patience, longestPhase)
		// Each round ends the writes to one more secondary that does not answer.
		for range s.chain[1:] {
			s.drain(diverting, timeout, longestPhase/time.Duration(len(s.chain)-1))
		}
		s.enter(stopped)
	}
	s.cancelWrites()
	s.locked(func() {
		s.cancel()
		for _, timer := range []*time.Timer{s.timer, s.tidyTimer} {
			if timer != nil {
				timer.Stop()
			}
		}
	})
	<-s.loaded
}

// Close follows stop. It returns the number of records that are only in memory.
func (s *Sender) Close() int {
	for _, t := range s.chain {
		t.Release()
	}
	return s.queue.Close()
}

func (s *Sender) enter(next phase) {
	s.locked(func() {
		s.phase = next
		if next != lastTry {
			return
		}
		s.retriesFail = false
		for _, p := range s.partitions {
			for i := range p.retry {
				p.retry[i].next = time.Time{}
			}
		}
	})
}

// idle reports whether no write is worth waiting for. The caller holds the lock.
func (s *Sender) idle() bool {
	for w := range s.writes {
		failing := w.isRetry || w.overdue
		if !failing || s.phase == lastTry || s.phase == diverting {
			return false
		}
	}
	if s.phase != stopped && s.listPutOff {
		return false
	}
	// Retries are paced, so a last try may be due though none runs.
	return s.phase != lastTry || time.Since(s.lastFailure) > 2*retryGap
}

// drain enters a phase, lets it run while it makes progress, and cancels what is left.
func (s *Sender) drain(next phase, patience, limit time.Duration) {
	s.enter(next)
	start := time.Now()
	for !s.await(2*retryGap, s.idle) {
		if s.StalledFor(start) > patience || time.Since(start) > limit {
			break
		}
	}
	s.enter(stopped)
	s.cancelWrites()
}

// cancelWrites ends the running writes. One that does not end, as on a hung disk, is left behind, and
// its records go back into the queue.
func (s *Sender) cancelWrites() {
	s.locked(func() {
		for w := range s.writes {
			s.fail(&w.partition.retry[w.rank], w, time.Now())
		}
		s.cancel()
	})
	s.await(cancelWait, func() bool { return len(s.writes) == 0 })
	s.locked(func() {
		for w := range s.writes {
			w.abandoned = true
			w.target.logHung()
			s.endWrite(w)
			s.queue.Abandon(w.entries)
		}
		s.ctx, s.cancel = context.WithCancel(context.Background())
	})
}
