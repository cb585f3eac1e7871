package main

import (
	"context"
	"fmt"
	"time"

	"sluice/internal/pipeline"
	"sluice/internal/record"
)

const chunkBytes = 1 << 20

// sender plays Fluent Bit's part: it gathers entries into a chunk for each tag, and flushes them.
type sender struct {
	ctx      context.Context
	instance *pipeline.Instance
	patience time.Duration

	tags   []record.Tag // in order of first appearance
	chunks map[record.Tag][]byte
	spare  []byte // the memory of a chunk that is flushed
	size   int
	first  position // of the oldest entry that waits
}

func (s *sender) add(e entry) error {
	if s.size == 0 {
		s.first, s.chunks = e.at, map[record.Tag][]byte{}
	}
	chunk := s.chunks[e.tag]
	if chunk == nil {
		s.tags = append(s.tags, e.tag)
		chunk, s.spare = s.spare[:0], nil
	}
	s.chunks[e.tag] = append(chunk, e.data...)
	s.size += len(e.data)
	if s.size >= chunkBytes {
		return s.flush()
	}
	return nil
}

// flush returns once the entries are delivered, since the queues end with the command.
func (s *sender) flush() error {
	for _, tag := range s.tags {
		s.spare = s.chunks[tag]
		if s.instance.Flush(tag, s.chunks[tag]) {
			continue
		}
		// Empty queues take any chunk.
		if err := s.drain(); err != nil {
			return err
		}
		if !s.instance.Flush(tag, s.chunks[tag]) {
			return fmt.Errorf("cannot process the records; everything before %s is delivered", s.first)
		}
	}
	s.tags, s.size = s.tags[:0], 0
	return s.drain()
}

func (s *sender) drain() error {
	if err := drainDespiteInterrupt(s.ctx, s.instance.Drain, s.patience); err != nil {
		return fmt.Errorf("%w; everything before %s is delivered", err, s.first)
	}
	return nil
}

// interruptGrace is how long an output gets, after Ctrl-C, to take what has been read.
const interruptGrace = 5 * time.Second

func drainDespiteInterrupt(ctx context.Context, drain func(context.Context, time.Duration) error, patience time.Duration) error {
	err := drain(ctx, patience)
	if err != nil && ctx.Err() != nil {
		return drain(context.WithoutCancel(ctx), min(patience, interruptGrace))
	}
	return err
}
