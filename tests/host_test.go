package tests

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

func TestInstancesAndWorkersShareNothing(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		const chunks, perChunk, quota = 60, 50, 1000
		limited, free := startPeer(t, host), startPeer(t, host)
		withQuota := fmt.Sprintf("Quota.1 {name: q, match_by: {kubernetes.namespace_name: shop}, bucket_size: %d, duration: %s, action: drop}", quota, oneWindow)
		metrics := testenv.FreeAddr(t)
		running := start(t, host, agent.Config{Outputs: [][]string{
			forwardTo(limited.Addr, "Match even.*", "Workers 4", withQuota, "Metrics_Listen "+metrics),
			forwardTo(free.Addr, "Workers 4", "Processor.1 {type: parse_json, field: log}", "Metrics_Listen "+metrics),
		}})
		for i := range chunks {
			send(t, running, fmt.Sprint([]string{"even.", "odd."}[i%2], i), podLogs("shop", i*perChunk, perChunk)...)
		}
		agent.Expect(t, metrics, map[string]int{"sluice_records_in_total": chunks * perChunk * 3 / 2})
		finish(t, running, chunks*perChunk+quota, limited, free)

		expectSame(t, "records of the instance without a quota", numbers(free.Records()), span(0, chunks*perChunk))
		for _, r := range free.Records() {
			if want := 200 + r.Body["n"].(int64)%300; r.Body["log"].(object)["status"] != want {
				t.Fatalf("a record was mixed up with another: %v", r.Body)
			}
		}
		if distinct := len(slices.Compact(sorted(numbers(limited.Records())))); distinct != quota || limited.Count() != quota {
			t.Errorf("four workers let %d records through a quota of %d, %d of them distinct", limited.Count(), quota, distinct)
		}
		for _, r := range limited.Records() {
			if _, raw := r.Body["log"].(string); !raw || !strings.HasPrefix(r.Tag, "even.") {
				t.Fatalf("the other instance's work shows in %s %v", r.Tag, r.Body)
			}
		}
	})
}

var logLine = regexp.MustCompile(`^\[\d{4}/\d\d/\d\d \d\d:\d\d:\d\d(?:\.\d+)?\] \[(error| warn| info|debug|trace)\] \[output:sluice:([^\]]+)\] \S`)

// levelsLogged returns the levels at which the instance called id has logged.
func levelsLogged(log, id string) (levels []string) {
	for line := range strings.Lines(log) {
		if match := logLine.FindStringSubmatch(line); match != nil && match[2] == id {
			levels = append(levels, strings.TrimSpace(match[1]))
		}
	}
	slices.Sort(levels)
	return slices.Compact(levels)
}

func TestLogFollowsFluentBit(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		nobody := testenv.FreeAddr(t)
		overQuota := "Quota.1 {name: q, match_by: {kubernetes.labels.app: web}, group_by: [kubernetes.namespace_name], bucket_size: 1, duration: " + oneWindow + ", action: drop}"
		running := start(t, host, agent.Config{Outputs: [][]string{
			forwardTo(nobody, overQuota, "Id usual"),
			forwardTo(nobody, overQuota, "Id terse", "Log_Level error"),
			forwardTo(nobody, overQuota, "Id mute", "Log_Level off"),
		}})
		send(t, running, "app", podLogs("100%s%n\n[error] forged", 0, 3)...)
		must(t, running.Await("an error from two instances", func() bool {
			return slices.Contains(levelsLogged(running.Log(), "usual"), "error") && slices.Contains(levelsLogged(running.Log(), "terse"), "error")
		}))
		must(t, running.Stop())

		log := running.Log()
		for id, want := range map[string][]string{"usual": {"error", "info", "warn"}, "terse": {"error"}, "mute": nil} {
			if got := levelsLogged(log, id); !slices.Equal(got, want) {
				t.Errorf("instance %s logged at levels %v, want %v", id, got, want)
			}
		}
		expectLogged(t, log, "version", "100%s%n", nobody)
		for line := range strings.Lines(log) {
			ours := strings.Contains(line, "forged") || strings.Contains(line, nobody)
			if ours && !logLine.MatchString(line) {
				t.Errorf("not in Fluent Bit's style: %q", line)
			}
		}
	})
}

func readLogFile(of *agent.Agent) string {
	content, _ := os.ReadFile(of.Path("agent.log")) // It may not be there yet.
	return string(content)
}

func launchWithLogFile(t *testing.T, host agent.Host, service ...string) *agent.Agent {
	t.Helper()
	config := oneInstance(forwardTo(testenv.FreeAddr(t), "Id logged"))
	launched := built.New(t, host, built.Plugin, config)
	config.Service = append(service, "Log_File "+launched.Path("agent.log"))
	must(t, launched.Configure(config))
	must(t, launched.Launch())
	return launched
}

