package tail_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/testenv/fluentbittest"
)

func residentMegabytes(t testing.TB, agent *fluentbittest.FluentBit) int {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", agent.PID()))
	must(t, err)
	var virtual, pages int
	_, err = fmt.Sscan(string(text), &virtual, &pages)
	must(t, err)
	return pages * os.Getpagesize() >> 20
}

func TestPause(t *testing.T) {
	t.Parallel()
	const step, size = 10000, 4000
	s := newSite(t)
	s.createCapped("busy", "quiet")
	// The paused input comes first, since the host would stop the last one's polls in its place.
	config := service("Scheduler.Base 1", "Scheduler.Cap 2") + s.tail("busy", "Id_Store_File position", "Mem_Buf_Limit 2M") + s.tail("quiet") +
		strings.Replace(s.forward(), "Match *", "Match busy", 1) + section("OUTPUT", "Name stdout", "Match quiet")
	stopCleanly(t, s.start(config))
	s.insert("busy", 0, step, size) // a backlog, so that the first poll hands over more than the limit
	s.receiver.Stop()
	agent := s.start(config)
	must(t, agent.AwaitLog("mongo_tail.0 paused"))
	time.Sleep(2 * time.Second)

	before := residentMegabytes(t, agent)
	for i := 1; i < 4; i++ {
		s.insert("busy", -i*step, step, size)
	}
	for id := range 3 {
		s.insert("quiet", id, 1, 0)
		must(t, agent.AwaitLog(fmt.Sprintf(`"_id_str"=>"%d"`, id)))
	}
	after := residentMegabytes(t, agent)
	t.Logf("resident: %d MB, and %d MB after 120 MB more were inserted", before, after)
	if after-before > 50 {
		t.Error("memory grew in the pause")
	}

	// The stop comes in the pause, so Fluent Bit throws away what its engine has not taken yet.
	agent.Signal(os.Interrupt)
	must(t, agent.AwaitLog("pausing all inputs"))
	must(t, s.receiver.Listen())
	if agent.ExitCode() != 0 {
		t.Fatal("it did not stop cleanly")
	}
	s.start(strings.Replace(config, "2M", "20M", 1))
	s.expectOnce("busy", 4*step)
	if s.largest > 3<<20 {
		t.Errorf("a chunk of %d bytes", s.largest)
	}
}

func TestRecordPassesThroughFilters(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.createCapped("web")
	s.start(service(), s.tail("web", "Time_Key at"), section("FILTER", "Name rewrite_tag", "Match web", "Rule $tag .+ app.$tag false"), s.forward())
	var document bson.Raw
	must(t, bson.UnmarshalExtJSON([]byte(`{"_id":{"$oid":"507f1f77bcf86cd799439011"},"tag":"shop","at":{"$date":"2001-09-09T01:46:40.123Z"},
		"price":{"$numberDecimal":"1.10"},"list":[1,{"a":null}],"deep":`+strings.Repeat("[", 90)+strings.Repeat("]", 90)+`}`), false, &document))
	_, err := s.collection("web").InsertOne(t.Context(), document)
	must(t, err)

	s.expect("app.shop", "507f1f77bcf86cd799439011")
	if got := strings.Count(fmt.Sprint(s.last.Body["deep"]), "["); got != 90 {
		t.Errorf("%d of 90 levels came", got)
	}
	delete(s.last.Body, "deep")
	want := map[string]any{"_id_str": "507f1f77bcf86cd799439011", "tag": "shop", "price": "1.10", "list": []any{int64(1), map[string]any{"a": nil}}}
	if !reflect.DeepEqual(s.last.Body, want) || s.last.Time.UnixMilli() != 1e12+123 {
		t.Errorf("got %v at %v", s.last.Body, s.last.Time)
	}
}

func TestPositionPassesWhatAnInputProcessorDrops(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.createCapped("web")
	agent := fluentbittest.Start(t, fluentbittest.Options{Plugins: []string{input(t)}, Dir: s.dir, YAML: true, Config: `
pipeline:
  inputs:
    - name: mongo_tail
      url: ` + s.server.URI("logs") + `
      collection: web
      id_store_file: position
      id_store_lag: 0
      processors:
        logs:
          - {name: grep, exclude: log x}
  outputs:
    - {name: stdout, match: "*"}
`})
	must(t, agent.AwaitLog(fluentbittest.Started))
	s.insert("web", 77, 1, 1)
	must(t, agent.Await("the position to move", func() bool {
		text, _ := os.ReadFile(filepath.Join(s.dir, "position"))
		return strings.Contains(string(text), `"77"`)
	}))
	if log := agent.Log(); strings.Contains(log, "has not counted") || strings.Contains(log, "_id_str") {
		t.Error("the record was waited for, or not dropped")
	}
}

func TestBadSectionsStopTheStart(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	must(t, os.WriteFile(filepath.Join(s.dir, "damaged"), []byte("507f"), 0o600))
	for message, inputs := range map[string]string{
		"add a rewrite_tag filter":         s.tail("web", "Tag_Key tag"),
		"never reach a plugin":             section("INPUT", "Name mongo_tail", "Host 127.0.0.1", "Database logs", "Collection web"),
		"remove it to start at the end":    s.tail("web", "Id_Store_File damaged"),
		"another input keeps its position": s.tail("web", "Id_Store_File position") + s.tail("api", "Id_Store_File ./position"),
		"remove Threaded Off":              s.tail("web", "Threaded Off") + s.tail("api", "Threaded Off"),
	} {
		agent := s.launch(service(), inputs, s.forward())
		if status := agent.ExitCode(); status <= 0 || !strings.Contains(agent.Log(), message) || strings.Contains(agent.Log(), "SIGSEGV") {
			t.Errorf("want %q, got status %d and:\n%s", message, status, agent.LogTail(10))
		}
	}
}

// BenchmarkBacklog reads a backlog of 700-byte documents into the null output.
func BenchmarkBacklog(b *testing.B) {
	const count = 400000
	s := newSite(b)
	s.createCapped("web")
	config := service() + s.tail("web", "Id_Store_File position", "Id_Store_Lag 0") + section("OUTPUT", "Name null", "Match *")
	stopCleanly(b, s.start(config))
	file := filepath.Join(s.dir, "position")
	beginning, err := os.ReadFile(file)
	must(b, err)
	for first := 0; first < count; first += 10000 {
		s.insert("web", -first, 10000, 670)
	}
	for b.Loop() {
		must(b, os.WriteFile(file, beginning, 0o600))
		agent := s.start(config)
		must(b, agent.Await("the last document", func() bool {
			text, _ := os.ReadFile(file)
			return strings.Contains(string(text), fmt.Sprintf(`"%d"`, 1-count))
		}))
		b.ReportMetric(float64(residentMegabytes(b, agent)), "MB-resident")
		agent.Kill()
	}
	b.ReportMetric(float64(b.N)*count/b.Elapsed().Seconds(), "documents/s")
}
