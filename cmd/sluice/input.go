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
	data []byte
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
	body   []byte
	// block is the unused rest of the memory that entries are cut from.
	block []byte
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
	entries := make(chan []entry, 4)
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
			for i := 0; i < len(batch) && err == nil && ctx.Err() == nil; i++ {
				last = batch[i].at
				err = visit(batch[i])
			}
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

func (in *input) read(path string, stderr io.Writer, entries chan<- []entry) error {
	lines, err := openLines(path)
	if err != nil {
		return err
	}
	defer lines.close() //nolint:errcheck // only read from
	tag := in.tagFor(path)
	var batch []entry
	for {
		// Entries are handed over together, but before any read that could wait.
		if len(batch) > 0 && !lines.hasLineReady() {
			entries <- batch
			batch = make([]entry, 0, len(batch))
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
		e := entry{at: lines.at, tag: tag}
		if err == nil {
			err = in.decode(line, &e)
		}
		if err != nil {
			in.badLines.Add(1)
			fmt.Fprintf(stderr, "%s: skipped: %v\n", lines.at, err)
			continue
		}
		batch = append(batch, e)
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

func (in *input) decode(line []byte, e *entry) (err error) {
	stamp := time.Now()
	switch in.format {
	case formatText:
		in.body = msgp.AppendStringFromBytes(msgp.AppendString(msgp.AppendMapHeader(in.body[:0], 1), "log"), line)
	case formatJSON:
		in.body, err = in.json.Append(in.body[:0], line)
		if err == nil && record.Value(in.body).Kind() != record.Map {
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
		stamp, in.body = event.Time, append(in.body[:0], event.Body...)
		if !in.retag {
			e.tag = event.Tag
		}
	}
	const entryHeader, blockSize = 16, 32 << 10
	if size := entryHeader + len(in.body); size > cap(in.block) {
		in.block = make([]byte, 0, max(size, blockSize))
	}
	data := record.AppendEntry(in.block, stamp, in.body)
	e.data, in.block = slices.Clip(data), data[len(data):]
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
