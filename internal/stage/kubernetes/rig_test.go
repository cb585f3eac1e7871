package kubernetes

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/config"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/telemetry"
	"sluice/internal/testenv"
	"sluice/internal/testenv/kubetest"
)

var shared kubetest.Shared

func TestMain(m *testing.M) {
	defer shared.Close()
	m.Run()
}

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// result is a record that left the stage.
type result struct {
	Tag    string
	Time   time.Time
	JSON   string
	Stream string
	Log    string
	Pod    struct {
		Name      string `json:"pod_name"`
		Namespace string `json:"namespace_name"`
		ID        string `json:"pod_id"`
		Labels    map[string]string
	} `json:"kubernetes"`
	Namespace struct{ Labels map[string]string } `json:"kubernetes_namespace"`
}

func resultsOf(batch *record.Batch, tag string) (results []result) {
	for i, r := range batch.Records {
		if r.Index != i {
			panic("the records are not numbered in order")
		}
		out := result{Tag: tag, Time: r.Time, JSON: recordtest.JSON(r)}
		_ = json.Unmarshal([]byte(out.JSON), &out) // a record of another shape is judged by its JSON
		results = append(results, out)
	}
	return results
}

func logsOf(results []result) (logs []string) {
	for _, r := range results {
		logs = append(logs, r.Log)
	}
	return logs
}

// rig runs a stage as the pipeline does, on a clock that only the test moves.
type rig struct {
	*Stage
	t            tester
	settings     string
	folder       string
	chunksReturn bool
	elapsed      atomic.Int64

	mu      sync.Mutex
	number  uint64
	aborted map[uint64]bool
	results []result

	logMu sync.Mutex
	log   strings.Builder
}

// withoutCluster returns settings whose API server is a loopback port that nothing listens on.
func withoutCluster(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf("{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: 'http://%s'}}]}", testenv.FreeAddr(t))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return fmt.Sprintf("node_name: node-1, kubeconfig: %q, path_key: file", path)
}

func newRig(t testing.TB, settings string) *rig {
	r := startRig(t, settings, t.TempDir())
	t.Cleanup(func() { r.Close() })
	return r
}

func startRig(t tester, settings, folder string) *rig {
	r := &rig{t: t, settings: settings, folder: folder, aborted: map[uint64]bool{}}
	r.start()
	return r
}

func build(settings string, scope telemetry.Scope) (*Stage, *config.Report) {
	var report config.Report
	var decoded Settings
	report.YAML(config.Origin{}, "{"+settings+"}").Decode(&decoded)
	return New(&decoded, scope, telemetry.NewKubernetesMetrics(scope.Metrics, "test")), &report
}

func (r *rig) start() {
	r.t.Helper()
	scope := telemetry.NewScope("test", telemetry.NewLogTo(func(line telemetry.Line) {
		r.logMu.Lock()
		defer r.logMu.Unlock()
		r.log.WriteString(line.Text + "\n")
	}, "test", slog.LevelInfo))
	scope.Now = func() time.Time { return recordtest.Time.Add(time.Duration(r.elapsed.Load())) }
	stage, report := build(r.settings, scope)
	must(r.t, report.Err())
	storage := Storage{Folder: r.folder, Previous: r.Stage, ChunksReturn: r.chunksReturn, Aborted: func(number uint64) bool { return r.aborted[number] }}
	r.Stage = stage
	must(r.t, stage.Open(storage))
	stage.Start(r.emit)
}

func (r *rig) emit(tag string, fill func(*record.Batch, uint64)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var batch record.Batch
	r.number++
	fill(&batch, r.number)
	r.results = append(r.results, resultsOf(&batch, tag)...)
	r.Queued(r.number)
}

// restart also stands for a crash, since Close writes no pieces.
func (r *rig) restart() {
	r.Close()
	r.start()
}

func (r *rig) logged() string {
	r.logMu.Lock()
	defer r.logMu.Unlock()
	return r.log.String()
}

// How far a flush comes before the process ends.
type fate int

const (
	completed fate = iota
	queuedButNotErased
	cutOff
)

func (r *rig) flushAs(tag string, end fate, entries ...[]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	chunk := slices.Concat(entries...)
	var batch record.Batch
	batch.Read(chunk, recordtest.Time)
	r.number++
	r.Process(&batch, tag, r.number)
	if end == cutOff {
		r.aborted[r.number] = true
	} else {
		r.results = append(r.results, resultsOf(&batch, tag)...)
	}
	if end == completed {
		r.Queued(r.number)
	}
	clear(chunk) // Fluent Bit only lends it
	batch.Reset()
}

// flush returns the records that have left since the last call, those of this chunk included.
func (r *rig) flush(entries ...[]byte) []result {
	r.flushAs("kube", completed, entries...)
	return r.take()
}

// advance moves the clock, and returns the records that have left.
func (r *rig) advance(d time.Duration) []result {
	r.elapsed.Add(int64(d))
	r.releaseDue(r.emit, false)
	return r.take()
}

func (r *rig) take() []result {
	r.mu.Lock()
	defer r.mu.Unlock()
	results := r.results
	r.results = nil
	return results
}

func (r *rig) expect(results []result, logs ...string) {
	r.t.Helper()
	if got := logsOf(results); !slices.Equal(got, logs) {
		r.t.Fatalf("got %.200q, want %.200q", got, logs)
	}
}

func (r *rig) storedPieces() string {
	content, err := os.ReadFile(filepath.Join(r.folder, piecesFile))
	must(r.t, err)
	return string(content)
}

func podNamed(name string) kubetest.Pod {
	return kubetest.Pod{Namespace: "shop", Name: name, Container: "app"}
}

func pathOf(pod kubetest.Pod) string { return "/var/log/containers/" + pod.FileName() }

// entry returns a chunk's entry of these keys and values.
func entry(pairs ...string) []byte {
	body := msgp.AppendMapHeader(nil, uint32(len(pairs)/2))
	for _, text := range pairs {
		body = msgp.AppendString(body, text)
	}
	return record.AppendEntry(nil, recordtest.Time, body)
}

var lineTime = time.Date(2026, 3, 4, 5, 6, 7, 123456789, time.UTC)

func cri(pod kubetest.Pod, stream, flag, text string) []byte {
	return entry("file", pathOf(pod), "log", kubetest.CRILine(lineTime, stream, flag, text))
}

// printed returns whole lines on standard output.
func printed(pod kubetest.Pod, lines ...string) (entries []byte) {
	for _, line := range lines {
		entries = append(entries, cri(pod, "stdout", "F", line)...)
	}
	return entries
}
