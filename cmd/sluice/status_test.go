package main

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"
)

func TestProgressFitsTheTerminalAndGivesWayToMessages(t *testing.T) {
	var screen strings.Builder
	s := &status{out: &screen, columns: 40}
	s.advance(position{"/var/log/a-file-with-a-long-name.jsonl", 1})
	_, _ = io.WriteString(s, "message\n")
	if want := eraseLine + "1 record, 0 a second, at a-file-with-a-\r" + eraseLine + "message\n"; screen.String() != want {
		t.Errorf("wrote %q, want %q", &screen, want)
	}
}

func TestAnInterruptionNamesTheLastLineTaken(t *testing.T) {
	path := t.TempDir() + "/in.log"
	if err := os.WriteFile(path, []byte(strings.Repeat("line\n", 10)), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var last position
	err := (&input{format: formatText}).each(ctx, []string{path}, io.Discard, func(e entry) error {
		last = e.at
		interrupt()
		return nil
	}, func() error { return nil })
	if err == nil || err.Error() != "interrupted after "+last.String() || last.line != 1 {
		t.Errorf("stopped at %s with %v", last, err)
	}
}
