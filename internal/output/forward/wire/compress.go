package wire

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// zstdWindow is as much as a usual message holds; a wider window would only cost memory.
const zstdWindow = 256 << 10

// Compressor compresses messages' entries. Its tables are pooled, so they are freed when idle.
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

// NewCompressor returns the compressor for "gzip" or "zstd", and nil for any other method.
func NewCompressor(method string) *Compressor {
	c := &Compressor{method: method}
	// The constructors fail only on options out of range.
	switch method {
	case "gzip":
		c.encoders.New = func() any {
			stream, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
			return &encoder{stream: stream}
		}
	case "zstd":
		c.encoders.New = func() any {
			stream, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest),
				zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstdWindow), zstd.WithLowerEncoderMem(true))
			return &encoder{stream: stream}
		}
	default:
		return nil
	}
	return c
}

// compressFrom replaces buffer[start:] with its compressed form.
func (c *Compressor) compressFrom(buffer []byte, start int) []byte {
	e := c.encoders.Get().(*encoder)
	e.out.Reset()
	e.stream.Reset(&e.out)
	_, _ = e.stream.Write(buffer[start:]) // writing to memory cannot fail
	_ = e.stream.Close()
	buffer = append(buffer[:start], e.out.Bytes()...)
	c.encoders.Put(e)
	return buffer
}
