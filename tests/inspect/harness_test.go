// Package inspect tests sluice top, sluice tap and the metrics for each namespace against a running agent.
package inspect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"sluice/internal/inspect"
	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

var builder *agent.Builder

func TestMain(m *testing.M) { agent.Main(m, &builder, 4) }

// rig is a running agent.
type rig struct {
	*testing.T
	agent *agent.Agent
}

func startAgent(t *testing.T, config agent.Config) *rig {
	t.Parallel()
	return &rig{t, builder.New(t, agent.BestHost(), builder.Plugin, config).Start(t)}
}

func stored(yaml string, keys ...string) agent.Config {
	config := agent.Pipeline(yaml, keys...)
	config.Storage = true
	return config
}

type body = map[string]any

func from(namespace, log string) body {
	return body{"log": log, "kubernetes": body{"namespace_name": namespace}}
}

func (g *rig) send(tag string, times int, bodies ...body) {
	g.Helper()
	var entries []byte
	for _, b := range bodies {
		entries = append(entries, forwardtest.Encode(forwardtest.Record{Time: time.Now(), Body: b})...)
	}
	agent.Must(g, g.agent.Send(tag, bytes.Repeat(entries, times)))
}

// edit replaces the pipeline, and waits for the log to answer.
func (g *rig) edit(yaml, answer string) {
	g.Helper()
	before := g.agent.Logged(answer)
	agent.Must(g, os.WriteFile(g.agent.Path("next.yaml"), []byte(yaml), 0o600))
	agent.Must(g, os.Rename(g.agent.Path("next.yaml"), g.agent.Path("pipeline.yaml")))
	testenv.Eventually(g, answer, func() bool { return g.agent.Logged(answer) > before })
}

// command runs in another folder than the agent, and without its variables.
func (g *rig) command(name string, args ...string) *exec.Cmd {
	program, err := builder.Command()
	agent.Must(g, err)
	if len(args) == 0 || args[0] != "-c" && args[0] != "--socket" {
		args = append([]string{"-c", g.agent.Path("fluent-bit.conf")}, args...)
	}
	return exec.Command(program, append([]string{name}, args...)...)
}

func (g *rig) run(name string, args ...string) string {
	g.Helper()
	output, err := g.command(name, args...).CombinedOutput()
	if err != nil {
		g.Fatalf("%s %v: %v\n%s", name, args, err, output)
	}
	return string(output)
}

func (g *rig) expectFailure(want, name string, args ...string) {
	g.Helper()
	output, err := g.command(name, args...).CombinedOutput()
	if err == nil || !strings.Contains(string(output), want) {
		g.Errorf("%s %v ended with %v and %q, want %q", name, args, err, output, want)
	}
}

func (g *rig) statuses(args ...string) (all []inspect.Status) {
	g.Helper()
	for line := range strings.Lines(g.run("top", append(args, "--json")...)) {
		all = append(all, inspect.Status{})
		agent.Must(g, json.Unmarshal([]byte(line), &all[len(all)-1]))
	}
	return all
}

func (g *rig) socket() string {
	g.Helper()
	var found []string
	testenv.Eventually(g, "the socket", func() bool {
		found, _ = filepath.Glob(g.agent.Path("storage/.sluice/*/inspect.sock"))
		return len(found) == 1
	})
	return found[0]
}

// tap is a running sluice tap.
type tap struct {
	*rig
	process *testenv.Process
	output  string
}

type tapLine struct {
	ID, Outcome string
	inspect.Fate
	Record body
}

// startTap returns a tap that is in place, which it knows by a probe that the tap's flags choose.
func (g *rig) startTap(probe body, args ...string) *tap {
	g.Helper()
	t := &tap{rig: g, output: filepath.Join(g.TempDir(), "tap.jsonl")}
	file, err := os.Create(t.output)
	agent.Must(g, err)
	defer file.Close()
	g.socket()
	command := g.command("tap", args...)
	command.Stdout = file
	t.process, err = testenv.StartProcess(command)
	agent.Must(g, err)
	g.Cleanup(t.process.Kill)
	t.awaitProbe(probe)
	return t
}

func (t *tap) awaitProbe(probe body) {
	t.Helper()
	before := len(t.text())
	testenv.Eventually(t, "the tap to show a probe", func() bool {
		t.send("probe", 1, probe)
		time.Sleep(100 * time.Millisecond)
		return len(t.text()) > before
	})
}

func (t *tap) text() string {
	text, err := os.ReadFile(t.output)
	agent.Must(t, err)
	return string(text)
}

// lines returns the whole lines so far that are no probes.
func (t *tap) lines() (lines []tapLine) {
	for text := range strings.Lines(t.text()) {
		if strings.HasSuffix(text, "\n") && !strings.Contains(text, `"tag":"probe"`) {
			lines = append(lines, tapLine{})
			agent.Must(t, json.Unmarshal([]byte(text), &lines[len(lines)-1]))
		}
	}
	return lines
}

// expect waits for that many lines, and compares each one's log and fate.
func (t *tap) expect(want ...string) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint(len(want), " tapped records"), func() bool { return len(t.lines()) >= len(want) })
	var got []string
	for _, l := range t.lines() {
		got = append(got, fmt.Sprint(l.Record["log"], " ", l.Outcome, " ", l.Routes, l.Outputs, l.Drops))
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (t *tap) hasEnded() bool { return !t.process.Running() }

func (t *tap) freeze() { t.process.Signal(syscall.SIGSTOP) }
func (t *tap) thaw()   { t.process.Signal(syscall.SIGCONT) }
