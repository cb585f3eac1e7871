package process

import (
	"bytes"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/telemetry"
)

const benchmarkBody = `{"request":"/search?q=caf%C3%A9+au+lait&page=2","bytes":"5316","priority":165,"status":200,"stream":"stdout"}`

func bodiesOf(records []*record.Record) string {
	var bodies []string
	for _, r := range records {
		bodies = append(bodies, recordtest.JSON(r))
	}
	return strings.Join(bodies, " ")
}

func loggingRig(t *testing.T, yaml string) (*rig, *bytes.Buffer) {
	log := new(bytes.Buffer)
	return newRigWith(t, NewShared(telemetry.NewScope("test", telemetry.NewLog(log, "test", slog.LevelDebug)), ""), yaml), log
}

const convertThenDrop = `[{type: convert, field: n, to: int}, {type: drop, if: n > 1}]`

func TestDrop(t *testing.T) {
	g := newRig(t, convertThenDrop)
	if got := bodiesOf(g.run(`{"n":"2"}`, `{"n":"1"}`, `{"n":"3"}`, `{}`, `{"n":"0"}`)); got != `{"n":1} {} {"n":0}` {
		t.Errorf("got %s", got)
	}
	if dropped := g.count("records_dropped_total", "processor"); dropped != 2 || g.failures() != 0 {
		t.Errorf("%d dropped, %d failures", dropped, g.failures())
	}
	newRig(t, `{type: drop, if: true}`).check(`{}`, ``)
	checkLoadError(t, `{type: drop}`, "is required")
	checkLoadError(t, `{type: drop, if: ""}`, "is required")
	checkLoadError(t, `{type: drop, if: " "}`, "is required")
}

func TestEmptyChainsAndChunks(t *testing.T) {
	empty, full := newRig(t, `[]`), newRig(t, convertThenDrop)
	if !empty.chain.IsEmpty() || full.chain.IsEmpty() || len(empty.run(`{}`)) != 1 || len(full.run()) != 0 {
		t.Error("an empty chain passes everything, and an empty chunk stays empty")
	}
}

func TestATrialDropsButNeitherCountsNorLogs(t *testing.T) {
	g, log := loggingRig(t, convertThenDrop)
	got := bodiesOf(g.chain.Run(Call{Trial: true}, recordtest.Records(t, `{"n":"2"}`, `{"n":"1"}`, `{"n":"x"}`)))
	if got != `{"n":1} {"n":"x"}` || g.failures()+g.count("records_dropped_total", "")+log.Len() != 0 {
		t.Errorf("got %s, %d failures, log %q", got, g.failures(), log)
	}
}

func TestFailuresAreLoggedOnceWithoutTheValue(t *testing.T) {
	g, log := loggingRig(t, convertThenDrop)
	for range 3 {
		g.run(`{"n":"hunter2"}`, `{"n":"hunter2"}`)
	}
	if text := log.String(); g.failures() != 6 || strings.Count(text, "\n") != 1 || strings.Contains(text, "hunter2") ||
		!strings.Contains(text, `processor=processors[0] type=convert error="n: not a whole number"`) {
		t.Errorf("%d failures, log %q", g.failures(), text)
	}
}

func TestRecoveryIsLoggedAfterAMinuteWithoutFailure(t *testing.T) {
	log, now := new(bytes.Buffer), recordtest.Time
	scope := telemetry.NewScope("test", telemetry.NewLog(log, "test", slog.LevelInfo))
	scope.Now = func() time.Time { return now }
	g := newRigWith(t, NewShared(scope, ""), convertThenDrop)
	check := func(after time.Duration, body string, want int) {
		t.Helper()
		now = now.Add(after)
		if g.run(body); strings.Count(log.String(), "stopped failing") != want {
			t.Fatalf("want %d recoveries in %q", want, log)
		}
	}
	check(0, `{"n":"x"}`, 0)
	check(40*time.Second, `{"n":"x"}`, 0)
	check(40*time.Second, `{"n":"1"}`, 0)
	check(20*time.Second, `{"n":"1"}`, 1)
	check(time.Hour, `{"n":"1"}`, 1)
}

func TestTrace(t *testing.T) {
	g := newRig(t, convertThenDrop)
	var steps []StepTrace
	g.chain.Run(Call{Trace: func(s StepTrace) { steps = append(steps, s) }}, recordtest.Records(t, `{"n":"2"}`, `{"n":"x"}`))
	if len(steps) != 4 {
		t.Fatalf("got %d traces", len(steps))
	}
	if s := steps[0]; s.Label != "processors[0]" || s.Type != "convert" || !s.Held || s.Failure != nil || s.Dropped ||
		string(s.Before.AsText()) != `{"n":"2"}` || string(s.After.AsText()) != `{"n":2}` || !s.TimeAfter.Equal(recordtest.Time) {
		t.Errorf("converted: %+v", s)
	}
	if s := steps[1]; !errors.Is(s.Failure, errNotInteger) || !bytes.Equal(s.Before, s.After) {
		t.Errorf("failed: %+v", s)
	}
	if dropped, skipped := steps[2], steps[3]; !dropped.Dropped || dropped.Failure != nil || skipped.Held || skipped.Dropped {
		t.Errorf("dropped: %+v, skipped: %+v", dropped, skipped)
	}
}

