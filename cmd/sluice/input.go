package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/tinylib/msgp/msgp"

	"sluice/internal/config"
	"sluice/internal/output/file"
	"sluice/internal/record"
	"sluice/internal/stage/kubernetes"
)

const (
	formatJSON   = "json"
	formatText   = "text"
	formatEvents = "events"
	defaultTag   = "sluice"
)

// entry is one line of input, as a chunk of one record.
type entry struct {
	at   position
	tag  record.Tag
	data []byte // valid only while the entry is being visited
}

// entryBatch is entries that were read together, and the memory that their data is cut from.
type entryBatch struct {
	entries []entry
	data    []byte
}

const batchBytes = 128 << 10

var entryBatches = sync.Pool{New: func() any { return new(entryBatch) }}

func (b *entryBatch) release() {
	if cap(b.data) <= chunkBytes {
		clear(b.entries)
		b.entries, b.data = b.entries[:0], b.data[:0]
		entryBatches.Put(b)
	}
}

// input turns the lines of files into entries.
type input struct {
	tag, format string
	retag       bool // the tag was given, and so replaces those of events
	// tagLikeTail gives the lines of a container's log file the tag that tail would.
	tagLikeTail bool
	pod         kubernetes.Example
	badLines    atomic.Int64

	json   record.JSONReader
	events file.Decoder
}

func (in *input) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&in.tag, "tag", defaultTag, "the records' `TAG`; events have their own unless this is given")
	cmd.Flags().StringVar(&in.format, "format", formatJSON, `what a line is: json (a record), text ({"log": line}) or events (a line of the file output)`)
	addPodFlags(cmd, &in.pod)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		formats := []string{formatJSON, formatText, formatEvents}
		format, ok := config.Lookup(in.format, formats)
		if !ok {
			return fmt.Errorf("unknown format %q%s", in.format, config.Hint(in.format, formats))
		}
		in.format, in.retag = format, cmd.Flags().Changed("tag")
		return nil
	}
}

// idlePause is the longest that a record read from a slow input waits for others.
const idlePause = 200 * time.Millisecond

// each calls visit for every entry of the files, or of standard input if there are none, and idle
// at each idlePause and at the end. Bad lines are named on stderr and skipped.
func (in *input) each(ctx context.Context, paths []string, stderr io.Writer, visit func(entry) error, idle func() error) error {
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil && path != "-" {
			return err // before anything is sent
		}
	}
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	// A goroutine reads, since a read from a terminal or pipe can be neither timed nor interrupted.
	entries := make(chan *entryBatch, 1)
	var readErr error
	go func() {
		defer close(entries)
		for _, path := range paths {
			readErr = in.read(path, stderr, entries)
			if readErr != nil {
				return
			}
		}
	}()
	pause := time.NewTicker(idlePause)
	defer pause.Stop()
	var last position
	for ctx.Err() == nil {
		var err error
		select {
		case batch, more := <-entries:
			if !more {
				return errors.Join(readErr, idle())
			}
			for i := 0; i < len(batch.entries) && err == nil && ctx.Err() == nil; i++ {
				last = batch.entries[i].at
				err = visit(batch.entries[i])
			}
			batch.release()
		case <-pause.C:
			err = idle()
		case <-ctx.Done():
		}
		if err != nil {
			return err
		}
	}
	if last.line == 0 {
		return errors.New("interrupted")
	}
	return errors.Join(fmt.Errorf("interrupted after %s", last), idle())
}

func (in *input) read(path string, stderr io.Writer, entries chan<- *entryBatch) error {
	lines, err := openLines(path)
	if err != nil {
		return err
	}
	defer lines.close() //nolint:errcheck // only read from
	tag := in.tagFor(path)
	batch := entryBatches.Get().(*entryBatch)
	for {
		// Entries are handed over together, but before any read that could wait.
		if len(batch.data) >= batchBytes || len(batch.entries) > 0 && !lines.hasLineReady() {
			entries <- batch
			batch = entryBatches.Get().(*entryBatch)
		}
		line, err := lines.next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, errLineTooLong):
			return err
		case err == nil && len(bytes.TrimSpace(line)) == 0:
			continue
		}
		if err == nil {
			err = in.decode(batch, line, entry{at: lines.at, tag: tag})
		}
		if err != nil {
			in.badLines.Add(1)
			fmt.Fprintf(stderr, "%s: skipped: %v\n", lines.at, err)
		}
	}
}

func (in *input) tagFor(path string) record.Tag {
	name := filepath.Base(path)
	_, isContainerLog := record.ParseContainerLog("/" + name)
	if in.tagLikeTail && !in.retag && isContainerLog {
		return record.Tag{Text: "kube.var.log.containers." + name}
	}
	return record.Tag{Text: in.tag}
}

// decode adds the entry e to the batch, with the line as its data.
func (in *input) decode(batch *entryBatch, line []byte, e entry) (err error) {
	// Growing by a quarter at a time would copy a long line again and again.
	data := slices.Grow(batch.data, len(line)+64)
	switch in.format {
	case formatText:
		data = record.AppendEntry(data, time.Now(), nil)
		data = msgp.AppendStringFromBytes(msgp.AppendString(msgp.AppendMapHeader(data, 1), "log"), line)
	case formatJSON:
		head := record.AppendEntry(data, time.Now(), nil)
		data, err = in.json.Append(head, line)
		if err == nil && record.Value(data[len(head):]).Kind() != record.Map {
			err = errors.New("not a JSON object")
		}
		if err != nil {
			return fmt.Errorf("%w (give one object a line, or use --format text)", err)
		}
	case formatEvents:
		event, err := in.events.Decode(line)
		if err != nil {
			return err
		}
		data = record.AppendEntry(data, event.Time, event.Body)
		if !in.retag {
			e.tag = event.Tag
		}
	}
	e.data = slices.Clip(data[len(batch.data):])
	batch.entries, batch.data = append(batch.entries, e), data
	return nil
}

// verdict turns skipped lines into the command's error.
func (in *input) verdict() error { return skipped(int(in.badLines.Load())) }

func skipped(badLines int) error {
	if badLines == 0 {
		return nil
	}
	return fmt.Errorf("skipped %s", counted(badLines, "bad line"))
}
