package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"sluice/internal/config"
	"sluice/internal/output/file"
)

// longestLine leaves room for a secondary's line that holds a record of 100 MB twice over.
const longestLine = 256 << 20

// position is a line of an input.
type position struct {
	input string
	line  int
}

func (p position) String() string { return fmt.Sprintf("%s:%d", p.input, p.line) }

// lineReader reads one input's lines in bounded memory.
type lineReader struct {
	at     position
	raw    *bufio.Reader // below the decoding of text, which reads only 4 KiB at a time
	reader *bufio.Reader
	line   []byte
	close  func() error
}

// openLines opens a file, or standard input for "-".
func openLines(path string) (*lineReader, error) {
	opened, name := os.Stdin, "standard input"
	if path != "-" {
		var err error
		opened, err = os.Open(path)
		if err != nil {
			return nil, err
		}
		name = path
	}
	raw := bufio.NewReaderSize(file.WrittenSoFar(opened), 256<<10)
	return &lineReader{at: position{input: name}, raw: raw, reader: bufio.NewReaderSize(config.TextReader(raw), 64<<10), close: opened.Close}, nil
}

var errLineTooLong = fmt.Errorf("the line is longer than %d MiB", longestLine>>20)

// hasLineReady reports whether next would return without reading from the input.
func (r *lineReader) hasLineReady() bool { return holdsLineEnd(r.reader) || holdsLineEnd(r.raw) }

func holdsLineEnd(reader *bufio.Reader) bool {
	buffered, _ := reader.Peek(reader.Buffered()) // these bytes are there
	return bytes.IndexByte(buffered, '\n') >= 0
}

// next returns the next line without its ending, valid until the next call, or io.EOF.
// After errLineTooLong, reading can go on.
func (r *lineReader) next() ([]byte, error) {
	r.line = r.line[:0]
	r.at.line++
	for length := 0; ; {
		piece, err := r.reader.ReadSlice('\n')
		length += len(piece)
		if length <= longestLine {
			r.line = append(r.line, piece...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil && (!errors.Is(err, io.EOF) || length == 0):
			return nil, err
		case length > longestLine:
			return nil, errLineTooLong
		case r.at.line == 1 && err != nil && bytes.ContainsRune(bytes.TrimRight(r.line, "\r"), '\r'):
			return nil, fmt.Errorf(`%s: its lines end in CR alone; convert them with tr '\r' '\n'`, r.at.input)
		default:
			return bytes.TrimSuffix(bytes.TrimSuffix(r.line, []byte("\n")), []byte("\r")), nil
		}
	}
}
