package faults

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

func TestKillAtRandomMoments(t *testing.T) {
	s := newScenario(t)
	peer, mongo := s.newPeers(1), s.startDatabase()
	s.bringUp(peer)
	// A slow peer has a backlog to read at each start, and a small queue rolls over and is trimmed often.
	peer.receivers[0].SetDelay(250 * time.Millisecond)
	s.start(untuned(s.pipeline("", peer.output("peer", "queue_limit: 1m"), mongo.output("archive", "queue_limit: 1m"))))

	kills := length(6, 50)
	stop := s.load(10 * time.Millisecond)
	for range kills {
		time.Sleep(s.between(100*time.Millisecond, 2*time.Second))
		s.agent.Kill()
		s.agent.Start(s)
	}
	stop()
	s.drain(peer, mongo)
	s.awaitRest()
	must(s, s.agent.Stop())
	s.judge("peer", peer, atLeastOnce, fmt.Sprint(kills, " kills"))
	s.judge("MongoDB", mongo, exactlyOnce, "no id_key")
}

// faultyInstance is an instance whose processor dereferences nil for the first of each two records sent by forcePanic.
func (s *scenario) faultyInstance() []string {
	return []string{
		"Match boom", "Id faulty", "Metrics_Listen " + s.metricsAddr, "Type file", "Path faulty.jsonl",
		`Processor.1 {type: fault, if: "boom == true"}`, "Processor.2 {type: modify, set: {later: ran}}",
	}
}

// forcePanic checks that a panic is recovered and counted, and costs its record that one step only.
func (s *scenario) forcePanic() {
	s.Helper()
	const failures, flushes = "sluice_processor_failures_total", "sluice_flush_duration_seconds"
	before := s.metrics()
	earlier, err := agent.ReadLines(s.file("faulty").path)
	must(s, err)
	must(s, s.agent.Send("boom", forwardtest.Encode(
		forwardtest.Record{Time: epoch, Body: object{"boom": true}},
		forwardtest.Record{Time: epoch, Body: object{"boom": false}},
	)))
	var lines []agent.Line
	s.await("the records around a panic", func() bool {
		lines, _ = agent.ReadLines(s.file("faulty").path) // It may be in mid-write.
		return len(lines) >= len(earlier)+2
	})
	if got := fmt.Sprint(lines[len(earlier)].Record, lines[len(earlier)+1].Record); got != "map[boom:true later:ran] map[boom:false later:ran]" {
		s.Errorf("the records around a panic arrived as %s", got)
	}
	agent.Expect(s, s.metricsAddr, map[string]int{
		failures + " reason=panic":          before.Sum(failures, "reason=panic") + 1,
		flushes + " id=faulty result=ok":    before.Sum(flushes, "id=faulty", "result=ok") + 1,
		flushes + " id=faulty result=retry": 0,
	})
}

func TestProcessorPanics(t *testing.T) {
	s := newScenario(t)
	s.start(agent.Config{Outputs: [][]string{s.faultyInstance()}})
	for range 3 {
		s.forcePanic()
	}
	if lines := s.pluginLines("nil pointer"); len(lines) != 1 {
		s.Errorf("three equal panics were logged %d times, want once", len(lines))
	}

	// Fluent Bit puts its own fault handlers back on SIGCONT too, and no call to Register follows.
	s.agent.Signal(syscall.SIGCONT)
	time.Sleep(time.Second)
	s.forcePanic()
	must(s, s.agent.Stop())
}

func TestReloadsUnderLoad(t *testing.T) {
	s := newScenario(t)
	peer, mongo := s.newPeers(1), s.startDatabase()
	s.bringUp(peer)
	config := s.shipped(s.pipeline("", peer.output("peer", ""), mongo.output("archive", "")), "Match kube.*")
	config.Outputs = append(config.Outputs, s.faultyInstance())
	s.start(config)
	rest := func() {
		s.send(10, 50*time.Millisecond)
		s.drain(peer, mongo)
		s.awaitRest()
	}
	must(s, s.agent.Reload())
	s.forcePanic()
	rest()
	before := s.footprint()

	reloads := length(5, 20)
	var slowest time.Duration
	stop := s.load(20 * time.Millisecond)
	for i := range reloads {
		switch i % 5 {
		case 1:
			peer.receivers[0].Stop()
		case 3:
			mongo.Kill()
		}
		time.Sleep(s.between(200*time.Millisecond, 1500*time.Millisecond))
		asked := time.Now()
		must(s, s.agent.Reload())
		slowest = max(slowest, time.Since(asked).Round(100*time.Millisecond))
		s.forcePanic()
		s.bringUp(peer)
		if !mongo.Process.Running() {
			mongo.Restart()
		}
	}
	stop()
	s.drain(peer, mongo)
	if slowest > 30*time.Second {
		s.Errorf("a reload took %v", slowest)
	}
	// One more, so that both footprints are of an instance that has done the same work.
	must(s, s.agent.Reload())
	s.forcePanic()
	rest()
	change := s.expectFlat(before, 3)
	must(s, s.agent.Stop())
	s.judge("peer", peer, atLeastOnce, fmt.Sprintf("%d reloads, the slowest %v, each followed by a recovered panic", reloads, slowest))
	s.judge("MongoDB", mongo, exactlyOnce, change)
}
