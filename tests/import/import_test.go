// Package import_test sends one set of records through Fluentd and through the pipeline that was imported
// from its configuration, and compares what arrives.
package import_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/internal/testenv/mongotest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func records() (all []forwardtest.Record) {
	logs := []any{
		"GET /cart", "ends in a newline\n", " \n", nil,
		`{"time":"2024-03-01T10:00:00+0100","n":"12","level":"parsed"}`, `{"log":"inner"}`,
		`10.0.0.1 - - [01/Mar/2024:10:03:30 +0100] "GET /a?b=c HTTP/1.1" 200 512 "-" "curl/8"`,
	}
	pods := []string{
		`{"namespace_name":"shop","container_name":"web","host":"node-1","labels":{"app.kubernetes.io/name":"cart"}}`,
		`{"namespace_name":"shop","container_name":"web","host":"node-2","labels":{"track":"canary"}}`,
		`{"namespace_name":"checkout","container_name":"web","host":"node-1","labels":{}}`,
		`{"namespace_name":"bank","container_name":"core","host":"node-1","labels":{"team":"red"}}`,
		`{"namespace_name":"bank","container_name":"proxy","host":"node-1","labels":{}}`,
		`{"namespace_name":"batch","container_name":"job","host":"node-2","labels":{}}`,
	}
	for _, tag := range strings.Fields("app app.web app.api app.db app.debug app.api.db app.web.eu.1 sys.cd sys.net apple.db") {
		for _, log := range logs {
			for _, pod := range pods {
				var metadata map[string]any
				_ = json.Unmarshal([]byte(pod), &metadata) // They are valid.
				id := len(all)
				body := map[string]any{"id": id, "kubernetes": metadata, "status": 200 + id%5*100}
				if level := []string{"warn", "info", "error", "", "warning"}[id/2%5]; level != "" {
					body["level"] = level
				}
				if log != nil {
					body["log"] = log
				}
				all = append(all, forwardtest.Record{Tag: tag, Time: time.Date(2026, 1, 31, id%24, 0, 0, 0, time.UTC), Body: body})
			}
		}
	}
	return all
}

func source(t *testing.T, project string) string {
	t.Helper()
	folder := filepath.Join(os.Getenv("FLUENTD_PLUGINS"), project)
	if _, err := os.Stat(folder); err != nil {
		t.Skipf("the source of %s is not in the folder that FLUENTD_PLUGINS names", project)
	}
	return folder
}

// fluentdWith returns the command line of a Fluentd that has the plugins.
func fluentdWith(t *testing.T, plugins ...string) []string {
	t.Helper()
	args := []string{"fluentd"}
	if slices.Contains(plugins, "hash-forward") {
		// That plugin does not load in Fluentd 1.
		old := source(t, "fluentd-0.12")
		args = []string{"ruby", "-I", old + "/lib", old + "/bin/fluentd"}
	}
	for _, plugin := range plugins {
		args = append(args, "-I", source(t, "fluent-plugin-"+plugin)+"/lib")
	}
	return args
}

var variable = regexp.MustCompile(`#\{ENV\['(\w+)'\]\}`)

// throughFluentd sends the records to a Fluentd, which delivers them by the time that it has stopped.
func throughFluentd(t *testing.T, file string, args []string, records []forwardtest.Record) {
	address := testenv.FreeAddr(t)
	_, port, _ := net.SplitHostPort(address)
	input := fmt.Sprintf("<source>\n@type forward\nbind 127.0.0.1\nport %s\n</source>\n<label @FLUENT_LOG>\n<match>\n@type null\n</match>\n</label>\n", port)
	text, err := os.ReadFile("testdata/" + file)
	must(t, err)
	if args[0] == "ruby" {
		// Fluentd 0.12 cannot read embedded code in Ruby 3.
		file = filepath.Join(t.TempDir(), file)
		filled := variable.ReplaceAllStringFunc(string(text), func(code string) string { return os.Getenv(variable.FindStringSubmatch(code)[1]) })
		must(t, os.WriteFile(file, []byte(filled), 0o600))
	}
	command := exec.Command(args[0], append(args[1:], "--no-supervisor", "-c", file, "-i", input)...)
	command.Dir = "testdata"
	fluentd, err := testenv.StartProcess(command)
	must(t, err)
	defer fluentd.Kill()
	must(t, fluentd.AwaitListening(address))
	sender := forwardtest.Sender{Addr: address}
	defer sender.Close()
	byTag := map[string][]byte{}
	for _, record := range records {
		byTag[record.Tag] = append(byTag[record.Tag], forwardtest.Pack([]any{forwardtest.EventTime(record.Time), record.Body})...)
	}
	for tag, entries := range byTag {
		if err := sender.Send(tag, entries); err != nil {
			t.Fatalf("%v\n%s", err, fluentd.LogTail(40))
		}
	}
	must(t, fluentd.Terminate())
}

