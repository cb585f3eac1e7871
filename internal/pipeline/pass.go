package pipeline

import (
	"cmp"
	"errors"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/inspect"
	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/stage/process"
	"sluice/internal/stage/throttle"
	"sluice/internal/telemetry"
)

// run takes the chunk's records through every stage, and leaves each output's events in w.events.
func (w *pass) run() {
	p := w.pipeline
	w.count(p.scope.Metrics.RecordsIn, len(w.batch.Records))
	if broken := w.batch.Broken; broken > 0 && !w.trial {
		p.scope.Metrics.BrokenRecords.Add(float64(broken))
		p.damage.Fail(errors.New("the chunk is damaged, or a record nests too deeply"), "tag", w.tag.Text, "records", broken)
	}
	defer w.countNamespaces()
	w.noteArrivals()
	w.tapping.begin(w.arrivals)
	w.records = append(w.records[:0], w.batch.Records...)
	w.dropReturned()
	w.marks = resized(w.marks, len(w.batch.Records))
	w.records = w.runStage(&p.top, "", w.records, w.marks)
	w.tapping.keep(w.batch.Records)
	w.assignRoutes()
	for _, number := range w.usedRoutes {
		w.runRoute(number)
	}
	if p.keepsArrivalOrder() {
		slices.SortStableFunc(w.leaving, func(a, b departure) int { return cmp.Compare(a.record.Index, b.record.Index) })
	}
	for _, d := range w.leaving {
		w.address(d)
	}
	w.tapping.end(p, w.tag.Text)
}

// noteDrop tells the namespace's counts and the taps of a record, or a route's copy, that was dropped.
func (w *pass) noteDrop(r *record.Record, drop inspect.Drop) {
	w.arrivals[r.Index].namespace.Drop(drop.Reason, 1)
	w.tapping.noteDrop(r, drop)
}

// count adds to a counter, unless this is a trial.
func (w *pass) count(counter prometheus.Counter, amount int) {
	if !w.trial {
		counter.Add(float64(amount))
	}
}

// dropReturned breaks the loop of records that an output handed back, and that the host brings here again.
func (w *pass) dropReturned() {
	for _, d := range w.pipeline.outputs {
		breaker, ok := d.Output.(output.LoopBreaker)
		if !ok || w.trial {
			continue
		}
		before := len(w.records)
		w.records = breaker.DropReturned(w.records)
		if dropped := before - len(w.records); dropped > 0 {
			w.count(w.pipeline.scope.Metrics.Dropped.WithLabelValues(telemetry.DroppedInLoop), dropped)
		}
	}
	if len(w.records) == len(w.batch.Records) {
		return
	}
	left := w.records
	for _, r := range w.batch.Records {
		if len(left) > 0 && left[0] == r {
			left = left[1:]
		} else {
			w.noteDrop(r, inspect.Drop{Reason: telemetry.DroppedInLoop})
		}
	}
}

// runStage returns, in place, the records that are left after a throttle and its processors.
// It notes in marks, by record index, the stage that re-emitted each.
func (w *pass) runStage(s *stage, routeName string, records []*record.Record, marks []*stage) []*record.Record {
	if s.throttle != nil {
		w.judged = w.judged[:0]
		for _, r := range records {
			if w.marks[r.Index] == nil { // what the top level re-emitted is not throttled again
				w.judged = append(w.judged, r)
			}
		}
		w.verdicts = resized(w.verdicts, len(w.judged))
		if w.trial {
			s.throttle.Trial(w.judged, w.verdicts)
		} else {
			s.throttle.Judge(w.judged, w.verdicts)
		}
		w.story.quota(routeName, s.throttle, w.judged, w.verdicts)
		kept, next := records[:0], 0
		for _, r := range records {
			if w.marks[r.Index] == nil {
				verdict := w.verdicts[next]
				next++
				if verdict == throttle.Drop {
					w.noteDrop(r, inspect.Drop{Reason: telemetry.DroppedByQuota, Route: routeName})
					continue
				}
				if verdict == throttle.Reemit {
					marks[r.Index] = s
				}
			}
			kept = append(kept, r)
		}
		records = kept
	}
	if s.processors.IsEmpty() {
		return records
	}
	call := process.Call{Ctx: w.ctx, Tag: w.tag.Text, Trial: w.trial, Trace: w.story.steps(routeName)}
	call.OnDrop = func(r *record.Record, reason, label string) {
		w.noteDrop(r, inspect.Drop{Reason: reason, Route: routeName, By: label})
	}
	return s.processors.Run(call, records)
}

