package inspect

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"sluice/internal/testenv"
	"sluice/tests/agent"
)

func TestTopShowsWhereRecordsWent(t *testing.T) {
	peer := testenv.FreeAddr(t)
	g := startAgent(t, stored(strings.NewReplacer(
		"type: file, path: other.jsonl", fmt.Sprintf("type: forward, servers: %q", peer),
		"{type: modify, set: {top: true}}", "{type: convert, field: log, to: int}",
	).Replace(tenants)))
	g.send("app", 10, from("shop", "plain"), from("shop", "audit"), from("noisy", "loud"), from("lost", "stray"))
	testenv.Eventually(t, "one output to deliver and one to fail", func() bool {
		outputs := g.statuses()[0].Outputs
		return outputs[0].Records == 20 && !outputs[1].Up
	})
	table := g.run("top", "--once")
	for _, row := range []string{
		`NO ROUTE TOOK.*\nlost +0 +0B +10 +430B +10`,
		`OVER QUOTA.*\nnoisy +10 +drop +muted +top +0 records per 24h0m0s`,
		`output other +\d+s +.*refused.*`,
		`processors\[0\] convert \(30 failed\) +\d+s +\S.*`,
		`main +0 +0B +20 +220B +0 +0B +0s +up`,
		`other +0 +0B +0 +0B +10 +\S+ +\d+s +down, peers down: ` + peer,
		`audit +0 +0B +10 +430B`,
		`shop +0 +0B +20 +860B +20 +0`,
		`noisy +0 +0B +10 +430B +0 +10 quota`,
	} {
		if !regexp.MustCompile(`(?m)^` + row + `$`).MatchString(table) {
			t.Errorf("no row %s in\n%s", row, table)
		}
	}
}

func TestCommandsFindEachSectionWithoutSecretsOrAValidFile(t *testing.T) {
	deep := strings.Repeat("deep/", 30) + "state"
	pipeline := "state_dir: " + deep + "\nprocessors: [{type: redact, hash_key: \"${SECRET}\"}]\noutputs: [{type: file, path: out.jsonl}]\n"
	config := stored(pipeline, "Match a")
	config.Outputs = append(config.Outputs, []string{"Match b", "Type file", "Path b.jsonl"}, []string{"Match c", "Id named", "Type file", "Path c.jsonl"})
	t.Parallel()
	g := &rig{t, builder.New(t, agent.BestHost(), builder.Plugin, config)}
	g.agent.Env = []string{"SECRET=0123456789abcdef"}
	g.expectFailure("no agent is running", "top", "--once")
	g.agent.Start(t)
	expectIDs := func(want string, args ...string) {
		t.Helper()
		var ids []string
		for _, status := range g.statuses(args...) {
			ids = append(ids, status.ID)
		}
		if got := strings.Join(ids, " "); got != want {
			t.Errorf("%v finds %q, want %q", args, got, want)
		}
	}
	g.edit(pipeline+"routes: [{", "is not applied")
	expectIDs("named sluice.0 sluice.1")
	expectIDs("sluice.1", "--id", "sluice.1")
	expectIDs("sluice.0", "-c", g.agent.Path("pipeline.yaml"))
	socket := g.agent.Path("storage/.sluice/id-named/inspect.sock")
	expectIDs("named", "--socket", socket)
	if info, err := os.Stat(socket); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket: %v, %v", info, err)
	}
	if table := g.run("top", "--once"); strings.Count(table, "is invalid") != 1 {
		t.Errorf("the invalid file is not shown once:\n%s", table)
	}

	g.agent.Kill()
	g.expectFailure("no agent is running", "tap")
	g.expectFailure("no agent is running", "top", "--socket", socket)
	g.agent.Start(t)
	expectIDs("named", "--socket", socket)
	agent.Must(t, g.agent.Stop())
	if _, err := os.Stat(socket); err == nil {
		t.Error("the socket is left after a stop")
	}
}

func TestWithoutAStateFolderTheCommandsSayWhatToSet(t *testing.T) {
	g := startAgent(t, agent.Pipeline(tenants))
	g.expectFailure("set storage.path", "top", "--once")
}

func TestTheTerminalLibraryIsInNoPlugin(t *testing.T) {
	for folder, want := range map[string]bool{"./plugin/...": false, "./cmd/...": true} {
		list := exec.Command("go", "list", "-deps", folder)
		list.Dir = testenv.Root()
		packages, err := list.Output()
		agent.Must(t, err)
		if has := strings.Contains(string(packages), "tcell"); has != want {
			t.Errorf("tcell is in %s: %v", folder, has)
		}
	}
}

func TestRatesCoverAWholeFlushPeriod(t *testing.T) {
	config := stored("outputs: [{type: file, path: out.jsonl}]")
	config.Service = []string{"Flush 5"}
	g := startAgent(t, config)
	for _, total := range []int64{100, 200} {
		g.send("app", 100, from("shop", "x"))
		testenv.Eventually(t, "a flush", func() bool { return g.statuses()[0].Outputs[0].Records == total })
	}
	testenv.Eventually(t, "the rate of the second flush", func() bool {
		s := g.statuses()[0]
		return s.RateSeconds > 2 && math.Round(s.RateSeconds*s.Namespaces[0].RecordsPerSecond) == 100
	})
}

func TestErrorsOfStepsShowNoValue(t *testing.T) {
	steps := []string{"convert, to: int", "parse_json", "date_parser", "grok, pattern: '^%{INT:n}$'", "decode_url"}
	pipeline := "outputs: [{type: file, path: out.jsonl}]\nprocessors:\n"
	for _, step := range steps {
		pipeline += "  - {field: log, type: " + step + "}\n"
	}
	g := startAgent(t, stored(pipeline+"  - {type: modify, compute: {n: int(log)}}\n  - {type: drop, if: 'int(log) > 1'}\n  - {type: redact}"))
	g.send("app", 1, from("shop", "password=hunter2%zz"))
	testenv.Eventually(t, "the record", func() bool { return g.statuses()[0].Outputs[0].Records == 1 })
	if table := g.run("top", "--once"); strings.Contains(table, "hunter2") || !strings.Contains(table, "convert (1 failed)") {
		t.Errorf("a failure is missing, or shows the record's text:\n%s", table)
	}
}
