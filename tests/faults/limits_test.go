package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

// limit sets one of the agent's resource limits, in a way that can be undone.
func (s *scenario) limit(resource int, value uint64) {
	s.Helper()
	var limits unix.Rlimit
	must(s, unix.Prlimit(s.agent.PID(), resource, nil, &limits))
	limits.Cur = min(value, limits.Max)
	must(s, unix.Prlimit(s.agent.PID(), resource, &limits, nil))
}

// setDiskFull uses a limit on file size for a full disk, since that takes no privileges. It too cuts a
// write short and fails the next. The host must keep its own chunks in memory.
func (s *scenario) setDiskFull(full bool) {
	s.Helper()
	var size uint64 = unix.RLIM_INFINITY
	if full {
		size = 100
	}
	s.limit(unix.RLIMIT_FSIZE, size)
}

func TestTheStateDiskFails(t *testing.T) {
	s := newScenario(t)
	healthy, down := s.healthyPeers(1), s.newPeers(1)
	s.start(agent.Pipeline(s.pipeline("state_dir: state", healthy.output("healthy", ""), down.output("down", ""))))
	s.send(10, 50*time.Millisecond)
	s.drain(healthy)

	s.setDiskFull(true)
	s.send(10, 100*time.Millisecond)
	s.await("chunks to wait in the host", func() bool { return s.agent.Logged(agent.ChunkRetried) >= 10 })
	s.bringUp(down)
	s.send(10, 100*time.Millisecond)
	s.drain(healthy, down)
	s.setDiskFull(false)
	s.awaitRest()
	must(s, s.agent.Stop())
	s.judge("healthy peer", healthy, exactlyOnce, "")
	s.judge("peer that was down", down, exactlyOnce, "all delivered while the disk took nothing")
}

func TestASecondaryFillsTheStateDisk(t *testing.T) {
	s := newScenario(t)
	s.noisy, s.textSize = true, 4000
	const size = 16 * mebibyte
	small := s.TempDir()
	if err := unix.Mount("tmpfs", small, "tmpfs", 0, fmt.Sprint("size=", size)); err != nil {
		s.Skipf("a small file system needs the right to mount: %v", err)
	}
	s.Cleanup(func() { _ = unix.Unmount(small, unix.MNT_DETACH) })
	healthy, down := s.healthyPeers(1), s.newPeers(1)
	spare := file{filepath.Join(small, "spare.jsonl"), s}
	config := untuned(s.pipeline(`routes:
  - {match: {tags: "filler"}, outputs: down}
default_route: {outputs: healthy}`,
		healthy.output("healthy", ""), down.output("down", "secondary: spare, secondary_after: 1s"), "{name: spare, type: file, path: "+spare.path+"}"))
	config.Service = []string{"storage.path " + small}
	s.start(config)

	filler := forwardtest.Encode(s.record(0), s.record(1), s.record(2), s.record(3), s.record(4))
	for s.metrics().Sum("sluice_queue_full", "output=down") == 0 {
		for range 10 {
			must(s, s.agent.Send("filler", filler))
		}
		time.Sleep(50 * time.Millisecond)
	}
	s.textSize = 100
	s.send(length(40, 200), 50*time.Millisecond)
	s.drain(healthy)
	var stat unix.Statfs_t
	must(s, unix.Statfs(small, &stat))
	written, err := os.Stat(spare.path)
	must(s, err)
	free := int(stat.Bavail) * int(stat.Bsize)
	if free < size/50 {
		s.Errorf("only %d bytes are free", free)
	}
	s.agent.Kill()
	s.judge("healthy peer", healthy, exactlyOnce, fmt.Sprintf("of %d KiB, the file has %d and %d are free", size>>10, written.Size()>>10, free>>10))
}

