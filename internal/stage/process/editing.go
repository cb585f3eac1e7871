package process

import (
	"fmt"

	"sluice/internal/config"
	"sluice/internal/record"
)

// Editing holds the settings of every processor that changes fields.
type Editing struct {
	Path       record.Path `key:"path" doc:"A prefix for every field that this step reads and writes. A name with a leading dot starts at the root instead."`
	FailureKey string      `key:"failure_key" doc:"A field in which to note why the step failed. Failures are then not logged."`
}

// failureNote words a step's failures, and writes them to the failure_key if there is one.
type failureNote struct {
	key *name
}

// failureNote also reports what is wrong with the settings.
func (e *Editing) failureNote(at config.Node) failureNote {
	if err := e.Path.CheckWritable(); err != nil {
		at.Key("path").Errorf("%v", err)
	}
	if e.FailureKey == "" {
		return failureNote{}
	}
	key, err := parseWritableName(e.Path, e.FailureKey)
	if err != nil {
		at.Key("failure_key").Errorf("%v", err)
	}
	return failureNote{&key}
}

// fail returns the error for a worker to return.
func (n failureNote) fail(p *pass, r *record.Record, on fmt.Stringer, cause error) error {
	if n.key == nil && p.firstFailure != nil && p.Trace == nil {
		return cause // only counted, and failures can be most of a chunk
	}
	err := fmt.Errorf("%s: %w", on, cause)
	if n.key != nil {
		n.key.locate(r).set(r.Batch().NewText([]byte(p.step.typeName + ": " + err.Error())))
	}
	return err
}

// parseWritableName is parseName for a field that is written or removed, which the tag cannot be.
func parseWritableName(prefix record.Path, text string) (name, error) {
	n, err := parseName(prefix, text)
	if err != nil {
		return n, err
	}
	return n, n.path.CheckWritable()
}
