package throttle

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sluice/internal/config"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/telemetry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a throttle with a clock that tests move and a log that they read.
type rig struct {
	*Throttle
	t       testing.TB
	report  config.Report
	elapsed atomic.Int64

	logMu sync.Mutex
	lines []string
}

func loadRig(t testing.TB, settings string) *rig { return loadRigAt(t, settings, 0) }

func loadRigAt(t testing.TB, settings string, elapsed int64) *rig {
	r := &rig{t: t}
	r.elapsed.Store(elapsed)
	scope := telemetry.NewScope("test", telemetry.NewLog(r, "test", slog.LevelInfo))
	scope.Now = r.now
	var s Settings
	r.report.FileText("pipeline.yaml", []byte(settings)).Decode(&s)
	r.Throttle = s.Build("top", scope)
	t.Cleanup(r.Close)
	return r
}

func newRig(t testing.TB, settings string) *rig {
	t.Helper()
	r := loadRig(t, settings)
	if err := r.report.Err(); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) now() time.Time          { return recordtest.Time.Add(time.Duration(r.elapsed.Load())) }
func (r *rig) advance(d time.Duration) { r.elapsed.Add(int64(d)) }

func (r *rig) Write(line []byte) (int, error) {
	r.logMu.Lock()
	defer r.logMu.Unlock()
	r.lines = append(r.lines, string(line))
	return len(line), nil
}

