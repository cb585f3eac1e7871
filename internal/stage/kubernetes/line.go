package kubernetes

import (
	"bytes"
	"time"

	"sluice/internal/record"
)

// streamID is standard output or standard error.
type streamID uint8

const (
	stdout streamID = iota
	stderr
)

func (id streamID) String() string { return [...]string{"stdout", "stderr"}[id] }

func parseStream(name []byte) (id streamID, ok bool) {
	if string(name) == "stderr" {
		return stderr, true
	}
	return stdout, string(name) == "stdout"
}

// piece is one line of a log file: all of a line that the container printed, or a part of one.
type piece struct {
	time    time.Time
	readAt  int64 // when Fluent Bit read it, in nanoseconds; 0 if it is from an earlier run
	span    span
	text    []byte
	stream  streamID
	partial bool // the printed line goes on in the stream's next piece
	// extra is a map of the fields that Fluent Bit added beside the line, and metadata is the entry's own.
	// Either is nil if it would be empty.
	extra, metadata record.Value
}

// lineParser reads the lines that container runtimes write.
type lineParser struct {
	json    record.JSONReader
	decoded []byte
}

// parse fills in the piece, and reports whether the line has either format. The piece's text is part of
// the line or lives in the batch.
func (l *lineParser) parse(line []byte, into *piece, batch *record.Batch) bool {
	if len(line) > 0 && line[0] == '{' {
		return l.parseDocker(line, into, batch)
	}
	return parseCRI(line, into)
}

// parseCRI reads `2026-01-01T00:00:00.123456789Z stdout F text`, which has P for F in a partial piece.
// The format allows further flags after a colon.
func parseCRI(line []byte, into *piece) bool {
	stamp, rest := cutWord(line)
	stream, rest := cutWord(rest)
	flags, text := cutWord(rest)
	if len(flags) == 0 || flags[0] != 'F' && flags[0] != 'P' || len(flags) > 1 && flags[1] != ':' {
		return false
	}
	var known bool
	into.stream, known = parseStream(stream)
	into.text, into.partial = text, flags[0] == 'P'
	return known && into.time.UnmarshalText(stamp) == nil
}

func cutWord(text []byte) (word, rest []byte) {
	end := bytes.IndexByte(text, ' ')
	if end < 0 {
		return text, nil
	}
	return text[:end], text[end+1:]
}

// parseDocker reads `{"log":"text\n","stream":"stdout","time":"..."}`. A partial piece lacks the line break.
func (l *lineParser) parseDocker(line []byte, into *piece, batch *record.Batch) bool {
	decoded, err := l.json.Append(l.decoded[:0], line)
	if err != nil {
		return false
	}
	l.decoded = decoded
	var log, stream, stamp record.Value
	for key, value := range record.Value(decoded).Pairs() {
		switch string(key) {
		case "log":
			log = value
		case "stream":
			stream = value
		case "time":
			stamp = value
		}
	}
	text, isText := log.Text()
	var known bool
	into.stream, known = parseStream(stream.AsText())
	if !isText || !known || into.time.UnmarshalText(stamp.AsText()) != nil {
		return false
	}
	text, whole := bytes.CutSuffix(text, []byte("\n"))
	if whole {
		text = bytes.TrimSuffix(text, []byte("\r")) // as CRI runtimes do
	}
	into.text, into.partial = batch.Keep(text), !whole
	return true
}