func TestLogGoesToLogFile(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		running := launchWithLogFile(t, host)
		must(t, running.Await("the start-up line", func() bool { return levelsLogged(running.Log()+readLogFile(running), "logged") != nil }))
		if levelsLogged(readLogFile(running), "logged") == nil {
			t.Error("the plugin's lines went to standard error, not to Log_File")
		}
	})
}

func TestDaemonModeFailsWithAMessage(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		parent := launchWithLogFile(t, host, "Daemon On")
		var pid int
		testenv.Eventually(t, "the daemon's process id", func() bool {
			if match := regexp.MustCompile(`\bpid=(\d+)\s`).FindStringSubmatch(readLogFile(parent)); match != nil {
				pid, _ = strconv.Atoi(match[1])
			}
			return pid != 0
		})
		ended := func() bool {
			process, err := procfs.NewProc(pid)
			if err != nil {
				return true
			}
			status, err := process.Stat()
			return err != nil || status.State == "Z"
		}
		defer func() {
			if !ended() {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}()
		testenv.Eventually(t, "the daemon to end rather than hang", ended)
		expectFindings(t, parent.Log()+readLogFile(parent), []string{`error.*sluice.*daemon`})
	})
}

func TestReloadTakesTheNewConfigurationAndFreesTheOld(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		before, after, metrics := forwardtest.Start(t), startPeer(t, host), testenv.FreeAddr(t)
		running := start(t, host, oneInstance(forwardTo(before.Addr, "Metrics_Listen "+metrics)))
		send(t, running, "app", podLogs("shop", 0, 10)...)
		before.Await(t, 10)

		must(t, running.Configure(oneInstance(forwardTo(after.Addr))))
		must(t, running.Reload())
		testenv.Eventually(t, "the old instance's connections to close", func() bool {
			_, open := before.Connections()
			return open == 0
		})
		ports := slices.DeleteFunc(running.ListeningPorts(t), func(port int) bool { return port == running.Port })
		if len(ports) > 0 {
			t.Errorf("listening on %v, which the configuration does not ask for", ports)
		}
		send(t, running, "app", podLogs("shop", 10, 10)...)
		finish(t, running, 10, after)
		expectSame(t, "records before the reload", numbers(before.Records()), span(0, 10))
		expectSame(t, "records after the reload", numbers(after.Records()), span(10, 10))
	})
}

func TestMetricsAreSharedAndSurviveReloads(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		receiver, metrics := startPeer(t, host), testenv.FreeAddr(t)
		running := start(t, host, agent.Config{Outputs: [][]string{
			forwardTo(receiver.Addr, "Metrics_Listen "+metrics, "Id shop", "Match shop"),
			forwardTo(receiver.Addr, "Metrics_Listen "+metrics, "Id blog", "Match blog"),
		}})
		for round := range 3 {
			if round > 0 {
				must(t, running.Reload())
			}
			earlier := agent.MustScrape(t, metrics)
			send(t, running, "shop", podLogs("shop", 10*round, 7)...)
			send(t, running, "blog", podLogs("blog", 10*round+7, 3)...)
			agent.Expect(t, metrics, map[string]int{
				"sluice_records_in_total id=shop":              earlier.Sum("sluice_records_in_total", "id=shop") + 7,
				"sluice_records_in_total id=blog":              earlier.Sum("sluice_records_in_total", "id=blog") + 3,
				"sluice_output_delivered_records_total":        earlier.Sum("sluice_output_delivered_records_total") + 10,
				"sluice_forward_peer_up peer=" + receiver.Addr: 2,
			})
		}
		finish(t, running, 30, receiver)
		expectSame(t, "records", numbers(receiver.Records()), span(0, 30))
	})
}

func TestOnlyOneThreadHasMoreTimerSlackThanTheHost(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		receiver := startPeer(t, host)
		running := start(t, host, agent.Config{Outputs: [][]string{forwardTo(receiver.Addr, "Workers 1")}})
		send(t, running, "app", podLogs("shop", 0, 10)...)
		testenv.Eventually(t, "the records arrive", func() bool { return receiver.Count() == 10 })
		threads, err := procfs.AllThreads(running.PID())
		agent.Must(t, err)
		slacks := map[int]string{}
		for _, thread := range threads {
			slack, err := os.ReadFile(fmt.Sprintf("/proc/%d/timerslack_ns", thread.PID))
			if os.IsPermission(err) {
				t.Skip("reading another process's timer slack takes CAP_SYS_NICE")
			}
			if err == nil { // a thread may have ended
				slacks[thread.PID] = strings.TrimSpace(string(slack))
			}
		}
		own := slacks[running.PID()]
		others := slices.DeleteFunc(slices.Collect(maps.Values(slacks)), func(slack string) bool { return slack == own })
		expectSame(t, "slacks that are not the host's", others, []string{"10000000"})
		finish(t, running, 10, receiver)
	})
}
