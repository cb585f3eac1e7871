package pipeline

import (
	"context"
	"slices"
	"sync"
	"time"

	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/stage/throttle"
)

// pass is the working memory for taking one chunk through the stages. It implements delivery.Processed.
type pass struct {
	pipeline *Pipeline
	ctx      context.Context
	tag      record.Tag
	number   uint64 // of the chunk, if the kubernetes stage has stored pieces under it
	trial    bool   // nothing is charged, counted or logged
	story    *Story // nil unless a record is being explained
	batch    record.Batch
	tapping  tapping

	namespaces namespaceFinder
	arrivals   []arrival // by record index

	records, judged   []*record.Record
	verdicts          []throttle.Verdict
	marks, routeMarks []*stage // by record index
	byRoute           [][]*record.Record
	usedRoutes        []int
	leaving           []departure
	reemitted         []bool           // by record index and output
	events            [][]output.Event // by output

	scratch []byte
	tags    map[string]string // so that each distinct tag is allocated once
	lastTag string
}

// departure is a record at the end of a route.
type departure struct {
	record      *record.Record
	route       int
	reemittedBy *stage
}

const (
	pooledPasses = 4
	// largestPooledPass, in records and in copies, keeps an unusual chunk's memory from staying.
	largestPooledPass = 50_000
)

// passPool is not a sync.Pool, which would keep a pass for each of the node's cores.
type passPool struct {
	mu   sync.Mutex
	free []*pass
}

// read returns a pass over a chunk, which must stay unchanged until the pass is released.
func (p *Pipeline) read(ctx context.Context, tag record.Tag, chunk []byte) *pass {
	var w *pass
	p.passes.mu.Lock()
	if last := len(p.passes.free) - 1; last >= 0 {
		w, p.passes.free[last], p.passes.free = p.passes.free[last], nil, p.passes.free[:last]
	}
	p.passes.mu.Unlock()
	if w == nil {
		w = &pass{
			pipeline: p, tags: map[string]string{},
			byRoute: make([][]*record.Record, len(p.routes)), events: make([][]output.Event, len(p.outputs)),
		}
	}
	w.ctx, w.tag = ctx, tag
	w.batch.Source = record.NewSource(tag)
	w.batch.Read(chunk, time.Now())
	if p.saved {
		for _, r := range w.batch.Records {
			r.AdoptDates()
		}
	}
	return w
}

func (w *pass) Events(number int) []output.Event { return w.events[number] }

func (w *pass) Release() {
	if max(len(w.batch.Records), len(w.leaving)) > largestPooledPass || cap(w.scratch) > 1<<20 {
		return
	}
	w.batch.Reset()
	for _, number := range w.usedRoutes {
		w.byRoute[number] = w.byRoute[number][:0]
	}
	for i := range w.events {
		w.events[i] = w.events[i][:0]
	}
	w.usedRoutes, w.leaving, w.reemitted, w.story = w.usedRoutes[:0], w.leaving[:0], w.reemitted[:0], nil
	w.trial = false
	w.tapping.taps = nil
	clear(w.tags)

	pool := &w.pipeline.passes
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if len(pool.free) < pooledPasses {
		pool.free = append(pool.free, w)
	}
}

// resized returns n zero elements, in s's memory if it has room.
func resized[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}
