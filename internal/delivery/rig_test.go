package delivery

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"sluice/internal/delivery/sender"
	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/storage/queue"
	"sluice/internal/storage/state"
	"sluice/internal/telemetry"
	"sluice/internal/testenv"
)

var errDown = errors.New("down")

// fake is an output whose partitions are the tags.
type fake struct {
	mu sync.Mutex
	// judge decides on each event. A write ends at the first error that leaves its event pending.
	judge  func(ctx context.Context, event output.Event, n int) (output.Result, error)
	got    []int
	ids    map[int][][12]byte // of every try
	writes int
}

func (f *fake) Start()                      {}
func (f *fake) Close()                      {}
func (f *fake) Explain(output.Event) string { return "" }

func (f *fake) Partition(events []output.Event, names []string) {
	for i, event := range events {
		names[i] = event.Tag.Text
	}
}

func (f *fake) Write(ctx context.Context, events []output.Event, results []output.Result) (failure error) {
	f.mu.Lock()
	judge := f.judge
	f.writes++
	f.mu.Unlock()
	var taken []int
	for i, event := range events {
		number, _ := event.Record.Fields()[0].Value.Int()
		n := int(number)
		f.mu.Lock()
		f.ids[n] = append(f.ids[n], event.ID)
		f.mu.Unlock()
		results[i] = output.Delivered
		if judge != nil {
			var err error
			if results[i], err = judge(ctx, event, n); err != nil {
				failure = err
			}
		}
		if results[i] == output.Pending {
			break
		}
		if results[i] == output.Delivered {
			taken = append(taken, n)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.got = append(f.got, taken...)
	return failure
}

func (f *fake) set(judge func(context.Context, output.Event, int) (output.Result, error)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.judge = judge
}

func down(context.Context, output.Event, int) (output.Result, error) { return output.Pending, errDown }

func hangs(ctx context.Context, _ output.Event, _ int) (output.Result, error) {
	<-ctx.Done()
	return output.Pending, ctx.Err()
}

func (f *fake) numbers() []int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.got)
}

func (f *fake) await(t *testing.T, want ...int) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint(len(want), " records"), func() bool { return len(f.numbers()) >= len(want) })
	if got := f.numbers(); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// rig is a Core with the outputs a and b.
type rig struct {
	*testing.T
	a, b     *fake
	dir      string // "" for queues in memory
	options  Options
	settings Settings
	scope    telemetry.Scope
	core     *Core
	// processed counts the chunks that had a real pass.
	processed int
}

func inMemoryAndOnDisk(t *testing.T, test func(*rig)) {
	for _, kind := range []string{"memory", "disk"} {
		t.Run(kind, func(t *testing.T) { test(newRig(t, kind == "disk")) })
	}
}

func newRig(t *testing.T, onDisk bool) *rig {
	t.Parallel()
	r := &rig{T: t, a: &fake{ids: map[int][][12]byte{}}, b: &fake{ids: map[int][][12]byte{}}}
	noKey := func(string) []byte { return nil }
	r.settings = Settings{FlushTimeout: 5 * time.Second, HoldLimit: 64 << 20, Destinations: []sender.Destination{
		{Name: "a", Output: r.a, QueueLimit: 1 << 30, MetadataKey: noKey},
		{Name: "b", Output: r.b, QueueLimit: 1 << 30, MetadataKey: noKey},
	}}
	if onDisk {
		r.dir = t.TempDir()
		r.options.QueueDir = func(name string) string { return filepath.Join(r.dir, name) }
	}
	t.Cleanup(func() { r.stop(true) })
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) start() {
	var err error
	r.scope, r.options.Journal = telemetry.Discard(), state.NewJournal()
	if r.dir != "" {
		r.options.Journal, err = state.OpenJournal(filepath.Join(r.dir, "journal"), false, state.MayReturn)
		r.must(err)
	}
	r.core, err = Open(r.settings, r.options, r.scope)
	r.must(err)
}

func (r *rig) stop(reload bool) (lost int) {
	if r.core != nil {
		var kept map[string]*queue.Queue
		kept, lost = r.core.Close(reload)
		r.settings.Inherited = func(name string) *queue.Queue { return kept[name] }
		r.options.Journal.Close()
		r.core = nil
	}
	return lost
}

type processed [3][]output.Event

func (p *processed) Events(number int) []output.Event { return p[number] }
func (p *processed) Release()                         {}

// flush sends a chunk of numbered records to the outputs named in to, such as "ab".
func (r *rig) flush(to, tag string, numbers ...int) bool {
	var bodies []string
	for _, n := range numbers {
		bodies = append(bodies, fmt.Sprintf(`{"n":%d,"noise":"%x"}`, n, state.FingerprintOf("", fmt.Append(nil, n))))
	}
	chunk := recordtest.Chunk(r, bodies...)
	return r.core.Outputs().Flush(tag, chunk, func(_ context.Context, _ uint64, trial bool) Processed {
		if !trial {
			r.processed++
		}
		var batch record.Batch
		batch.Read(chunk, time.Now())
		var result processed
		for i, name := range []string{"a", "b"} {
			for _, each := range batch.Records {
				if strings.Contains(to, name) {
					result[i] = append(result[i], output.Event{Record: each.View(), Tag: record.Tag{Text: tag}})
				}
			}
		}
		return &result
	})
}

func (r *rig) mustFlush(to, tag string, numbers ...int) {
	r.Helper()
	if !r.flush(to, tag, numbers...) {
		r.Fatalf("the chunk %v was refused", numbers)
	}
}

func (r *rig) awaitDown(name string) {
	r.Helper()
	testenv.Eventually(r, name+" to fail", func() bool { return testutil.ToFloat64(r.scope.Metrics.OutputUp.WithLabelValues(name)) == 0 })
}

// expectCounts waits for an output's queue to empty, and checks that its counts add up.
func (r *rig) expectCounts(name string, delivered, diverted, dropped int) {
	r.Helper()
	m := r.scope.Metrics
	testenv.Eventually(r, "nothing pending", func() bool { return testutil.ToFloat64(m.OutputPending.WithLabelValues(name)) == 0 })
	var got []int
	for _, series := range []*prometheus.CounterVec{m.OutputRecords, m.OutputDelivered, m.OutputDiverted} {
		got = append(got, int(testutil.ToFloat64(series.WithLabelValues(name))))
	}
	if want := []int{delivered + diverted + dropped, delivered, diverted}; !slices.Equal(got, want) {
		r.Errorf("%s: records, delivered and diverted are %v, want %v", name, got, want)
	}
}

func span(from, to int) (numbers []int) {
	for n := from; n < to; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}
