package sender

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice/internal/output"
	"sluice/internal/storage/frame"
	"sluice/internal/storage/queue"
)

// parkedPrefix starts the name of the partition in which another's refused records wait.
const parkedPrefix = "refused:"

// write is one try to give some frames of a partition to a target.
type write struct {
	name      string
	partition *partition
	owner     *Target // the sender's own output
	target    *Target
	rank      int // of the target in the chain: 0 for the output, 1 for its secondary, and so on
	isRetry   bool
	started   time.Time
	ctx       context.Context
	cancel    context.CancelFunc
	cost      int64 // charged to the memory budget

	// These two are guarded by the sender's lock.
	overdue, abandoned bool

	entries []*queue.Entry
	// The write's goroutine fills in what follows. The events and results are those of the readable
	// entries, in order.
	damage  map[*queue.Entry]error
	reader  *frame.Reader
	results []output.Result
}

// largestPooledReader, in events, keeps an unusual write's memory from staying.
const largestPooledReader = 50_000

var frameReaders = sync.Pool{New: func() any { return new(frame.Reader) }}

func (s *Sender) startWrite(name string, p *partition, rank int, now time.Time) {
	entries := s.queue.Take(name, s.writeSize(p, rank))
	if len(entries) == 0 {
		return
	}
	w := &write{
		name: name, partition: p, owner: s.chain[0], target: s.chain[rank], rank: rank,
		isRetry: p.retry[rank].failing(), started: now, entries: entries,
	}
	for _, e := range entries {
		w.cost += int64(e.Size) * writeCost
	}
	p.writes = append(p.writes, w)
	s.partitions[name], s.writes[w] = p, struct{}{}
	s.shared.Memory.Add(w.cost)
	w.target.Hold()
	s.wakeAt(now.Add(s.shared.FlushTimeout()), now)
	w.ctx, w.cancel = context.WithCancel(s.ctx)
	if s.nextWrite != nil {
		*s.nextWrite, s.nextWrite = w, nil
		return
	}
	s.scope.Go(func() { s.run(w) })
}

// run does a write, then one that its end has made due, and so on. A new goroutine for each would have to
// wake a thread and grow its stack.
func (s *Sender) run(w *write) {
	for w != nil {
		err := s.scope.Guard(func() error { return s.send(w) })
		w = s.finishAndTakeNext(w, err)
	}
}

func (s *Sender) finishAndTakeNext(w *write, err error) (next *write) {
	defer w.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nextWrite = &next
	_ = s.scope.Guard(func() error { s.finish(w, err); return nil }) // Guard has logged it, and next must still run
	s.nextWrite = nil
	return next
}

// send reads the frames and gives their events to the target.
func (s *Sender) send(w *write) error {
	w.reader, w.damage = frameReaders.Get().(*frame.Reader), map[*queue.Entry]error{}
	for _, e := range w.entries {
		first := len(w.reader.Events)
		data, err := s.queue.Read(e)
		if err == nil {
			err = w.reader.Read(data, e.Records)
		}
		if errors.Is(err, queue.ErrDamaged) {
			w.damage[e] = err
		} else if err != nil {
			return fmt.Errorf("reading the queue: %w", err)
		}
		for i := first; i < len(w.reader.Events) && e.Tries.Refusals > 0; i++ {
			w.reader.Events[i].Refusals = int(e.Tries.Refusals)
		}
	}
	events := w.eventsForTarget()
	w.results = make([]output.Result, len(events))
	if len(events) == 0 {
		return nil
	}
	return s.writeGuarded(w.ctx, w.target.Output, events, w.results)
}

// eventsForTarget returns the events as the target is to see them. The reader's own stay as they
// were stored, since some may go back into the queue.
func (w *write) eventsForTarget() []output.Event {
	events, key := w.reader.Events, w.target.MetadataKey(w.owner.Name)
	needsKey := len(key) > 0 && slices.ContainsFunc(events, func(e output.Event) bool { return e.Record.HasMetadata() })
	if !needsKey && w.rank == 0 {
		return events
	}
	_, storesIDs := w.owner.Output.(output.IDStorer)
	events = slices.Clone(events)
	for i := range events {
		events[i].Record = events[i].Record.WithMetadataIn(key)
		if w.rank > 0 {
			events[i].Diverted, events[i].KeepID, events[i].Refusals = true, storesIDs, 0
		}
	}
	return events
}

// writeGuarded is Output.Write. If that panics, it halves the events until only those that cause the
// panic are left, which count as refused.
func (s *Sender) writeGuarded(ctx context.Context, to output.Output, events []output.Event, results []output.Result) (err error) {
	panicked := s.scope.Guard(func() error {
		err = to.Write(ctx, events, results)
		return nil
	})
	if panicked == nil {
		return err
	}
	if len(events) == 1 {
		results[0] = output.Refused
		return fmt.Errorf("%w: %w", output.ErrRefused, panicked)
	}
	clear(results)
	half := len(events) / 2
	return cmp.Or(s.writeGuarded(ctx, to, events[:half], results[:half]), s.writeGuarded(ctx, to, events[half:], results[half:]))
}

