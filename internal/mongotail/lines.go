package mongotail

import (
	"bufio"
	"bytes"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// lineWriter writes documents as lines of relaxed Extended JSON. It serves one goroutine.
type lineWriter struct {
	out     *bufio.Writer
	line    bytes.Buffer
	encoder *bson.Encoder // into line
}

func newLineWriter(out *bufio.Writer) *lineWriter {
	w := &lineWriter{out: out}
	w.encoder = bson.NewEncoder(bson.NewExtJSONValueWriter(&w.line, false, false))
	return w
}

func (w *lineWriter) write(document bson.Raw) error {
	w.line.Reset()
	if err := w.encoder.Encode(document); err != nil {
		return err
	}
	_, err := w.out.Write(escapeC1(w.line.Bytes()))
	return err
}

func (w *lineWriter) flush() error { return w.out.Flush() }

// escapeC1 escapes the controls U+0080 to U+009F, which JSON allows in text and some terminals obey.
func escapeC1(line []byte) []byte {
	const firstByte = 0xc2
	if bytes.IndexByte(line, firstByte) < 0 {
		return line
	}
	var escaped []byte
	for i := 0; i < len(line); i++ {
		if line[i] == firstByte && i+1 < len(line) && line[i+1] >= 0x80 && line[i+1] <= 0x9f {
			i++
			escaped = fmt.Appendf(escaped, `\u%04x`, line[i])
		} else {
			escaped = append(escaped, line[i])
		}
	}
	return escaped
}
