package faults

import (
	"fmt"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/tests/agent"
)

func fileOutput(name string) string {
	return fmt.Sprintf("{name: %s, type: file, path: %[1]s.jsonl}", name)
}

func (s *scenario) file(name string) file { return file{s.agent.Path(name + ".jsonl"), s} }

// The host keeps its chunks in memory here, so the secondaries alone save the records.
func TestSIGTERMInAnOutageThenReplay(t *testing.T) {
	s := newScenario(t)
	peer, mongo := s.newPeers(1), s.startDatabase()
	mongo.Stop()
	config := agent.Pipeline(s.pipeline("",
		peer.output("peer", "secondary: peer-spare"), fileOutput("peer-spare"),
		mongo.output("archive", "secondary: archive-spare"), fileOutput("archive-spare"),
	), "Workers 2")
	const grace, flushTimeout = 5 * time.Second, 5 * time.Second
	config.Service = []string{"Grace 5"}
	s.start(config)
	s.send(length(30, 300), 50*time.Millisecond)
	s.awaitIntake()

	signalled := time.Now()
	must(s, s.agent.Stop())
	exit := time.Since(signalled).Round(100 * time.Millisecond)
	if exit > grace+2*flushTimeout {
		s.Errorf("the exit took %v", exit)
	}

	s.bringUp(peer)
	mongo.Restart()
	for _, output := range []string{"peer", "archive"} {
		s.replay(output, s.file(output+"-spare").path)
	}
	s.judge("peer", peer, exactlyOnce, fmt.Sprintf("exit took %v, with a Grace of %v", exit, grace))
	s.judge("MongoDB", mongo, exactlyOnce, "")
}

func (s *scenario) replay(output, input string) {
	s.Helper()
	sluice, err := built.Command()
	must(s, err)
	replay := exec.CommandContext(s.Context(), sluice, "replay", "-c", s.agent.Path("pipeline.yaml"), "--output", output, input)
	if printed, err := replay.CombinedOutput(); err != nil {
		s.Errorf("%v: %v\n%s", replay, err, printed)
	}
}

// MongoDB stores each write and then says that it may not have, so the secondary gets the records too.
func TestReplayAfterWritesWithoutAnswers(t *testing.T) {
	s := newScenario(t)
	s.perChunk = 7
	mongo := s.startDatabase()
	mongo.FailCommand("alwaysOn", bson.M{"failCommands": bson.A{"insert"}, "writeConcernError": bson.M{"code": 91, "errmsg": "shutting down"}})
	s.start(untuned(s.pipeline("", mongo.output("archive", "secondary: spare, secondary_after: 1s"), fileOutput("spare"))))
	s.send(143, 20*time.Millisecond)
	s.drain(s.file("spare"))
	must(s, s.agent.Stop())
	mongo.FailCommand("off", nil)
	before := s.stored() - mongo.verdict().lost
	for range 2 {
		s.replay("archive", s.file("spare").path)
	}
	s.judge("MongoDB", mongo, exactlyOnce, fmt.Sprintf("%d were there before; replayed twice", before))
}

func TestTheQueueOfARemovedOutput(t *testing.T) {
	s := newScenario(t)
	gone, next := s.newPeers(1), s.newPeers(1)
	s.bringUp(next)
	s.start(untuned(s.pipeline("", gone.output("gone", ""))))
	s.send(20, 10*time.Millisecond)
	s.awaitIntake()
	must(s, s.agent.Configure(untuned(s.pipeline("", next.output("next", "")))))
	must(s, s.agent.Reload())
	var reported []string
	s.await("the report", func() bool {
		reported = regexp.MustCompile(`no output owns a stored queue.* queue="?([^" ]+)`).FindStringSubmatch(s.agent.Log())
		return reported != nil
	})
	if next.verdict().lost != s.stored() || s.metrics().Sum("sluice_orphaned_queue_bytes") == 0 {
		s.Error("the backlog went to another output, or is not shown")
	}
	s.replay("next", reported[1])
	agent.Expect(s, s.metricsAddr, map[string]int{"sluice_orphaned_queue_bytes": 0})
	must(s, s.agent.Stop())
	s.judge("peer", next, exactlyOnce, "replayed while the agent ran")
}
