package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"time"
)

const (
	outputFile = "out.jsonl"
	// jsonNumberMark is numberMark as the file outputs write it.
	jsonNumberMark = `"seq":"`
)

func (s setup) nativeFileOutput() string {
	return "[OUTPUT]\n    Name file\n    Match tenant.*\n    File " + outputFile + "\n    Workers 1\n"
}

// followFile gives the ledger the lines that the agent writes, until ctx ends.
func (a *agent) followFile(ctx context.Context) {
	buffer := make([]byte, 1<<20)
	var offset int64
	for ctx.Err() == nil {
		lines := readLines(filepath.Join(a.dir, outputFile), offset, buffer)
		if len(lines) == 0 {
			time.Sleep(time.Millisecond)
			continue
		}
		a.ledger.take(lines)
		offset += int64(len(lines))
	}
}

// readLines returns the whole lines from offset on that fit the buffer. A file that cannot be read has
// none, and fails the run for want of records.
func readLines(path string, offset int64, buffer []byte) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	n, _ := file.ReadAt(buffer, offset)
	return buffer[:bytes.LastIndexByte(buffer[:n], '\n')+1]
}
