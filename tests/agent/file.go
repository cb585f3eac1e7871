package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// Line is one line of the file output. Numbers in Record are json.Number.
type Line struct {
	Tag    string
	Time   time.Time
	Record map[string]any
}

// ReadLines reads a file output's file; a missing one is empty. Half a line is an error.
func ReadLines(path string) ([]Line, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var lines []Line
	for text := range bytes.Lines(content) {
		var line Line
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&line); err != nil || !json.Valid(text) || !bytes.HasSuffix(text, []byte("\n")) {
			return lines, errors.Join(fmt.Errorf("%s: line %d is not one whole JSON line: %.200q", path, len(lines)+1, text), err)
		}
		lines = append(lines, line)
	}
	return lines, nil
}
