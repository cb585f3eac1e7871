package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"sluice/internal/delivery"
	"sluice/internal/process"
	"sluice/internal/record"
	"sluice/internal/throttle"
)

// planner is the pipeline as the delivery core sees it.
type planner struct{ *Pipeline }

// Plan implements delivery.Stages.
func (p planner) Plan(ctx context.Context, chunk delivery.Chunk) delivery.Plan {
	w := p.read(ctx, chunk)
	w.decide()
	return w
}

// decide runs the chunk through every stage, and leaves its events in the parcels.
func (w *plan) decide() {
	p := w.pipeline
	p.scope.Metrics.RecordsIn.Add(float64(len(w.batch.Records)))
	if broken := w.batch.Broken; broken > 0 {
		p.scope.Metrics.BrokenRecords.Add(float64(broken))
		p.damage.Fail(errors.New("the chunk is damaged, or a record nests too deeply"), "tag", w.tag.Text, "records", broken)
	}
	w.marks = resized(w.marks, len(w.batch.Records))
	w.records = w.runStage(&p.top, "", append(w.records[:0], w.batch.Records...), w.marks)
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
}

// runStage returns, in place, the records that are left after a throttle and its processors.
// It notes in marks, by record index, the stage that re-emitted each.
func (w *plan) runStage(s *stage, routeName string, records []*record.Record, marks []*stage) []*record.Record {
	if s.throttle != nil {
		w.judged = w.judged[:0]
		for _, r := range records {
			if w.marks[r.Index] == nil { // what the top level re-emitted is not throttled again
				w.judged = append(w.judged, r)
			}
		}
		w.verdicts = resized(w.verdicts, len(w.judged))
		s.throttle.Judge(w.judged, w.verdicts)
		w.story.quota(routeName, s.throttle, w.judged, w.verdicts)
		kept, next := records[:0], 0
		for _, r := range records {
			if w.marks[r.Index] == nil {
				verdict := w.verdicts[next]
				if next++; verdict == throttle.Drop {
					continue
				} else if verdict == throttle.Reemit {
					marks[r.Index] = s
				}
			}
			kept = append(kept, r)
		}
		records = kept
	}
	return s.processors.Run(process.Call{Ctx: w.ctx, Tag: w.tag.Text, Trace: w.story.steps(routeName)}, records)
}

func (w *plan) assignRoutes() {
	p := w.pipeline
	matcher := p.router.ForChunk(w.tag.Text)
	unrouted := 0
	for _, r := range w.records {
		numbers := matcher.Routes(r)
		w.story.routes(p, r, w.tag.Text, numbers)
		if len(numbers) == 0 && p.defaultRoute >= 0 {
			w.take(p.defaultRoute, r)
		} else if len(numbers) == 0 {
			unrouted++
		}
		for _, number := range numbers {
			if len(numbers) > 1 && !p.routes[number].processors.IsEmpty() {
				w.take(number, r.Fork())
			} else {
				w.take(number, r)
			}
		}
	}
	p.unrouted.Add(float64(unrouted))
	slices.Sort(w.usedRoutes)
}

func (w *plan) take(route int, r *record.Record) {
	if len(w.byRoute[route]) == 0 {
		w.usedRoutes = append(w.usedRoutes, route)
	}
	w.byRoute[route] = append(w.byRoute[route], r)
}

func (w *plan) runRoute(number int) {
	b := w.pipeline.routes[number]
	b.taken.Add(float64(len(w.byRoute[number])))
	w.routeMarks = slices.Grow(w.routeMarks[:0], len(w.marks))[:len(w.marks)]
	for _, r := range w.byRoute[number] {
		w.routeMarks[r.Index] = w.marks[r.Index]
	}
	for _, r := range w.runStage(&b.stage, b.name, w.byRoute[number], w.routeMarks) {
		w.leaving = append(w.leaving, departure{record: r, route: number, reemittedBy: w.routeMarks[r.Index]})
	}
}

// address puts a record in the parcels of its route's outputs, or once in those of a reemit_to.
func (w *plan) address(d departure) {
	b := w.pipeline.routes[d.route]
	outputs, once := b.outputs, d.reemittedBy != nil && d.reemittedBy.reemitTo != nil
	if once {
		outputs = d.reemittedBy.reemitTo
		if len(w.reemitted) == 0 {
			w.reemitted = resized(w.reemitted, len(w.marks)*len(w.parcels))
		}
	}
	c := delivery.Copy{Record: uint32(d.record.Index), Route: uint32(d.route), Reemitted: d.reemittedBy != nil}
	tag := w.leavingTag(d.record, c)
	for _, number := range outputs {
		if once {
			sent := &w.reemitted[d.record.Index*len(w.parcels)+number]
			if *sent {
				continue
			}
			*sent = true
		}
		w.pack(number, number, d.record, tag, c)
	}
}

// Rebuild implements delivery.Stages.
func (p planner) Rebuild(ctx context.Context, chunk delivery.Chunk, copies []delivery.Copy, output, owner int) delivery.Plan {
	w := p.read(ctx, chunk)
	call := process.Call{Ctx: ctx, Tag: w.tag.Text, Repeat: true}
	needed := make([]bool, len(w.batch.Records))
	for _, c := range copies {
		needed[c.Record] = true
	}
	w.records = slices.DeleteFunc(append(w.records[:0], w.batch.Records...), func(r *record.Record) bool { return !needed[r.Index] })
	p.top.processors.Run(call, w.records)

	for _, c := range copies {
		fork := w.batch.Records[c.Record].Fork()
		w.take(int(c.Route), fork)
		w.leaving = append(w.leaving, departure{record: fork})
	}
	for _, number := range w.usedRoutes {
		p.routes[number].processors.Run(call, w.byRoute[number])
	}
	for i, c := range copies {
		r := w.leaving[i].record
		w.pack(output, owner, r, w.leavingTag(r, c), c)
	}
	return w
}
