package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/testenv"
	"sluice/internal/testenv/mongotest"
)

func runTail(ctx context.Context, out io.Writer, args string) error {
	command := newTailCommand()
	command.SilenceUsage = true
	command.SetOut(out)
	command.SetErr(io.Discard)
	command.SetArgs(strings.Fields(args))
	return command.ExecuteContext(ctx)
}

type tailServer struct {
	*mongotest.Server
	t *testing.T
}

func (s tailServer) createCapped(database, collection string) {
	s.t.Helper()
	if err := s.Client().Database(database).CreateCollection(s.t.Context(), collection, options.CreateCollection().SetCapped(true).SetSizeInBytes(1<<20)); err != nil {
		s.t.Fatal(err)
	}
}

func (s tailServer) insert(database, collection string, ids ...any) {
	s.t.Helper()
	for _, id := range ids {
		if _, err := s.Client().Database(database).Collection(collection).InsertOne(s.t.Context(), bson.M{"_id": id}); err != nil {
			s.t.Fatal(err)
		}
	}
}

func idOfLine(line string) string {
	var document struct {
		ID json.RawMessage `json:"_id"`
	}
	_ = json.Unmarshal([]byte(line), &document) // a line that is no JSON has no id
	return string(document.ID)
}

// follow runs tail -f, and returns a function that checks the ids on its next lines.
func (s tailServer) follow(args string) func(ids ...string) {
	reader, writer := io.Pipe()
	ctx, cancel := context.WithTimeout(s.t.Context(), testenv.Patience)
	s.t.Cleanup(cancel)
	go func() { writer.CloseWithError(runTail(ctx, writer, "-f --url "+s.URI("logs")+" "+args)) }()
	lines := bufio.NewScanner(reader)
	return func(ids ...string) {
		s.t.Helper()
		for _, id := range ids {
			if !lines.Scan() || idOfLine(lines.Text()) != id {
				s.t.Fatalf("%s printed %q, %v; want the id %s", args, lines.Text(), lines.Err(), id)
			}
		}
	}
}

func TestTail(t *testing.T) {
	t.Parallel()
	s := tailServer{mongotest.Start(t), t}
	s.createCapped("fluent", "out_mongo_backup")
	s.insert("fluent", "out_mongo_backup", 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1)
	s.insert("logs", "plain", 5, "two\nlines \x1b\u009b°")
	s.insert("other", "plain", 7)
	address := "-h 127.0.0.1 -p " + strconv.Itoa(s.Port)

	check := func(args string, ids ...string) {
		t.Helper()
		var got, want strings.Builder
		for _, id := range ids {
			want.WriteString(`{"_id":` + id + "}\n")
		}
		if err := runTail(t.Context(), &got, args); err != nil || got.String() != want.String() {
			t.Errorf("%s printed %q, %v; want %q", args, got.String(), err, want.String())
		}
	}
	check(address, "10", "9", "8", "7", "6", "5", "4", "3", "2", "1")
	check(address + " -n 0")
	check("-n 2 --url "+s.URI(""), "2", "1")
	check("-n 100 -c plain --url "+s.URI("logs"), "5", `"two\nlines \u001b\u009b°"`)
	check("-c plain -d other --url "+s.URI("logs"), "7")

	refused := func(args, cause string) {
		t.Helper()
		if err := runTail(t.Context(), io.Discard, args); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v, want %q", args, err, cause)
		}
	}
	refused(address+" -c absent", "there is no such collection")
	refused(address+" -f -d logs -c plain", "it is not capped")
	refused(address+" -n -1", "-n must be 0 or more")
	refused("--url mongodb://user:secret@"+testenv.FreeAddr(t), "connection refused")

	s.createCapped("logs", "web")
	s.insert("logs", "web", 9, 5)
	expect := s.follow("-c web -n 1")
	expect("5")
	s.insert("logs", "web", 3)
	expect("3")
	s.Restart()
	s.insert("logs", "web", 1)
	expect("1")
}

