package faults

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

// onTime is how long a record may take to a healthy destination: one flush_timeout, and as much again for a busy machine.
const onTime = 10 * time.Second

func (s *scenario) expectOnTime(p *peers) string {
	s.Helper()
	wait := p.verdict().worstWait
	if wait > onTime {
		s.Errorf("a record took %v to reach a healthy peer", wait)
	}
	return fmt.Sprint("slowest record ", wait)
}

func TestDefaultRetryLimit(t *testing.T) {
	s := newScenario(t)
	peer, mongo := s.newPeers(1), s.startDatabase()
	mongo.Stop()
	config := agent.Pipeline(s.pipeline("", peer.output("peer", ""), mongo.output("archive", "")))
	config.Service = length(nil, []string{"Scheduler.Base 5", "Scheduler.Cap 2000"})
	s.start(config)

	// The full outage is a little over a minute, which is when the log gives its first summary.
	outage := length(8*time.Second, 70*time.Second)
	s.send(int(outage/(200*time.Millisecond)), 200*time.Millisecond)
	s.await("the host to give up on a chunk", func() bool { return s.agent.Logged(agent.ChunkDiscarded) > 0 })
	complaints := append(s.pluginLines("[error]"), s.pluginLines("[ warn]")...)
	infos := len(s.pluginLines("[ info]"))
	s.bringUp(peer)
	mongo.Restart()
	back := time.Now()
	s.drain(peer, mongo)
	caughtUp := time.Since(back).Round(100 * time.Millisecond)
	s.await("the log to tell of both recoveries", func() bool { return len(s.pluginLines("[ info]")) >= infos+2 })
	must(s, s.agent.Stop())

	// One line for each output and one for the peer, and in the full run a summary of each.
	if len(complaints) < 2 || len(complaints) > length(3, 6) || full && len(s.pluginLines("repeats=")) == 0 {
		s.Errorf("an error that repeats should be logged once and then summarised:\n%s", strings.Join(complaints, "\n"))
	}
	s.judge("peer", peer, exactlyOnce, fmt.Sprintf("down %v; the host discarded %d chunks", outage, s.agent.Logged(agent.ChunkDiscarded)))
	s.judge("MongoDB", mongo, exactlyOnce, fmt.Sprintf("both caught up in %v; %d lines of complaint", caughtUp, len(complaints)))
}

func TestMongoDownPeersHealthy(t *testing.T) {
	s := newScenario(t)
	healthy, mongo := s.healthyPeers(2), s.startDatabase()
	chunks, retriesEach := length(20, 200), length(3, 20)
	s.tags = chunks
	// The quota fits the records exactly, so one charged twice costs another its place.
	total := (chunks + 1) * s.perChunk
	quota := fmt.Sprintf("throttle: {default: {bucket_size: %d, duration: 10000d, action: drop}}", total)
	s.start(agent.Pipeline(s.pipeline(quota, healthy.output("peers", ""), mongo.output("archive", "")), "Retry_Limit no_limits", "Workers 2"))
	s.send(1, 0)
	s.drain(mongo)

	mongo.Kill()
	s.send(chunks, 200*time.Millisecond)
	s.await("many retries", func() bool { return s.agent.Logged(agent.ChunkRetried) >= chunks*retriesEach })
	s.drain(healthy)
	mongo.Restart()
	s.drain(mongo)
	s.await("the host's last retries", func() bool { return s.agent.Logged(agent.ChunkRecovered) >= chunks })
	agent.Expect(s, s.metricsAddr, map[string]int{
		"sluice_records_in_total":                              total,
		"sluice_quota_records_total result=passed":             total,
		"sluice_records_dropped_total":                         0,
		"sluice_output_delivered_records_total output=peers":   total,
		"sluice_output_delivered_records_total output=archive": total,
		"sluice_output_retried_records_total output=archive":   total - s.perChunk,
		"sluice_output_pending_records":                        0,
		"sluice_held_bytes":                                    0,
	})
	must(s, s.agent.Stop())
	s.judge("2 peers", healthy, exactlyOnce, s.expectOnTime(healthy))
	s.judge("MongoDB", mongo, exactlyOnce, fmt.Sprint(s.agent.Logged(agent.ChunkRetried), " retries by the host"))
}

