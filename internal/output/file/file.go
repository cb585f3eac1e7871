// Package file writes records as lines of JSON, and reads such lines back.
package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/lestrrat-go/strftime"

	"sluice/internal/config"
	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/storage/disk"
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
	// stdout keeps the lines of writes that run at once apart. A file has a lock of its own.
	stdout sync.Mutex
}

func (w *writer) Start() {}
func (w *writer) Close() {}

func (w *writer) Explain(event output.Event) string {
	return "file " + w.path.FormatString(event.Record.Time)
}

func (w *writer) Write(ctx context.Context, events []output.Event, results []output.Result) error {
	var failure error
	for path, members := range w.byPath(events) {
		written, err := w.writeTo(ctx, path, lines{events, members})
		for _, i := range members[:written] {
			results[i] = output.Delivered
		}
		if err != nil {
			failure = err
		}
	}
	return failure
}

// byPath returns the positions of each file's events.
func (w *writer) byPath(events []output.Event) map[string][]int {
	files := map[string][]int{}
	var path string
	var name []byte
	for start := 0; start < len(events); {
		// No code tells the times within one millisecond apart.
		end, milli := start+1, events[start].Record.Time.UnixMilli()
		for end < len(events) && events[end].Record.Time.UnixMilli() == milli {
			end++
		}
		name = w.path.FormatBuffer(name[:0], events[start].Record.Time)
		if string(name) != path {
			path = string(name)
		}
		members := files[path]
		for ; start < end; start++ {
			members = append(members, start)
		}
		files[path] = members
	}
	return files
}

// writeTo returns how many of the lines are written for good.
func (w *writer) writeTo(ctx context.Context, path string, l lines) (written int, err error) {
	if path == standardOutput {
		w.stdout.Lock()
		defer w.stdout.Unlock()
		return l.writeTo(os.Stdout.Write)
	}
	file, before, err := openLocked(ctx, path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if before.Mode().IsRegular() {
		return appendWhole(file, before.Size(), l)
	}
	// This ends a write to a pipe whose reader has stopped reading.
	defer context.AfterFunc(ctx, func() { _ = file.SetWriteDeadline(time.Now()) })()
	return l.writeTo(file.Write)
}

// lines are some events, by their positions.
type lines struct {
	events  []output.Event
	members []int
}

// workspace is what a write needs. It is pooled, so that the encoder's cache of pods lasts from one write to the next.
type workspace struct {
	encoder Encoder
	piece   []byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// writeTo writes the lines in pieces of about writeSize, and returns how many were written whole.
func (l lines) writeTo(write func([]byte) (int, error)) (written int, err error) {
	space := workspaces.Get().(*workspace)
	piece := space.piece[:0]
	for n, i := range l.members {
		piece = space.encoder.Append(piece, l.events[i])
		if len(piece) < writeSize && n < len(l.members)-1 {
			continue
		}
		if length, err := write(piece); err != nil {
			return written + bytes.Count(piece[:length], []byte("\n")), err
		}
		written, piece = n+1, piece[:0]
	}
	if cap(piece) <= 4*writeSize {
		space.piece = piece
		workspaces.Put(space)
	}
	return written, nil
}

// appendWhole appends all the lines and syncs them, or leaves the file at the size that it has.
func appendWhole(file *os.File, size int64, l lines) (written int, err error) {
	err = startLine(file, size)
	if err == nil {
		written, err = l.writeTo(func(piece []byte) (int, error) {
			if err := disk.CheckRoom(file.Name(), int64(len(piece))); err != nil {
				return 0, err
			}
			return file.Write(piece)
		})
	}
	if err == nil {
		err = file.Sync()
	}
	if err != nil {
		return 0, errors.Join(err, file.Truncate(size))
	}
	return written, nil
}

// startLine makes a new file's name durable, or ends a line that a crash left unfinished,
// which would otherwise spoil the next.
func startLine(file *os.File, size int64) error {
	if size == 0 {
		return disk.SyncDir(filepath.Dir(file.Name()))
	}
	var last [1]byte
	if _, err := file.ReadAt(last[:], size-1); err != nil || last[0] == '\n' {
		return err
	}
	_, err := fmt.Fprintln(file)
	return err
}
