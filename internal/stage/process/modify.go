package process

import (
	"slices"

	"sluice/internal/match/condition"
	"sluice/internal/record"
)

type renaming struct{ from, to name }

type assignment struct {
	to    name
	value record.Value
}

type computation struct {
	to         name
	expression *condition.Expression
}

type modifier struct {
	renamings    []renaming
	assignments  []assignment
	computations []computation
	kept         fieldSet
	keepIn       record.Path
	removals     []fieldChoice
	deepRemovals fieldSet
	note         failureNote

	finder fieldFinder
	pruner pruner
	// failed and cause are the current record's first failure.
	failed *name
	cause  error
}

// process treats each entry by itself, so that a record cannot escape a removal by making a set fail.
func (m *modifier) process(p *pass, r *record.Record) error {
	p.checkpoint()
	m.failed, m.cause = nil, nil
	for i := range m.renamings {
		err := m.renamings[i].apply(r)
		m.noteFailure(&m.renamings[i].to, err)
	}
	for i := range m.assignments {
		err := write(r, &m.assignments[i].to, m.assignments[i].value)
		m.noteFailure(&m.assignments[i].to, err)
	}
	for i := range m.computations {
		err := m.computations[i].apply(r, p.Tag)
		m.noteFailure(&m.computations[i].to, err)
	}
	if m.kept != nil && (m.keepIn.IsZero() || r.Kind(m.keepIn) == record.Map) {
		m.pruner.keepOnly(r.Batch(), r.Open(m.keepIn), m.kept)
	}
	for i := range m.removals {
		m.remove(r, m.removals[i:i+1])
	}
	if m.deepRemovals != nil {
		m.pruner.remove(r.Batch(), r.Root(), m.deepRemovals)
	}
	if m.kept != nil || m.deepRemovals != nil {
		r.DropRepeats() // a value that a repeated key hides has not been looked at
	}
	if m.cause == nil {
		return nil
	}
	return m.note.fail(p, r, m.failed.path, m.cause)
}

func (m *modifier) noteFailure(on *name, err error) {
	if err != nil && m.cause == nil {
		m.failed, m.cause = on, err
	}
}

func write(r *record.Record, to *name, value record.Value) error {
	if !fitsBelow(len(to.keys), value) {
		return errTooDeep
	}
	written := to.locate(r).set(value)
	if !written {
		return errBlocked
	}
	return nil
}

func (c *computation) apply(r *record.Record, tag string) error {
	value, err := c.expression.Evaluate(r, tag)
	if err != nil && c.lacksField(r) {
		return nil // as other steps skip a record without their field
	}
	if err != nil || value.Kind() <= record.Nil {
		return err
	}
	return write(r, &c.to, value)
}

func (c *computation) lacksField(r *record.Record) bool {
	return slices.ContainsFunc(c.expression.Paths(), func(path record.Path) bool {
		return !path.IsZero() && r.Get(path).Kind() <= record.Nil
	})
}

func (n *renaming) apply(r *record.Record) error {
	value := r.Get(n.from.path)
	if value == nil {
		return nil
	}
	// Removing comes first, so that log can become log.original.
	before := r.Fork()
	r.Delete(n.from.path)
	err := write(r, &n.to, value)
	if err != nil {
		*r = *before
	}
	return err
}

func (m *modifier) remove(r *record.Record, one []fieldChoice) {
	if path := one[0].name.path; one[0].glob == nil {
		// A record can have both a nested a.b and a key "a.b".
		for r.Kind(path) != record.Missing {
			r.Delete(path)
		}
		return
	}
	fields := m.finder.find(one, r)
	if len(fields) > 0 {
		in := fields[0].locate(r).in
		for _, found := range fields {
			in.Delete(found.key)
		}
	}
}
