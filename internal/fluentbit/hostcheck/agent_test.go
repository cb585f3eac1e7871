package hostcheck_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/fluentbit/hostcheck"
	"sluice/internal/pipeline"
)

// expectFinding checks a classic file, given as sections with "; " between their lines.
// There must be one finding, which holds want, or none if want is "".
func expectFinding(t *testing.T, want string, sections ...string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f.conf")
	text := strings.ReplaceAll(strings.Join(sections, "\n"), "; ", "\n    ")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var report config.Report
	hostcheck.Load(&report, path, pipeline.Options{Log: func(string) *slog.Logger { return slog.New(slog.DiscardHandler) }})
	findings := report.Findings()
	if len(findings) != min(len(want), 1) || want != "" && !strings.Contains(findings[0].String(), want) {
		t.Errorf("%q gave %v, want %q", sections, findings, want)
	}
}

const storage = "[SERVICE]; storage.path chunks"

func TestWarningsOnStorage(t *testing.T) {
	const output, tail = "[OUTPUT]; Name sluice; Match kube.*; Type file; Path out", "[INPUT]; Name tail; Tag kube.*"
	const onDisk, limited = "; storage.type filesystem", "; storage.total_limit_size 2G"
	expectFinding(t, "", storage, tail+onDisk, output)
	expectFinding(t, "are in memory, and a restart", tail, output)
	expectFinding(t, "", tail, output+"; State_Dir state")
	expectFinding(t, "set storage.type filesystem", storage, tail, output)
	expectFinding(t, "", storage, "[INPUT]; Name tail; Tag other", output)
	expectFinding(t, "", storage+onDisk+"; storage.inherit on", tail, output)
	expectFinding(t, "pause_on_chunks_overlimit", storage, tail+onDisk, output+limited)
	expectFinding(t, "", storage, tail+onDisk+"; storage.pause_on_chunks_overlimit On", output+limited)
	expectFinding(t, "Retry_Limit has no effect", storage, output+"; Retry_Limit 3")
	expectFinding(t, "", storage, output+"; Retry_Limit no_limits")
}

func TestAMatchThatTakesHandedBackRecordsIsRefused(t *testing.T) {
	const (
		tail   = "[INPUT]; Name tail; Tag kube.*; storage.type filesystem"
		back   = "[INPUT]; Name forward; Unix_Path /run//back.sock; storage.type filesystem"
		sluice = "[OUTPUT]; Name sluice; Type forward; Servers unix:///run/back.sock"
		native = "[OUTPUT]; Name loki; Match native.*"
		loop   = "would loop"
	)
	check := func(want, input, keys string, more ...string) {
		t.Helper()
		expectFinding(t, want, append([]string{storage, tail, back + input, sluice + keys, native}, more...)...)
	}
	check(loop, "", "; Match kube.*")
	check(loop, "", "; Match *; Default_Tag native.shop")
	check(loop, "", "; Match kube.*; Default_Tag kube.$app")
	check(loop, "", "; Match kube.*; Default_Tag $TAG.done")
	check(loop, "", "; Match_Regex ^(kube|native); Default_Tag native.shop")
	check(loop, "; Tag kube.back", "; Match kube.*; Default_Tag native.shop")
	check("", "", "; Match kube.*; Default_Tag native.$app")
	check("", "", `; Match_Regex ^(?!native\.); Default_Tag native.shop`)
	check("", "; Tag_Prefix native.", "; Match kube.*")
	check("", "; Tag native.all", "; Match kube.*")
	check("no output matches", "", "; Match kube.*; Default_Tag natve.shop")

	// A second instance may take them, as long as they do not come round.
	check("", "", "; Match kube.*; Default_Tag next", sluice+"; Match next; Default_Tag native.shop")
	expectFinding(t, loop, storage, back, "[OUTPUT]; Name sluice; Match a",
		"    Output.1 {name: first, type: forward, servers: '127.0.0.1:1', secondary: back}",
		"    Output.2 {name: back, type: forward, servers: 'unix:///run/back.sock'}")
	expectFinding(t, "", storage, sluice+"; Match *") // The socket is another process's.
}
