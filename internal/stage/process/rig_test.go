package process

import (
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/telemetry"
)

// rig is a started chain, for the tests of all processors.
type rig struct {
	t     testing.TB
	chain *Chain
	scope telemetry.Scope
}

// load builds a chain from YAML: one processor, or a list of them.
func load(shared *Shared, yaml string) (*Chain, *config.Report) {
	report := new(config.Report)
	node := report.YAML(config.Origin{File: "test"}, yaml)
	nodes := []config.Node{node}
	if node.Kind() == config.List {
		nodes = node.Items()
	}
	return Build(nodes, "processors", shared), report
}

func newRig(t testing.TB, yaml string) *rig {
	t.Helper()
	return newRigWith(t, NewShared(telemetry.Discard(), ""), yaml)
}

// newRigWith is for tests that need their own clock, log or geoip2data.
func newRigWith(t testing.TB, shared *Shared, yaml string) *rig {
	t.Helper()
	t.Cleanup(shared.Close)
	chain, report := load(shared, yaml)
	if err := report.Err(); err != nil {
		t.Fatalf("%s: %v", yaml, err)
	}
	shared.Start()
	return &rig{t: t, chain: chain, scope: shared.scope}
}

// run processes JSON bodies as one chunk, stamped recordtest.Time and tagged "test".
func (g *rig) run(bodies ...string) []*record.Record {
	g.t.Helper()
	return g.runRecords(recordtest.Records(g.t, bodies...))
}

func (g *rig) runRecords(records []*record.Record) []*record.Record {
	g.t.Helper()
	records = g.chain.Run(Call{Ctx: g.t.Context(), Tag: "test"}, records)
	if g.count("panics_total", "") > 0 {
		g.t.Fatal("a step panicked")
	}
	return records
}

// count sums a counter's series, or only those with a reason.
func (g *rig) count(metric, reason string) (sum int) {
	families, err := g.scope.Metrics.Registry.Gather()
	if err != nil {
		g.t.Fatal(err)
	}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			chosen := reason == ""
			for _, label := range series.GetLabel() {
				chosen = chosen || label.GetName() == "reason" && label.GetValue() == reason
			}
			if chosen && family.GetName() == "sluice_"+metric {
				sum += int(series.GetCounter().GetValue())
			}
		}
	}
	return sum
}

func (g *rig) failures() int { return g.count("processor_failures_total", "failed") }

// check wants one body to become another, as compact JSON with keys in order, without a failure.
func (g *rig) check(in, want string) {
	g.t.Helper()
	g.expect(in, want, 0)
}

// checkFails wants one failure, and the body as it was.
func (g *rig) checkFails(in string) {
	g.t.Helper()
	g.expect(in, recordtest.JSON(recordtest.Records(g.t, in)[0]), 1)
}

// expect wants a body, or "" for a dropped record, and a number of failures.
func (g *rig) expect(in, want string, failures int) {
	g.t.Helper()
	before, got := g.failures(), ""
	for _, r := range g.run(in) {
		got = recordtest.JSON(r)
	}
	if failed := g.failures() - before; got != want || failed != failures {
		g.t.Errorf("%s\n got %s with %d failures\nwant %s with %d", in, got, failed, want, failures)
	}
}

// checkLoadError wants a configuration to be refused with a message that holds want.
func checkLoadError(t *testing.T, yaml, want string) {
	t.Helper()
	shared := NewShared(telemetry.Discard(), "")
	defer shared.Close()
	if _, report := load(shared, yaml); report.Err() == nil || !strings.Contains(report.Err().Error(), want) {
		t.Errorf("%s: got %v, want an error with %q", yaml, report.Err(), want)
	}
}

// benchmark times one record, in chunks of about 1,000 that cycle through the bodies.
// Reading the chunk is included: BenchmarkNoSteps is that floor.
func benchmark(b *testing.B, yaml string, bodies ...string) {
	g := newRig(b, yaml)
	chunk := []byte(strings.Repeat(string(recordtest.Chunk(b, bodies...)), max(1, 1000/len(bodies))))
	var batch record.Batch
	b.ReportAllocs()
	b.ResetTimer()
	for done := 0; done < b.N; {
		batch.Reset()
		batch.Read(chunk, recordtest.Time)
		records := batch.Records[:min(len(batch.Records), b.N-done)]
		done += len(records)
		g.chain.Run(Call{Ctx: b.Context(), Tag: "test"}, records)
	}
}
