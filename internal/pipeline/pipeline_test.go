package pipeline_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"sluice/internal/config"
	"sluice/internal/output"
	"sluice/internal/output/file"
	"sluice/internal/pipeline"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/testenv"
)

var quiet = pipeline.Options{DefaultID: "test", Log: func(string) *slog.Logger { return slog.New(slog.DiscardHandler) }}

const threeFiles = "\noutputs: [{name: a, type: file, path: a}, {name: b, type: file, path: b}, {name: c, type: file, path: c}]"

func load(t testing.TB, dir, text string) *pipeline.Pipeline {
	t.Helper()
	var report config.Report
	p := pipeline.Load(report.FileText(filepath.Join(dir, "p.yaml"), []byte(text)), quiet)
	if err := report.Err(); err != nil {
		t.Fatal(err)
	}
	return p
}

func start(t testing.TB, p *pipeline.Pipeline) *pipeline.Instance {
	t.Helper()
	instance, err := p.Start()
	if err != nil {
		t.Fatal(err)
	}
	return instance
}

func pod(namespace, app string, n int) string {
	return fmt.Sprintf(`{"n":%d,"kubernetes":{"namespace_name":%q,"labels":{"app":%q}}}`, n, namespace, app)
}

// brief shows an event as "tag body", less its Kubernetes metadata.
func brief(tag string, body record.Value) string {
	return tag + " " + regexp.MustCompile(`,"kubernetes":\{.*?\}\}`).ReplaceAllString(string(body.AppendJSON(nil)), "")
}

