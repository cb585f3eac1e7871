package sender

import (
	"fmt"
	"slices"
	"time"

	"sluice/internal/storage/queue"
)

const (
	// A partition that is caught up is written once it holds batchSize bytes, or has waited for linger.
	batchSize = 256 << 10
	linger    = 100 * time.Millisecond
	// A write takes up to usualWrite bytes, or largestWrite if the last took longer than slowWrite.
	// If it took less than quickWrite, little is gained by size, and smallWrite stays in the CPU's cache.
	smallWrite   = 512 << 10
	quickWrite   = 10 * time.Millisecond
	usualWrite   = 2 << 20
	largestWrite = 8 << 20
	slowWrite    = 250 * time.Millisecond
	// writeCost is the memory of a write for each byte of its frames, beside those: the events, the
	// output's own encoding, and the collector's share.
	writeCost = 4

	// A sender has up to maxWrites at once, and minWrites even if memory is short.
	maxWrites = 64
	minWrites = 4
	// While retries keep failing, at most maxRetries run at once, and they are retryGap apart.
	maxRetries = 8
	retryGap   = 20 * time.Millisecond
	// listPause, for each partition of a queue with many, keeps listing them to a small part of the time.
	listPause = 20 * time.Microsecond
	// behind is the wait after which a full queue's records go to the secondary, though the output works.
	behind = time.Second
)

// partition is what a sender knows of one of its queue's partitions.
type partition struct {
	writes []*write  // those that run: at most one for each rank in the chain
	retry  []backoff // for each rank in the chain
	slow   bool
	used   time.Time
}

func (p *partition) writing(rank int) bool {
	return slices.ContainsFunc(p.writes, func(w *write) bool { return w.rank == rank })
}

// schedule starts the writes that are due, and sets the timer for the next. The caller holds the lock.
func (s *Sender) schedule() {
	if s.phase == stopped {
		return
	}
	now := time.Now()
	s.reportOverdue(now)
	// The list outlasts the call, so that a queue of many partitions is not listed for each write.
	s.startCandidates(now)
	if len(s.candidates) > 0 || len(s.writes) >= maxWrites {
		return
	}
	s.listPutOff = s.listAgain.After(now)
	if s.listPutOff {
		s.wakeAt(s.listAgain, now)
		return
	}
	s.candidates = s.queue.AppendWaiting(s.candidates)
	if many := len(s.candidates) - maxWrites; many > 0 {
		s.listAgain = now.Add(time.Duration(many) * listPause)
	}
	s.putOffLingering(now)
	slices.SortFunc(s.candidates, func(a, b queue.Waiting) int { return s.waitingSince(a).Compare(s.waitingSince(b)) })
	s.startCandidates(now)
}

// putOffLingering leaves to the timer those candidates that only wait to fill a batch. Among many
// partitions they are nearly all, and sorting them after every write would cost more than the write.
func (s *Sender) putOffLingering(now time.Time) {
	var next time.Time
	others := s.candidates[:0]
	for _, w := range s.candidates {
		due := s.batchDue(w, now)
		if !due.After(now) || s.partitions[w.Partition] != nil {
			others = append(others, w)
		} else if next.IsZero() || due.Before(next) {
			next = due
		}
	}
	s.candidates = others
	s.wakeAt(next, now)
}

// waitingSince orders the candidates. A failing partition goes behind the others at each failure.
func (s *Sender) waitingSince(w queue.Waiting) time.Time {
	if p := s.partitions[w.Partition]; p != nil && p.retry[0].failing() {
		return p.retry[0].next
	}
	return w.Since
}

func (s *Sender) startCandidates(now time.Time) {
	for len(s.candidates) > 0 && len(s.writes) < maxWrites {
		w := s.candidates[0]
		if len(s.writes) >= minWrites && s.shared.Memory.Free() < w.FirstSize*writeCost {
			return
		}
		s.candidates = s.candidates[1:]
		p := s.partitions[w.Partition]
		if p == nil {
			p = &partition{retry: make([]backoff, len(s.chain))}
		}
		if !p.writing(0) {
			due := s.ownDue(w, p, now)
			s.wakeAt(due, now)
			if reached(due, now) {
				s.startWrite(w.Partition, p, 0, now)
			}
		}
		s.divert(w, p, now)
	}
}