// panicking asks for an edit, and then panics on the text "boom".
type panicking struct{ ended *int }

func (w panicking) end() { *w.ended++ }

func (panicking) apply(f *field) error {
	f.set(f.batch.NewBool(true))
	if text, _ := f.text(); string(text) == "boom" {
		panic("boom")
	}
	return nil
}

func TestARecordGoesOnWithoutTheStepThatPanicked(t *testing.T) {
	for trial, wantPanics := range map[bool]int{false: 3, true: 0} {
		g, log := loggingRig(t, `[{type: decode_url, fields: "*"}, {type: modify, set: {next: 1}}]`)
		ended, usual := 0, g.chain.steps[0].newWorker
		g.chain.steps[0].newWorker = func() worker {
			w := usual().(*fieldStep)
			w.own = panicking{&ended}
			return w
		}
		got := bodiesOf(g.chain.Run(Call{Trial: trial}, recordtest.Records(t, `{"a":"boom"}`, `{"a":"x"}`, `{"a":"x","b":"boom"}`, `{"a":"boom"}`)))
		if want := `{"a":"boom","next":1} {"a":true,"next":1} {"a":"x","b":"boom","next":1} {"a":"boom","next":1}`; got != want {
			t.Errorf("got %s", got)
		}
		if panics := g.count("processor_failures_total", "panic"); panics != wantPanics || ended != 1 || (log.Len() == 0) != trial {
			t.Errorf("trial %v: %d panics, ended %d times, log %q", trial, panics, ended, log)
		}
	}
}

func TestUnchangedRecordsKeepTheirBytes(t *testing.T) {
	const body = "\xdf\x00\x00\x00\x02\xa1m\xde\x00\x01\xa1a\xd9\x01x\xa1a\xa1x" // wide headers, which an edit would narrow
	g := newRig(t, `[{type: convert, to: int, fields: [m.a, "*"], destination: "x.${field}"}, {type: decode_url, fields: [m.a, a]},
		{type: parse_json, field: m.a, merge: true}, {type: modify, remove: [z, "m.z*"], rename: {y: z}}]`)
	r := g.runRecords(recordtest.Read(record.AppendEntry(nil, recordtest.Time, record.Value(body))))[0]
	if got := r.View().AppendBody(nil); string(got) != body {
		t.Errorf("got %q", got)
	}
}

func TestEditsDoNotShowInForks(t *testing.T) {
	original := recordtest.Records(t, `{"m":{"a":"1","b":"2"}}`)[0]
	g := newRig(t, `[{type: convert, to: int, fields: "m.*"}, {type: modify, rename: {m.a: a}}]`)
	if got := bodiesOf(append(g.runRecords([]*record.Record{original.Fork()}), original)); got != `{"m":{"b":2},"a":1} {"m":{"a":"1","b":"2"}}` {
		t.Errorf("got %s", got)
	}
}

const usualSteps = `[{type: convert, field: bytes, to: int, if: status == 200}, {type: syslog_priority, fields: "prio*", destination: "x.${field}"},
	{type: modify, set: {env: prod}, rename: {bytes: size}, remove: [stream]}, {type: drop, if: size > 9000}]`

func TestConcurrentRuns(t *testing.T) {
	g := newRig(t, usualSteps)
	bodies := slices.Repeat([]string{benchmarkBody, `{"status":200,"bytes":"9001"}`, `{"status":200,"bytes":"x"}`}, 20)
	want, chunk := bodiesOf(g.run(bodies...)), recordtest.Chunk(t, bodies...)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 20 {
				if got := bodiesOf(g.chain.Run(Call{}, recordtest.Read(chunk))); got != want {
					t.Errorf("got %s", got)
				}
			}
		})
	}
	group.Wait()
}

func TestStepsDoNotAllocateForEachRecord(t *testing.T) {
	g := newRig(t, usualSteps)
	chunk := bytes.Repeat(recordtest.Chunk(t, benchmarkBody), 1000)
	var batch record.Batch
	perChunk := testing.AllocsPerRun(10, func() {
		batch.Reset()
		batch.Read(chunk, recordtest.Time)
		g.chain.Run(Call{}, batch.Records)
	})
	if perChunk > 50 {
		t.Errorf("%v allocations for 1,000 records", perChunk)
	}
}

func BenchmarkNoSteps(b *testing.B) { benchmark(b, `[]`, benchmarkBody) }

func BenchmarkMissingField(b *testing.B) {
	benchmark(b, `{type: convert, field: missing, to: int}`, benchmarkBody)
}

func BenchmarkDrop(b *testing.B) {
	benchmark(b, `{type: drop, if: status == 200}`, benchmarkBody)
}
