package delivery_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"sluice/internal/delivery"
	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/telemetry"
)

// behaviour decides what a sink does with one write: how many events it takes, and its error.
type behaviour func(ctx context.Context, events []output.Event) (taken int, err error)

func healthy(_ context.Context, events []output.Event) (int, error) { return len(events), nil }
func refusing(context.Context, []output.Event) (int, error) {
	return 0, errors.New("connection refused")
}

func slow(delay time.Duration, then behaviour) behaviour {
	return func(ctx context.Context, events []output.Event) (int, error) {
		select {
		case <-time.After(delay):
			return then(ctx, events)
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// sink is an output that keeps a ledger of the numbered records it took.
type sink struct {
	mu     sync.Mutex
	acts   behaviour
	got    map[int64]int
	ids    map[int64][][12]byte // of every try
	writes int
	closed bool
}

func (s *sink) Start()                      {}
func (s *sink) Close()                      { s.closed = true }
func (s *sink) Explain(output.Event) string { return "" }

func (s *sink) set(acts behaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.acts = acts
}

func number(event output.Event) int64 {
	n, _ := event.Record.Fields()[0].Value.Int()
	return n
}

func (s *sink) Write(ctx context.Context, events []output.Event, results []output.Result) error {
	s.mu.Lock()
	acts := s.acts
	s.writes++
	s.mu.Unlock()
	taken, err := acts(ctx, events)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, event := range events {
		s.ids[number(event)] = append(s.ids[number(event)], event.ID)
		if i < taken {
			s.got[number(event)]++
			results[i] = output.Delivered
		}
	}
	return err
}

// count returns how many distinct records it took, and how many copies in all.
func (s *sink) count() (distinct, copies int) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.got {
		copies += n
	}
	return len(s.got), copies
}

// rig is a Core whose stages give every record to each of its first outputs.
type rig struct {
	*delivery.Core
	t        *testing.T
	scope    telemetry.Scope
	log      bytes.Buffer
	sinks    []*sink
	routed   int
	planned  atomic.Int64
	planTime time.Duration
}

type setup struct {
	outputs   int
	secondary bool // one more output, as the first's
	holdLimit int64
}

const flushTimeout, secondaryAfter = 5 * time.Second, time.Minute

// inRig runs a test on a clock that jumps whenever everything waits. No goroutine may outlive it.
func inRig(t *testing.T, s setup, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, routed: max(s.outputs, 1)}
		var logMu sync.Mutex
		r.scope = telemetry.NewScope("test", telemetry.NewLogTo(func(line telemetry.Line) {
			logMu.Lock()
			defer logMu.Unlock()
			fmt.Fprintln(&r.log, line)
		}, "test", slog.LevelInfo))
		options := delivery.Options{Stages: r, FlushTimeout: flushTimeout, HoldLimit: s.holdLimit}
		if s.holdLimit == 0 {
			options.HoldLimit = 128 << 20
		}
		for i := 0; i < r.routed || s.secondary && i == r.routed; i++ {
			r.sinks = append(r.sinks, &sink{acts: healthy, got: map[int64]int{}, ids: map[int64][][12]byte{}})
			options.Destinations = append(options.Destinations, delivery.Destination{Name: fmt.Sprint(i), Output: r.sinks[i], SecondaryAfter: secondaryAfter})
		}
		if s.secondary {
			options.Destinations[0].Secondary = fmt.Sprint(r.routed)
		}
		r.Core = delivery.New(options, r.scope)
		defer func() {
			if !r.sinks[0].closed {
				r.Close()
			}
		}()
		test(r)
	})
}

type plan map[int]delivery.Parcel

func (p plan) Parcel(output int) delivery.Parcel { return p[output] }
func (p plan) Release()                          {}

func (r *rig) Plan(ctx context.Context, chunk delivery.Chunk) delivery.Plan {
	r.planned.Add(1)
	time.Sleep(r.planTime)
	var copies []delivery.Copy
	for i := range recordtest.Read(chunk.Data) {
		copies = append(copies, delivery.Copy{Record: uint32(i), Route: uint32(i / 3 % 2), Reemitted: i%5 == 4})
	}
	all := plan{}
	for output := range r.routed {
		all[output] = r.Rebuild(ctx, chunk, copies, output, output).Parcel(output)
	}
	return all
}

func (r *rig) Rebuild(_ context.Context, chunk delivery.Chunk, copies []delivery.Copy, to, _ int) delivery.Plan {
	records, parcel := recordtest.Read(chunk.Data), delivery.Parcel{Copies: copies}
	for _, c := range copies {
		if c.Route != c.Record/3%2 || c.Reemitted != (c.Record%5 == 4) {
			r.t.Errorf("asked to rebuild %+v, which was never planned", c)
		}
		parcel.Events = append(parcel.Events, output.Event{Record: records[c.Record].View()})
	}
	return plan{to: parcel}
}

const chunkRecords = 10

// flush lends chunk n, whose records are numbered from 10n, and overwrites it afterwards.
func (r *rig) flush(n int) (settled bool, took time.Duration) {
	var bodies []string
	for i := range chunkRecords {
		bodies = append(bodies, fmt.Sprintf(`{"n":%d}`, n*chunkRecords+i))
	}
	lent, start := recordtest.Chunk(r.t, bodies...), time.Now()
	defer clear(lent)
	return r.Flush(record.Tag{Text: "t"}, lent), time.Since(start)
}

func (r *rig) wantFlush(n int, want bool, within time.Duration) {
	r.t.Helper()
	if settled, took := r.flush(n); settled != want || took > within {
		r.t.Fatalf("chunk %d: settled %v after %s, want %v within %s\n%s", n, settled, took, want, within, &r.log)
	}
}

// wantOnce checks that a sink has this many chunks' records, each once.
func (r *rig) wantOnce(sink, chunks int) {
	r.t.Helper()
	if distinct, copies := r.sinks[sink].count(); distinct != chunks*chunkRecords || copies != distinct {
		r.t.Fatalf("output %d has %d records in %d copies, want %d once\n%.2000s", sink, distinct, copies, chunks*chunkRecords, &r.log)
	}
}

func (r *rig) wantMetric(series prometheus.Collector, want float64) {
	r.t.Helper()
	synctest.Wait()
	if got := testutil.ToFloat64(series); got != want {
		r.t.Errorf("the metric is %v, want %v", got, want)
	}
}
