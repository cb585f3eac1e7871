package process

import (
	"context"
	"iter"
	"time"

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
	// OnDrop, if set, is told of each record that a step drops, with the reason that metrics give.
	OnDrop func(r *record.Record, reason, label string)

	everywhere bool                // see Chain.Redact
	onSecret   func(secret []byte) // see Chain.LookAhead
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

// Steps yields the label and the type of each step.
func (c *Chain) Steps() iter.Seq2[string, string] {
	return func(yield func(label, typeName string) bool) {
		for i := 0; !c.IsEmpty() && i < len(c.steps); i++ {
			if !yield(c.steps[i].label, c.steps[i].typeName) {
				return
			}
		}
	}
}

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
