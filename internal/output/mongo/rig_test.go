package mongo

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.uber.org/goleak"

	"sluice/internal/config"
	"sluice/internal/output"
	"sluice/internal/output/mongo/document"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/telemetry"
	"sluice/internal/testenv"
	"sluice/internal/testenv/mongotest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is an output with its log and a clock that can be put forward.
type rig struct {
	*Output
	t      testing.TB
	log    lockedBuffer
	report config.Report
	ahead  atomic.Int64
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// load builds an output from the inside of a YAML map, whatever is wrong with it.
func load(t testing.TB, settings string) *rig {
	r := &rig{t: t}
	scope := telemetry.NewScope("test", telemetry.NewLog(&r.log, "test", slog.LevelDebug))
	scope.Now = func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }
	at := r.report.YAML(config.Origin{File: "test"}, "{"+settings+"}")
	var s Settings
	at.Decode(&s)
	r.Output = s.Build(at, "test", scope).(*Output)
	return r
}

func start(t testing.TB, settings string) *rig {
	t.Helper()
	r := load(t, settings)
	check(t, r.report.Err())
	r.Start()
	t.Cleanup(r.Close)
	return r
}

// place is a database of one test's own.
type place struct {
	*mongo.Database
	t   testing.TB
	uri string
}

var databases atomic.Int64

func newPlace(t testing.TB, server interface {
	URI(string) string
	Client() *mongo.Client
},
) place {
	name := fmt.Sprint("d", databases.Add(1))
	uri, separator := server.URI(name), "?"
	if strings.Contains(uri, "?") {
		separator = "&"
	}
	// A busy machine may take longer than the default allows to find a healthy server.
	return place{server.Client().Database(name), t, uri + separator + "serverSelectionTimeoutMS=20000&connectTimeoutMS=20000"}
}

// start starts an output that writes to the collection c, unless the settings name another.
func (p place) start(settings string) *rig {
	p.t.Helper()
	if !strings.Contains(settings, "collection:") {
		settings = "collection: c, " + settings
	}
	return start(p.t, fmt.Sprintf("url: %q, %s", p.uri, settings))
}

// run runs a command written as extended JSON.
func (p place) run(command string) {
	p.t.Helper()
	var parsed bson.D
	check(p.t, bson.UnmarshalExtJSON([]byte(command), false, &parsed))
	check(p.t, p.RunCommand(p.t.Context(), parsed).Err())
}

func (p place) find(collection string, filter any, settings ...options.Lister[options.FindOptions]) (found []bson.Raw) {
	p.t.Helper()
	cursor, err := p.Collection(collection).Find(p.t.Context(), filter, settings...)
	check(p.t, err)
	check(p.t, cursor.All(p.t.Context(), &found))
	return found
}

func (p place) wantCount(collection string, filter bson.M, want int) {
	p.t.Helper()
	if filter == nil {
		filter = bson.M{}
	}
	count, err := p.Collection(collection).CountDocuments(p.t.Context(), filter)
	check(p.t, err)
	if int(count) != want {
		p.t.Errorf("%s.%s has %d documents like %v, want %d", p.Name(), collection, count, filter, want)
	}
}

// wantEachOnce checks that the collection holds the records of numbered(0, count) and nothing else.
func (p place) wantEachOnce(collection string, count int) {
	p.t.Helper()
	found := p.find(collection, bson.M{}, options.Find().SetSort(bson.M{"n": 1}).SetProjection(bson.M{"n": 1}))
	for i, doc := range found {
		if n, ok := doc.Lookup("n").AsInt64OK(); !ok || int(n) != i {
			p.t.Fatalf("document %d of %d is %s", i, len(found), doc)
		}
	}
	if len(found) != count {
		p.t.Errorf("%d documents, want %d", len(found), count)
	}
}

var isBroken = bson.M{record.BrokenKey: bson.M{"$exists": true}}

func eventsFrom(tag string, chunk []byte) []output.Event {
	var events []output.Event
	for _, r := range recordtest.Read(chunk) {
		events = append(events, output.Event{Record: r.View(), Tag: record.Tag{Text: tag}, ID: bson.NewObjectID()})
	}
	return events
}

// idOf returns the _id of an event's document, without id_key.
func idOf(event output.Event) bson.ObjectID { return document.ObjectID(&event) }

func events(t testing.TB, bodies ...string) []output.Event {
	return eventsFrom("app", recordtest.Chunk(t, bodies...))
}

func numbered(t testing.TB, from, count int) []output.Event {
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = fmt.Sprintf(`{"n":%d}`, from+i)
	}
	return events(t, bodies...)
}

// try writes once, and returns a letter for each result: pending, refused, delivered, set aside or x for dropped.
func (r *rig) try(events []output.Event) (string, error) {
	r.t.Helper()
	results := make([]output.Result, len(events))
	err := r.Write(r.t.Context(), events, results)
	if (slices.Contains(results, output.Pending) || slices.Contains(results, output.Refused)) != (err != nil) {
		r.t.Errorf("results %v with the error %v", results[:min(20, len(results))], err)
	}
	letters := make([]byte, len(results))
	for i, result := range results {
		letters[i] = "prdsx"[result]
	}
	return string(letters), err
}

// write expects those letters, or one of them for every event.
func (r *rig) write(events []output.Event, want string) error {
	r.t.Helper()
	if len(want) == 1 {
		want = strings.Repeat(want, len(events))
	}
	got, err := r.try(events)
	if got != want {
		r.t.Fatalf("results %.200s, want %.200s; error: %v\n%s", got, want, err, &r.log)
	}
	return err
}

// deliver tries the pending events again until there are none, as the delivery package does.
func (r *rig) deliver(events []output.Event) {
	r.t.Helper()
	for deadline := time.Now().Add(testenv.Patience); len(events) > 0; {
		results, err := r.try(events)
		if time.Now().After(deadline) || strings.ContainsAny(results, "sx") {
			r.t.Errorf("results %.200s; error: %v", results, err)
			return
		}
		var pending []output.Event
		for i := range events {
			if results[i] != 'd' {
				pending = append(pending, events[i])
			}
		}
		events = pending
	}
}

func (r *rig) wantLog(text string, times int) {
	r.t.Helper()
	if got := strings.Count(r.log.String(), text); got != times {
		r.t.Errorf("the log has %q %d times, want %d:\n%s", text, got, times, &r.log)
	}
}

func (r *rig) wantConcern(client *mongo.Client, want string) {
	r.t.Helper()
	server, err := r.topology.get(r.t.Context(), client.Database("any"))
	check(r.t, err)
	if sent := r.concern.on(server); relaxed(r.t, sent) != want {
		r.t.Errorf("the write concern is %s, want %s", sent, want)
	}
}

// failCommand sets the fail point for the output's own commands until the test ends.
func failCommand(t testing.TB, server *mongotest.Server, command string, mode any, data bson.M) {
	data["failCommands"], data["appName"] = bson.A{command}, "sluice"
	server.FailCommand(mode, data)
	t.Cleanup(func() { server.FailCommand("off", nil) })
}

// runAll runs tests one after another on a server that they share, since starting one takes seconds.
func runAll[S any](t *testing.T, server S, tests map[string]func(*testing.T, S)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
