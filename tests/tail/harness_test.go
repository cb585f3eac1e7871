// Package tail_test runs the mongo_tail input in the real Fluent Bit, against real servers.
package tail_test

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/testenv"
	"sluice/internal/testenv/fluentbittest"
	"sluice/internal/testenv/forwardtest"
	"sluice/internal/testenv/mongotest"
)

// Each builds its plugin on first use, and returns its path.
var input, faultyInput, faultyOutput func(testing.TB) string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "sluice-tail-")
	if err == nil {
		err = flag.Set("test.parallel", "4") // the tests wait far more than they compute
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	input = builder(dir, "in_mongo_tail", "")
	faultyInput = builder(dir, "in_mongo_tail", "faultinject")
	faultyOutput = builder(dir, "out_sluice", "faultinject")
	m.Run()
}

func builder(dir, plugin, tags string) func(testing.TB) string {
	path := filepath.Join(dir, plugin+tags+".so")
	build := sync.OnceValues(func() ([]byte, error) {
		for _, folder := range []string{"internal", "plugin"} { // or go test would reuse a result after they change
			_ = filepath.WalkDir(filepath.Join(testenv.Root(), folder), func(string, fs.DirEntry, error) error { return nil })
		}
		command := exec.Command("go", "build", "-buildvcs=false", "-buildmode=c-shared", "-tags="+tags, "-o", path, "./plugin/"+plugin)
		command.Dir = testenv.Root()
		return command.CombinedOutput()
	})
	return func(t testing.TB) string {
		t.Helper()
		if output, err := build(); err != nil {
			t.Fatalf("building %s: %v\n%s", plugin, err, output)
		}
		return path
	}
}

// site is one server, and a receiver of all that Fluent Bit makes of it.
type site struct {
	t        testing.TB
	server   *mongotest.Server
	receiver *forwardtest.Receiver
	dir      string

	mu      sync.Mutex
	ids     map[string][]string // by tag
	last    forwardtest.Record
	largest int // message
}

func newSite(t testing.TB) *site {
	testenv.Program(t, "fluent-bit")
	s := &site{t: t, server: mongotest.Start(t), receiver: forwardtest.New(t), dir: t.TempDir(), ids: map[string][]string{}}
	s.receiver.Sink = func(message forwardtest.Message) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.largest = max(s.largest, len(message.Entries))
		for _, s.last = range message.Records {
			s.ids[message.Tag] = append(s.ids[message.Tag], fmt.Sprint(s.last.Body["_id_str"]))
		}
	}
	must(t, s.receiver.Listen())
	return s
}

func (s *site) collection(name string) *mongo.Collection {
	return s.server.Client().Database("logs").Collection(name)
}

func (s *site) createCapped(names ...string) {
	s.t.Helper()
	for _, name := range names {
		must(s.t, s.collection(name).Database().CreateCollection(s.t.Context(), name, options.CreateCollection().SetCapped(true).SetSizeInBytes(1<<30)))
	}
}

// insert adds count documents of about size bytes, with ids that fall from first.
func (s *site) insert(name string, first, count, size int) {
	documents, log := make([]bson.M, count), strings.Repeat("x", size)
	for i := range documents {
		documents[i] = bson.M{"_id": first - i, "log": log}
	}
	if _, err := s.collection(name).InsertMany(context.Background(), documents); err != nil {
		s.t.Error(err)
	}
}

func section(title string, lines ...string) string {
	return "[" + title + "]\n    " + strings.Join(lines, "\n    ") + "\n"
}

func service(lines ...string) string {
	return section("SERVICE", append(lines, "Flush 0.5", "Grace 30", "Hot_Reload On")...)
}

// tail is an input whose tag is its collection's name.
func (s *site) tail(name string, lines ...string) string {
	return section("INPUT", append(lines, "Name mongo_tail", "Url "+s.server.URI("logs"), "Collection "+name, "Tag "+name)...)
}

func (s *site) forward() string {
	host, port, _ := strings.Cut(s.receiver.Addr, ":")
	return section("OUTPUT", "Name forward", "Match *", "Host "+host, "Port "+port, "Require_Ack_Response On",
		"Retain_Metadata_In_Forward_Mode Off", "Retry_Limit no_limits", "Workers 1")
}

// launch starts Fluent Bit with the shipped input, in a folder that lasts for the test.
func (s *site) launch(sections ...string) *fluentbittest.FluentBit {
	return fluentbittest.Start(s.t, fluentbittest.Options{Config: strings.Join(sections, ""), Plugins: []string{input(s.t)}, Dir: s.dir})
}

func (s *site) start(sections ...string) *fluentbittest.FluentBit {
	s.t.Helper()
	agent := s.launch(sections...)
	must(s.t, agent.AwaitLog(fluentbittest.Started))
	return agent
}

func (s *site) received(tag string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ids[tag])
}

func (s *site) await(tag string, count int) {
	s.t.Helper()
	testenv.Eventually(s.t, fmt.Sprintf("%d records of %s", count, tag), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.ids[tag]) >= count
	})
}

func (s *site) expect(tag string, ids ...string) {
	s.t.Helper()
	s.await(tag, len(ids))
	if !slices.Equal(s.received(tag), ids) {
		s.t.Fatalf("%s brought %v, want %v", tag, s.received(tag), ids)
	}
}

// tally returns how many different ids have come, and how many came again.
func (s *site) tally(tag string) (distinct, repeats int) {
	ids := s.received(tag)
	slices.Sort(ids)
	distinct = len(slices.Compact(ids))
	return distinct, len(ids) - distinct
}

// awaitAll waits for count different ids, and returns the number of repeats.
func (s *site) awaitAll(tag string, count int) (repeats int) {
	s.t.Helper()
	s.await(tag, count)
	testenv.Eventually(s.t, "every document of "+tag, func() bool {
		var distinct int
		distinct, repeats = s.tally(tag)
		return distinct == count
	})
	return repeats
}

func (s *site) expectOnce(tag string, count int) {
	s.t.Helper()
	if repeats := s.awaitAll(tag, count); repeats > 0 {
		s.t.Fatalf("%d of %d documents of %s came again", repeats, count, tag)
	}
}

func reload(t testing.TB, agent *fluentbittest.FluentBit) {
	t.Helper()
	const done = "successful reload done"
	before := strings.Count(agent.Log(), done)
	agent.Reload()
	must(t, agent.Await("a reload", func() bool { return strings.Count(agent.Log(), done) > before }))
}

func stopCleanly(t testing.TB, agent *fluentbittest.FluentBit) {
	t.Helper()
	agent.Stop()
	if agent.ExitCode() != 0 {
		t.Fatalf("exit status %d", agent.ExitCode())
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