func wantEvents(t *testing.T, p *pipeline.Pipeline, chunk []byte, want ...string) {
	t.Helper()
	var got []string
	p.Preview(record.Tag{Text: "kube.x"}, chunk, func(name string, event output.Event) {
		got = append(got, name+" "+brief(event.Tag.Text, event.Record.AppendBody(nil)))
	})
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestEachRouteGetsItsOwnCopy(t *testing.T) {
	p := load(t, "", `
processors: [{type: modify, set: {all: 1}}]
routes:
  - {match: [{labels: {app: web}}, {namespaces: [shop]}], tag: "$kubernetes['namespace_name'].$mine.${tag[1]}", outputs: a, processors: [{type: modify, set: {mine: one}}]}
  - {match: [{namespaces: [shop]}], outputs: [b, b]}
  - {match: [{namespaces: [shop]}], outputs: b, processors: [{type: modify, remove: all}]}
default_route: {outputs: c}
default_tag: rest`+threeFiles)
	wantEvents(t, p, recordtest.Chunk(t, pod("shop", "web", 1), pod("bank", "db", 2), `{"n":3}`),
		`a shop.one.x {"n":1,"all":1,"mine":"one"}`, `b kube.x {"n":1,"all":1}`, `b kube.x {"n":1}`,
		`c rest {"n":2,"all":1}`, `c rest {"n":3,"all":1}`)
}

func TestEmitMode(t *testing.T) {
	const routes = "routes: [{match: {labels: app=a}, tag: A}, {match: {labels: app=b}, tag: B}]\ndefault_route: drop\noutputs: {type: file, path: f}\n"
	chunk := recordtest.Chunk(t, pod("s", "a", 1), pod("s", "b", 2), pod("s", "c", 3), pod("s", "a", 4))
	wantEvents(t, load(t, "", routes), chunk, `default A {"n":1}`, `default A {"n":4}`, `default B {"n":2}`)
	wantEvents(t, load(t, "", routes+"emit_mode: record"), chunk, `default A {"n":1}`, `default B {"n":2}`, `default A {"n":4}`)
}

func quota(size int, action string) string {
	return fmt.Sprintf("default: {bucket_size: %d, duration: 1d, clock: event, action: %s}", size, action)
}

func TestReemit(t *testing.T) {
	chunk := recordtest.Chunk(t, `{"n":1,"secret":1}`, `{"n":2,"secret":1}`, `{"n":3,"secret":1}`)
	const redact = "processors: [{type: modify, remove: secret}]"
	t.Run("is processed, keeps its outputs and is not throttled again", func(t *testing.T) {
		p := load(t, "", "throttle: {"+quota(2, "reemit")+"}\nroutes: [{tag: 'r.${tag[0]}', outputs: a, throttle: {"+quota(1, "drop")+"}, "+redact+"}]"+threeFiles)
		wantEvents(t, p, chunk, `a r.kube {"n":1}`, `a secondary.r.kube {"n":3}`)
	})
	t.Run("goes once to reemit_to", func(t *testing.T) {
		p := load(t, "", "throttle: {reemit_to: c, "+quota(2, "reemit")+"}\n"+redact+"\nroutes: [{outputs: a}, {outputs: b}]"+threeFiles)
		wantEvents(t, p, chunk, `a kube.x {"n":1}`, `a kube.x {"n":2}`, `b kube.x {"n":1}`, `b kube.x {"n":2}`, `c secondary.kube.x {"n":3}`)
	})
	t.Run("on one route shows in no other", func(t *testing.T) {
		p := load(t, "", redact+"\nroutes: [{outputs: a, throttle: {reemit_to: c, "+quota(2, "reemit")+"}}, {outputs: b}]"+threeFiles)
		wantEvents(t, p, chunk, `a kube.x {"n":1}`, `a kube.x {"n":2}`, `b kube.x {"n":1}`, `b kube.x {"n":2}`, `b kube.x {"n":3}`, `c secondary.kube.x {"n":3}`)
	})
}

func TestWithoutRoutesEveryOrdinaryOutputGetsEverythingWithItsMetadata(t *testing.T) {
	p := load(t, "", "throttle: {reemit_to: d, "+quota(9, "reemit")+`}
outputs:
  - {name: a, type: file, path: a, secondary: c}
  - {name: b, type: file, path: b, metadata_key: ""}
  - {name: c, type: file, path: c}
  - {name: d, type: file, path: d}`)
	wantEvents(t, p, []byte("\x92\x92\x01\x81\xa1m\x01\x81\xa9_metadata\x02"),
		`a kube.x {"_metadata":{"m":1},"original__metadata":2}`, `b kube.x {"_metadata":2}`)
}

func TestASecondaryHasItsOutputsMetadataKey(t *testing.T) {
	for settings, want := range map[[2]string]string{
		{`metadata_key: ""`, ""}: `{}`, {"metadata_key: k", ""}: `{"k":{"m":1}}`,
		{"metadata_key: k", "metadata_key: own"}: `{"own":{"m":1}}`, {"retain_metadata: true", ""}: `{"_metadata":{"m":1}}`,
	} {
		dir := t.TempDir()
		p := load(t, dir, fmt.Sprintf(`outputs:
  - {name: a, type: forward, servers: %q, secondary: spill, secondary_after: 0, %s}
  - {name: b, type: file, path: b, secondary: spill, metadata_key: other}
  - {name: spill, type: file, path: spill, %s}`, testenv.FreeAddr(t), settings[0], settings[1]))
		instance := start(t, p)
		instance.Flush(record.Tag{Text: "t"}, []byte("\x92\x92\x01\x81\xa1m\x01\x80"))
		instance.Close()
		if got, err := os.ReadFile(filepath.Join(dir, "spill")); !strings.HasSuffix(string(got), `"record":`+want+"}\n") {
			t.Errorf("%v gave %s and %v, want %s", settings, got, err, want)
		}
	}
}

func readLines(t *testing.T, path string) (lines []string) {
	text, _ := os.ReadFile(path)
	for raw := range strings.Lines(string(text)) {
		line, err := new(file.Decoder).Decode([]byte(raw))
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, brief(line.Tag.Text, line.Body))
	}
	return lines
}

