package faults

import (
	"fmt"
	"time"

	"sluice/internal/testenv"
	"sluice/tests/agent"
)

const mebibyte = 1 << 20

// footprint is what the plugin takes of its process.
type footprint struct {
	goroutines, descriptors int
	// heapGoal is the size at which Go collects next: twice the live heap, without the heap's saw-tooth.
	heapGoal int
}

func (s *scenario) footprint() footprint {
	s.Helper()
	metrics := s.metrics()
	f := footprint{metrics.Sum("go_goroutines"), metrics.Sum("process_open_fds"), metrics.Sum("go_memstats_next_gc_bytes")}
	if f.goroutines == 0 || f.descriptors == 0 || f.heapGoal == 0 {
		s.Fatalf("the runtime's metrics are missing: %+v", f)
	}
	return f
}

// awaitRest waits until nothing is pending and the host has no chunk left to retry,
// since Fluent Bit has a descriptor open for each.
func (s *scenario) awaitRest() {
	s.Helper()
	const longestRetryDelay = 3500 * time.Millisecond
	flushes, changed := -1, time.Now()
	s.await("the agent to come to rest", func() bool {
		metrics, _ := agent.Scrape(s.metricsAddr) // If the agent has ended, await says how.
		if now := metrics.Sum("sluice_flush_duration_seconds"); now != flushes {
			flushes, changed = now, time.Now()
		}
		time.Sleep(200 * time.Millisecond)
		return time.Since(changed) > longestRetryDelay && metrics.Sum("sluice_output_pending_records")+metrics.Sum("sluice_held_bytes") == 0
	})
}

// expectFlat compares the footprint at rest with an earlier one, and describes both.
// slack is the number of goroutines or descriptors by which pools of connections may differ.
func (s *scenario) expectFlat(before footprint, slack int) string {
	s.Helper()
	flat := func(after footprint) bool {
		return after.goroutines <= before.goroutines+slack && after.descriptors <= before.descriptors+slack &&
			after.heapGoal <= before.heapGoal*3/2+8*mebibyte
	}
	// Each reading makes garbage, and so brings on the collection that lowers the heap goal.
	after := s.footprint()
	for deadline := time.Now().Add(testenv.Patience); !flat(after) && time.Now().Before(deadline); after = s.footprint() {
		time.Sleep(20 * time.Millisecond)
	}
	change := fmt.Sprintf("goroutines %d to %d, descriptors %d to %d, heap goal %d to %d MiB",
		before.goroutines, after.goroutines, before.descriptors, after.descriptors, before.heapGoal/mebibyte, after.heapGoal/mebibyte)
	if !flat(after) {
		s.Errorf("growth: %s", change)
	}
	return change
}