func throughSluice(t *testing.T, sluice, file string, records []forwardtest.Record) {
	var events bytes.Buffer
	for _, record := range records {
		must(t, json.NewEncoder(&events).Encode(map[string]any{"tag": record.Tag, "time": record.Time, "record": record.Body}))
	}
	pipeline := filepath.Join(t.TempDir(), "pipeline.yaml")
	for _, args := range [][]string{{"import", "testdata/" + file, "-o", pipeline}, {"check", pipeline}, {"run", "-c", pipeline, "--format", "events"}} {
		command := exec.Command(sluice, args...)
		command.Stdin = bytes.NewReader(events.Bytes())
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("sluice %s: %v\n%s", args[0], err, output)
		}
	}
}

// arrivals points the configurations at new peers, calls send, and returns a line for each record that they got.
func arrivals(t *testing.T, send func()) (lines []string) {
	peers := map[string]*forwardtest.Receiver{}
	for _, name := range []string{"ONE", "TWO", "THREE"} {
		peers[name] = forwardtest.Start(t)
		_, port, _ := net.SplitHostPort(peers[name].Addr)
		t.Setenv(name, port)
	}
	send()
	for name, peer := range peers {
		testenv.Eventually(t, "the sender's connections to end", func() bool {
			_, open := peer.Connections()
			return open == 0
		})
		for _, record := range peer.Records() {
			body, err := json.Marshal(record.Body)
			must(t, err)
			lines = append(lines, fmt.Sprint(name, " ", record.Tag, " ", record.Time.UTC(), " ", string(body)))
		}
	}
	return lines
}

func documents(t *testing.T, server *mongotest.Server, name string, send func()) (lines []string) {
	t.Setenv("DATABASE", name)
	send()
	database := server.Client().Database(name)
	collections, err := database.ListCollectionNames(context.Background(), bson.D{})
	must(t, err)
	for _, collection := range collections {
		cursor, err := database.Collection(collection).Find(context.Background(), bson.D{})
		must(t, err)
		for cursor.Next(context.Background()) {
			var document map[string]any
			must(t, json.Unmarshal([]byte(relaxed(t, cursor.Current)), &document))
			delete(document, "_id")
			lines = append(lines, fmt.Sprint(collection, " ", document))
		}
	}
	return lines
}

func relaxed(t *testing.T, document bson.Raw) string {
	text, err := bson.MarshalExtJSON(document, false, false)
	must(t, err)
	return string(text)
}

func compare(t *testing.T, original, imported []string) {
	t.Helper()
	slices.Sort(original)
	slices.Sort(imported)
	for i := range min(len(original), len(imported)) {
		if original[i] != imported[i] {
			t.Fatalf("of %d and %d records, the first that differs is\nFluentd: %s\nsluice:  %s", len(original), len(imported), original[i], imported[i])
		}
	}
	if len(original) == 0 || len(original) != len(imported) {
		t.Fatalf("Fluentd delivered %d records, and sluice %d", len(original), len(imported))
	}
	t.Logf("%d records agree", len(original))
}

func TestTheImportedPipelineDeliversWhatFluentdDoes(t *testing.T) {
	testenv.Program(t, "fluentd")
	sluice := filepath.Join(t.TempDir(), "sluice")
	if output, err := exec.Command("go", "build", "-o", sluice, "sluice/cmd/sluice").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for file, plugins := range map[string][]string{
		"parsers.conf": nil,
		"hash.conf":    {"hash-forward"},
		"tags.conf":    {"record-modifier"},
		"router.conf":  {"record-modifier", "label-router", "quota-throttle", "prometheus"},
	} {
		t.Run(file, func(t *testing.T) {
			args := fluentdWith(t, plugins...)
			sent := records()
			for i := range sent {
				if i%4 == 0 {
					sent[i].Body["time"] = "the record's own"
				}
			}
			compare(t, arrivals(t, func() { throughFluentd(t, file, args, sent) }), arrivals(t, func() { throughSluice(t, sluice, file, sent) }))
		})
	}
	t.Run("mongo.conf", func(t *testing.T) {
		args := fluentdWith(t, "mongo")
		server := mongotest.Start(t)
		_, port, _ := net.SplitHostPort(server.Addr)
		t.Setenv("MONGO_PORT", port)
		// The tag app has no second part for the collection's name.
		sent := slices.DeleteFunc(records(), func(record forwardtest.Record) bool { return record.Tag == "app" })
		original := documents(t, server, "original", func() { throughFluentd(t, "mongo.conf", args, sent) })
		compare(t, original, documents(t, server, "imported", func() { throughSluice(t, sluice, "mongo.conf", sent) }))
	})
}
