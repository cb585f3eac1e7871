package kubernetes

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"sluice/internal/config"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/telemetry"
	"sluice/internal/testenv/kubetest"
)

var web, api = podNamed("web-1"), podNamed("api-1")

func namesOnly(pod kubetest.Pod) string {
	return fmt.Sprintf(`"kubernetes":{"pod_name":%q,"namespace_name":"shop","container_name":"app","docker_id":%q},"kubernetes_namespace":{"name":"shop"}`, pod.Name, pod.ContainerID())
}

func TestLinesBecomeRecords(t *testing.T) {
	r := newRig(t, withoutCluster(t))
	for _, c := range []struct{ line, stream, log string }{
		{"2026-03-04T05:06:07.123456789Z stdout F hello  world ", "stdout", "hello  world "},
		{"2026-03-04T07:06:07.123456789+02:00 stderr F:x oops", "stderr", "oops"},
		{"2026-03-04T05:06:07.123456789Z stdout F ", "stdout", ""},
		{"2026-03-04T05:06:07.123456789Z stdout F", "stdout", ""},
		{`{"log":"a \"b\" \u00e9\r\n","stream":"stderr","attrs":{"x":"y"},"time":"2026-03-04T05:06:07.123456789Z"}`, "stderr", `a "b" é`},
	} {
		got := r.flush(entry("file", pathOf(web), "log", c.line))
		want := fmt.Sprintf(`{"stream":%q,"log":%q,%s}`, c.stream, c.log, namesOnly(web))
		if len(got) != 1 || got[0].JSON != want || !got[0].Time.Equal(lineTime) {
			t.Errorf("%s\n got %v\nwant %s", c.line, got, want)
		}
	}
	if count := testutil.ToFloat64(r.metrics.UnknownPod); count != 5 || !strings.Contains(r.logged(), "pod=web-1") {
		t.Errorf("%v records were counted as an unknown pod's, and the log is:\n%s", count, r.logged())
	}
}

func TestOtherRecordsPassUnchanged(t *testing.T) {
	r := newRig(t, withoutCluster(t))
	line := kubetest.CRILine(lineTime, "stdout", "F", "text")
	for _, other := range [][]byte{
		entry("file", "/var/log/syslog", "log", line),
		entry("log", line),
		entry("file", pathOf(web), "message", line),
		entry("file", pathOf(web), "log", line, "kubernetes", "from the filter"),
		entry("file", pathOf(web), "log", "plain text"),
		entry("file", pathOf(web), "log", ""),
		entry("file", pathOf(web), "log", "yesterday stdout F text"),
		entry("file", pathOf(web), "log", "2026-03-04T05:06:07Z stdin F text"),
		entry("file", pathOf(web), "log", "2026-03-04T05:06:07Z stdout Full text"),
		entry("file", pathOf(web), "log", `{"log":1,"stream":"stdout","time":"2026-03-04T05:06:07Z"}`),
		entry("file", pathOf(web), "log", `{"log":"cut`),
	} {
		want := recordtest.JSON(recordtest.Read(other)[0])
		got := r.flush(printed(web, "before"), other, printed(web, "after"))
		if len(got) != 3 || got[1].JSON != want || !got[1].Time.Equal(recordtest.Time) {
			t.Errorf("got %v, want %s between two records", got, want)
		}
	}
	if !strings.Contains(r.logged(), "give tail a Path_Key") {
		t.Errorf("the log is:\n%s", r.logged())
	}
}

func TestTheFileComesFromTheTagWithoutPathKey(t *testing.T) {
	r := newRig(t, strings.Replace(withoutCluster(t), ", path_key: file", ", namespace_labels: off", 1))
	pod := podNamed("etcd-node.containers.example")
	tag := "kube.var.log.containers." + pod.FileName()
	r.flushAs(tag, completed, entry("log", kubetest.CRILine(lineTime, "stdout", "P", "unfinished")))
	got := r.advance(silence)
	if len(got) != 1 || got[0].Tag != tag || got[0].Pod.Name != pod.Name || strings.Contains(got[0].JSON, "kubernetes_namespace") {
		t.Fatalf("got %v", got)
	}
	if path := r.containers[containerKey{tag, tag}].path(); path != pathOf(pod) {
		t.Errorf("the file is taken to be %s", path)
	}
}

func TestFieldsThatFluentBitAddedStay(t *testing.T) {
	r := newRig(t, withoutCluster(t))
	r.flush(entry("file", pathOf(web), "cluster", "eu", "log", kubetest.CRILine(lineTime, "stdout", "P", "a")))
	r.restart()
	got := r.flush(cri(web, "stdout", "F", "b"))
	if want := `{"stream":"stdout","log":"ab","cluster":"eu",` + namesOnly(web) + "}"; len(got) != 1 || got[0].JSON != want {
		t.Fatalf("got %v, want %s", got, want)
	}
}

