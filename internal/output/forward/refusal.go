package forward

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"sluice/internal/output"
)

// These bound the refusals that one Write provokes, since a peer logs each as an error. The two
// stages have a bound each, and the second's reaches a single record in a chunk of any size.
const (
	tagRefusals     = 16
	halvingRefusals = 32
)

// refusalError says that no peer took a message, though at least one works.
type refusalError struct {
	peer *peer
	failure
}

func (e *refusalError) Error() string {
	return fmt.Sprintf("%s works but does not take records tagged %q; its buffer may be full, and its own log may say why: %v", e.peer, e.unackedTag, e.cause)
}

func isRefusal(err error) bool {
	_, is := errors.AsType[*refusalError](err)
	return is
}

// handleRefusal ends a Write in which every peer that works hung up on some message.
func (o *Output) handleRefusal(ctx context.Context, b batch, cause error) error {
	// A lone hang-up is more likely a lost ack, which the next try mends.
	if o.blame.refused.isRecent() {
		(&sifter{output: o, batch: b}).sift(ctx)
	}
	if o.blame.refused.note(); !slices.Contains(b.results, output.Pending) {
		cause = nil
	}
	if o.blame.observe(b, cause); cause != nil && o.blame.delivered.isRecent() {
		return fmt.Errorf("%w: %w", output.ErrRefused, cause)
	}
	return cause // peers that take nothing but probes are as good as down
}

// sifter delivers the records that shared a message with a refused one, or stood behind it.
// It goes in random order, so that what one Write has no tries left for gets its turn in another.
type sifter struct {
	output       *Output
	batch        batch
	refusalsLeft int
}

func (s *sifter) sift(ctx context.Context) {
	byTag := map[string][]int32{}
	for i, event := range s.batch.events {
		if s.batch.results[i] == output.Pending {
			byTag[event.Tag.Text] = append(byTag[event.Tag.Text], int32(i))
		}
	}
	if s.refusalsLeft = tagRefusals; len(byTag) > 1 {
		for tag, indexes := range byTag {
			byTag[tag] = s.refusedOf(ctx, s.batch, indexes)
		}
	}
	s.refusalsLeft = halvingRefusals
	for tag, refused := range byTag {
		if len(refused) <= 1 || s.refusalsLeft > 0 && s.output.blame.mayHalve(tag) {
			s.halve(ctx, refused)
		}
	}
}

// halve narrows refused events down to single ones, and offers those that are to blame as bytes.
func (s *sifter) halve(ctx context.Context, refused []int32) {
	if len(refused) <= 1 {
		if len(refused) == 1 && s.output.blame.refusedAlone(&s.batch.events[refused[0]]) {
			broken := s.batch
			broken.asBroken = true
			s.refusedOf(ctx, broken, refused)
		}
		return
	}
	middle := len(refused) / 2
	halves, first := [2][]int32{refused[:middle], refused[middle:]}, rand.N(2)
	s.halve(ctx, s.refusedOf(ctx, s.batch, halves[first]))
	s.halve(ctx, s.refusedOf(ctx, s.batch, halves[1-first]))
}

// refusedOf sends those of the events that are pending, and returns the ones that a refusal leaves so.
func (s *sifter) refusedOf(ctx context.Context, b batch, indexes []int32) []int32 {
	settled := func(index int32) bool { return b.results[index] != output.Pending }
	indexes = slices.DeleteFunc(indexes, settled)
	if len(indexes) == 0 || s.refusalsLeft == 0 || !isRefusal(s.output.deliver(ctx, b, indexes, nil)) {
		return nil
	}
	s.refusalsLeft--
	return slices.DeleteFunc(indexes, settled)
}