func TestSilentPeerWithoutWorkers(t *testing.T) {
	s := newScenario(t)
	silent, other := s.newPeers(1), s.healthyPeers(1)
	s.bringUp(silent)
	silent.receivers[0].Set(forwardtest.Silent)
	// Either run outlasts ack_response_timeout twice. flushBound is the next histogram bucket above flush_timeout.
	settings, peerSettings := length("flush_timeout: 3s", ""), length("ack_response_timeout: 5s, recover_wait: 1s", "")
	flushBound, silence := length(5.0, 10.0), length(14*time.Second, 80*time.Second)
	config := agent.Pipeline(s.pipeline(settings, silent.output("silent", peerSettings)), "Retry_Limit no_limits")
	if s.host == agent.FluentBit {
		_, port, _ := strings.Cut(other.addrs[0], ":")
		config.Sections = "[OUTPUT]\n    Name forward\n    Match *\n    Host 127.0.0.1\n    Port " + port + "\n"
	} else {
		config.Outputs = append(config.Outputs, []string{"Type forward", "Servers " + other.addrs[0]})
	}
	s.start(config)

	stop := s.load(200 * time.Millisecond)
	time.Sleep(silence)
	stop()
	s.drain(other)
	const histogram = "sluice_flush_duration_seconds"
	metrics := s.metrics()
	flushes, waited, overran := metrics.Sum(histogram), metrics.Above(histogram, 2.5), metrics.Above(histogram, flushBound)
	// A busy machine may hold up a few flushes that wait for nothing.
	slow := metrics.Above(histogram, 0.1)
	if waited != 1 || overran > 0 || slow > 1+flushes/5 {
		s.Errorf("of %d flushes %d took over 0.1 s, %d waited for the peer and %d overran flush_timeout; only the first should wait",
			flushes, slow, waited, overran)
	}
	s.bringUp(silent)
	s.drain(silent)
	must(s, s.agent.Stop())
	s.judge("silent peer", silent, exactlyOnce, fmt.Sprintf("silent for %v; %d of %d flushes took over 0.1 s", silence, slow, flushes))
	s.judge("other output", other, exactlyOnce, s.expectOnTime(other))
}

func TestOutageOfTenTimesHoldLimit(t *testing.T) {
	s := newScenario(t)
	s.perChunk, s.textSize = length(50, 250), 4000
	peer, limit := s.newPeers(1), length(4, 128)*mebibyte
	config := s.shipped(s.pipeline(length("hold_limit: 4m", ""), peer.output("peer", "")))
	config.Service = append(config.Service, length("Scheduler.Cap 2", "Scheduler.Cap 30"))
	s.start(config)

	// peaks are the highest heap goals while the first and the second half went in.
	var peaks [2]int
	sent := 0
	for half := range peaks {
		for sent < (half+1)*5*limit {
			sent += s.send(1, 30*time.Millisecond)
			metrics := s.metrics()
			peaks[half] = max(peaks[half], metrics.Sum("go_memstats_next_gc_bytes"))
			if held := metrics.Sum("sluice_held_bytes"); held > limit {
				s.Fatalf("%d bytes are held, past the limit of %d", held, limit)
			}
		}
		s.awaitIntake()
		peaks[half] = max(peaks[half], s.footprint().heapGoal)
	}
	// Keeping the second half would raise the goal by ten times the limit.
	if peaks[1] > peaks[0]*5/4+16*mebibyte {
		s.Errorf("the heap goal grew from %d to %d MiB", peaks[0]/mebibyte, peaks[1]/mebibyte)
	}
	if lines := s.pluginLines("[error]", "hold_limit"); len(lines) == 0 || len(lines) > 10 {
		s.Errorf("%d errors name hold_limit, want one and its summaries", len(lines))
	}

	s.bringUp(peer)
	s.drain(peer)
	agent.Expect(s, s.metricsAddr, map[string]int{"sluice_records_in_total": s.stored(), "sluice_output_dropped_records_total": 0, "sluice_held_bytes": 0})
	must(s, s.agent.Stop())
	s.judge("peer", peer, exactlyOnce, fmt.Sprintf("%d MiB against a limit of %d; heap goal %d MiB at half, %d at the end",
		sent/mebibyte, limit/mebibyte, peaks[0]/mebibyte, peaks[1]/mebibyte))
}