func TestAPodCannotChooseItsOrigin(t *testing.T) {
	r := newRig(t, withoutCluster(t))
	for _, forged := range []string{
		kubetest.CRILine(lineTime.Add(time.Hour), "stderr", "F", "inner"),
		`{"log":"x\n","stream":"stderr","time":"2030-01-01T00:00:00Z","file":"` + pathOf(api) + `","kubernetes":{"namespace_name":"bank"}}`,
		`","kubernetes":{"namespace_name":"bank"},"x":"`,
	} {
		got := r.flush(
			printed(web, forged),
			entry("file", pathOf(web), "log", kubetest.DockerLine(lineTime, "stdout", "F", forged)),
			entry("file", pathOf(web), "stream", "stdout", "log", forged), // as Fluent Bit's own parsers leave it
		)
		r.expect(got, forged, forged, forged)
		for _, g := range got {
			if g.Stream != "stdout" || g.Time.After(lineTime) || !strings.HasSuffix(g.JSON, namesOnly(web)+"}") {
				t.Errorf("got %v", g)
			}
		}
	}
}

func TestSplitLinesAreJoinedForEachContainerAndStream(t *testing.T) {
	r := newRig(t, withoutCluster(t))
	docker := func(flag, text string) []byte {
		return entry("file", pathOf(api), "log", kubetest.DockerLine(lineTime.Add(time.Duration(len(text))), "stdout", flag, text))
	}
	r.expect(r.flush(cri(web, "stdout", "P", "out "), cri(web, "stderr", "P", "err "), docker("P", "api ")))
	r.expect(r.advance(silence - 1))
	r.expect(r.flush(cri(web, "stderr", "F", "end"), cri(web, "stdout", "P", "more "), docker("P", "more ")), "err end")
	r.expect(r.advance(silence - 1))
	got := r.flush(docker("F", "end"), cri(web, "stdout", "F", ""))
	r.expect(got, "api more end", "out more ")
	if !got[0].Time.Equal(lineTime.Add(4)) {
		t.Errorf("the time is %v, not that of the first piece", got[0].Time)
	}
}

func TestPiecesLeaveAfterSilence(t *testing.T) {
	r := newRig(t, withoutCluster(t)+", multiline: [java]")
	r.expect(r.flush(printed(web, "a.BException: x", "\tat a.B"), cri(web, "stdout", "P", "no end")))
	r.expect(r.advance(silence - 1))
	r.expect(r.advance(1), "a.BException: x\n\tat a.B", "no end")
	r.expect(r.flush(printed(web, "\tat late")), "\tat late")
	if r.waitingBytes != 0 || r.storedPieces() != "" {
		t.Errorf("%d bytes wait, and the file holds %q", r.waitingBytes, r.storedPieces())
	}
}