// reached reports whether a time has come. The zero time never does.
func reached(due, now time.Time) bool { return !due.IsZero() && !due.After(now) }

// ownDue returns when a partition should next be written to its own output.
func (s *Sender) ownDue(w queue.Waiting, p *partition, now time.Time) time.Time {
	retry := &p.retry[0]
	switch {
	case s.phase == diverting || s.phase == finishing && retry.failing():
		return time.Time{}
	case retry.failing() && s.retriesFail:
		if s.runningRetries() >= maxRetries {
			return time.Time{}
		}
		return later(retry.next, s.lastFailure.Add(retryGap))
	case retry.failing():
		return later(retry.next, now)
	}
	return s.batchDue(w, now)
}

// batchDue returns when a partition that does not fail has waited enough for more records.
func (s *Sender) batchDue(w queue.Waiting, now time.Time) time.Time {
	if w.Size >= batchSize || s.waiters > 0 || s.phase != running || w.Since.After(now) {
		return now
	}
	return w.Since.Add(linger)
}

func (s *Sender) runningRetries() (count int) {
	for w := range s.writes {
		if w.isRetry {
			count++
		}
	}
	return count
}

// divert starts a write to the first secondary that can be tried, if all before it are given up on.
func (s *Sender) divert(w queue.Waiting, p *partition, now time.Time) {
	for rank := 1; rank < len(s.chain) && s.phase != finishing; rank++ {
		givenUp := s.givenUpAt(w, p, rank-1, now)
		s.wakeAt(givenUp, now)
		if !reached(givenUp, now) {
			return
		}
		s.wakeAt(p.retry[rank].next, now)
		if !p.writing(rank) && !p.retry[rank].next.After(now) {
			s.startWrite(w.Partition, p, rank, now)
			return
		}
	}
}

// givenUpAt returns when a partition's records start to pass by the target of that rank in the chain.
func (s *Sender) givenUpAt(w queue.Waiting, p *partition, rank int, now time.Time) time.Time {
	retry := &p.retry[rank]
	switch {
	case s.phase == diverting && (rank == 0 || retry.failing()):
		return now
	case retry.failing() && s.queue.Full() != nil:
		return now
	case retry.failing():
		return retry.since.Add(s.chain[rank].SecondaryAfter)
	case rank == 0 && p.writing(0) && s.queue.Full() != nil:
		return w.Since.Add(behind)
	}
	return time.Time{}
}

// reportOverdue takes a target for down once a write has had no answer within flush_timeout.
// The write goes on, and a late answer counts, unless the output has been given other settings since.
func (s *Sender) reportOverdue(now time.Time) {
	timeout := s.shared.FlushTimeout()
	for w := range s.writes {
		due := w.started.Add(timeout)
		s.wakeAt(due, now)
		if !reached(due, now) {
			continue
		}
		if s.isReplaced(w) {
			w.cancel()
		} else if !w.overdue {
			w.overdue = true
			w.partition.retry[w.rank].begin(w.started)
			w.target.report(fmt.Errorf("no answer within flush_timeout (%s)", timeout), false)
			s.retriesFail = s.retriesFail || w.rank == 0
			s.notify()
		}
	}
}

func (s *Sender) isReplaced(w *write) bool {
	return w.rank >= len(s.chain) || s.chain[w.rank].connection != w.target.connection
}

// wakeAt has schedule run again at due, if that is still to come.
func (s *Sender) wakeAt(due, now time.Time) {
	if !due.After(now) || s.timerDue.After(now) && !s.timerDue.After(due) {
		return
	}
	s.timerDue = due
	if s.timer != nil {
		s.timer.Reset(due.Sub(now))
		return
	}
	s.timer = s.after(due.Sub(now), func() {
		s.locked(func() {
			s.schedule()
			s.notify()
		})
	})
}

// writeSize returns how many bytes of frames a partition's next write may take.
func (s *Sender) writeSize(p *partition, rank int) int64 {
	size := int64(usualWrite)
	if p.retry[rank].failing() {
		size = batchSize // most likely it fails again
	} else if p.slow {
		size = largestWrite
	} else if s.quick {
		size = smallWrite
	}
	return max(min(size, s.shared.Memory.Free()/(4*writeCost)), batchSize)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
