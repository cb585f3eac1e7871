package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sluice/internal/testenv/forwardtest"
)

func TestAPeerGetsReplayedDatesAsText(t *testing.T) {
	t.Chdir(t.TempDir())
	peer := forwardtest.New(t)
	for name, text := range map[string]string{
		"in.jsonl": `{"at":"2026-01-02T03:04:05Z","inner":{"at":"2026-01-02T04:04:05+01:00"}}`,
		"p.yaml": fmt.Sprintf(`
processors: [{type: date_parser, field: at}, {type: date_parser, field: inner.at}]
outputs: [{name: peer, type: forward, servers: %q, secondary: spill, secondary_after: 0}, {name: spill, type: file, path: spill.jsonl}]`, peer.Addr),
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sluice := func(args string) {
		var log strings.Builder
		cmd := newRootCommand()
		cmd.SetErr(&log)
		cmd.SetArgs(strings.Fields(args))
		if err := cmd.ExecuteContext(t.Context()); err != nil {
			t.Fatal(args, err, &log)
		}
	}
	sluice("run -c p.yaml in.jsonl")
	if err := peer.Listen(); err != nil {
		t.Fatal(err)
	}
	sluice("replay -c p.yaml --output peer spill.jsonl")
	const want = "map[at:2026-01-02T03:04:05Z inner:map[at:2026-01-02T03:04:05Z]]"
	if got := fmt.Sprint(peer.Await(t, 1)[0].Body); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
