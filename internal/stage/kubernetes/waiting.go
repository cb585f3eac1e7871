package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"sluice/internal/record"
)

const (
	// silence is how long pieces wait for their stream's next one.
	silence = 2 * time.Second
	// longestDelay is how long they wait if their file has lines that have not arrived.
	longestDelay = 10 * time.Second
	// podWait is how long a container's first lines wait for its pod. A kubelet reports a new container
	// within a second or two.
	podWait = 4 * time.Second
	// startGrace gives Fluent Bit time to bring the chunks of an earlier run, and the ends of the pieces that it left.
	startGrace = 3 * time.Second
	// checkInterval is how often the waiting pieces are looked at, while there are any.
	checkInterval = 250 * time.Millisecond

	// maxWaitingBytes bounds the memory of all waiting pieces. Its last part is kept for streams that hold
	// little, so that containers which never end a line cannot have the traces of others split.
	maxWaitingBytes = 40 << 20
	reservedBytes   = 8 << 20
	littleBytes     = 128 << 10

	// Containers without a line for sweepInterval are forgotten, and sooner if there are too many.
	sweepInterval = 10 * time.Minute
	maxContainers = 4096
)

// finish stores what still waits after a pass, on behalf of the chunk with that number, and counts.
func (p *pass) finish(number uint64) {
	s := p.stage
	p.recount()
	if s.waitingBytes > maxWaitingBytes-reservedBytes {
		p.releaseLargest()
	}
	err := p.save(number)
	if err != nil {
		s.spoolFailures.Fail(err)
		p.releaseTouched()
		// Only removals are left to store. Without them a crash could repeat pieces, but not lose any.
		_ = p.save(number)
		p.recount()
	}
	for _, st := range p.touched {
		st.touched = false
		c := st.container
		if c.lastLine != nil && c.hasPieces() {
			c.lastDigest = digestOf(c.lastLine)
		}
		c.lastLine = nil
	}
	s.metrics.WaitingBytes.Set(float64(s.waitingBytes))
	if p.excluded > 0 {
		// The pipeline counts only the records that it gets.
		s.scope.Metrics.RecordsIn.Add(float64(p.excluded))
		s.scope.Metrics.Namespaces.Add(&p.namespaces)
		s.excludedRecords.Add(float64(p.excluded))
	}
	if p.unknown > 0 {
		s.metrics.UnknownPod.Add(float64(p.unknown))
		names := p.lastUnknown.names
		s.unknownPods.Fail(errUnknownPod, "namespace", names.Namespace, "pod", names.Pod, "container", names.Container, "records", p.unknown)
	}
	if p.sawNamelessLine {
		s.namelessLines.Fail(errors.New("neither path_key nor the tag names a container's log file"), "tag", p.tag, "fix", "give tail a Path_Key, and path_key the same name")
	}
	s.sweep(p.now)
}

var errUnknownPod = errors.New("the API server has told of no pod on this node with that container")

// releaseTouched lets nothing wait in the streams that the pass has touched, or touches in doing so.
func (p *pass) releaseTouched() {
	for i := 0; i < len(p.touched); i++ {
		p.touched[i].release(p)
	}
}

// recount brings the stage's account of waiting streams up to date.
func (p *pass) recount() {
	for _, st := range p.touched {
		p.stage.account(st)
	}
}

