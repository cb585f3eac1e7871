package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"sluice/internal/storage/disk"
	"sluice/internal/storage/state"
)

const progressVersion = 1

// progress is how far a file has been replayed to one output. It is kept beside the file until all
// the replay's inputs are done.
type progress struct {
	Version int `json:"version"`
	// Lines are delivered or were skipped, and Digest is theirs.
	Lines    int    `json:"lines"`
	BadLines int    `json:"bad_lines"`
	Digest   uint64 `json:"digest,string"`

	input  string
	path   string // "" if the input cannot be read twice, or nothing can be written beside it
	stderr io.Writer
}

func newProgress(input, outputName string, stderr io.Writer) *progress {
	p := &progress{Version: progressVersion, input: input, stderr: stderr}
	if info, err := os.Stat(input); err == nil && info.Mode().IsRegular() && input != "-" {
		p.path = filepath.Join(filepath.Dir(input), "."+filepath.Base(input)+".replayed-to-"+state.FileName(outputName))
	}
	return p
}

// resume opens the input after the lines that an earlier replay delivered, if it still starts with those.
func (p *progress) resume() (*savedLines, error) {
	reader, err := openLines(p.input)
	if err != nil {
		return nil, err
	}
	lines := &savedLines{lineReader: reader}
	var saved progress
	text, err := os.ReadFile(p.path)
	if err != nil || json.Unmarshal(text, &saved) != nil || saved.Version != progressVersion {
		return lines, nil
	}
	for err = nil; lines.at.line < saved.Lines && (err == nil || errors.Is(err, errLineTooLong)); {
		_, err = lines.next()
	}
	if lines.at.line == saved.Lines && lines.digest == saved.Digest {
		p.BadLines = saved.BadLines
		fmt.Fprintf(p.stderr, "going on after %s, where the last replay stopped\n", lines.at)
		return lines, nil
	}
	_ = reader.close() // only read from
	reader, err = openLines(p.input)
	return &savedLines{lineReader: reader}, err
}

// save notes that the lines read so far are done with, of which badLines more were skipped.
func (p *progress) save(lines *savedLines, badLines int) {
	if p.path == "" {
		return
	}
	p.Lines, p.Digest = lines.last, lines.digest
	p.BadLines += badLines
	text, err := json.Marshal(p)
	if err == nil {
		err = disk.WriteFile(p.path, text)
	}
	if err != nil {
		fmt.Fprintf(p.stderr, "if this replay stops, the next starts from the top: %v\n", err)
		p.path = ""
	}
}

func (p *progress) remove() {
	_ = os.Remove(p.path) // usually there is none
}
