package faults

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sluice/tests/agent"
)

func fileOutput(name string) string {
	return fmt.Sprintf("{name: %s, type: file, path: %[1]s.jsonl}", name)
}

func (s *scenario) file(name string) file { return file{s.agent.Path(name + ".jsonl"), s} }

// Fluent Bit has 16,384 tasks, and a chunk in retry holds one. The short run sends fewer
// chunks than that, and shows the reason why more do no harm: they stop being retried.
func TestMoreChunksThanTasks(t *testing.T) {
	s := newScenario(t)
	chunks := length(1000, 20000)
	s.perChunk, s.tags = 2, chunks
	healthy, down := s.healthyPeers(1), s.newPeers(1)
	config := s.shipped(s.pipeline("",
		healthy.output("healthy", ""), down.output("down", "secondary: spare, "+length("secondary_after: 1s", "")), fileOutput("spare")))
	// Whatever its outputs do, Fluent Bit hands out at most storage.max_chunks_up chunks at each Flush.
	config.Service = append([]string{"Flush 0.1"}, config.Service...)
	s.start(config)

	retries := func() int { return s.metrics().Sum("sluice_flush_duration_seconds", "result=retry") }
	s.send(chunks*3/4, 5*time.Millisecond)
	s.drain(s.file("spare"))
	before := retries()
	s.send(chunks/4, 5*time.Millisecond)
	s.drain(healthy, s.file("spare"))
	// The one chunk in each back-off with which the output is tried again is not waited for.
	if more := retries() - before; more > chunks/100 {
		s.Errorf("%d flushes were answered FLB_RETRY after the secondary had taken over", more)
	}
	s.await("each chunk's FLB_OK", func() bool { return s.metrics().Sum("sluice_flush_duration_seconds", "result=ok") >= chunks })
	agent.Expect(s, s.metricsAddr, map[string]int{"sluice_output_diverted_records_total output=down": s.stored()})
	must(s, s.agent.Stop())
	s.judge("healthy peer", healthy, exactlyOnce, fmt.Sprintf("%d chunks; %s", chunks, s.expectOnTime(healthy)))
	s.judge("secondary file", s.file("spare"), exactlyOnce, "")
}

// The host keeps its chunks in memory here, so the secondaries alone save the records.
func TestSIGTERMInAnOutageThenReplay(t *testing.T) {
	s := newScenario(t)
	peer, mongo := s.newPeers(1), s.startDatabase()
	mongo.Stop()
	config := agent.Pipeline(s.pipeline("",
		peer.output("peer", "secondary: peer-spare"), fileOutput("peer-spare"),
		mongo.output("archive", "secondary: archive-spare"), fileOutput("archive-spare"),
	), "Retry_Limit no_limits", "Workers 2")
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
	sluice, err := built.Command()
	must(s, err)
	for _, output := range []string{"peer", "archive"} {
		replay := exec.CommandContext(s.Context(), sluice, "replay", "-c", s.agent.Path("pipeline.yaml"), "--output", output, s.file(output+"-spare").path)
		if printed, err := replay.CombinedOutput(); err != nil {
			s.Errorf("%v: %v\n%s", replay, err, printed)
		}
	}
	s.judge("peer", peer, exactlyOnce, fmt.Sprintf("exit took %v, with a Grace of %v", exit, grace))
	s.judge("MongoDB", mongo, exactlyOnce, "")
}

// limit sets one of the agent's resource limits, in a way that can be undone.
func (s *scenario) limit(resource int, value uint64) {
	s.Helper()
	var limits unix.Rlimit
	must(s, unix.Prlimit(s.agent.PID(), resource, nil, &limits))
	limits.Cur = min(value, limits.Max)
	must(s, unix.Prlimit(s.agent.PID(), resource, &limits, nil))
}

// A limit on file size stands in for a full disk, since it takes no privileges. It too cuts
// a write short and fails the next, provided that the agent inherits SIGXFSZ as ignored.
func TestSecondaryDiskFull(t *testing.T) {
	s := newScenario(t)
	signal.Ignore(syscall.SIGXFSZ)
	down := s.newPeers(1)
	s.start(agent.Pipeline(s.pipeline("", down.output("down", "secondary: spare, secondary_after: 1s"), fileOutput("spare")),
		"Retry_Limit no_limits", "Workers 2"))
	spare := s.file("spare")
	s.send(5, 50*time.Millisecond)
	s.drain(spare)
	s.await("the first chunks' FLB_OK", func() bool { return s.metrics().Sum("sluice_flush_duration_seconds", "result=ok") >= 5 })

	written, err := os.Stat(spare.path)
	must(s, err)
	const roomForALineAndAHalf = 400
	s.limit(unix.RLIMIT_FSIZE, uint64(written.Size()+roomForALineAndAHalf))
	before, chunks := s.metrics(), length(20, 200)
	s.send(chunks, 100*time.Millisecond)
	s.awaitIntake()
	grown := func(result string) int {
		return s.metrics().Sum("sluice_flush_duration_seconds", "result="+result) - before.Sum("sluice_flush_duration_seconds", "result="+result)
	}
	s.await("the chunks to be retried", func() bool { return grown("retry") >= 2*chunks })
	if accepted := grown("ok"); accepted > 0 {
		s.Errorf("%d flushes were answered FLB_OK with the disk full", accepted)
	}
	// A write that is under way may show half a line for a moment.
	s.await("the file to end in a whole line", func() bool { return spare.verdict().altered == 0 })
	refused := grown("retry")

	s.limit(unix.RLIMIT_FSIZE, unix.RLIM_INFINITY)
	s.drain(spare)
	must(s, s.agent.Stop())
	s.judge("secondary file", spare, exactlyOnce, fmt.Sprint(refused, " flushes answered FLB_RETRY while full"))
}
