package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice/internal/testenv"
	"sluice/internal/testenv/fluentbittest"
	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

// The pieces of one pipeline, which the tests below say in each possible way.
const (
	shopQuota     = "{name: shop, match_by: {kubernetes.namespace_name: shop}, group_by: [kubernetes.namespace_name], bucket_size: 2, duration: " + oneWindow + ", action: drop}"
	shopProcessor = "{type: parse_json, field: log}"
	shopRoute     = `{name: shop, match: [{namespaces: [shop]}], tag: "shop.$TAG[1]", outputs: [peer]}`
)

func shopOutput(addr string) string { return `{name: peer, type: forward, servers: ["` + addr + `"]}` }

func shopPipeline(addr string) string {
	return fmt.Sprintf("throttle:\n  quotas:\n    - %s\n\nprocessors:\n  - %s\nroutes:\n  - %s\ndefault_route: drop\noutputs:\n  - %s\n",
		shopQuota, shopProcessor, shopRoute, shopOutput(addr))
}

var shopInput = slices.Concat(podLogs("blog", 0, 2), podLogs("shop", 2, 5))

func expectShopResult(t *testing.T, records []record) {
	t.Helper()
	got := each(records, func(r record) string { return fmt.Sprintf("%s %v %v", r.Tag, r.Body["n"], r.Body["log"]) })
	expectSame(t, "records", got, []string{"shop.app 2 map[status:202]", "shop.app 3 map[status:203]"})
}

func TestEachWayToConfigure(t *testing.T) {
	ways := map[string]func(addr string) agent.Config{
		"Config_File": func(addr string) agent.Config { return agent.Pipeline(shopPipeline(addr)) },
		"Config_File saved on Windows": func(addr string) agent.Config {
			return agent.Pipeline("\uFEFF" + strings.ReplaceAll(strings.TrimSpace(shopPipeline(addr)), "\n", "\r\n"))
		},
		"Config": func(addr string) agent.Config {
			return oneInstance([]string{fmt.Sprintf("Config {throttle: {quotas: [%s]}, processors: [%s], routes: [%s], default_route: drop, outputs: [%s]}",
				shopQuota, shopProcessor, shopRoute, shopOutput(addr))})
		},
		"numbered keys with gaps": func(addr string) agent.Config {
			return oneInstance([]string{"Quota.0 " + shopQuota, "Processor.17 " + shopProcessor, "Route.9999 " + shopRoute,
				"Default_Route drop", "Output.3 " + shopOutput(addr)})
		},
		"Type, Quota_File and odd letter case": func(addr string) agent.Config {
			config := oneInstance([]string{"TYPE Forward", "servers " + addr, "quota_FILE quotas.yaml", "PROCESSOR.1 {Type: ParseJson, Field: log}",
				"route.1 " + strings.Replace(shopRoute, "[peer]", "[default]", 1), "default_route drop"})
			config.Files = map[string]string{"quotas.yaml": "quotas:\n  - " + shopQuota + "\n"}
			return config
		},
	}
	inEachHost(t, func(t *testing.T, host agent.Host) {
		for name, configure := range ways {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				receiver := startPeer(t, host)
				running := start(t, host, configure(receiver.Addr))
				send(t, running, "kube.app", shopInput...)
				finish(t, running, 2, receiver)
				expectShopResult(t, receiver.Records())
			})
		}
	})
}

func TestFluentBitYAML(t *testing.T) {
	t.Parallel()
	receiver, port := startPeer(t, agent.FluentBit), testenv.FreePort(t)
	plugin, err := built.Plugin()
	must(t, err)
	running := fluentbittest.Start(t, fluentbittest.Options{YAML: true, Config: fmt.Sprintf(`
service: {flush: 0.1, grace: 1}
plugins:
  - %s
pipeline:
  inputs:
    - {name: forward, listen: 127.0.0.1, port: %d}
  outputs:
    - name: sluice
      match: "*"
      config: |
        %s
`, plugin, port, strings.ReplaceAll(shopPipeline(receiver.Addr), "\n", "\n        "))})
	must(t, running.AwaitListening(testenv.Loopback(port)))
	sender := forwardtest.Sender{Addr: testenv.Loopback(port)}
	defer sender.Close()
	must(t, sender.Send("kube.app", forwardtest.Encode(shopInput...)))
	receiver.Await(t, 2)
	running.Stop()
	receiver.real.Stop()
	expectShopResult(t, receiver.Records())
}

func TestPipelineFileReadsTheEnvironment(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		receiver := startPeer(t, host)
		running := built.New(t, host, built.Plugin, agent.Pipeline(shopPipeline("${SHOP_PEER}")))
		running.Env = []string{"SHOP_PEER=" + receiver.Addr}
		send(t, running.Start(t), "kube.app", shopInput...)
		finish(t, running, 2, receiver)
		expectShopResult(t, receiver.Records())
	})
}

const faultyPipeline = `flush_timeout: soon
routes:
  - name: web
    match: [{namespces: [shop]}]
    outputs: [archiv]
default_route: drop
outputs:
  - name: archive
    type: mongo
    connection_string: "mongodb://writer:hunter2@127.0.0.1:1/logs"
    colection: web
`

