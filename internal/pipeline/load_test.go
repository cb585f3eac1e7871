package pipeline_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/pipeline"
	"sluice/internal/record/recordtest"
)

func TestFindings(t *testing.T) {
	check := func(text, want string) {
		t.Helper()
		var report config.Report
		pipeline.Load(report.FileText("p.yaml", []byte(text)), quiet)
		if got := fmt.Sprint(report.Findings()); !strings.Contains(got, want) {
			t.Errorf("%s\ngives %s\nwant %s", text, got, want)
		}
	}
	check("", "outputs: at least one output is required")
	check("outputs: [{type: mongod}]", `p.yaml:1: outputs[0].type: unknown type "mongod"; did you mean "mongo"?`)
	check("outputs: [{type: file, path: a}, {type: file, path: b}]", "outputs[1].name: is required")
	check("outputs: [{name: a, type: file, path: a}, {name: a, type: file, path: b}]", `another output is called "a"`)
	check("outputs: [{name: a, type: file, path: a, secondary: b}, {name: b, type: file, path: b, secondary: a}]", "leads back to")
	check("outputs: [{type: file, path: '${tag}'}]", "strftime codes only")
	check("routes:\n- match:\n  - namespacs: [a]"+threeFiles, `p.yaml:3: routes[0].match[0]: unknown key "namespacs"; did you mean "namespaces"?`)
	check("routes: [{match: {hosts: h}, outputs: a}]"+threeFiles, "default_route: is required")
	check("routes: [{outputs: [a,\n  bb]}]"+threeFiles, `p.yaml:2: routes[0].outputs[1]: no output is called "bb"`)
	check("routes: [{tag: t}]"+threeFiles, "routes[0].outputs: is required; choose from a, b, c")
	check("routes: [{outputs: []}]"+threeFiles, "is empty")
	check("routes: [{name: r, outputs: a}, {name: r, outputs: b}]"+threeFiles, `another route is called "r"`)
	check("routes: [{outputs: [a, b]}]"+threeFiles, `no route sends records to "c"`)
	check("default_route: keep"+threeFiles, "expected the word drop")
	check("default_route: {match: [], outputs: a}"+threeFiles, `unknown key "match"`)
	check("throttle: {reemit_to: d}"+threeFiles, `throttle.reemit_to: no output is called "d"`)
	check("processors: [{type: drop, if: level == debug}]"+threeFiles, `processors[0].if: debug is read as a field; write "debug"`)
	check("metrics_listen: on"+threeFiles, "is not an address")
}

func TestAMistakeInEveryRouteGetsFewHints(t *testing.T) {
	for route, hint := range map[string]string{"{outputs: aa}": `did you mean "a"?`, "{tag: t}": "choose from a, b, c"} {
		var report config.Report
		text := "routes:" + strings.Repeat("\n- "+route, 100) + threeFiles
		pipeline.Load(report.FileText("p.yaml", []byte(text)), quiet)
		errors := report.Err().Error()
		if lines, hints := strings.Count(errors, "p.yaml:"), strings.Count(errors, hint); lines != 100 || hints != 20 {
			t.Errorf("%s: %d errors with %d hints, want 100 with 20", route, lines, hints)
		}
	}
}

func TestOutputsWithoutNamesGetOneFindingEach(t *testing.T) {
	var report config.Report
	pipeline.Load(report.FileText("p.yaml", []byte("outputs: [{type: file, path: a}, {type: file, path: b}]")), quiet)
	if findings := report.Findings(); len(findings) != 2 {
		t.Errorf("got %v, want only the two missing names", findings)
	}
}

func fromKeys(report *config.Report, section string) *pipeline.Pipeline {
	keys := map[string]string{}
	for line := range strings.Lines(section) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		keys[strings.ToLower(key)] = value
	}
	return pipeline.Load(pipeline.FromKeys(report, config.Origin{}, func(name string) (string, config.Origin, bool) {
		value, ok := keys[name]
		return value, config.Origin{File: name}, ok
	}), quiet)
}

func TestFluentBitKeys(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"q.yaml": quota(1, "drop"), "p.yaml": "id: inner\ndefault_tag: filed\noutputs: {type: file, path: f}"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	check := func(section string, want ...string) {
		t.Helper()
		var report config.Report
		if p := fromKeys(&report, section); report.Err() != nil {
			t.Errorf("%s\ngives %v", section, report.Err())
		} else {
			wantEvents(t, p, recordtest.Chunk(t, `{"n":1}`, `{"n":2}`), want...)
		}
	}
	check("Name sluice\nType File\nPath f\nDefault-Tag t\nQuotaFile q.yaml\nThrottle {warning_delay: 1s}\n"+
		"Processor.9999 {type: modify, set: {v: last}}\nProcessor.0 {type: modify, set: {v: first}}", `default t {"n":1,"v":"last"}`)
	check("Output.1 {name: a, type: file, path: f}\nOutput.5 {name: b, type: file, path: g}\nRoute.1 {match: {if: n == 2}, outputs: b}\n"+
		"Default_Route {outputs: a}\nQuota.1 {name: q, match_by: {n: 1}, bucket_size: 0, duration: 1m, action: drop}", `b kube.x {"n":2}`)
	check("Config_File p.yaml\nId outer", `default filed {"n":1}`, `default filed {"n":2}`)
	check("Config {default_route: drop, outputs: {type: file, path: f}}")

	for section, want := range map[string]string{
		"Config_File p.yaml\nRoute.3 {}":         "route.3 cannot be combined with config_file",
		"Config_File p.yaml\nConfig {}":          "config cannot be combined with config_file",
		"Config_File absent.yaml":                "absent.yaml: no such file",
		"Servers a:1":                            "type: is required",
		"Type file\nPath f\nServers a:1":         `servers: outputs[0]: unknown key "servers"`,
		"Type file\nPath f\nRoute.2 {tag: [":     "route.2: not valid YAML",
		"Type forward\nServers a\nTransport tls": "use ssl: true",
		"Type file\nPath f\nHold_Limit lots":     `hold_limit: "lots" is not a size`,
	} {
		var report config.Report
		if fromKeys(&report, section); !strings.Contains(fmt.Sprint(report.Err()), want) {
			t.Errorf("%s\ngives %v, want %s", section, report.Err(), want)
		}
	}
}