func TestABacklogOfTenTimesHoldLimit(t *testing.T) {
	s := newScenario(t)
	s.noisy, s.perChunk, s.textSize = true, length(50, 250), 4000
	peer, limit := s.newPeers(1), length(8, 128)*mebibyte
	s.start(untuned(s.pipeline(length("hold_limit: 8m", ""), peer.output("peer", ""))))

	// goals are the highest heap goals while the first half went in, the second, and while all went out.
	var goals [3]int
	sent := 0
	for half := range 2 {
		for sent < (half+1)*5*limit {
			sent += s.send(1, 10*time.Millisecond)
			goals[half] = max(goals[half], s.footprint().heapGoal)
		}
		s.awaitIntake()
	}
	s.expectNoRetries()
	s.agent.Kill()
	restarted := time.Now()
	s.agent.Start(s)
	s.send(1, 0)
	s.await("a flush", func() bool { return s.metrics().Sum("sluice_flush_duration_seconds", "result=ok") > 0 })
	accepting := time.Since(restarted).Round(10 * time.Millisecond)
	s.bringUp(peer)
	s.await("the backlog to start", func() bool { return s.metrics().Sum("sluice_output_delivered_records_total") > 0 })
	for deadline := time.Now().Add(10 * time.Minute); s.metrics().Sum("sluice_queue_records") > 0 && time.Now().Before(deadline); {
		goals[2] = max(goals[2], s.footprint().heapGoal)
		time.Sleep(50 * time.Millisecond)
	}
	// Keeping the backlog would raise the goal by ten times the limit and more.
	if max(goals[1], goals[2]) > goals[0]+limit+16*mebibyte {
		s.Errorf("the heap goal grew: %v bytes", goals)
	}
	s.drain(peer)
	must(s, s.agent.Stop())
	s.judge("peer", peer, exactlyOnce, fmt.Sprintf("%d MiB against a limit of %d; heap goal %d MiB at half, %d at the end, %d draining; a restart took records after %v",
		sent/mebibyte, limit/mebibyte, goals[0]/mebibyte, goals[1]/mebibyte, goals[2]/mebibyte, accepting))
}

// With no storage, both the queue and the host's chunks are in memory.
func TestLargeJSONLinesInAnOutage(t *testing.T) {
	s := newScenario(t)
	limit, lines := length(32, 128)*mebibyte, length(40, 300)
	var text strings.Builder
	for i := 0; text.Len() < length(1, 2)*mebibyte; i++ {
		fmt.Fprintf(&text, `,"%x":%d`, s.random.Uint32(), i)
	}
	line := forwardtest.Encode(forwardtest.Record{Time: epoch, Body: object{"log": `{"first":0` + text.String() + "}"}})
	peer := forwardtest.New(s)
	peer.Sink = func(forwardtest.Message) {}
	s.start(agent.Pipeline(s.pipeline(length("hold_limit: 32m\n", "")+"processors: [{type: parse_json, field: log}]",
		fmt.Sprintf("{type: forward, servers: %q}", peer.Addr))))
	goal := 0
	for range lines {
		must(s, s.agent.Send("big", line))
		time.Sleep(50 * time.Millisecond)
		goal = max(goal, s.footprint().heapGoal)
	}
	agent.Expect(s, s.metricsAddr, map[string]int{"sluice_queue_full": 1})
	goal = max(goal, s.footprint().heapGoal)
	// Beside the queue, there is the working memory of one chunk.
	if goal > limit+160*mebibyte {
		s.Errorf("the heap goal reached %d MiB", goal/mebibyte)
	}
	peak := s.agent.Memory(s, "VmHWM")
	must(s, peer.Listen())
	s.await("every line", func() bool { return s.metrics().Sum("sluice_output_delivered_records_total") == lines })
	must(s, s.agent.Stop())
	s.report(fmt.Sprintf("peer\t%d\t0\t\t\theap goal %d MiB with a hold_limit of %d; with the host's chunks in memory, the agent peaked at %d",
		lines, goal/mebibyte, limit/mebibyte, peak/mebibyte))
}
