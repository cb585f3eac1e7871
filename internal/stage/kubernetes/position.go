package kubernetes

import (
	"os"
	"path/filepath"
	"strings"
)

// Fluent Bit can bring a file's chunks out of order or twice: after a crash, and when it retries one.
// The offsets that tail adds show which pieces were neighbours in their stream, and only those are joined.

// span is the part of a log file that holds one piece and nothing else of its stream. It takes in the
// other stream's lines around the piece, as far as they have been seen. It is zero without offsets.
type span struct{ start, end int64 }

// adjoins reports whether a line at start is the next after one that ends at end. One byte may lie
// between them, since tail removes a carriage return from a line's end.
func adjoins(end, start int64) bool { return start == end || start == end+1 }

// follows reports whether the piece can be the next one after last in their stream.
func (p *piece) follows(last *piece) bool {
	if p.span == (span{}) {
		// Without offsets, only a piece that was read earlier is known to be out of place.
		return p.readAt >= last.readAt
	}
	return adjoins(last.span.end, p.span.start)
}

// place notes that the file's next line has arrived, and returns the span of the stream's piece in it.
func (c *container) place(s *stream, offset int64, line []byte) span {
	continues := adjoins(c.readUntil, offset) || offset == 0 && c.wasRotated()
	if !continues {
		for id := range c.streams {
			c.streams[id].extendLastSpan()
			c.streams[id].spanStart = offset
		}
	}
	c.readUntil = offset + int64(len(line)+len("\n"))
	placed := span{s.spanStart, c.readUntil}
	s.spanStart = placed.end
	return placed
}

// extendLastSpan adds to the last piece's span the other stream's lines that have directly followed it.
func (s *stream) extendLastSpan() {
	if len(s.pieces) == 0 || s.container.readUntil == 0 {
		return
	}
	last := &s.pieces[len(s.pieces)-1]
	if last.span.end == s.spanStart {
		last.span.end = s.container.readUntil
		s.spanStart = last.span.end
	}
}

// wasRotated reports whether the last line that arrived is the last of a rotated file, which the new file
// then continues. Both the kubelet and Docker rotate a file by adding a suffix to its name.
func (c *container) wasRotated() bool {
	path, err := filepath.EvalSymlinks(c.path())
	if err != nil {
		return false
	}
	neighbours, _ := os.ReadDir(filepath.Dir(path)) // what cannot be listed shows no rotation
	for _, neighbour := range neighbours {
		if !strings.HasPrefix(neighbour.Name(), filepath.Base(path)+".") {
			continue
		}
		info, err := neighbour.Info()
		if err == nil && adjoins(c.readUntil, info.Size()) {
			return true
		}
	}
	return false
}
