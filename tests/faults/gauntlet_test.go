package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sys/unix"

	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

const (
	brokenKey = "__broken_data"
	// memoryCap bounds the host's writable memory. Time is bounded by every wait's patience.
	memoryCap = 1536 * mebibyte
)

// gauntlet is a pipeline with every kind of stage and output. It runs in the stand-in, since
// Fluent Bit's own inputs would refuse most of this input before the plugin saw it.
type gauntlet struct {
	*scenario
	peer  *forwardtest.Receiver
	mongo database
}

func startGauntlet(t *testing.T) gauntlet {
	s := newScenario(t)
	s.host = agent.StandIn
	g := gauntlet{s, forwardtest.Start(t), s.startDatabase()}
	s.start(agent.Pipeline(s.pipeline(`flush_timeout: 60s
throttle: {default: {group_by: [kubernetes.namespace_name], bucket_size: 100000000, duration: 1s, action: drop}}
processors: [{type: parse_json, field: json}]
routes: [{name: web, match: [{labels: {app: web}}], outputs: [peer, archive, copy]}]
default_route: {outputs: [peer, archive, copy]}`,
		(&peers{addrs: []string{g.peer.Addr}}).output("peer", ""), g.mongo.output("archive", ""), fileOutput("copy"))))
	s.limit(unix.RLIMIT_DATA, memoryCap)
	return g
}

// flush gives the plugin one chunk, and waits for its FLB_OK and its delivery.
func (g gauntlet) flush(tag string, parts ...[]byte) {
	g.Helper()
	accepted := func() int {
		metrics, _ := agent.Scrape(g.metricsAddr) // If the agent has ended, await says how.
		return metrics.Sum("sluice_flush_duration_seconds", "result=ok")
	}
	before := accepted()
	must(g, g.agent.Send(tag, bytes.Join(parts, nil)))
	g.await("FLB_OK for "+tag, func() bool { return accepted() > before || g.agent.Logged(agent.ChunkRetried) > 0 })
	if g.agent.Logged(agent.ChunkRetried) > 0 {
		g.Fatalf("%s was answered FLB_RETRY", tag)
	}
	g.awaitDelivery()
}

func (g gauntlet) awaitDelivery() {
	g.Helper()
	g.await("the queues to empty", func() bool { return g.metrics().Sum("sluice_output_pending_records") == 0 })
}

// holding is what a destination has of one tag: its whole records' numbers, and all broken data, joined.
type holding struct {
	numbers []int64
	broken  []byte
}

func (g gauntlet) holdings() map[string]map[string]holding {
	all := map[string]map[string]holding{"peer": {}, "MongoDB": {}}
	add := func(place, tag string, n *int64, broken []byte) {
		h := all[place][tag]
		if h.broken = append(h.broken, broken...); broken == nil && n != nil {
			h.numbers = append(h.numbers, *n)
		}
		all[place][tag] = h
	}
	for _, r := range g.peer.Records() {
		n, _ := r.Body["n"].(int64)
		broken, _ := r.Body[brokenKey].([]byte)
		add("peer", r.Tag, &n, broken)
	}
	cursor, err := g.mongo.Client().Database("faults").Collection("logs").Find(g.Context(), bson.M{},
		options.Find().SetProjection(bson.M{"tag": 1, "n": 1, brokenKey: 1}))
	must(g, err)
	for cursor.Next(g.Context()) {
		var document struct {
			Tag    string
			N      *int64
			Broken []byte `bson:"__broken_data"`
		}
		must(g, cursor.Decode(&document))
		add("MongoDB", document.Tag, document.N, document.Broken)
	}
	must(g, cursor.Err())
	return all
}

func (g gauntlet) finish(figures string) {
	g.Helper()
	metrics := g.metrics()
	content, err := os.ReadFile(g.file("copy").path)
	must(g, err)
	lines := 0
	for line := range bytes.Lines(content) {
		if json.Valid(line) {
			lines++
		}
	}
	if in := metrics.Sum("sluice_records_in_total"); lines != in {
		g.Errorf("the file has %d lines of JSON for %d records", lines, in)
	}
	if panics := metrics.Sum("sluice_panics_total"); panics > 0 {
		g.Errorf("%d panics", panics)
	}
	peak := g.agent.Memory(g, "VmHWM")
	must(g, g.agent.Stop())
	g.report(fmt.Sprintf("peer, MongoDB, file\t\t\t\t\t%s; peak memory of the stand-in %d MiB", figures, peak/mebibyte))
}

func (g gauntlet) entry(n int) []byte { return forwardtest.Encode(g.record(n)) }

func entryWith(body string) []byte {
	return forwardtest.Encode(forwardtest.Record{Time: epoch, RawBody: []byte(body)})
}

// expectBetweenNeighbours checks that a record was set aside with all of its bytes, and its neighbours delivered.
func (g gauntlet) expectBetweenNeighbours(place string, got holding, bad []byte) {
	g.Helper()
	if !slices.Equal(got.numbers, []int64{0, 2}) || !bytes.Contains(got.broken, bad) {
		g.Errorf("%s: got records %v and %d broken bytes, want 0, 2 and the %d bytes between them", place, got.numbers, len(got.broken), len(bad))
	}
}