func TestTailFollowsAChangeStream(t *testing.T) {
	t.Parallel()
	s := tailServer{mongotest.StartReplicaSet(t, 1).Primary(), t}
	s.insert("logs", "web", 9, 5)
	expect := s.follow("-c web")
	expect("9", "5")
	s.insert("logs", "web", 3)
	expect("3")
}

func TestTailDoesNotRepeatAConnectionStringThatLacksItsFlag(t *testing.T) {
	err := runTail(t.Context(), io.Discard, "mongodb://bob:hunter2@127.0.0.1:1/logs")
	if err == nil || !strings.Contains(err.Error(), "--url") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestTailSinceAndWhere(t *testing.T) {
	t.Parallel()
	s := tailServer{mongotest.StartReplicaSet(t, 1).Primary(), t}
	s.createCapped("logs", "capped")
	for _, collection := range []string{"capped", "plain"} {
		insert := func(id int, age time.Duration, fields string) {
			var document bson.D
			if err := bson.UnmarshalExtJSON([]byte(fields), false, &document); err != nil {
				t.Fatal(err)
			}
			document = append(document, bson.E{Key: "_id", Value: id}, bson.E{Key: "time", Value: time.Now().Add(-age)})
			if _, err := s.Client().Database("logs").Collection(collection).InsertOne(t.Context(), document); err != nil {
				t.Fatal(err)
			}
		}
		insert(1, 50*time.Hour, `{"status":503,"k":{"pod":"a","labels":{"app.io/name":"web"}}}`)
		insert(2, 3*time.Hour, `{"status":"503","k":{"pod":"b","labels":{"app.io/name":"$status"}},"ok":true}`)
		insert(3, 2*time.Hour, `{"status":200,"k":"text","k.pod":"a","log":"a=b,c"}`)
		for id := 4; id <= 15; id++ {
			insert(id, time.Minute, `{"log":"{\"$ne\":1}"}`)
		}
		for args, want := range map[string]string{
			"--since 30m":                                  "4 5 6 7 8 9 10 11 12 13 14 15",
			"--since 30m -n 2":                             "14 15",
			"--since 2d --where status=503":                "2",
			"--since 2001-01-01T00:00:00Z --where ok=true": "2",
			"--where status=503":                           "1 2",
			"--where status=503 -n 1":                      "2",
			"--where status=503 --where k.pod=a":           "1",
			"--where k.pod=a":                              "1 3",
			"--where [k][pod]=a":                           "1",
			"--where k.labels.app.io/name=web":             "1",
			"--where $k['labels']['app.io/name']=$status":  "2",
			"--where log=a=b,c":                            "3",
			`--where log={"$ne":1} -n 1`:                   "15",
			`--where status={"$ne":1}`:                     "",
			"--where k.pod=/a/":                            "",
			"--where $['$where']=true":                     "",
		} {
			var out strings.Builder
			err := runTail(t.Context(), &out, fmt.Sprintf("--url %s -c %s %s", s.URI("logs"), collection, args))
			var ids []string
			for line := range strings.Lines(out.String()) {
				ids = append(ids, idOfLine(line))
			}
			if got := strings.Join(ids, " "); err != nil || got != want {
				t.Errorf("%s in %s printed %q, %v; want %q", args, collection, got, err, want)
			}
		}

		expect := s.follow("-c " + collection + " --since 2d --where k.pod=a")
		expect("3")
		insert(16, 0, `{"k":{"pod":"b"}}`)
		insert(17, 0, `{"k":{"pod":"a"}}`)
		insert(18, 100*time.Hour, `{"k":{"pod":"a"}}`)
		insert(19, 0, `{"k.pod":"a"}`)
		expect("17", "19")
	}
}

func TestTailRefusesWhatItCannotMean(t *testing.T) {
	for args, cause := range map[string]string{
		"--where level":       "write FIELD=VALUE",
		"--where level!=info": "only for equality",
		"--where status>=500": "only for equality",
		"--where $TAG=a":      "tag_key",
		"--where =a":          "--where",
		"--since yesterday":   "write a duration",
		"--since -5m":         "write a duration",
	} {
		err := runTail(t.Context(), io.Discard, "--url mongodb://"+testenv.FreeAddr(t)+" "+args)
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave %v, want %q", args, err, cause)
		}
	}
}
