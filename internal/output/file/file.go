// Package file writes records as lines of JSON, and reads such lines back.
package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/lestrrat-go/strftime"

	"sluice/internal/config"
	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

const (
	standardOutput = "-"
	writeSize      = 256 << 10
)

// Settings configure the file output.
type Settings struct {
	Path config.File `key:"path,required" doc:"The file to append to, with strftime codes for the record's time in UTC. - is standard output."`
}

// Build implements output.Settings.
func (s *Settings) Build(at config.Node, _ string, _ telemetry.Scope) output.Output {
	written := at.Key("path").Text()
	if strings.Contains(written, "${") || strings.Contains(written, "$TAG") {
		at.Key("path").Errorf("takes strftime codes only; a tag or field cannot name a file")
	}
	// A % in the folder that a relative path starts from is no code.
	pattern := string(s.Path)
	if written != pattern {
		pattern = filepath.Join(strings.ReplaceAll(at.Key("path").Origin().Dir, "%", "%%"), written)
	}
	path, err := record.ParseTimeFormat(pattern)
	if err != nil {
		at.Key("path").Errorf("%v", err)
	}
	return &writer{path: path}
}

// writer keeps no file open between writes, so a file may be moved or removed at any time.
type writer struct {
	path *strftime.Strftime
	mu   sync.Mutex
}

func (w *writer) Start() {}
func (w *writer) Close() {}

func (w *writer) Explain(event output.Event) string {
	return "file " + w.path.FormatString(event.Record.Time)
}

func (w *writer) Write(_ context.Context, events []output.Event, results []output.Result) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var failure error
	for path, members := range w.byPath(events) {
		write := func(to io.Writer) error { return writeLines(to, events, members) }
		var err error
		if path == standardOutput {
			err = write(os.Stdout)
		} else {
			err = appendWhole(path, write)
		}
		if err != nil {
			failure = err
			continue
		}
		for _, i := range members {
			results[i] = output.Delivered
		}
	}
	return failure
}

// byPath returns the positions of each file's events.
func (w *writer) byPath(events []output.Event) map[string][]int {
	files := map[string][]int{}
	var path string
	var name []byte
	for i, event := range events {
		if name = w.path.FormatBuffer(name[:0], event.Record.Time); string(name) != path {
			path = string(name)
		}
		files[path] = append(files[path], i)
	}
	return files
}

func writeLines(to io.Writer, events []output.Event, members []int) error {
	var encoder Encoder
	var lines []byte
	for n, i := range members {
		if lines = encoder.Append(lines, events[i]); len(lines) >= writeSize || n == len(members)-1 {
			if _, err := to.Write(lines); err != nil {
				return err
			}
			lines = lines[:0]
		}
	}
	return nil
}

// appendWhole appends what write writes and syncs it, or leaves the file as it was.
func appendWhole(path string, write func(io.Writer) error) error {
	file, before, err := openLocked(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if !before.Mode().IsRegular() {
		return write(file)
	}
	if err = startLine(file, before.Size()); err == nil {
		if err = write(file); err == nil {
			err = file.Sync()
		}
	}
	if err != nil {
		return errors.Join(err, file.Truncate(before.Size()))
	}
	return nil
}

// startLine makes a new file's name durable, or ends a line that a crash left unfinished,
// which would otherwise spoil the next.
func startLine(file *os.File, size int64) error {
	if size == 0 {
		folder, err := os.Open(filepath.Dir(file.Name()))
		if err != nil {
			return err
		}
		defer folder.Close()
		return folder.Sync()
	}
	var last [1]byte
	if _, err := file.ReadAt(last[:], size-1); err != nil || last[0] == '\n' {
		return err
	}
	_, err := fmt.Fprintln(file)
	return err
}
