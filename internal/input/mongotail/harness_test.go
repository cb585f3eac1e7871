package mongotail

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/config"
	"sluice/internal/telemetry"
	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
)

type keys map[string]string

func (k keys) lookUp(name string) (string, config.Origin, bool) {
	value, ok := k[name]
	return value, config.Origin{}, ok
}

func (k keys) with(key, value string) keys {
	extended := maps.Clone(k)
	extended[key] = value
	return extended
}

// text is a buffer that goroutines may share.
type text struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (t *text) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buffer.Write(p)
}

func (t *text) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buffer.String()
}

// run is one life of an input, with a host whose engine takes everything at once unless it is stuck.
type run struct {
	*Input
	t       testing.TB
	log     text
	ids     []string
	largest int
	// largestRound is the most bytes that were in the round before an append.
	largestRound int64
	taken        int64
	stuck        bool
	full         bool
	refusing     error
	stop         func()
}

func (r *run) Append(entries []byte, _ int64) error {
	if r.refusing != nil {
		return r.refusing
	}
	records, err := forwardtest.Decode("", entries)
	must(r.t, err)
	for _, record := range records {
		r.ids = append(r.ids, record.Body[idKey].(string))
	}
	r.largest = max(r.largest, len(entries))
	r.largestRound = max(r.largestRound, r.tracker.roundSize)
	if !r.stuck {
		r.taken = int64(len(r.ids))
	}
	return nil
}

func (r *run) Taken() (int64, bool) { return r.taken, false }

func (r *run) Room() int64 {
	if r.full {
		return 0
	}
	return math.MaxInt64
}

// start runs an input as a new process would.
func start(t testing.TB, section keys) *run { return startIn(t, new(Registry), section) }

func startIn(t testing.TB, registry *Registry, section keys) *run {
	t.Helper()
	r := tryStart(t, registry, section)
	if r.Input == nil {
		t.Fatalf("did not start:\n%s", &r.log)
	}
	return r
}

func tryStart(t testing.TB, registry *Registry, section keys) *run {
	r := &run{t: t}
	r.Input = StartSection(section.lookUp, r, registry, func(source string) *slog.Logger {
		return telemetry.NewLog(&r.log, source, slog.LevelInfo)
	})
	if r.Input != nil {
		r.stop = sync.OnceFunc(r.Stop)
		t.Cleanup(func() {
			r.stop()
			if t.Failed() {
				t.Logf("log:\n%s", &r.log)
			}
		})
	}
	return r
}

// expect polls until as many records have come as are named, and checks that they are those.
func (r *run) expect(ids ...any) *run {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprintf("%d records", len(ids)), func() bool {
		r.Poll()
		return len(r.ids) >= len(ids)
	})
	want := make([]string, len(ids))
	for i, id := range ids {
		want[i] = fmt.Sprint(id)
	}
	if !slices.Equal(r.ids, want) {
		r.t.Fatalf("got %d ids %.300s, want %d: %.300s", len(r.ids), fmt.Sprint(r.ids), len(want), fmt.Sprint(want))
	}
	r.Poll()
	return r
}

func (r *run) awaitLog(part string) *run {
	r.t.Helper()
	testenv.Eventually(r.t, "a log line with "+part, func() bool { return strings.Contains(r.log.String(), part) })
	return r
}

func (r *run) expectQuiet() *run {
	r.t.Helper()
	if log := r.log.String(); strings.Contains(log, "warn]") || strings.Contains(log, "error]") {
		r.t.Fatal("the input complained")
	}
	return r
}

// table is a collection that only one test uses, with the keys that follow it.
type table struct {
	*mongo.Collection
	t    testing.TB
	keys keys
}

func newTable(t testing.TB, client *mongo.Client, uri string) table {
	name := t.Name()[strings.LastIndex(t.Name(), "/")+1:]
	return table{client.Database("logs").Collection(name), t, keys{
		"url": uri, "collection": name, "wait_time": "50ms", "id_store_file": t.TempDir() + "/position",
	}}
}

func (c table) createCapped(maxDocuments int64) table {
	c.t.Helper()
	must(c.t, c.Database().CreateCollection(c.t.Context(), c.Name(),
		options.CreateCollection().SetCapped(true).SetSizeInBytes(1<<30).SetMaxDocuments(maxDocuments)))
	return c
}

func (c table) insert(ids ...any) table {
	c.t.Helper()
	return c.insertPadded(0, ids...)
}

func (c table) insertPadded(padding int, ids ...any) table {
	c.t.Helper()
	documents := make([]bson.M, len(ids))
	for i, id := range ids {
		documents[i] = bson.M{"_id": id, "log": strings.Repeat("x", padding)}
	}
	_, err := c.InsertMany(c.t.Context(), documents)
	must(c.t, err)
	return c
}

// falling returns count ids from first downwards, an order that "_id greater than" cannot follow.
func falling(first, count int) []any {
	ids := make([]any, count)
	for i := range ids {
		ids[i] = first - i
	}
	return ids
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
