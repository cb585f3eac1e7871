package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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

func TestAReplayGoesOnWhereItStopped(t *testing.T) {
	t.Chdir(t.TempDir())
	line := func(year, n int) string {
		return fmt.Sprintf(`{"tag":"t","time":"%d-01-01T00:00:00Z","record":{"n":%d,"text":%q}}`+"\n", year, n, strings.Repeat("x", 1000))
	}
	var early strings.Builder
	for n := range 3000 {
		early.WriteString(line(2020, n))
	}
	// The output has a folder for each year, and a file is in the way of the last.
	for name, text := range map[string]string{
		"a.jsonl": line(2019, 0) + "\n", "b.jsonl": early.String() + line(2021, 0), "2021": "",
		"p.yaml": "outputs: [{name: out, type: file, path: '%Y/out'}]",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	replay := func() error {
		cmd := newRootCommand()
		cmd.SetErr(io.Discard)
		cmd.SetArgs(strings.Fields("replay -c p.yaml --output out --timeout 2s a.jsonl b.jsonl"))
		return cmd.ExecuteContext(t.Context())
	}
	if replay() == nil {
		t.Fatal("the first replay did not fail")
	}
	if err := errors.Join(os.Remove("2021"), replay()); err != nil {
		t.Fatal(err)
	}
	lines := func(path string) int {
		text, _ := os.ReadFile(path)
		return bytes.Count(text, []byte("\n"))
	}
	// Only the batch that failed comes again.
	left, _ := filepath.Glob(".*")
	if a, b, c := lines("2019/out"), lines("2020/out"), lines("2021/out"); a != 1 || b < 3000 || b > 4100 || c != 1 || left != nil {
		t.Errorf("the years have %d, %d and %d lines, and %v are left", a, b, c, left)
	}
}
