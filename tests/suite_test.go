// Package tests holds the black-box suite: the built plugin in a host, seen from outside.
package tests

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/testenv"
	"sluice/internal/testenv/fluentbittest"
	"sluice/internal/testenv/forwardtest"
	"sluice/internal/testenv/mongotest"
	"sluice/tests/agent"
)

var built *agent.Builder

func TestMain(m *testing.M) { agent.Main(m, &built, 6) }

type (
	record = forwardtest.Record
	object = map[string]any
)

var (
	must = agent.Must
	// noon has nanoseconds, so that a time which lost them is noticed.
	noon = time.Date(2024, 5, 17, 12, 0, 0, 123456789, time.UTC)
)

// oneWindow is a quota duration so long that no test straddles two windows.
const oneWindow = "10000d"

// inEachHost runs a case in the stand-in, and in Fluent Bit if it is on PATH.
func inEachHost(t *testing.T, test func(*testing.T, agent.Host)) {
	t.Parallel()
	for _, host := range []agent.Host{agent.StandIn, agent.FluentBit} {
		t.Run(string(host), func(t *testing.T) {
			t.Parallel()
			if host == agent.FluentBit {
				testenv.Program(t, "fluent-bit")
			}
			test(t, host)
		})
	}
}

func start(t *testing.T, host agent.Host, config agent.Config) *agent.Agent {
	t.Helper()
	return built.New(t, host, built.Plugin, config).Start(t)
}

func send(t *testing.T, to *agent.Agent, tag string, records ...record) {
	t.Helper()
	must(t, to.Send(tag, forwardtest.Encode(records...)))
}

// peer is a healthy Forward peer: beside Fluent Bit a real Fluent Bit, else an in-process one.
type peer struct {
	*forwardtest.Receiver
	Addr string
	real *fluentbittest.Peer
}

func startPeer(t *testing.T, host agent.Host) peer {
	t.Helper()
	if host == agent.FluentBit {
		real := fluentbittest.StartPeer(t)
		return peer{real.Received, real.Addr, real}
	}
	receiver := forwardtest.Start(t)
	return peer{Receiver: receiver, Addr: receiver.Addr}
}

// finish waits until the peers have count records between them. It then stops the agent
// and lets the peers pass on all they took, so that a record too many would be there as well.
func finish(t *testing.T, running *agent.Agent, count int, peers ...peer) {
	t.Helper()
	must(t, running.Await(fmt.Sprint(count, " records at the peers"), func() bool {
		total := 0
		for _, p := range peers {
			total += p.Count()
		}
		return total >= count
	}))
	must(t, running.Stop())
	for _, p := range peers {
		if p.real != nil {
			p.real.Stop()
		}
	}
}

// podLogs returns records numbered from first on, from a namespace's pod.
func podLogs(namespace string, first, count int) []record {
	records := make([]record, count)
	for i := range records {
		n := first + i
		records[i] = record{Time: noon.Add(time.Duration(n) * time.Millisecond), Body: object{
			"n":          int64(n),
			"log":        fmt.Sprintf(`{"status":%d}`, 200+n%300),
			"kubernetes": object{"namespace_name": namespace, "labels": object{"app": "web"}},
		}}
	}
	return records
}

func namespaceOf(r record) string {
	name, _ := r.Body["kubernetes"].(object)["namespace_name"].(string)
	return name
}

// numbers returns the records' numbers, in their order.
func numbers(records []record) []int {
	result := make([]int, len(records))
	for i, r := range records {
		n, _ := r.Body["n"].(int64)
		result[i] = int(n)
	}
	return result
}

func span(first, count int) []int {
	result := make([]int, count)
	for i := range result {
		result[i] = first + i
	}
	return result
}

// expectSame compares two collections as multisets.
func expectSame[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	surplus := map[T]int{}
	for _, item := range got {
		surplus[item]++
	}
	for _, item := range want {
		surplus[item]--
	}
	maps.DeleteFunc(surplus, func(_ T, count int) bool { return count == 0 })
	if len(surplus) > 0 {
		t.Errorf("%s: got %d, want %d; surplus by item: %.600s", what, len(got), len(want), fmt.Sprint(surplus))
	}
}

func expectLogged(t *testing.T, log string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(log, text) {
			t.Errorf("the log lacks %q:\n%s", text, log)
		}
	}
}

// document is what the tests read back from MongoDB.
type document struct {
	N    int
	Log  bson.RawValue
	Time time.Time
}

func documents(t *testing.T, server *mongotest.Server, collection string) (all []document) {
	t.Helper()
	cursor, err := server.Client().Database("logs").Collection(collection).Find(t.Context(), bson.M{})
	must(t, err)
	must(t, cursor.All(t.Context(), &all))
	return all
}

func awaitDocuments(t *testing.T, server *mongotest.Server, collection string, count int) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint(count, " documents in ", collection), func() bool {
		stored, err := server.Client().Database("logs").Collection(collection).CountDocuments(t.Context(), bson.M{})
		return err == nil && int(stored) >= count
	})
}

func each[From, To any](items []From, convert func(From) To) []To {
	result := make([]To, len(items))
	for i, item := range items {
		result[i] = convert(item)
	}
	return result
}

func sorted(values []int) []int { return slices.Sorted(slices.Values(values)) }