// faultyFindings are each finding's line, cause and, where there is one, the nearest valid name.
var faultyFindings = []string{
	`pipeline\.yaml:1\b.*soon`,
	`pipeline\.yaml:4\b.*namespces.*namespaces`,
	`pipeline\.yaml:5\b.*archiv\b.*archive`,
	`pipeline\.yaml:11\b.*colection.*collection`,
}

func expectFindings(t *testing.T, log string, patterns []string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?i)" + pattern).MatchString(log) {
			t.Errorf("no line matches %s:\n%s", pattern, log)
		}
	}
	for _, unwanted := range []string{"hunter2", "panic", "SIGSEGV"} {
		if strings.Contains(log, unwanted) {
			t.Errorf("the log holds %q:\n%s", unwanted, log)
		}
	}
}

func TestBadConfigurationStopsTheStart(t *testing.T) {
	toFile := []string{"Type file", "Path out.jsonl"}
	cases := map[string]struct {
		config   agent.Config
		findings []string
	}{
		"every finding at once":   {agent.Pipeline(faultyPipeline), faultyFindings},
		"not YAML":                {agent.Pipeline("outputs:\n  - {name: a\n"), []string{`pipeline\.yaml`}},
		"missing file":            {oneInstance([]string{"Config_File absent.yaml"}), []string{`absent\.yaml.*no such file`}},
		"unset variable":          {agent.Pipeline(shopPipeline("${SLUICE_TEST_UNSET}")), []string{`pipeline\.yaml:11\b.*SLUICE_TEST_UNSET`}},
		"no keys":                 {oneInstance(nil), []string{`error.*sluice.*output`}},
		"unknown type":            {oneInstance([]string{"Type mongodbb"}), []string{`mongodbb.*mongo`}},
		"Host is not an address":  {oneInstance([]string{"Type forward", "Host 127.0.0.1", "Port 1"}), []string{`error.*servers`}},
		"bad numbered key":        {oneInstance(append([]string{"Processor.7 {type: parse_jsn, field: log}"}, toFile...)), []string{`Processor\.7.*parse_jsn.*parse_json`}},
		"Config_File beside keys": {agent.Pipeline("outputs: [{name: a, type: file, path: a}]", toFile...), []string{`Config_File`}},
		"the fault processor is not shipped": {
			oneInstance(append([]string{"Processor.1 {type: fault}"}, toFile...)), []string{`Processor\.1.*fault`},
		},
		"one bad instance among good ones": {
			agent.Config{Outputs: [][]string{toFile, {"Type nowhere"}, toFile}}, []string{`nowhere`},
		},
	}
	inEachHost(t, func(t *testing.T, host agent.Host) {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				refused := built.New(t, host, built.Plugin, c.config)
				must(t, refused.Launch())
				must(t, refused.Await("its end", func() bool { return !refused.Running() }))
				if code := refused.ExitCode(); code <= 0 {
					t.Errorf("exit status %d, want an orderly failure", code)
				}
				expectFindings(t, refused.Log(), c.findings)
			})
		}
	})
}

// sluice runs the command in dir, and returns what it printed and its exit status.
func sluice(t *testing.T, dir, input string, args ...string) (string, int) {
	t.Helper()
	program, err := built.Command()
	must(t, err)
	command := exec.Command(program, args...)
	command.Dir, command.Stdin = dir, strings.NewReader(input)
	process, err := testenv.StartProcess(command)
	must(t, err)
	defer process.Kill()
	must(t, process.Await("its end", func() bool { return !process.Running() }))
	return process.Log(), process.ExitCode()
}

func TestCheckFindsWhatStopsThePlugin(t *testing.T) {
	t.Parallel()
	configured := built.New(t, agent.StandIn, built.Plugin, agent.Pipeline(faultyPipeline))
	for _, file := range []string{"pipeline.yaml", "fluent-bit.conf"} {
		printed, status := sluice(t, configured.Dir, "", "check", file)
		expectFindings(t, printed, faultyFindings)
		if status != 1 {
			t.Errorf("check %s: exit status %d, want 1", file, status)
		}
	}
	must(t, configured.Configure(agent.Pipeline(shopPipeline(testenv.FreeAddr(t)))))
	if printed, status := sluice(t, configured.Dir, "", "check", "fluent-bit.conf"); status != 0 {
		t.Errorf("check of a good configuration: exit status %d:\n%s", status, printed)
	}
}

func TestRunGivesThePluginsResult(t *testing.T) {
	t.Parallel()
	receiver, dir := forwardtest.Start(t), t.TempDir()
	must(t, os.WriteFile(dir+"/pipeline.yaml", []byte(shopPipeline(receiver.Addr)), 0o600))
	var input strings.Builder
	for _, r := range shopInput {
		must(t, json.NewEncoder(&input).Encode(r.Body))
	}
	if printed, status := sluice(t, dir, input.String(), "run", "-c", "pipeline.yaml", "--tag", "kube.app"); status != 0 {
		t.Fatalf("exit status %d:\n%s", status, printed)
	}
	expectShopResult(t, receiver.Records())
}
