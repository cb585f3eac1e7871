package process

import (
	"context"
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
