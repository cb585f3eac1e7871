package node

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

// The host may be slow to start, and waiting pieces then leave in time. So this checks the text, and
// the tests of internal/stage/kubernetes check on a clock of their own that it leaves as one record.
func TestPiecesAndLabelsOutliveTheProcess(t *testing.T) {
	for name, c := range map[string]struct {
		storage   bool
		interrupt func(*testing.T, *agent.Agent)
	}{
		"kill":             {true, func(t *testing.T, a *agent.Agent) { a.Kill(); a.Start(t) }},
		"stop":             {true, func(t *testing.T, a *agent.Agent) { agent.Must(t, a.Stop()); a.Start(t) }},
		"reload":           {true, func(t *testing.T, a *agent.Agent) { agent.Must(t, a.Reload()) }},
		"reload in memory": {false, func(t *testing.T, a *agent.Agent) { agent.Must(t, a.Reload()) }},
	} {
		t.Run(name, func(t *testing.T) {
			n, receiver := newNode(t), forwardtest.Start(t)
			web, api := n.run("web", map[string]string{"app": "web"}, nil), n.run("api", map[string]string{"app": "api"}, nil)
			config := agent.Pipeline(n.pipeline(receiver, "path_key: file, multiline: [java]"), "Workers 1")
			config.Storage = c.storage
			a := builder.New(t, agent.BestHost(), builder.Plugin, config).Start(t)
			if c.storage {
				testenv.Eventually(t, "the labels to be saved", func() bool { return strings.Contains(stored(a, "pods.json"), `"team"`) })
			}
			n.send(a, api, "F a.Error: secret", "F \tat a.B")
			n.send(a, web, "F ready", "P secret one, ")
			receiver.Await(t, 1)
			n.relay.Cut()
			c.interrupt(t, a)
			n.send(a, api, "F \tat a.C")
			n.send(a, web, "F two")

			var records []forwardtest.Record
			texts := map[any][]string{}
			testenv.Eventually(t, "the last pieces", func() bool {
				records = receiver.Records()
				clear(texts)
				for _, r := range records {
					// A kill may repeat a message whose ack had not come.
					if app, log := labelsOf(r)["app"], r.Body["log"].(string); !slices.Contains(texts[app], log) {
						texts[app] = append(texts[app], log)
					}
				}
				return strings.Contains(fmt.Sprint(texts), "two") && strings.Contains(fmt.Sprint(texts), "a.C")
			})
			if strings.Join(texts["web"], "") != "readysecret one, two" || strings.Join(texts["api"], "\n") != "a.Error: secret\n\tat a.B\n\tat a.C" {
				t.Errorf("got %q", texts)
			}
			t.Logf("the records are %q", texts)
			testenv.Eventually(t, "the pieces to be erased", func() bool { return !strings.Contains(stored(a, "pieces"), "secret") })
		})
	}
}

// stored returns a file of the stage's folder, or "".
func stored(a *agent.Agent, name string) string {
	paths, _ := filepath.Glob(a.Path("storage/.sluice/*/kubernetes/" + name))
	if len(paths) == 0 {
		return ""
	}
	content, _ := os.ReadFile(paths[0])
	return string(content)
}

func TestAStopWithoutAFolderDeliversWhatWaits(t *testing.T) {
	n, receiver := newNode(t), forwardtest.Start(t)
	a := builder.New(t, agent.StandIn, builder.Plugin, agent.Pipeline(n.pipeline(receiver, "path_key: file"), "Workers 1")).Start(t)
	n.send(a, n.run("web", nil, nil), "F ready", "P no end")
	receiver.Await(t, 1)
	agent.Must(t, a.Stop())
	if records := receiver.Records(); len(records) != 2 || records[1].Body["log"] != "no end" {
		t.Errorf("got %v", records)
	}
}

func TestKillsAtAnyMomentLoseNoPiece(t *testing.T) {
	n, receiver := newNode(t), forwardtest.Start(t)
	pod := n.run("web", nil, nil)
	config := agent.Pipeline(n.pipeline(receiver, "path_key: file"), "Workers 1")
	config.Storage, config.Service = true, []string{"Flush 0.01"}
	a := builder.New(t, agent.BestHost(), builder.Plugin, config).Start(t)
	random, sent := rand.New(rand.NewPCG(1, 1)), 0
	for range 6 {
		for range 10 + random.IntN(40) {
			flag := []string{"P", "P", "F"}[random.IntN(3)]
			n.send(a, pod, fmt.Sprintf("%s <%d>", flag, sent), fmt.Sprintf("P <%d>", sent+1))
			sent += 2
			time.Sleep(time.Duration(random.IntN(10)) * time.Millisecond)
		}
		a.Kill()
		a.Start(t)
	}
	testenv.Eventually(t, "every piece", func() bool {
		arrived := map[string]bool{}
		for _, r := range receiver.Records() {
			for piece := range strings.SplitSeq(r.Body["log"].(string), ">") {
				arrived[piece] = true
			}
		}
		delete(arrived, "")
		return len(arrived) == sent
	})
}
