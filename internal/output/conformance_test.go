package output_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sluice/internal/config"
	"sluice/internal/output"
	"sluice/internal/pipeline"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/telemetry"
	"sluice/internal/testenv"
)

// The leak check shows that Close ends all background work.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// TestContract holds every output type to the comments in output.go.
func TestContract(t *testing.T) {
	for _, kind := range pipeline.OutputTypes().Names() {
		t.Run(kind, func(t *testing.T) {
			if destinations[kind] == nil {
				t.Fatal("add this type to destinations")
			}
			// The checks share the destination, since a server is slow to start. Each has tags of its own.
			d := destinations[kind](t)
			run := func(name string, check func(*testing.T, subject)) {
				t.Run(name, func(t *testing.T) { check(t, subject{kind, d}) })
			}
			run("an outage", checkOutage)
			run("any mix of partitions", checkMixedWrite)
			run("writes at once", checkConcurrentWrites)
			run("events are only borrowed", checkEventsAreBorrowed)
			run("a repeated write", checkRepeatedWrite)
			run("exit while the destination hangs", checkExit)
		})
	}
}

func checkOutage(t *testing.T, s subject) {
	b := newBatch(t, 20, "outage-a", "outage-b")
	s.stop()
	out := s.build(t)
	explained, partitions := out.Explain(b.events[0]), partitionsOf(out, b)
	if explained == "" {
		t.Error("Explain says nothing before Start")
	}
	promptly(t, "Start", out.Start)
	defer out.Close()

	results, err := b.write(t.Context(), out)
	if err == nil || !all(results, output.Pending) {
		t.Errorf("in the outage, Write gave %v and %v, want an error and every event Pending", results, err)
	}
	if got := partitionsOf(out, b); !slices.Equal(got, partitions) {
		t.Errorf("the outage changed the partitions from %q to %q", partitions, got)
	}

	s.resume()
	b.deliver(t, out)
	s.expect(t, b)
	if got := partitionsOf(out, b); !slices.Equal(got, partitions) {
		t.Errorf("the recovery changed the partitions from %q to %q", partitions, got)
	}
}

func checkMixedWrite(t *testing.T, s subject) {
	out := s.start(t)
	// The first batch has some megabytes. The second must arrive behind it.
	tags := []string{"mix-a", "mix-b", "mix-c", "mix-d", "mix-e"}
	first, second := newBatch(t, 2000, tags...), newBatch(t, 10, tags...)
	first.deliver(t, out)
	second.deliver(t, out)
	s.expect(t, first, second)
}

func checkConcurrentWrites(t *testing.T, s subject) {
	out := s.start(t)
	var batches []*batch
	var writers sync.WaitGroup
	for i := range 8 {
		b := newBatch(t, 50, fmt.Sprint("writer-", i))
		batches = append(batches, b)
		writers.Go(func() {
			partitionsOf(out, b)
			b.deliver(t, out)
		})
	}
	writers.Wait()
	s.expect(t, batches...)
}

func checkEventsAreBorrowed(t *testing.T, s subject) {
	out := s.start(t)
	first, second := newBatch(t, 50, "borrowed"), newBatch(t, 50, "borrowed")
	before := first.describe()
	first.deliver(t, out)
	if first.describe() != before {
		t.Error("Write changed its events")
	}
	// The race detector objects here if the output still reads them.
	clear(first.chunk)
	clear(first.events)
	second.deliver(t, out)
	s.expect(t, first, second)
}

func checkRepeatedWrite(t *testing.T, s subject) {
	out := s.start(t)
	b := newBatch(t, 10, "repeated")
	b.deliver(t, out)
	b.deliver(t, out)
	if _, storesIDs := out.(output.IDStorer); storesIDs {
		s.expect(t, b)
	} else {
		s.expect(t, b, b)
	}
}

func checkExit(t *testing.T, s subject) {
	out := s.build(t)
	out.Start()
	newBatch(t, 1, "exit").deliver(t, out)
	s.hang()
	defer s.resume()

	// The pause lets the write get stuck first. The check holds without it, but proves less.
	ctx, exit := context.WithCancel(t.Context())
	time.AfterFunc(100*time.Millisecond, exit)
	b := newBatch(t, 10, "exit")
	var results []output.Result
	var err error
	promptly(t, "Write", func() { results, err = b.write(ctx, out) })
	if err == nil || !all(results, output.Pending) {
		t.Errorf("Write gave %v and %v, want an error and every event Pending", results, err)
	}
	promptly(t, "Close", out.Close)
}

