package main

import (
	"bufio"
	"context"
	"io"
	"strconv"
	"strings"
	"testing"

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
			if !lines.Scan() || lines.Text() != `{"_id":`+id+`}` {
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
	s.insert("logs", "plain", 5, "two\nlines \x1b")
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
	check("-n 100 -c plain --url "+s.URI("logs"), "5", `"two\nlines \u001b"`)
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
