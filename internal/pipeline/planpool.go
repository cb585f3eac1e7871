package pipeline

import (
	"context"
	"slices"
	"sync"

	"sluice/internal/delivery"
	"sluice/internal/record"
	"sluice/internal/throttle"
)

// plan is the working memory of one pass over one chunk. It implements delivery.Plan.
type plan struct {
	pipeline *Pipeline
	ctx      context.Context
	tag      record.Tag
	story    *Story // nil unless a record is being explained
	batch    record.Batch

	records, judged   []*record.Record
	verdicts          []throttle.Verdict
	marks, routeMarks []*stage // by record index
	byRoute           [][]*record.Record
	usedRoutes        []int
	leaving           []departure
	reemitted         []bool // by record index and output
	parcels           []delivery.Parcel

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
	pooledPlans = 4
	// largestPooledPlan, in records and in copies, keeps an unusual chunk's memory from staying.
	largestPooledPlan = 50_000
)

// planPool is not a sync.Pool, which would keep a plan for each of the node's cores.
type planPool struct {
	mu   sync.Mutex
	free []*plan
}

func (p *Pipeline) read(ctx context.Context, chunk delivery.Chunk) *plan {
	var w *plan
	p.plans.mu.Lock()
	if last := len(p.plans.free) - 1; last >= 0 {
		w, p.plans.free[last], p.plans.free = p.plans.free[last], nil, p.plans.free[:last]
	}
	p.plans.mu.Unlock()
	if w == nil {
		w = &plan{
			pipeline: p, tags: map[string]string{},
			byRoute: make([][]*record.Record, len(p.routes)), parcels: make([]delivery.Parcel, len(p.outputs)),
		}
	}
	w.ctx, w.tag = ctx, chunk.Tag
	w.batch.Read(chunk.Data, chunk.Received)
	if p.saved {
		for _, r := range w.batch.Records {
			r.AdoptDates()
		}
	}
	return w
}

func (w *plan) Parcel(output int) delivery.Parcel { return w.parcels[output] }

func (w *plan) Release() {
	if max(len(w.batch.Records), len(w.leaving)) > largestPooledPlan || cap(w.scratch) > 1<<20 {
		return
	}
	w.batch.Reset()
	for _, number := range w.usedRoutes {
		w.byRoute[number] = w.byRoute[number][:0]
	}
	for i := range w.parcels {
		parcel := &w.parcels[i]
		parcel.Events, parcel.Copies = parcel.Events[:0], parcel.Copies[:0]
	}
	w.usedRoutes, w.leaving, w.reemitted, w.story = w.usedRoutes[:0], w.leaving[:0], w.reemitted[:0], nil
	clear(w.tags)

	pool := &w.pipeline.plans
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if len(pool.free) < pooledPlans {
		pool.free = append(pool.free, w)
	}
}

// resized returns n zero elements, in s's memory if it has room.
func resized[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}