func TestAnOutputThatWasDownGetsTheSameEventsAndTheCountsAddUp(t *testing.T) {
	dir := t.TempDir()
	p := load(t, dir, `
throttle: {`+quota(4, "reemit")+`}
processors: [{type: drop, if: n == 2}, {type: modify, set: {all: 1}}]
routes:
  - {name: web, match: {labels: app=web}, tag: "web.$n", throttle: {`+quota(2, "drop")+`}, processors: [{type: modify, set: {web: 1}}], outputs: [good, bad]}
  - {name: shop, match: {namespaces: shop}, outputs: [good, bad]}
default_route: drop
outputs: [{name: good, type: file, path: good}, {name: bad, type: file, path: blocked/bad}]`)
	if err := os.WriteFile(dir+"/blocked", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	instance := start(t, p)
	defer instance.Close()
	chunk := recordtest.Chunk(t, pod("shop", "web", 1), pod("shop", "web", 2), pod("x", "web", 3), pod("x", "web", 4), pod("shop", "web", 5), pod("x", "db", 6))
	if !instance.Flush(record.Tag{Text: "t"}, chunk) {
		t.Fatal("the chunk was refused")
	}
	testenv.Eventually(t, "a failed write", func() bool { return testutil.ToFloat64(p.Scope().Metrics.OutputUp.WithLabelValues("bad")) == 0 })
	if err := os.Remove(dir + "/blocked"); err != nil {
		t.Fatal(err)
	}
	if err := instance.Drain(t.Context(), testenv.Patience); err != nil {
		t.Fatal(err)
	}

	want := []string{`web.1 {"n":1,"all":1,"web":1}`, `web.3 {"n":3,"all":1,"web":1}`, `secondary.web.5 {"n":5,"all":1,"web":1}`, `t {"n":1,"all":1}`, `secondary.t {"n":5,"all":1}`}
	for _, path := range []string{"/good", "/blocked/bad"} {
		if got := readLines(t, dir+path); !slices.Equal(got, want) {
			t.Errorf("%s holds %q", path, got)
		}
	}
	m, count := p.Scope().Metrics, testutil.ToFloat64
	got := []float64{
		count(m.RecordsIn), count(m.Dropped.WithLabelValues("processor")), count(m.Dropped.WithLabelValues("default_route")),
		count(m.Routed.WithLabelValues("web")), count(m.Routed.WithLabelValues("shop")), count(m.Dropped.WithLabelValues("quota")),
		count(m.OutputRecords.WithLabelValues("bad")), count(m.OutputRetried.WithLabelValues("bad")),
		count(m.OutputDelivered.WithLabelValues("bad")), count(m.OutputPending.WithLabelValues("bad")),
	}
	if want := []float64{6, 1, 1, 4, 2, 1, 5, 5, 5, 0}; !slices.Equal(got, want) {
		t.Errorf("the counts are %v, want %v", got, want)
	}
}

func TestUntouchedRecordsAllocateNothing(t *testing.T) {
	p := load(t, "", "throttle: {default: {group_by: kubernetes.labels.app, bucket_size: 99999999, duration: 1d, action: drop}}\n"+
		"routes: [{match: {namespaces: shop}, tag: 'shop.${tag}', outputs: a}]\ndefault_route: {outputs: b}"+threeFiles)
	allocations := func(pairs int) float64 {
		chunk := recordtest.Chunk(t, slices.Repeat([]string{pod("shop", "web", 1), pod("bank", "db", 2)}, pairs)...)
		return testing.AllocsPerRun(20, func() { p.Preview(record.Tag{Text: "t"}, chunk, func(string, output.Event) {}) })
	}
	// The race detector makes pools drop at random, which costs a few either way.
	if few, many := allocations(1), allocations(1000); many > few+5 {
		t.Errorf("%v allocations for 2 records, %v for 2,000", few, many)
	}
}