func (w *pass) assignRoutes() {
	p := w.pipeline
	forChunk := p.router.ForChunk
	if w.trial {
		forChunk = p.router.ForTrial
	}
	matcher := forChunk(w.tag.Text)
	unrouted := 0
	for _, r := range w.records {
		numbers := matcher.Routes(r)
		w.story.routes(p, r, w.tag.Text, numbers)
		if len(numbers) == 0 && len(p.settings.Routes) > 0 {
			w.arrivals[r.Index].countUnrouted()
		}
		if len(numbers) == 0 && p.defaultRoute >= 0 {
			w.take(p.defaultRoute, r)
		} else if len(numbers) == 0 {
			unrouted++
			w.noteDrop(r, inspect.Drop{Reason: telemetry.DroppedByDefaultRoute})
		}
		for _, number := range numbers {
			if len(numbers) > 1 && !p.routes[number].processors.IsEmpty() {
				w.take(number, r.Fork())
			} else {
				w.take(number, r)
			}
		}
	}
	w.count(p.unrouted, unrouted)
	slices.Sort(w.usedRoutes)
}

func (w *pass) take(route int, r *record.Record) {
	if len(w.byRoute[route]) == 0 {
		w.usedRoutes = append(w.usedRoutes, route)
	}
	w.byRoute[route] = append(w.byRoute[route], r)
}

func (w *pass) runRoute(number int) {
	b := w.pipeline.routes[number]
	w.count(b.taken, len(w.byRoute[number]))
	w.routeMarks = slices.Grow(w.routeMarks[:0], len(w.marks))[:len(w.marks)]
	bytes := 0
	for _, r := range w.byRoute[number] {
		w.routeMarks[r.Index] = w.marks[r.Index]
		bytes += w.arrivals[r.Index].size
	}
	w.count(b.takenBytes, bytes)
	w.tapping.noteRoute(w.byRoute[number], b.name)
	for _, r := range w.runStage(&b.stage, b.name, w.byRoute[number], w.routeMarks) {
		w.leaving = append(w.leaving, departure{record: r, route: number, reemittedBy: w.routeMarks[r.Index]})
	}
}

// address puts a record among the events of its route's outputs, or once among those of a reemit_to.
func (w *pass) address(d departure) {
	b := w.pipeline.routes[d.route]
	outputs, once := b.outputs, d.reemittedBy != nil && d.reemittedBy.reemitTo != nil
	if once {
		outputs = d.reemittedBy.reemitTo
		if len(w.reemitted) == 0 {
			w.reemitted = resized(w.reemitted, len(w.marks)*len(w.events))
		}
	}
	tag, view, namespace := w.leavingTag(d), d.record.View(), w.arrivals[d.record.Index].namespace.Name
	for _, number := range outputs {
		if once {
			sent := &w.reemitted[d.record.Index*len(w.events)+number]
			if *sent {
				continue
			}
			*sent = true
		}
		// The event is filled in where it lies. Copying a finished one there stalls the processor.
		w.events[number] = append(w.events[number], output.Event{})
		event := &w.events[number][len(w.events[number])-1]
		event.Record, event.Tag, event.Namespace = view, tag, namespace
		w.tapping.noteOutput(d.record, w.pipeline.outputs[number].Name, d.reemittedBy != nil)
		if w.story != nil {
			w.story.delivery(w.pipeline, d.route, number, *event)
		}
	}
}
