package tests

import (
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"sluice/internal/testenv"
	"sluice/tests/agent"
)

// debugLines returns what follows message in each of the plugin's debug lines that has it.
func debugLines(running *agent.Agent, message string) (details []string) {
	line := regexp.MustCompile(`(?m)\[output:sluice\] ` + message + `\W*(.*)$`)
	for _, match := range line.FindAllStringSubmatch(running.Log(), -1) {
		details = append(details, match[1])
	}
	return details
}

func TestTheHostsOwnSettingsAreRead(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		nobody := testenv.FreeAddr(t)
		running := start(t, host, agent.Config{Storage: true, Service: []string{"storage.sync FULL"}, Outputs: [][]string{
			forwardTo(nobody, "Log_Level debug", "Match kube.*", "Alias web"),
			forwardTo(nobody, "Log_Level debug", "Match app"),
		}})
		storage := "storage_path=" + running.Path("storage") + " sync_full=true "
		want := []string{storage + "match=kube.* alias=web", storage + `match=app alias=""`}
		if got := debugLines(running, "read the host's settings"); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestMatchRegexTellsSectionsApart(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "fluent-bit")
	section := func(pattern string) []string {
		return forwardTo(testenv.FreeAddr(t), "Log_Level debug", "Match_Regex "+pattern)
	}
	running := start(t, agent.FluentBit, agent.Config{Outputs: [][]string{section(`^shop\.[a-f]+`), section(`^shop\.[a-g]+`)}})
	must(t, running.Reload())
	got := debugLines(running, "read the host's settings")
	if len(got) != 4 || got[0] == got[1] || !slices.Equal(got[:2], got[2:]) {
		t.Errorf("want two texts that differ, and the same two after the reload; got %q", got)
	}
}

func TestAnExitForAReloadIsToldFromAStop(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		config := oneInstance(forwardTo(testenv.FreeAddr(t), "Log_Level debug"))
		running := start(t, host, config)
		must(t, running.Reload())

		config.Sections = "[OUTPUT]\n    Name no_such_plugin\n"
		must(t, running.Configure(config))
		must(t, running.Await("a reload that is abandoned", func() bool {
			halted := running.Logged("Reloading is halted") > 0
			if !halted {
				running.Signal(syscall.SIGHUP) // Fluent Bit ignores it until the last reload has ended.
			}
			return halted
		}))
		must(t, running.Stop())
		got, want := debugLines(running, "stopping"), []string{"reload=true", "reload=false"}
		lastLineLost := host == agent.FluentBit && slices.Equal(got, want[:1]) // It may end before its log is written.
		if !slices.Equal(got, want) && !lastLineLost {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestTheRetryLimitIsLifted(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		running := start(t, host, oneInstance(forwardTo(testenv.FreeAddr(t), "Retry_Limit 1", "Hold_Limit 1k", "Flush_Timeout 10ms")))
		sent := 0
		for running.Logged(agent.ChunkRetried) == 0 && sent < 100 {
			send(t, running, "app", podLogs("shop", 0, 100)...)
			sent++
			time.Sleep(50 * time.Millisecond)
		}
		// Under the limit, the host would retry each chunk once at most.
		must(t, running.Await("more retries than chunks", func() bool {
			return running.Logged(agent.ChunkRetried) > sent || running.Logged(agent.ChunkDiscarded) > 0
		}))
		if running.Logged(agent.ChunkDiscarded) > 0 {
			t.Error("the host discarded a chunk")
		}
	})
}

func TestContainerLinesGetOneWorker(t *testing.T) {
	t.Parallel()
	config := agent.Config{Outputs: [][]string{
		forwardTo(testenv.FreeAddr(t), "Alias capped", "Workers 3", "Kubernetes {node_name: n, kubeconfig: kubeconfig}"),
		forwardTo(testenv.FreeAddr(t), "Alias free", "Workers 3"),
	}, Files: map[string]string{"kubeconfig": `{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: "https://` + testenv.FreeAddr(t) + `"}}], users: [{name: u, user: {token: t}}]}`}}
	running := start(t, agent.FluentBit, config)
	must(t, running.Await("the workers", func() bool {
		return running.Logged(":free] worker #") == 3 && running.Logged(":capped] worker #0") == 1
	}))
	must(t, running.Stop())
	if running.Logged(":capped] worker #1") != 0 || running.Logged("using one worker") != 1 {
		t.Error("want one worker and one warning")
	}
	report, _ := sluice(t, running.Dir, "", "check", "fluent-bit.conf")
	expectLogged(t, report, "only one worker will run")
}
