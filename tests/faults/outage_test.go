package faults

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sys/unix"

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

// untuned runs a pipeline in a section that has only Name, Match and Config_File, on filesystem storage.
func untuned(pipeline string) agent.Config {
	config := agent.Pipeline(pipeline)
	config.Storage = true
	return config
}

// expectNoRetries checks that no chunk had to wait in the host.
func (s *scenario) expectNoRetries() {
	s.Helper()
	if retries := s.metrics().Sum("sluice_flush_duration_seconds", "result=retry"); retries > 0 {
		s.Errorf("%d flushes were answered FLB_RETRY", retries)
	}
}

func TestAnOutageWithoutStorage(t *testing.T) {
	s := newScenario(t)
	peer, mongo := s.newPeers(1), s.startDatabase()
	mongo.Stop()
	s.start(agent.Pipeline(s.pipeline("", peer.output("peer", ""), mongo.output("archive", ""))))

	// The full outage is a little over a minute, which is when the log gives its first summary.
	outage := length(6*time.Second, 70*time.Second)
	s.send(int(outage/(200*time.Millisecond)), 200*time.Millisecond)
	agent.Expect(s, s.metricsAddr, map[string]int{"sluice_output_up": 0})
	complaints := append(s.pluginLines("[error]"), s.pluginLines("[ warn]")...)
	s.awaitIntake()
	must(s, s.agent.Reload())
	agent.Expect(s, s.metricsAddr, map[string]int{"sluice_output_up": 0, "sluice_queue_records": 2 * s.stored()})
	s.bringUp(peer)
	mongo.Restart()
	back := time.Now()
	s.drain(peer, mongo)
	caughtUp := time.Since(back).Round(100 * time.Millisecond)
	s.await("the log to tell of both recoveries", func() bool { return len(s.pluginLines("output works again")) >= 2 })
	must(s, s.agent.Stop())

	// One line each for the memory, the outputs and the peer, and in the full run a summary of the last three.
	if len(complaints) < 3 || len(complaints) > length(4, 7) || full && len(s.pluginLines("repeats=")) == 0 {
		s.Errorf("an error that repeats should be logged once and then summarised:\n%s", strings.Join(complaints, "\n"))
	}
	s.judge("peer", peer, exactlyOnce, fmt.Sprintf("down %v, and through a reload", outage))
	s.judge("MongoDB", mongo, exactlyOnce, fmt.Sprintf("both caught up in %v; %d lines of complaint", caughtUp, len(complaints)))
}

func TestSlowDestinations(t *testing.T) {
	s := newScenario(t)
	s.perChunk, s.tags = 5, 40
	healthy, slow, mongo := s.healthyPeers(1), s.newPeers(1), s.startDatabase()
	s.bringUp(slow)
	slow.receivers[0].SetDelay(3 * time.Second)
	mongo.FailCommand("alwaysOn", bson.M{"failCommands": bson.A{"insert"}, "blockConnection": true, "blockTimeMS": 500})
	s.start(untuned(s.pipeline("", healthy.output("healthy", ""), fmt.Sprintf("{name: slow, type: forward, servers: %q}", slow.addrs[0]), mongo.output("archive", ""))))
	const chunks = 240
	s.send(chunks, 20*time.Millisecond)
	sent := time.Now()
	s.drain(healthy, mongo)
	mongoLag := time.Since(sent).Round(100 * time.Millisecond)
	s.drain(slow)
	peerLag := time.Since(sent).Round(100 * time.Millisecond)
	inserts := mongo.Admin(bson.D{{Key: "serverStatus", Value: 1}}).Lookup("metrics", "commands", "insert", "total").AsInt64()
	if inserts > chunks/2 {
		s.Errorf("%d chunks took %d inserts", chunks, inserts)
	}
	s.expectNoRetries()
	must(s, s.agent.Stop())
	s.judge("healthy peer", healthy, exactlyOnce, s.expectOnTime(healthy))
	s.judge("peer 3 s late", slow, exactlyOnce, fmt.Sprintf("done %v after the last chunk, in %d messages", peerLag, slow.receivers[0].Seen()))
	s.judge("MongoDB 0.5 s late", mongo, exactlyOnce, fmt.Sprintf("done %v after the last chunk, in %d inserts", mongoLag, inserts))
}