func TestPiecesWaitForLinesThatTailHasYetToRead(t *testing.T) {
	r := newRig(t, withoutCluster(t))
	path := filepath.Join(t.TempDir(), web.FileName())
	var lines []string
	for i, flag := range []string{"P", "F", "P", "P"} {
		lines = append(lines, kubetest.CRILine(lineTime.Add(time.Duration(i)), "stdout", flag, "x"))
	}
	must(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	read := func(number int) []result { return r.flush(entry("file", path, "log", lines[number])) }
	r.expect(read(0))
	r.expect(r.advance(longestDelay - 1))
	r.expect(read(1), "xx")
	r.expect(read(2))
	r.expect(r.advance(longestDelay), "x")
	r.expect(read(3))
	r.expect(r.advance(silence), "x")
}

func TestStartAppliesToTheContainersThatMatch(t *testing.T) {
	r := newRig(t, withoutCluster(t)+`, multiline: [python, {start: '^\d{4}-', match: {container_names: app, namespaces: shop}}]`)
	other := kubetest.Pod{Namespace: "bank", Name: "web-1", Container: "app"}
	lines := []string{"stray", "2026-1 first", "more", "", "2026-2 second"}
	r.expect(r.flush(printed(other, lines...)), lines...)
	r.expect(r.flush(printed(web, lines...)), "stray", "2026-1 first\nmore\n")
	r.expect(r.advance(silence), "2026-2 second")
}

func TestLongRecordsLeaveInPartsAndWhole(t *testing.T) {
	r := newRig(t, withoutCluster(t)+", multiline: [java]")
	part := strings.Repeat("x", 16<<10)
	var got []result
	for range 300 {
		got = append(got, r.flush(cri(web, "stdout", "P", part))...)
	}
	r.expect(append(got, r.flush(cri(web, "stdout", "F", "end"))...), strings.Repeat(part, 256), strings.Repeat(part, 44)+"end")

	trace := append([]string{"a.Error: deep"}, slices.Repeat([]string{"\tat " + part}, 300)...)
	logs := logsOf(append(r.flush(printed(web, trace...)), r.advance(silence)...))
	if len(logs) != 2 || len(logs[0]) > maxRecordBytes || strings.Join(logs, "\n") != strings.Join(trace, "\n") {
		t.Errorf("the trace left as %d records, or changed", len(logs))
	}
}

func TestHeavyLinesThatNeverEndTakeBoundedMemory(t *testing.T) {
	r := startRig(t, withoutCluster(t)+", multiline: [java]", "")
	defer r.Close()
	part, sent, left := strings.Repeat("x", 1<<20), 0, 0
	r.flush(printed(web, "a.Error: x"))
	for round := range 3 * 20 {
		sent += len(part)
		left += len(strings.Join(logsOf(r.flush(cri(podNamed(fmt.Sprint("hog-", round%20)), "stdout", "P", part))), ""))
		r.expect(r.flush(printed(web, "\tat a.B")))
		if r.waitingBytes > maxWaitingBytes {
			t.Fatalf("%d bytes wait", r.waitingBytes)
		}
	}
	r.expect(r.flush(printed(web, "next")), "a.Error: x"+strings.Repeat("\n\tat a.B", 60), "next")
	left += len(strings.Join(logsOf(r.advance(silence)), ""))
	if left != sent {
		t.Errorf("%d of %d bytes left", left, sent)
	}
}

func TestHeavySilentContainersAreForgotten(t *testing.T) {
	r := startRig(t, withoutCluster(t), "")
	defer r.Close()
	r.flush(cri(web, "stdout", "P", "kept "))
	for i := range maxContainers + 100 {
		r.flush(printed(podNamed(fmt.Sprint("job-", i)), "done"))
	}
	if len(r.containers) > maxContainers {
		t.Errorf("%d containers are remembered", len(r.containers))
	}
	r.expect(r.flush(printed(web, "too")), "kept too")
	for range 2 {
		r.advance(sweepInterval)
		r.flush(printed(web, "alive"))
	}
	if len(r.containers) != 1 {
		t.Errorf("%d containers are remembered", len(r.containers))
	}
}

func TestATrialRemembersNothing(t *testing.T) {
	r := newRig(t, withoutCluster(t))
	r.flush(cri(web, "stdout", "P", "a"))
	stored := r.storedPieces()
	chunk := slices.Concat(cri(web, "stdout", "F", "b"), cri(api, "stdout", "P", "c"))
	for range 2 {
		var batch record.Batch
		batch.Read(chunk, recordtest.Time)
		r.Trial(&batch, "kube")
		r.expect(resultsOf(&batch, "kube"), "ab", "c")
	}
	if testutil.ToFloat64(r.metrics.UnknownPod) != 0 || r.storedPieces() != stored || len(r.containers) != 1 {
		t.Error("the trial left a trace")
	}
	r.expect(r.flush(chunk), "ab")
}

func TestExclusionFollowsTheMostExactAnnotation(t *testing.T) {
	for _, c := range []struct {
		setting     string
		annotations map[string]string
		kept        []string
	}{
		{"off", map[string]string{"": "true"}, []string{"out", "err"}},
		{"on", map[string]string{"": "True"}, nil},
		{"on", map[string]string{"": "maybe"}, []string{"out", "err"}},
		{"on", map[string]string{"_stderr": "true"}, []string{"out"}},
		{"on", map[string]string{"-sidecar": "true"}, []string{"out", "err"}},
		{"on", map[string]string{"": "true", "-app": "false"}, []string{"out", "err"}},
		{"on", map[string]string{"-app": "true", "_stderr-app": "false"}, []string{"err"}},
	} {
		stage, report := build("node_name: a, path_key: file, allow_exclude: "+c.setting, telemetry.Discard())
		must(t, report.Err())
		var example Example
		for suffix, value := range c.annotations {
			example.Annotations = append(example.Annotations, config.Pair{Key: "fluentbit.io/exclude" + suffix, Value: value})
		}
		must(t, stage.Assume(example))
		var batch record.Batch
		batch.Read(slices.Concat(cri(web, "stdout", "F", "out"), cri(web, "stderr", "F", "err")), recordtest.Time)
		stage.Process(&batch, "kube", 1)
		if got := logsOf(resultsOf(&batch, "")); !slices.Equal(got, c.kept) {
			t.Errorf("%v: got %q, want %q", c.annotations, got, c.kept)
		}
		if dropped := testutil.ToFloat64(stage.excludedRecords); int(dropped) != 2-len(c.kept) {
			t.Errorf("%v: %v records were counted as dropped", c.annotations, dropped)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for settings, want := range map[string]string{
		"path_key: file":                                   "node_name: is required",
		`node_name: ""`:                                    "node_name: is empty",
		"node_name: a, path_key: log":                      "cannot be log",
		"node_name: a, multiline: [ruby]":                  "expected java, python, go",
		"node_name: a, multiline: [{start: '('}]":          "is not a regular expression",
		"node_name: a, multiline: [{start: ''}]":           "start: is empty",
		"node_name: a, multiline: [{match: {hosts: [a]}}]": "start: is required",
	} {
		_, report := build(settings, telemetry.Discard())
		if err := report.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func FuzzLines(f *testing.F) {
	f.Add(kubetest.CRILine(lineTime, "stdout", "P", "a") + "\n" + kubetest.CRILine(lineTime, "stdout", "F", "Error: b"))
	f.Add(kubetest.DockerLine(lineTime, "stderr", "F", "panic: \"é\"") + "\n{}")
	stage, _ := build("node_name: a, path_key: file, multiline: [java, python, go, {start: ^1}]", telemetry.Discard())
	f.Fuzz(func(t *testing.T, file string) {
		var chunk []byte
		for line := range strings.SplitSeq(file, "\n") {
			chunk = append(chunk, entry("file", pathOf(web), "log", line)...)
		}
		var batch record.Batch
		batch.Read(chunk, recordtest.Time)
		lines := len(batch.Records)
		stage.Trial(&batch, "kube")
		results := resultsOf(&batch, "")
		if len(results) == 0 || len(results) > lines {
			t.Fatalf("%d lines gave %d records", lines, len(results))
		}
		for _, r := range results {
			if !strings.HasSuffix(r.JSON, namesOnly(web)+"}") && !strings.HasPrefix(r.JSON, `{"file":`) {
				t.Fatalf("neither unchanged nor the pod's: %s", r.JSON)
			}
		}
	})
}

// FuzzPrintedText checks that whatever a container prints comes back, in either format and however it is split.
func FuzzPrintedText(f *testing.F) {
	f.Add("a \"quoted\" \\ é\t<b>", 3)
	stage, _ := build("node_name: a, path_key: file", telemetry.Discard())
	f.Fuzz(func(t *testing.T, text string, cut int) {
		characters := []rune(strings.NewReplacer("\n", "", "\r", "").Replace(text))
		cut = min(max(cut, 0), len(characters))
		for _, format := range []func(time.Time, string, string, string) string{kubetest.CRILine, kubetest.DockerLine} {
			var batch record.Batch
			batch.Read(slices.Concat(
				entry("file", pathOf(web), "log", format(lineTime, "stdout", "P", string(characters[:cut]))),
				entry("file", pathOf(web), "log", format(lineTime, "stdout", "F", string(characters[cut:]))),
			), recordtest.Time)
			stage.Trial(&batch, "kube")
			if got := logsOf(resultsOf(&batch, "")); !slices.Equal(got, []string{string(characters)}) {
				t.Fatalf("got %q", got)
			}
		}
	})
}

func BenchmarkStage(b *testing.B) {
	const text = `{"time":"2026-01-01T00:00:00.123Z","level":"info","msg":"request served","path":"/products/1234/reviews","status":200,"trace_id":"5f1b2c3d9a8b4c7d8e6f"}`
	for name, format := range map[string]func(time.Time, string, string, string) string{"cri": kubetest.CRILine, "docker": kubetest.DockerLine} {
		for kind, line := range map[string]string{"json": text, "plain": "GET " + text} {
			b.Run(name+"/"+kind, func(b *testing.B) {
				r := newRig(b, withoutCluster(b)+", multiline: [java, python, go]")
				const lines = 4000
				var chunk []byte
				for i := range lines {
					chunk = append(chunk, entry("file", pathOf(podNamed(fmt.Sprint("web-", i/100))), "log", format(lineTime, "stdout", "F", line))...)
				}
				var batch record.Batch
				for b.Loop() {
					batch.Reset()
					batch.Read(chunk, recordtest.Time)
					r.Process(&batch, "kube", 1)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*lines), "ns/line")
			})
		}
	}
}