// finish books a write that has ended. The caller holds the lock.
func (s *Sender) finish(w *write, err error) {
	if w.abandoned {
		return
	}
	defer s.notify()
	defer s.schedule()
	s.endWrite(w)
	defer w.target.Release()
	var results tally
	for _, result := range w.results {
		results[result]++
	}
	complete := w.results != nil && results.settled() == len(w.results)
	bytes := s.countNamespaces(w)
	s.updateQueue(w)
	s.metrics.count(results, bytes, w.rank > 0)
	if w.reader != nil && len(w.reader.Events) <= largestPooledReader {
		w.reader.Reset()
		frameReaders.Put(w.reader)
	}

	now, p := time.Now(), w.partition
	if results.settled() > 0 || complete {
		s.progress = now
		s.waitFailed = false
		p.retry[w.rank] = backoff{}
		if w.rank > 0 {
			s.divertLog.Fail(errors.New("the output is failing, or its queue is full"), "secondary", w.target.Name, "records", results.settled())
		}
	}
	switch {
	case s.isReplaced(w): // it says nothing of the output as it now is
	case complete:
		w.target.report(nil, w.isRetry)
	case w.ctx.Err() == nil:
		w.target.report(cmp.Or(err, errUnsettled), w.isRetry)
		s.backOff(w, results, now)
	}
	if w.rank == 0 {
		took := now.Sub(w.started)
		p.slow, s.quick = took > slowWrite, took < quickWrite
		s.retriesFail = !complete || s.retriesFail && !w.isRetry && !w.overdue
	}
	p.used = now
	if len(p.writes) == 0 && !p.slow && !p.retry[0].failing() {
		delete(s.partitions, w.name)
	}
}

func (s *Sender) endWrite(w *write) {
	delete(s.writes, w)
	s.shared.Memory.Add(-w.cost)
	w.partition.writes = slices.DeleteFunc(w.partition.writes, func(other *write) bool { return other == w })
}

// backOff puts off the next try of what a write left in the queue.
func (s *Sender) backOff(w *write, results tally, now time.Time) {
	s.lastFailure = now
	parks := w.rank == 0 && results[output.Refused] > 0 && !strings.HasPrefix(w.name, parkedPrefix)
	if parks && s.partitions[parkedPrefix+w.name] == nil {
		parked := &partition{retry: make([]backoff, len(s.chain)), used: now}
		s.fail(&parked.retry[0], w, now)
		s.partitions[parkedPrefix+w.name] = parked
	}
	// If only the refused records are left, and others got through, nothing is wrong with the partition.
	if !parks || results[output.Pending] > 0 || results.settled() == 0 {
		s.fail(&w.partition.retry[w.rank], w, now)
	}
}

func (s *Sender) fail(retry *backoff, w *write, now time.Time) {
	retry.fail(w.started, now)
	if s.phase != running {
		retry.next = now.Add(time.Hour) // that was its last try
	}
}

// updateQueue removes the settled records of a write. Refused ones are parked, and the rest go back
// where they were.
func (s *Sender) updateQueue(w *write) {
	type split struct {
		entry  *queue.Entry
		frames []queue.Frame
	}
	var settled, unsent, parked []*queue.Entry
	var splits []split
	// Every frame is encoded before any entry is given up, since an event may point into an earlier frame.
	next := 0
	for _, e := range w.entries {
		if w.damage[e] != nil {
			continue
		}
		if w.results == nil { // the queue could not be read
			unsent = append(unsent, e)
			continue
		}
		events, results := w.reader.Events[next:next+e.Records], w.results[next:next+e.Records]
		next += e.Records
		left, names := w.remainder(events, results)
		if len(left) > 0 && !e.Tries.Failed {
			e.Tries.Failed = true
			s.metrics.retried.Add(float64(len(left)))
		}
		refused := w.rank == 0 && slices.Contains(results, output.Refused)
		switch {
		case len(left) == 0:
			settled = append(settled, e)
		case len(left) == len(events) && !refused:
			unsent = append(unsent, e)
		case len(left) == len(events) && strings.HasPrefix(w.name, parkedPrefix):
			parked = append(parked, e)
		default:
			splits = append(splits, split{e, frame.EncodePartitions(left, names)})
		}
	}
	for e, cause := range w.damage {
		s.queue.SetAside(e, cause)
	}
	s.queue.Remove(settled)
	for _, split := range splits {
		for _, e := range s.queue.Replace(split.entry, split.frames) {
			if w.rank == 0 && strings.HasPrefix(e.Partition, parkedPrefix) {
				parked = append(parked, e)
			} else {
				unsent = append(unsent, e)
			}
		}
	}
	s.queue.Return(unsent)
	for _, e := range parked {
		e.Tries.Refusals++
	}
	s.queue.Publish(parked, batchSize)
}

// remainder returns the events that are not settled, each with the partition that it now belongs in.
func (w *write) remainder(events []output.Event, results []output.Result) (left []output.Event, names []string) {
	for i, result := range results {
		switch {
		case result == output.Refused && w.rank == 0:
			left = append(left, events[i])
			names = append(names, parkedPrefix+strings.TrimPrefix(w.name, parkedPrefix))
		case result == output.Refused || result == output.Pending:
			left = append(left, events[i])
			names = append(names, w.name)
		}
	}
	return left, names
}
