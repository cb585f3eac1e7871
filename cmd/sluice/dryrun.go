package main

import (
	"bufio"
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"sluice/internal/output"
	"sluice/internal/output/file"
	"sluice/internal/pipeline"
	"sluice/internal/record"
)

func (r *runner) preview(cmd *cobra.Command, p *pipeline.Pipeline, status *status, paths []string) error {
	if columnsOf(cmd.OutOrStdout()) > 0 {
		status.columns = 0 // progress would erase the part of a line that the buffer has let out
	}
	printer := previewer{pipeline: p, out: bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10), counts: map[string]int{}}
	err := r.input.eachPreviewed(cmd.Context(), p, paths, status, func(e entry) error {
		status.advance(e.at)
		return printer.add(e)
	}, func(e entry) { status.advance(e.at) }, printer.flush)
	status.summarise(p.Scope().Metrics, printer.counts)
	return errors.Join(err, r.input.verdict())
}

// previewer prints what each output would get, in the order of the input. It gathers neighbours with
// one tag into a chunk, since DNS look-ups and costly regular expressions are bounded by the chunk.
type previewer struct {
	pipeline *pipeline.Pipeline
	out      *bufio.Writer
	counts   map[string]int // by output

	tag     record.Tag
	chunk   []byte
	encoder file.Encoder
	text    []byte // of the chunk's lines
}

func (p *previewer) add(e entry) (err error) {
	if e.tag != p.tag || len(p.chunk) >= chunkBytes {
		err = p.flush()
	}
	p.tag, p.chunk = e.tag, append(p.chunk, e.data...)
	return err
}

func (p *previewer) flush() error {
	type line struct{ record, start, end int }
	var lines []line
	p.text = p.text[:0]
	p.pipeline.Preview(p.tag, p.chunk, func(name string, event output.Event) {
		p.counts[name]++
		start := len(p.text)
		p.text = p.encoder.AppendFor(p.text, name, event)
		lines = append(lines, line{event.Record.Index, start, len(p.text)})
	})
	p.chunk = p.chunk[:0]
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.record, b.record) })
	for _, l := range lines {
		_, _ = p.out.Write(p.text[l.start:l.end]) // Flush reports the first error
	}
	return p.out.Flush()
}