func (s *Stage) account(st *stream) {
	memory := st.memory
	s.waitingBytes += memory - st.counted
	switch {
	case memory == 0 && st.counted > 0:
		delete(s.waiting, st)
	case memory > 0 && st.counted == 0:
		s.waiting[st] = true
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
	st.counted = memory
	const keptPieces = 64
	if memory == 0 && cap(st.pieces) > keptPieces {
		st.pieces = nil
	}
}

// releaseLargest brings the waiting pieces back within their bound. It chooses among this pass's streams,
// which is enough, since only they have grown. Those of another tag could not leave with this batch.
func (p *pass) releaseLargest() {
	s := p.stage
	for _, st := range slices.SortedFunc(slices.Values(p.touched), func(a, b *stream) int { return cmp.Compare(b.counted, a.counted) }) {
		limit := maxWaitingBytes
		if st.counted > littleBytes {
			limit -= reservedBytes
		}
		if s.waitingBytes <= limit {
			break
		}
		st.release(p)
		s.account(st)
		s.overflows.Fail(errors.New("too much waits on this node"), "namespace", st.container.names.Namespace, "pod", st.container.names.Pod)
	}
	p.recount()
}

// save copies the new waiting pieces out of the batch, and into the spool if there is one.
func (p *pass) save(number uint64) error {
	spool := p.stage.spool
	for _, st := range p.touched {
		st.extendLastSpan()
		fresh := st.pieces[st.saved:]
		for i := range fresh {
			f := &fresh[i]
			f.text, f.extra, f.metadata = bytes.Clone(f.text), bytes.Clone(f.extra), bytes.Clone(f.metadata)
		}
		if spool != nil && st.stale {
			for _, id := range st.entries {
				spool.Remove(number, id)
			}
			st.entries = st.entries[:0]
		}
		if spool != nil && len(fresh) > 0 {
			p.joined = appendPieces(p.joined[:0], st.container.containerKey, fresh)
			st.entries = append(st.entries, spool.Add(number, p.joined))
		}
		st.saved, st.stale = len(st.pieces), false
	}
	if spool == nil {
		return nil
	}
	return spool.Write()
}

// sweep forgets the containers that have fallen silent.
func (s *Stage) sweep(now time.Time) {
	crowded := len(s.containers) > maxContainers+len(s.waiting)
	if !crowded && now.Sub(s.lastSweep) < sweepInterval {
		return
	}
	s.lastSweep = now
	for key, c := range s.containers {
		if (crowded || !c.used) && !c.hasPieces() {
			delete(s.containers, key)
		}
		c.used = false
	}
}

// releaseInTime lets pieces leave when their time is up, until ctx ends. While none wait, it sleeps.
func (s *Stage) releaseInTime(ctx context.Context, emit Emit) {
	s.awaitFirstAnswer(ctx.Done())
	pause := checkInterval
	if s.restored {
		pause = startGrace
	}
	for {
		select {
		case <-s.wake:
		case <-ctx.Done():
			return
		}
		for waiting := true; waiting; pause = checkInterval {
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return
			}
			_ = s.scope.Guard(func() error { // Guard logs a panic, and the next round tries again
				waiting = s.releaseDue(emit, false)
				return nil
			})
		}
	}
}

// releaseDue emits the pieces whose time is up, or all, and reports whether any were waiting.
func (s *Stage) releaseDue(emit Emit, all bool) (waiting bool) {
	tags, waiting := s.dueTags(all)
	for _, tag := range tags {
		emit(tag, func(batch *record.Batch, number uint64) {
			s.mu.Lock()
			defer s.mu.Unlock()
			p := s.newPass(batch, tag)
			defer p.finish(number)
			for _, st := range s.waitingStreams(tag) {
				p.refresh(st.container)
				if all || !st.container.awaited() && s.isDue(st, p.now) {
					st.release(p)
				}
			}
		})
	}
	return waiting
}

func (s *Stage) dueTags(all bool) (tags []string, waiting bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, due := s.scope.Now(), map[string]bool{}
	for st := range s.waiting {
		if all || s.isDue(st, now) {
			due[st.container.tag] = true
		}
	}
	return slices.Sorted(maps.Keys(due)), len(s.waiting) > 0
}

// isDue reports whether the stream's present wait, for its pod or for its next piece, is over.
func (s *Stage) isDue(st *stream, now time.Time) bool {
	if st.container.awaited() {
		return !s.stillAwaited(st.container, now)
	}
	waited := now.Sub(st.lastHeard)
	if waited < silence {
		return false
	}
	otherStreamArrives := now.Sub(st.container.lastHeard) < silence/2
	return waited >= longestDelay || otherStreamArrives || !st.container.hasUnreadLines()
}

// waitingStreams returns those of a tag, the one with the oldest piece first.
func (s *Stage) waitingStreams(tag string) []*stream {
	var streams []*stream
	for st := range s.waiting {
		if st.container.tag == tag {
			streams = append(streams, st)
		}
	}
	slices.SortFunc(streams, func(a, b *stream) int { return a.pieces[0].time.Compare(b.pieces[0].time) })
	return streams
}