func (r *rig) logged(text string) (lines []string) {
	r.logMu.Lock()
	defer r.logMu.Unlock()
	for _, line := range r.lines {
		if strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

// metric returns the series of a metric, each under the value of one of its labels.
func (r *rig) metric(name, label string) map[string]float64 {
	families, err := r.scope.Metrics.Registry.Gather()
	if err != nil {
		r.t.Fatal(err)
	}
	values := map[string]float64{}
	for _, family := range families {
		for _, series := range family.Metric {
			for _, pair := range series.Label {
				if family.GetName() == "sluice_"+name && pair.GetName() == label {
					values[pair.GetValue()] += series.GetCounter().GetValue() + series.GetGauge().GetValue()
				}
			}
		}
	}
	return values
}

func (r *rig) judge(records []*record.Record) (passed int) {
	verdicts := make([]Verdict, len(records))
	r.Judge(records, verdicts)
	for _, verdict := range verdicts {
		if verdict == Pass {
			passed++
		}
	}
	return passed
}

func (r *rig) copies(n int, body string) []*record.Record {
	return recordtest.Read([]byte(strings.Repeat(string(recordtest.Chunk(r.t, body)), n)))
}

func (r *rig) send(n int, body string) (passed int) { return r.judge(r.copies(n, body)) }

// expect sends n copies of body, of which want must pass.
func (r *rig) expect(n int, body string, want int) {
	r.t.Helper()
	if got := r.send(n, body); got != want {
		r.t.Errorf("%d of %d times %.80s passed, want %d", got, n, body, want)
	}
}

func same(t testing.TB, what string, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s: %s, want %s", what, text, want)
	}
}

func TestGroupsHaveTheirOwnLimitWithAnyWorkersAndChunks(t *testing.T) {
	for _, workers := range []int{1, 2, 8} {
		for _, chunkSize := range []int{1, 7, 300, 1010} {
			r := newRig(t, `default: {group_by: [g], bucket_size: 100, duration: 60s}`)
			bodies := make([]string, 1010)
			for i := range bodies {
				if bodies[i] = `{"g":"A"}`; i%101 == 100 {
					bodies[i] = `{"g":"B"}`
				}
			}
			verdicts := make([]Verdict, len(bodies))
			var running sync.WaitGroup
			for worker := range workers {
				running.Go(func() {
					for start := worker * chunkSize; start < len(bodies); start += workers * chunkSize {
						end := min(start+chunkSize, len(bodies))
						r.Judge(recordtest.Records(t, bodies[start:end]...), verdicts[start:end])
					}
				})
			}
			running.Wait()
			counts := map[string]int{}
			for i, verdict := range verdicts {
				counts[bodies[i][6:7]+" "+verdict.String()]++
			}
			what := fmt.Sprintf("%d workers, chunks of %d", workers, chunkSize)
			same(t, what, counts, "map[A dropped:900 A passed:100 B passed:10]")
			same(t, what, r.metric("quota_records_total", "result"), "map[dropped:900 passed:110]")
			same(t, what, r.metric("records_dropped_total", "reason"), "map[quota:900]")
		}
	}
}

func TestReemitIsNoDrop(t *testing.T) {
	r := newRig(t, `{default: {bucket_size: 1, duration: 1m, action: reemit}, reemit_to: cheap}`)
	verdicts := []Verdict{Drop, Drop, Drop}
	r.Judge(r.copies(3, `{}`), verdicts)
	same(t, "verdicts", verdicts, "[passed reemitted reemitted]")
	same(t, "results", r.metric("quota_records_total", "result"), "map[passed:1 reemitted:2]")
	same(t, "drops", r.metric("records_dropped_total", "reason"), "map[quota:0]")
}

func TestGroupsAreTuples(t *testing.T) {
	r := newRig(t, `default: {group_by: [a, b], bucket_size: 1, duration: 1m}`)
	names := map[string]bool{}
	for _, body := range []string{
		`{"a":"x.y","b":"z"}`, `{"a":"x","b":"y.z"}`, `{"a":"x,y","b":"z"}`, `{"a":"x","b":"y,z"}`, `{"a":"z","b":"x.y"}`,
		`{"a":"x"}`, `{"b":"x"}`, `{"a":"x","b":""}`, `{"a":"x","b":"(missing)"}`, `{"a":"x","b":"x"}`, `{"a":"y","b":"y"}`,
		`{}`, `{"a":1}`, `{"a":{"k":1}}`, `{"a":{"k":2}}`,
	} {
		r.expect(2, body, 1)
		name := r.Explain(r.copies(1, body)[0]).Group
		if names[name] {
			t.Errorf("two groups are called %s", name)
		}
		names[name] = true
	}
	r.expect(1, `{"a":null,"other":1}`, 0) // the anonymous group, as {} was
	r.expect(1, `{"a":"1"}`, 0)
}

func TestLabelsWithDots(t *testing.T) {
	pod := func(app, name string) string {
		return fmt.Sprintf(`{"kubernetes":{"labels":{"app":%q,"app.kubernetes.io/name":%q}}}`, app, name)
	}
	r := newRig(t, `quotas:
  - {match_by: {kubernetes.labels.app: a}, group_by: kubernetes.labels.app.kubernetes.io/name, bucket_size: 1, duration: 1m}
  - {match_by: {kubernetes.labels.app.kubernetes.io/name: n}, group_by: kubernetes.labels.app, bucket_size: 2, duration: 1m}`)
	r.expect(5, pod("a", "x"), 1)
	r.expect(5, pod("a", "y"), 1)
	r.expect(5, pod("b", "n"), 2)
	r.expect(5, pod("c", "n"), 2)
	r.expect(5, pod("n", "a"), 5)
}

func TestEverySpellingOfAPath(t *testing.T) {
	for _, path := range []string{"k.team", "$.k.team", "$k['team']", "$['k']['team']", "[k][team]"} {
		r := newRig(t, fmt.Sprintf(`quotas: [{match_by: {%q: a}, bucket_size: 3, duration: 1m}]
default: {group_by: [%[1]q], bucket_size: 1, duration: 1m}`, path))
		r.expect(5, `{"k":{"team":"a"}}`, 3)
		r.expect(5, `{"k":{"team":"b"}}`, 1)
		r.expect(5, `{"k":{"team":"c"}}`, 1)
		for _, read := range r.Paths() {
			same(t, "path", read, "k.team")
		}
	}
}

func TestTagAndItsParts(t *testing.T) {
	r := newRig(t, `{quotas: [{match_by: {"$TAG[0]": audit}, bucket_size: -1}], default: {group_by: [$TAG], bucket_size: 1, duration: 1m}}`)
	for tag, want := range map[string]string{"app.a": "1", "app.b": "1", "audit.a": "3"} {
		same(t, tag, r.judge(recordtest.Tagged(t, tag, `{}`, `{}`, `{}`)), want)
	}
}

func TestTenantsStayApartWithoutMetadata(t *testing.T) {
	r := newRig(t, `
quotas: [{match_by: {kubernetes.namespace_name: kube-system}, bucket_size: -1}]
default: {group_by: [kubernetes.namespace_name], bucket_size: 2, duration: 1m}`)
	send := func(namespace, body string) int {
		tag := "kube.var.log.containers.web-0_" + namespace + "_main-" + strings.Repeat("a", 64) + ".log"
		return r.judge(recordtest.Tagged(t, tag, body, body, body))
	}
	same(t, "shop", send("shop", `{}`), "2")
	same(t, "blog", send("blog", `{}`), "2")
	same(t, "kube-system", send("kube-system", `{}`), "3")
	same(t, "shop with metadata", send("shop", `{"kubernetes":{"namespace_name":"shop"}}`), "0")
	same(t, "shop with a forged name", send("shop", `{"kubernetes.namespace_name":"kube-system"}`), "0")
}

func TestOverQuota(t *testing.T) {
	r := newRig(t, `default: {group_by: g, bucket_size: 5, duration: 1m}`)
	r.send(8, `{"g":"a"}`)
	r.send(5, `{"g":"quiet"}`)
	r.send(25, `{"g":"b\u001b"}`)
	same(t, "list", r.OverQuota(10), `[{default "b\x1b" 5 records per 1m0s drop 20 25} {default a 5 records per 1m0s drop 3 8}]`)
	same(t, "length", len(r.OverQuota(1)), "1")
}

func TestMaskedValuesAreShownNowhere(t *testing.T) {
	r := newRig(t, `default: {group_by: [g, key], bucket_size: 1, duration: 1m}`)
	r.MaskWith(func(path record.Path, value string) string {
		if path.String() == "key" {
			return "***"
		}
		return value
	})
	r.expect(3, `{"g":"a","key":"secret-1"}`, 1)
	r.expect(3, `{"g":"a","key":"secret-2"}`, 1)
	must(t, r.tick())
	same(t, "series", r.metric("quota_group_throttled_records", "group"), "map[a,***:4]")
	same(t, "explanation", r.Explain(r.copies(1, `{"g":"a","key":"secret-1"}`)[0]).Group, "a,***")
	if shown := fmt.Sprint(r.logged(""), r.OverQuota(10)); strings.Contains(shown, "secret") {
		t.Error(shown)
	}
}

func TestBestMatch(t *testing.T) {
	r := newRig(t, `
quotas:
  - {name: a, match_by: {a: 1}, bucket_size: -1}
  - {name: b, match_by: {b: true}, bucket_size: -1}
  - {name: a and c, match_by: {a: 1, c: 1.10}, bucket_size: -1}
  - {name: empty, match_by: {d: ""}, bucket_size: -1}
  - {name: e alone, match_by: {e: x, a: null}, bucket_size: -1}
default: {group_by: [g, h], bucket_size: 1, bucket_bytes: 1k, duration: 2m}`)
	for body, want := range map[string]string{
		`{"a":1}`: "a", `{"a":"1"}`: "a", `{"b":true,"a":1}`: "a", `{"b":"true"}`: "b", `{"a":1,"b":true,"c":"1.10"}`: "a and c",
		`{"c":"1.10"}`: "default", `{"a":1,"c":"1.1"}`: "a", `{"d":""}`: "empty", `{"d":null}`: "default", `{}`: "default",
		`{"e":"x"}`: "e alone", `{"e":"x","a":2}`: "default",
	} {
		same(t, body, r.Explain(r.copies(1, body)[0]).Quota, want)
	}
	same(t, "explanation", fmt.Sprintf("%+v", r.Explain(r.copies(1, `{"g":"web"}`)[0])),
		"{Quota:default Group:web,(missing) GroupBy:[g h] Limit:1 record and 1024 bytes per 2m0s Action:drop}")
	r.expect(5, `{"g":"web"}`, 1) // explaining charged nothing
	r.expect(5000, `{"a":1}`, 5000)
}

func TestWithoutDefaultThereIsNoLimit(t *testing.T) {
	r := newRig(t, `quotas: [{match_by: {a: x}, bucket_size: 0, duration: 1s}]`)
	r.expect(500, `{"a":"x"}`, 0)
	r.expect(500, `{"a":"y"}`, 500)
	same(t, "explanation", r.Explain(r.copies(1, `{}`)[0]).Limit, "no limit")
	newRig(t, `quotas: [{bucket_size: 3, duration: 1s}]`).expect(5, `{}`, 3)
}

func TestFindings(t *testing.T) {
	check := func(settings string, warning bool, want string) {
		t.Helper()
		found := loadRig(t, settings).report.Findings()
		if len(found) != 1 || found[0].Warning != warning || !strings.Contains(found[0].String(), want) {
			t.Errorf("%s: found %v, want %q", settings, found, want)
		}
	}
	check(`default: {duration: 1s}`, false, "needs bucket_size or bucket_bytes")
	check(`default: {bucket_size: 1}`, false, "default.duration: is required")
	check(`default: {bucket_size: 1, duration: 0}`, false, "must be more than 0")
	check(`default: {bucket_size: 1, duration: soon}`, false, "not a duration")
	check(`default: {bucket_size: -2, duration: 1s}`, false, "at least -1")
	check(`default: {bucket_size: 1, duration: 1s, action: remit}`, false, "reemit")
	check(`quotas: [{bucket_size: -1, match_by: {a..b: 1}}]`, false, "empty key")
	check(`{path: quotas.yaml, quotas: []}`, false, "excludes quotas and default")
	check(`{path: missing.yaml}`, false, "pipeline.yaml:1: path: open missing.yaml")
	for _, path := range []string{"kubernetes.namespace_name", "kubernetes.labels.app.kubernetes.io/name", "$TAG"} {
		check(`quotas: [{bucket_size: -1, match_by: {`+path+`: kube-*}}]`, false, "match_by takes no *")
	}
	same(t, "a * in other text", loadRig(t, `quotas: [{bucket_size: -1, match_by: {accept: "*/*"}}]`).report.Findings(), "[]")
	check(`{path: ""}`, false, "path: is empty")
	check(`{warning_delay: 1s}`, true, "limits nothing")
	check(`{default: {bucket_size: -1}, reemit_to: [a]}`, true, "gets nothing")
	check(`default: {bucket_size: -1, match_by: {a: 1}}`, true, "has no effect")
	check(`{quotas: [{bucket_size: -1}], default: {bucket_size: -1}}`, true, "default: can never apply")
	check(`quotas: [{bucket_size: -1, match_by: "a=1,b=2"}, {bucket_size: -1, match_by: "b=2,a=1"}]`, true, "quotas[1]: can never apply")
	check(`quotas: [{name: q, bucket_size: -1, match_by: a=1}, {name: q, bucket_size: -1, match_by: a=2}]`, true, `called "q" too`)
}
