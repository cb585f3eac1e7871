package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/internal/delivery"
	"sluice/internal/output"
	"sluice/internal/output/file"
	"sluice/internal/pipeline"
	"sluice/internal/record"
)

// savedLines reads a file output's lines, each with a digest of the file up to its end.
type savedLines struct {
	*lineReader
	digest uint64
	last   int // the number of the last line in the digest
}

// next returns the next line that is not blank.
func (s *savedLines) next() ([]byte, error) {
	for {
		line, err := s.lineReader.next()
		if err != nil {
			return nil, err
		}
		if len(bytes.TrimSpace(line)) > 0 {
			s.digest, s.last = xxh3.HashSeed(line, s.digest), s.at.line
			return line, nil
		}
	}
}

// eventBatch is events that were read from lines. It implements delivery.Processed.
type eventBatch struct {
	records record.Batch
	events  []output.Event
	size    int
	entry   []byte
}

func (b *eventBatch) Events(int) []output.Event { return b.events }

func (b *eventBatch) Release() {}

// add appends a line's event. Without an id of its own it gets one made of the digest, which is the
// same at each replay, also once the file has grown, and differs between equal lines.
func (b *eventBatch) add(line file.Line, digest uint64) {
	source := line.Tag
	if line.Source != "" {
		source = record.Tag{Text: line.Source}
	}
	if b.records.Source.Tag() != source {
		b.records.Source = record.NewSource(source)
	}
	if line.ID == [12]byte{} {
		binary.BigEndian.PutUint32(line.ID[:4], uint32(line.Time.Unix()))
		binary.BigEndian.PutUint64(line.ID[4:], digest)
	}
	first := len(b.records.Records)
	b.entry = record.AppendEntry(b.entry[:0], line.Time, line.Body)
	b.records.Read(b.records.Keep(b.entry), line.Time)
	for _, r := range b.records.Records[first:] {
		r.AdoptDates()
		b.events = append(b.events, output.Event{Record: r.View(), Tag: line.Tag, ID: line.ID})
	}
	b.size += len(b.entry)
}

func (b *eventBatch) reset() {
	b.records.Reset()
	b.events, b.size = b.events[:0], 0
}

func (r *replay) sendFile(ctx context.Context, p *pipeline.Pipeline, path string) error {
	core, err := p.OpenOutput(r.outputName, "")
	if err != nil {
		return err
	}
	progress := newProgress(path, r.outputName, r.status)
	lines, err := progress.resume()
	if err != nil {
		core.Close(false)
		return err
	}
	defer lines.close() //nolint:errcheck // only read from
	r.badLines += progress.BadLines
	err = r.sendLines(ctx, core, lines, progress)
	// What is left stays in the file, so it needs no last try.
	left, _ := core.Close(true)
	for _, q := range left {
		err = errors.Join(err, undelivered(q.Stats().Records))
	}
	r.progress = append(r.progress, progress)
	return err
}

func (r *replay) sendLines(ctx context.Context, core *delivery.Core, lines *savedLines, progress *progress) error {
	var batch eventBatch
	var decoder file.Decoder
	for more := true; more; {
		first := position{lines.at.input, lines.at.line + 1}
		started, badLines := time.Now(), 0
		for more && batch.size < chunkBytes && time.Since(started) < idlePause {
			text, err := lines.next()
			more = !errors.Is(err, io.EOF)
			if !more {
				break
			}
			if err != nil && !errors.Is(err, errLineTooLong) {
				return err
			}
			var line file.Line
			if err == nil {
				line, err = decoder.Decode(text)
			}
			if err != nil {
				badLines++
				fmt.Fprintf(r.status, "%s: skipped: %v\n", lines.at, err)
				continue
			}
			r.status.advance(lines.at)
			batch.add(line, lines.digest)
		}
		r.badLines += badLines
		if !core.Outputs().Submit(func(context.Context, uint64, bool) delivery.Processed { return &batch }) {
			return fmt.Errorf("cannot queue the records; everything before %s is delivered", first)
		}
		batch.reset()
		if err := drainDespiteInterrupt(ctx, core.Drain, r.timeout); err != nil {
			return fmt.Errorf("%w; everything before %s is delivered", err, first)
		}
		progress.save(lines, badLines)
		if more && ctx.Err() != nil {
			return fmt.Errorf("interrupted after %s", lines.at)
		}
	}
	return nil
}
