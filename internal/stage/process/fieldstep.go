package process

import (
	"errors"
	"iter"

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

// shape says what a field processor makes.
type shape int

const (
	oneValue shape = iota // see field.set
	manyKeys              // see field.setBeside and field.offer
)

// Parsing holds the setting of the field processors that parse their field. Embedding it is all that
// a processor has to do.
type Parsing struct {
	RemoveSource bool `key:"remove_source" doc:"Remove the field once it has been parsed. One that fails stays."`
}

func (p *Parsing) removesSource() bool { return p.RemoveSource }

// fieldWorkers is what the build method of a field processor returns.
func fieldWorkers(common *Common, source *Source, target *Target, makes shape, newWorker func() fieldWorker) func() worker {
	choices, note := source.choices(common.At), source.failureNote(common.At)
	target.sendTo(common.At, choices, source.Path, makes)
	for i := range choices {
		if choices[i].destination == nil || common.At.Has("remove_source") {
			choices[i].checkWritable(common.At)
		}
	}
	return func() worker {
		return &fieldStep{choices: choices, note: note, own: newWorker(), field: field{makes: makes}}
	}
}

// fieldStep is the worker of every field processor.
type fieldStep struct {
	choices []fieldChoice
	note    failureNote
	own     fieldWorker

	finder fieldFinder
	field  field
}

func (s *fieldStep) begin(p *pass) {
	s.field.removesSource = p.step.removesSource
	if w, ok := s.own.(beginner); ok {
		w.begin(p)
	}
	if w, ok := s.own.(previewer); ok {
		w.preview(p.Call, func(yield func(record.Value) bool) {
			for _, r := range p.records {
				if !p.step.when.Holds(r, p.Tag) {
					continue
				}
				for _, found := range s.finder.find(s.choices, r) {
					if found.value.Kind() != record.Nil && !yield(found.value) {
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
	fields := s.finder.find(s.choices, r)
	if len(fields) > 1 {
		p.checkpoint()
	}
	var failed *foundField
	var cause error
	for i := range fields {
		found := &fields[i]
		if found.value.Kind() == record.Nil {
			continue
		}
		s.field.start(r, found)
		err := s.own.apply(&s.field)
		if err == nil {
			err = s.field.commit()
		}
		// A glob cannot help catching fields of the wrong kind.
		if err != nil && failed == nil && (found.choice.glob == nil || !errors.Is(err, errNotText)) {
			failed, cause = found, err
		}
	}
	if failed == nil {
		return nil
	}
	return s.note.fail(p, r, failed, cause)
}
