package wire

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/tinylib/msgp/msgp"
)

// frameSize bounds the entries that are compressed together, as one zstd frame or gzip member.
// Fluent Bit inflates each frame into a buffer of its Buffer_Chunk_Size, which a sender cannot learn,
// and acknowledges and drops what does not fit. This is a Buffer_Chunk_Size of 8k.
const frameSize = 8000

// gzipMagic starts a gzip member.
var gzipMagic = []byte{0x1f, 0x8b, 8}

// Compressor compresses messages' entries. It is safe for concurrent use, and its tables are pooled,
// so they are freed when idle.
type Compressor struct {
	method   string
	encoders sync.Pool
}

type encoder struct {
	stream interface {
		io.WriteCloser
		Reset(io.Writer)
	}
	out bytes.Buffer
}

// The compressors. The constructors of their streams fail only on options out of range.
var (
	Gzip = &Compressor{method: "gzip", encoders: sync.Pool{New: func() any {
		stream, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
		return &encoder{stream: stream}
	}}}
	Zstd = &Compressor{method: "zstd", encoders: sync.Pool{New: func() any {
		stream, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(16<<10), zstd.WithLowerEncoderMem(true))
		return &encoder{stream: stream}
	}}}
)

// compress replaces the end of buffer with frames, which begin at the offsets in starts.
// It returns false, and buffer unchanged, if that saves nothing or a peer would misread the result.
func (c *Compressor) compress(buffer []byte, starts []int) (_ []byte, compressed bool) {
	e := c.encoders.Get().(*encoder)
	defer c.encoders.Put(e)
	e.out.Reset()
	for i, start := range starts {
		end := len(buffer)
		if i+1 < len(starts) {
			end = starts[i+1]
		}
		e.stream.Reset(&e.out)
		_, _ = e.stream.Write(buffer[start:end]) // writing to memory cannot fail
		_ = e.stream.Close()
	}
	frames := e.out.Bytes()
	// Fluent Bit 3.2 finds gzip members by their first bytes, even where chance puts those inside one.
	if c == Gzip && bytes.Count(frames, gzipMagic) != len(starts) {
		return buffer, false
	}
	if len(frames) > len(buffer)-starts[0] {
		return buffer, false
	}
	return append(buffer[:starts[0]], frames...), true
}

func (c *Compressor) appendOption(dst []byte) []byte {
	return msgp.AppendString(msgp.AppendString(dst, "compressed"), c.method)
}
