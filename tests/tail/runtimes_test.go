package tail_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/testenv/fluentbittest"
)

// The output and the input are two Go runtimes, which share the process's signal handlers.
func TestBothPluginsInOneProcess(t *testing.T) {
	t.Parallel()
	type plugins []func(testing.TB) string
	for name, load := range map[string]struct{ atFirst, onReload plugins }{
		"input first":               {plugins{faultyInput, faultyOutput}, plugins{faultyInput, faultyOutput}},
		"output first":              {plugins{faultyOutput, faultyInput}, plugins{faultyOutput, faultyInput}},
		"input loaded by a reload":  {plugins{faultyOutput}, plugins{faultyInput, faultyOutput}},
		"output loaded by a reload": {plugins{faultyInput}, plugins{faultyOutput, faultyInput}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.createCapped("web", "faults")
			loading := func(list plugins) string {
				var lines []string
				for _, plugin := range list {
					lines = append(lines, "Path "+plugin(t))
				}
				file := filepath.Join(t.TempDir(), "plugins.conf")
				must(t, os.WriteFile(file, []byte(section("PLUGINS", lines...)), 0o600))
				return service("Plugins_File " + file)
			}
			pipeline := s.tail("web") + s.tail("faults") + section("OUTPUT", "Name sluice", "Match *", "Workers 2", "Retry_Limit no_limits",
				"Type forward", "Servers "+s.receiver.Addr, `Processor.1 {type: fault, if: "output_fault == true"}`)
			agent := fluentbittest.Start(t, fluentbittest.Options{
				Config: loading(load.atFirst) + section("INPUT", "Name dummy") + section("OUTPUT", "Name null", "Match *"),
			})
			must(t, agent.AwaitLog(fluentbittest.Started))
			must(t, os.WriteFile(agent.ConfigFile, []byte(loading(load.onReload)+pipeline), 0o600))
			reload(t, agent)

			stopWriting := s.write("web", 250)
			for range 3 {
				s.provokeFaults(agent)
				reload(t, agent)
			}
			agent.Signal(syscall.SIGCONT) // Fluent Bit installs its handlers again at this one too
			must(t, agent.AwaitLog("SIGCONT"))
			time.Sleep(3 * time.Second)
			s.provokeFaults(agent)
			s.expectOnce("web", stopWriting())
			stopCleanly(t, agent)

			// A worker that outlives its instance crashes the agent, though only now and then.
			log := agent.Log()
			if started, stopped := strings.Count(log, "worker #1 started"), strings.Count(log, "worker #1 stopped"); started != 4 || stopped != 4 {
				t.Errorf("in four lives the second worker started %d times and stopped %d times", started, stopped)
			}
		})
	}
}

// provokeFaults has each runtime dereference nil, and the input's preempt a busy loop.
func (s *site) provokeFaults(agent *fluentbittest.FluentBit) {
	s.t.Helper()
	want := len(s.received("faults")) + 3
	_, err := s.collection("faults").InsertMany(s.t.Context(), []bson.M{{"input_fault": "nil"}, {"input_fault": "spin"}, {"output_fault": true}})
	must(s.t, err)
	must(s.t, agent.Await("the records that cause faults", func() bool { return len(s.received("faults")) >= want }))
	for _, source := range []string{"[input:mongo_tail", "[output:sluice"} {
		must(s.t, agent.Await("a recovered fault in "+source, func() bool {
			for line := range strings.Lines(agent.Log()) {
				if strings.Contains(line, source) && strings.Contains(line, "nil pointer dereference") {
					return true
				}
			}
			return false
		}))
	}
}
