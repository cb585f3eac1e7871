package process

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
)

// Redacts reports whether the chain has a redact step.
func (c *Chain) Redacts() bool {
	return !c.IsEmpty() && slices.ContainsFunc(c.steps, func(s *step) bool { return s.isSafeguard })
}

// Redact masks in records whatever the chain's redact steps might, and counts and logs nothing. It is
// for showing records that have not been through those steps; give it forks if they are to go on.
// Since earlier steps may move and add fields, it heeds no step's if, fields or except.
// It returns the records that are safe to show, in the same slice.
func (c *Chain) Redact(tag string, records []*record.Record) []*record.Record {
	if c.IsEmpty() {
		return records
	}
	call := Call{Ctx: context.Background(), Tag: tag, Trial: true, everywhere: true}
	for _, s := range c.steps {
		if s.isSafeguard {
			records = s.run(call, records)
		}
	}
	return records
}

var spareBatches = sync.Pool{New: func() any { return new(record.Batch) }}

// MaskValue returns the text of the field at path as Redact would leave it. It is for values that are
// shown in logs and metrics, and is too slow to be called for each record.
func (c *Chain) MaskValue(path record.Path, value string) string {
	if !c.Redacts() || path.IsZero() || path.IsTag() {
		return value
	}
	path = record.Path{}.Join(path)
	batch := spareBatches.Get().(*record.Batch)
	defer spareBatches.Put(batch)
	batch.Reset()
	batch.Read(record.AppendEntry(nil, time.Time{}, nestedValue(path.Keys(), msgp.AppendString(nil, value))), time.Time{})
	for _, r := range c.Redact("", batch.Records) {
		if masked := r.Get(path); masked != nil {
			return string(masked.AsText())
		}
	}
	return defaultMask // a map around the field is a secret
}
