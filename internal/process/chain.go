package process

import (
	"context"
	"time"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
)

// Chain is a list of steps. It is safe for concurrent runs on different batches.
type Chain struct {
	steps []*step
}

// Call describes one run of a chain.
type Call struct {
	Ctx context.Context
	Tag string
	// Trial makes the steps edit and drop as a real run would, but count, log and remember nothing.
	// Caches of look-ups may still fill, since they change no result.
	Trial bool
	// Trace, if set, is told what each step did to each record.
	Trace func(StepTrace)

	everywhere bool // see Chain.Redact
}

// StepTrace is what one step did to one record.
type StepTrace struct {
	Label, Type string
	Held        bool // false if the step's condition made it skip the record
	Failure     error
	Dropped     bool

	Before, After         record.Value // the body
	TimeBefore, TimeAfter time.Time
}

// IsEmpty reports whether the chain has no steps.
func (c *Chain) IsEmpty() bool { return c == nil || len(c.steps) == 0 }

// Run takes the records of one batch through each step in turn. It returns those that were not
// dropped, in order, in the same slice.
func (c *Chain) Run(call Call, records []*record.Record) []*record.Record {
	if c.IsEmpty() {
		return records
	}
	if call.Ctx == nil {
		call.Ctx = context.Background()
	}
	for _, s := range c.steps {
		if len(records) > 0 {
			records = s.run(call, records)
		}
	}
	return records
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

// MaskValue returns the text of the field at path as Redact would leave it. It is for values that are
// shown in logs and metrics, and is too slow to be called for each record.
func (c *Chain) MaskValue(path record.Path, value string) string {
	if c.IsEmpty() || path.IsZero() || path.IsTag() {
		return value
	}
	path = record.Path{}.Join(path)
	batch := new(record.Batch)
	batch.Read(record.AppendEntry(nil, time.Time{}, nestedValue(path.Keys(), msgp.AppendString(nil, value))), time.Time{})
	for _, r := range c.Redact("", batch.Records) {
		if masked := r.Get(path); masked != nil {
			return string(masked.AsText())
		}
	}
	return defaultMask // a map around the field is a secret
}
