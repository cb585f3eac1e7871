package main

import (
	"context"
	"fmt"
	"time"

	"sluice/internal/pipeline"
	"sluice/internal/record"
)

const (
	chunkBytes = 1 << 20
	retryPause = 100 * time.Millisecond
)

// sender plays Fluent Bit's part: it gathers entries into a chunk for each tag, and retries flushes.
type sender struct {
	ctx      context.Context
	pipeline *pipeline.Pipeline
	patience time.Duration

	tags   []record.Tag // in order of first appearance
	chunks map[record.Tag][]byte
	size   int
	first  position // of the oldest entry that waits
}

func (s *sender) add(e entry) error {
	if s.size == 0 {
		s.first, s.chunks = e.at, map[record.Tag][]byte{}
	}
	if s.chunks[e.tag] == nil {
		s.tags = append(s.tags, e.tag)
	}
	s.chunks[e.tag] = append(s.chunks[e.tag], e.data...)
	if s.size += len(e.data); s.size >= chunkBytes {
		return s.flush()
	}
	return nil
}

func (s *sender) flush() error {
	for _, tag := range s.tags {
		for deadline := time.Now().Add(s.patience); !s.pipeline.Flush(tag, s.chunks[tag]); time.Sleep(retryPause) {
			if s.ctx.Err() != nil || time.Now().After(deadline) {
				return fmt.Errorf("stopped waiting for an output; everything before %s is delivered", s.first)
			}
		}
	}
	s.tags, s.size = s.tags[:0], 0
	return nil
}