func TestMongoDownThroughAReloadAndARestart(t *testing.T) {
	s := newScenario(t)
	healthy, mongo := s.healthyPeers(2), s.startDatabase()
	mongo.Stop()
	// The quota fits the records exactly, so one charged twice costs another its place.
	const chunks = 16
	total := 3 * chunks * s.perChunk
	quota := fmt.Sprintf("throttle: {default: {bucket_size: %d, duration: 10000d, action: drop}}", total)
	s.start(untuned(s.pipeline(quota, healthy.output("peers", ""), mongo.output("archive", ""))))
	s.send(chunks, 50*time.Millisecond)
	must(s, s.agent.Reload())
	s.send(chunks, 50*time.Millisecond)
	must(s, s.agent.Stop())
	s.agent.Start(s)
	s.send(chunks, 50*time.Millisecond)
	s.drain(healthy)
	if len(s.pluginLines("state is on disk", "records for archive")) != 1 {
		s.Error("the start does not tell of the backlog")
	}
	// The restart did not refill the quota.
	must(s, s.agent.Send("kube.late", forwardtest.Encode(s.record(0))))
	mongo.Restart()
	s.drain(mongo)
	agent.Expect(s, s.metricsAddr, map[string]int{
		"sluice_records_dropped_total":                         1,
		"sluice_output_records_total output=archive":           total,
		"sluice_output_delivered_records_total output=archive": total,
		"sluice_output_pending_records":                        0,
		"sluice_queue_bytes":                                   0,
		"sluice_held_bytes":                                    0,
	})
	must(s, s.agent.Stop())
	s.judge("2 peers", healthy, exactlyOnce, "")
	s.judge("MongoDB", mongo, exactlyOnce, "a quota that fits exactly dropped none, and then the next record")
}

// Fluent Bit has 16,384 tasks, and a chunk in retry would hold one.
func TestOneCollectionRefused(t *testing.T) {
	s := newScenario(t)
	chunks := length(1000, 20000)
	s.perChunk, s.tags = 2, chunks
	mongo := s.startDatabase()
	db := mongo.Client().Database("faults")
	// The ledger's records go to "kube", and a view takes no inserts.
	mongo.collection = "kube"
	must(s, db.CreateView(s.Context(), "kube", "nothing", bson.A{}))
	s.start(untuned(s.pipeline("", strings.Replace(mongo.output("archive", ""), "collection: kube", `collection: "$TAG[0]"`, 1))))
	s.send(chunks, time.Millisecond)
	s.awaitIntake()
	must(s, s.agent.Send("other", forwardtest.Encode(s.record(0))))
	agent.Expect(s, s.metricsAddr, map[string]int{"sluice_output_delivered_records_total": 1, "sluice_queue_records": s.stored()})
	s.expectNoRetries()

	must(s, db.Collection("kube").Drop(s.Context()))
	cured := time.Now()
	s.await("the queue to empty", func() bool { return s.metrics().Sum("sluice_queue_records") == 0 })
	took := time.Since(cured).Round(100 * time.Millisecond)
	must(s, s.agent.Stop())
	s.judge("MongoDB", mongo, exactlyOnce, fmt.Sprintf("%d chunks, none retried by the host; stored %v after the cure", chunks, took))
}

func TestAFileThatHangs(t *testing.T) {
	s := newScenario(t)
	s.textSize = 2000
	healthy := s.healthyPeers(1)
	pipe := filepath.Join(s.TempDir(), "pipe")
	must(s, unix.Mkfifo(pipe, 0o600))
	reader, err := os.OpenFile(pipe, os.O_RDWR, 0)
	must(s, err)
	defer reader.Close()
	s.start(untuned(s.pipeline("", healthy.output("healthy", ""), fmt.Sprintf("{name: pipe, type: file, path: %s}", pipe))))
	s.send(50, 100*time.Millisecond)
	s.drain(healthy)
	agent.Expect(s, s.metricsAddr, map[string]int{"sluice_output_up output=pipe": 0})
	s.expectNoRetries()

	copied, err := os.Create(s.file("copied").path)
	must(s, err)
	defer copied.Close()
	go io.Copy(copied, reader) //nolint:errcheck // it ends when the reader is closed
	s.drain(s.file("copied"))
	must(s, s.agent.Stop())
	s.judge("healthy peer", healthy, exactlyOnce, s.expectOnTime(healthy))
	s.judge("pipe", s.file("copied"), exactlyOnce, "")
}

func TestSilentPeerWithoutWorkers(t *testing.T) {
	s := newScenario(t)
	silent, other := s.newPeers(1), s.healthyPeers(1)
	s.bringUp(silent)
	silent.receivers[0].Set(forwardtest.Silent)
	// Either run outlasts ack_response_timeout twice.
	settings, peerSettings := length("flush_timeout: 3s", ""), length("ack_response_timeout: 5s, recover_wait: 1s", "")
	silence := length(14*time.Second, 80*time.Second)
	config := agent.Pipeline(s.pipeline(settings, silent.output("silent", peerSettings)))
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
	flushes, waited := metrics.Sum(histogram), metrics.Above(histogram, 2.5)
	// A busy machine may hold up a few flushes that wait for nothing.
	slow := metrics.Above(histogram, 0.1)
	if waited > 0 || slow > 1+flushes/5 {
		s.Errorf("of %d flushes %d took over 0.1 s, and %d waited for the peer", flushes, slow, waited)
	}
	s.bringUp(silent)
	s.drain(silent)
	must(s, s.agent.Stop())
	s.judge("silent peer", silent, exactlyOnce, fmt.Sprintf("silent for %v; %d of %d flushes took over 0.1 s", silence, slow, flushes))
	s.judge("other output", other, exactlyOnce, s.expectOnTime(other))
}