// promptly fails if call waits for the destination. The bound allows for a busy machine, and is
// still below the 30 s for which outputs wait for an answer.
func promptly(t *testing.T, name string, call func()) {
	t.Helper()
	const bound = 20 * time.Second
	done := make(chan struct{})
	go func() {
		defer close(done)
		call()
	}()
	select {
	case <-done:
	case <-time.After(bound):
		t.Fatalf("%s still waits after %v", name, bound)
	}
}

// subject is an output type with its destination.
type subject struct {
	kind string
	destination
}

func (s subject) build(t *testing.T) output.Output {
	var report config.Report
	at := report.YAML(config.Origin{File: "test"}, "{"+s.settings()+"}")
	settings := pipeline.OutputTypes()[s.kind]()
	at.Decode(settings)
	out := settings.Build(at, "test", telemetry.Discard())
	must(t, report.Err())
	return out
}

func (s subject) start(t *testing.T) output.Output {
	out := s.build(t)
	out.Start()
	t.Cleanup(out.Close)
	return out
}

// expect checks that, of the batches' tags, the destination has exactly their records, each tag's in order.
func (s subject) expect(t *testing.T, batches ...*batch) {
	t.Helper()
	var want []arrival
	tags := map[string]bool{}
	for _, b := range batches {
		want = append(want, b.arrivals...)
		for _, a := range b.arrivals {
			tags[a.tag] = true
		}
	}
	got := slices.DeleteFunc(s.received(), func(a arrival) bool { return !tags[a.tag] })
	byTag := func(a, b arrival) int { return cmp.Compare(a.tag, b.tag) }
	slices.SortStableFunc(got, byTag)
	slices.SortStableFunc(want, byTag)
	if len(got) != len(want) {
		t.Fatalf("%d records arrived, want %d", len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("record %d is %.40v, want %.40v", i, got[i], want[i])
		}
	}
}

// arrival is what every destination keeps of a record.
type arrival struct {
	tag    string
	millis int64
	log    string
}

// batch is the events of one write.
type batch struct {
	chunk    []byte // the events point into it
	events   []output.Event
	arrivals []arrival
}

var lastID atomic.Uint64

// newBatch makes count events of about 1 kB, which take turns at the tags.
func newBatch(t *testing.T, count int, tags ...string) *batch {
	b := &batch{events: make([]output.Event, count)}
	var bodies []string
	for i := range b.events {
		id, tag := lastID.Add(1), tags[i%len(tags)]
		log := fmt.Sprint(id, strings.Repeat(" café", 170))
		b.events[i].Tag = record.Tag{Text: tag}
		binary.BigEndian.PutUint32(b.events[i].ID[:4], uint32(recordtest.Time.Unix()))
		binary.BigEndian.PutUint64(b.events[i].ID[4:], id)
		bodies = append(bodies, `{"log":"`+log+`"}`)
		b.arrivals = append(b.arrivals, arrival{tag, recordtest.Time.UnixMilli(), log})
	}
	b.chunk = recordtest.Chunk(t, bodies...)
	for i, r := range recordtest.Read(b.chunk) {
		b.events[i].Record = r.View()
	}
	return b
}

func (b *batch) write(ctx context.Context, out output.Output) ([]output.Result, error) {
	results := make([]output.Result, len(b.events))
	return results, out.Write(ctx, b.events, results)
}

// deliver writes the events, and those left unsettled again, as a sender does. It may run in any goroutine.
func (b *batch) deliver(t *testing.T, out output.Output) {
	left := &batch{events: b.events}
	for deadline := time.Now().Add(testenv.Patience); ; time.Sleep(20 * time.Millisecond) {
		results, err := left.write(t.Context(), out)
		var unsettled []output.Event
		for i, result := range results {
			if result != output.Delivered {
				unsettled = append(unsettled, left.events[i])
			}
		}
		switch {
		case (err == nil) != (len(unsettled) == 0):
			t.Errorf("Write left %d events undelivered, and its error is %v", len(unsettled), err)
			return
		case err == nil:
			return
		case time.Now().After(deadline):
			t.Errorf("writes still fail after %v: %v", testenv.Patience, err)
			return
		}
		left.events = unsettled
	}
}

// describe returns all that an output can see of the events.
func (b *batch) describe() string {
	var text strings.Builder
	for _, e := range b.events {
		fmt.Fprintf(&text, "%v %v %x\n", e.Record.Time, e, e.Record.AppendBody(nil))
	}
	return text.String()
}

// partitionsOf returns empty names for an output that has no partitions.
func partitionsOf(out output.Output, b *batch) []string {
	names := make([]string, len(b.events))
	if partitioner, ok := out.(output.Partitioner); ok {
		partitioner.Partition(b.events, names)
	}
	return names
}

func all(results []output.Result, want output.Result) bool {
	return !slices.ContainsFunc(results, func(r output.Result) bool { return r != want })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
