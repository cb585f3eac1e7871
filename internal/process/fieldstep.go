package process

import (
	"errors"
	"fmt"
	"iter"

	"sluice/internal/config"
	"sluice/internal/record"
)

// fieldWorker is the part of a field processor that is its own. It is used as a worker is, and may
// be a beginner, an ender and a previewer.
type fieldWorker interface {
	// apply reads f.value and asks f for edits, which are made only if it returns nil.
	// Its error is logged, and so must not quote the value.
	apply(f *field) error
}

// previewer sees, before the first apply of a run, every value that apply will be given.
type previewer interface {
	preview(call Call, values iter.Seq[record.Value])
}

// result is the shape of what a field processor makes.
type result int

const (
	oneValue result = iota // see field.set
	manyKeys               // see field.setBeside and field.offer
)

// fieldPlan is what a field processor's common settings come to.
type fieldPlan struct {
	typeName    string
	selectors   []selector
	destination *destination // nil for in place
	failureKey  *name
}

// fieldWorkers is what the build method of a field processor returns.
func fieldWorkers(common *Common, source *Source, target *Target, makes result, newWorker func() fieldWorker) func() worker {
	plan := &fieldPlan{selectors: source.selectors(common.At)}
	plan.typeName, _ = config.Lookup(common.Type, Types().Names())
	if source.FailureKey != "" {
		key, err := parseName(source.Path, source.FailureKey)
		if err != nil {
			common.At.Key("failure_key").Errorf("%v", err)
		}
		plan.failureKey = &key
	}
	if target.Destination != "" {
		if err := plan.sendTo(source.Path, target.Destination, makes); err != nil {
			common.At.Key("destination").Errorf("%v", err)
		}
	}
	return func() worker { return &fieldStep{plan: plan, own: newWorker()} }
}

func (p *fieldPlan) sendTo(prefix record.Path, text string, makes result) (err error) {
	if p.destination, err = parseDestination(prefix, text); err != nil {
		return err
	}
	if makes == oneValue && p.destination.name.path.IsZero() {
		return errors.New("must name a field, since the result is one value")
	}
	for i := range p.selectors {
		if s := &p.selectors[i]; s.glob == nil {
			s.destination = p.destination.forName(s.name)
		} else if !p.destination.varies() {
			s.destination = &p.destination.name
		}
	}
	return nil
}

// fieldStep is the worker of every field processor.
type fieldStep struct {
	plan *fieldPlan
	own  fieldWorker

	field   field
	matches []match
	listed  []record.Field
}

func (s *fieldStep) begin(p *pass) {
	if w, ok := s.own.(beginner); ok {
		w.begin(p)
	}
	if w, ok := s.own.(previewer); ok {
		w.preview(p.Call, func(yield func(record.Value) bool) {
			for _, r := range p.records {
				if !p.step.when.Holds(r, p.Tag) {
					continue
				}
				s.matches = appendMatches(s.matches[:0], s.plan.selectors, r, &s.listed)
				for _, m := range s.matches {
					if !yield(m.value) {
						return
					}
				}
			}
		})
	}
}

func (s *fieldStep) end() {
	if w, ok := s.own.(ender); ok {
		w.end()
	}
}

// process treats each field by itself: one that fails stays as it was, and the others go on.
func (s *fieldStep) process(p *pass, r *record.Record) error {
	s.matches = appendMatches(s.matches[:0], s.plan.selectors, r, &s.listed)
	if len(s.matches) > 1 {
		p.checkpoint()
	}
	var failed *match
	var cause error
	for i := range s.matches {
		m := &s.matches[i]
		s.field.start(r, m, s.plan.destination)
		err := s.own.apply(&s.field)
		if err == nil {
			err = s.field.commit()
		}
		// A glob cannot help catching fields of the wrong kind.
		if err != nil && failed == nil && (m.selector.glob == nil || !errors.Is(err, errNotText)) {
			failed, cause = m, err
		}
	}
	if failed == nil {
		return nil
	}
	if s.plan.failureKey == nil && p.firstFailure != nil && p.Trace == nil {
		return cause // nobody will read more than a count, and failures can be most of a chunk
	}
	err := fmt.Errorf("%s: %w", failed.String(), cause)
	if s.plan.failureKey != nil {
		s.plan.failureKey.locate(r).set(r.Batch().NewText([]byte(s.plan.typeName + ": " + err.Error())))
	}
	return err
}

func (m *match) String() string {
	if m.selector.glob == nil {
		return m.selector.name.path.String()
	}
	return m.selector.name.prefix.Join(record.KeyPath(string(m.key))).String()
}
