package process

import (
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"sluice/internal/record"
)

type sampleSettings struct {
	Common
	Rate int         `key:"rate,required" min:"1" doc:"One record in this many is kept."`
	Key  record.Path `key:"key" doc:"A field. All records with one value of it stay or go together, alike on every node."`
}

func (s *sampleSettings) build(*Shared) func() worker {
	seen := new(atomic.Uint64)
	return func() worker { return &sampler{rate: uint64(s.Rate), key: s.Key, seen: seen} }
}

type sampler struct {
	rate uint64
	key  record.Path
	seen *atomic.Uint64 // the records without a key that the step has had, in all its workers

	seenInTrial uint64 // stands in for seen during a trial, which must leave that as it is
	text        []byte
}

func (s *sampler) begin(*pass) { s.seenInTrial = s.seen.Load() }

func (s *sampler) process(p *pass, r *record.Record) error {
	// The key is taken as text, so that 42 and "42" fare alike.
	s.text = r.Get(s.key).AppendText(s.text[:0])
	var number uint64
	switch {
	case len(s.text) > 0:
		// Nodes of different releases must agree, so this hash may never change.
		number = xxh3.Hash(s.text)
	case p.Trial:
		number = s.seenInTrial
		s.seenInTrial++
	default:
		number = s.seen.Add(1) - 1
	}
	if number%s.rate != 0 {
		return errDrop
	}
	return nil
}
