package process

import (
	"fmt"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/config"
	"sluice/internal/record"
)

type modifySettings struct {
	Common
	Editing
	Rename config.Pairs `key:"rename" doc:"Fields, each with its new name. What has that name is replaced. Done first."`
	Set    config.Node  `key:"set" of:"values" doc:"Fields, each with the value that it gets: any YAML value. Done second."`
	Remove []string     `key:"remove" doc:"Fields to remove, or globs as in fields. Done last."`
}

type renaming struct{ from, to name }

type assignment struct {
	to    name
	value record.Value
}

func (s *modifySettings) build(*Shared) func() worker {
	if !s.At.Has("set") && !s.At.Has("rename") && !s.At.Has("remove") {
		s.At.Errorf("needs set, rename or remove")
	}
	template := modifier{
		assignments: s.assignments(),
		removals:    parseSelectors(s.At.Key("remove"), s.Path, s.Remove),
		note:        s.failureNote(s.At),
	}
	for _, pair := range s.Rename {
		template.renamings = append(template.renamings, renaming{s.name("rename", pair.Key), s.name("rename", pair.Value)})
	}
	return func() worker { return new(template) }
}

func (s *modifySettings) name(setting, text string) name {
	n, err := parseName(s.Path, text)
	if err != nil {
		s.At.Key(setting).Errorf("%v", err)
	}
	return n
}

// assignments keeps the types of a YAML map's values. In the a:1,b:2 spelling they are text.
func (s *modifySettings) assignments() (all []assignment) {
	for _, entry := range s.Set.Entries() {
		all = append(all, assignment{s.name("set", entry.Key), entry.Value.AppendMsgpack(nil)})
	}
	if kind := s.Set.Kind(); kind == config.Scalar || kind == config.List {
		for _, pair := range s.Set.Pairs() {
			all = append(all, assignment{s.name("set", pair.Key), msgp.AppendString(nil, pair.Value)})
		}
	}
	return all
}

type modifier struct {
	renamings   []renaming
	assignments []assignment
	removals    []selector
	note        failureNote
	finder      fieldFinder
}

// process treats each entry by itself, so that a record cannot escape a removal by making a set fail.
func (m *modifier) process(p *pass, r *record.Record) error {
	p.checkpoint()
	var failed fmt.Stringer
	var cause error
	for i := range m.renamings {
		if err := m.renamings[i].apply(r); err != nil && cause == nil {
			failed, cause = m.renamings[i].to.path, err
		}
	}
	for i := range m.assignments {
		if a := &m.assignments[i]; !a.to.locate(r).set(a.value) && cause == nil {
			failed, cause = a.to.path, errBlocked
		}
	}
	for i := range m.removals {
		m.remove(r, m.removals[i:i+1])
	}
	if cause == nil {
		return nil
	}
	return m.note.fail(p, r, failed, cause)
}

func (n *renaming) apply(r *record.Record) error {
	value := r.Get(n.from.path)
	switch {
	case value == nil:
		return nil
	case len(n.to.keys) > 1 && !fitsBelow(len(n.to.keys), value):
		return errTooDeep
	}
	// Removing comes first, so that log can become log.original.
	before := r.Fork()
	r.Delete(n.from.path)
	if !n.to.locate(r).set(value) {
		*r = *before
		return errBlocked
	}
	return nil
}

func (m *modifier) remove(r *record.Record, one []selector) {
	if path := one[0].name.path; one[0].glob == nil {
		// A record can have both a nested a.b and a key "a.b".
		for r.Kind(path) != record.Missing {
			r.Delete(path)
		}
		return
	}
	if matches := m.finder.find(one, r); len(matches) > 0 {
		in := matches[0].locate(r).in
		for _, found := range matches {
			in.Delete(found.key)
		}
	}
}
