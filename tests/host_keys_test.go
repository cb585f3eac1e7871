package tests

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"sluice/internal/testenv"
	"sluice/tests/agent"
)

// needFluentBit511 skips the test unless the Fluent Bit on PATH is 5.1.1 or later.
func needFluentBit511(t *testing.T) {
	t.Helper()
	printed, err := exec.CommandContext(t.Context(), testenv.Program(t, "fluent-bit"), "--version").Output()
	must(t, err)
	version := make([]int, 3)
	_, err = fmt.Sscanf(string(printed), "Fluent Bit v%d.%d.%d", &version[0], &version[1], &version[2])
	must(t, err)
	if slices.Compare(version, []int{5, 1, 1}) < 0 {
		t.Skipf("needs Fluent Bit 5.1.1 or later, not %v", version)
	}
}

func TestEverySpellingOfAKeyIsAccepted(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		var sections [][]string
		for _, key := range []string{"Flush_Timeout", "flushTimeout", "flush-timeout", "FLUSHTIMEOUT"} {
			sections = append(sections, forwardTo(testenv.FreeAddr(t), key+" 1s", "Route.7 {}", "ROUTE.42 {}", "route.100 {}"))
		}
		running := start(t, host, agent.Config{Outputs: sections})
		if got := running.Logged("routes=3"); got != len(sections) {
			t.Errorf("%d of %d instances have their three routes", got, len(sections))
		}
	})
}

func TestAMisspeltKeyStopsTheStart(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		if host == agent.FluentBit {
			needFluentBit511(t)
		}
		for _, key := range []string{"quota_fiel", "route.01", "route.one", "route.1.match"} {
			refused := built.New(t, host, built.Plugin, oneInstance(forwardTo(testenv.FreeAddr(t), key+" {}")))
			must(t, refused.Launch())
			must(t, refused.Await("its end", func() bool { return !refused.Running() }))
			expectLogged(t, refused.Log(), "unknown configuration property '"+key+"'")
			if refused.ExitCode() == 0 {
				t.Errorf("with %s the host ended with status 0", key)
			}
		}
	})
}
