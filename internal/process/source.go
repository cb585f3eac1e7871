package process

import (
	"bytes"
	"fmt"
	"slices"
	"unsafe"

	"github.com/gobwas/glob"

	"sluice/internal/config"
	"sluice/internal/record"
)

// Source holds the settings that choose a field processor's fields.
type Source struct {
	Field  string   `key:"field" doc:"The field to work on. A record without it is skipped."`
	Fields []string `key:"fields" doc:"Several fields, or globs on whole key names, in which * also matches dots and slashes."`
	Editing
}

// selector is `field`, or one reading of an entry of `fields`.
type selector struct {
	name name          // of the field, or of the map whose keys the glob is held against
	glob *glob.Pattern // nil for a plain name
	// A glob passes over the metadata that routes rely on, unless it spells out that it means it.
	sparesMetadata bool
	destination    *destination // nil for in place
}

// match is a field that a record has.
type match struct {
	selector *selector
	key      []byte // only for a glob
	value    record.Value
}

func (m *match) String() string {
	if m.selector.glob == nil {
		return m.selector.name.path.String()
	}
	return m.selector.name.path.Join(record.KeyPath(string(m.key))).String()
}

// ownKey returns the last key of the field's name.
func (m *match) ownKey() []byte {
	if m.selector.glob != nil {
		return m.key
	}
	keys := m.selector.name.keys
	return keys[len(keys)-1]
}

// locate returns the field's place. That has no map if an edit since find has replaced the map.
func (m *match) locate(r *record.Record) (at place) {
	if s := m.selector; s.glob != nil {
		at.in, at.key = r.Open(s.name.path), m.key
	} else {
		at.in, at.key = r.Parent(s.name.path)
	}
	return at
}

func (s *Source) selectors(at config.Node) []selector {
	if at.Has("field") == at.Has("fields") || at.Has("fields") && len(s.Fields) == 0 {
		at.Errorf("needs either field or fields")
		return nil
	}
	if at.Has("field") {
		n, err := parseName(s.Path, s.Field)
		if err != nil {
			at.Key("field").Errorf("%v", err)
		}
		return []selector{{name: n}}
	}
	var selectors []selector
	for i, text := range s.Fields {
		pattern, err := parseFieldPattern(s.Path, text)
		if err == nil && pattern.descends() {
			err = fmt.Errorf("glob %q: this step looks in one map, so name the maps before the wildcard; ?* stands for the start of a key with a dot in it", text)
		}
		if err != nil {
			at.Key("fields").Index(i).Errorf("%v", err)
			continue
		}
		selectors = append(selectors, pattern.selectors()...)
	}
	return selectors
}

// checkWritable refuses the tag as a field that would be replaced or removed, or have results beside it.
func (s *selector) checkWritable(at config.Node) {
	if s.name.path.IsTag() {
		at.Errorf("%s is the tag, which a step can only read; give a destination, such as . for several keys, and no remove_source", s.name.path)
	}
}

// fieldFinder finds the fields that selectors choose, reusing its memory.
type fieldFinder struct {
	matches []match
	listed  []record.Field
}

// find returns each chosen field once. The slice is valid until the next call, and objects that
// were opened before are not.
func (m *fieldFinder) find(selectors []selector, r *record.Record) []match {
	m.matches = m.matches[:0]
	for i := range selectors {
		s, earlier := &selectors[i], selectors[:i]
		if s.glob == nil {
			last := len(s.name.keys) - 1
			if value := r.Get(s.name.path); value != nil && !anyTakes(earlier, s.name.keys[:last], s.name.keys[last]) {
				m.matches = append(m.matches, match{selector: s, value: value})
			}
			continue
		}
		for _, f := range m.fieldsAt(s.name.path, r) {
			if s.takesKey(f.Key) && !anyTakes(earlier, s.name.keys, f.Key) {
				m.matches = append(m.matches, match{selector: s, key: f.Key, value: f.Value})
			}
		}
	}
	return m.matches
}

func (m *fieldFinder) fieldsAt(path record.Path, r *record.Record) []record.Field {
	if path.IsZero() {
		return r.View().Fields()
	}
	m.listed = r.Get(path).AppendFields(m.listed[:0])
	return m.listed
}

func (s *selector) takesKey(key []byte) bool {
	spared := s.sparesMetadata && isMetadataKey(key) || string(key) == record.BrokenKey
	return !spared && s.glob.Match(view(key))
}

// anyTakes reports whether a selector chooses key in the map at keys.
func anyTakes(selectors []selector, keys [][]byte, key []byte) bool {
	for i := range selectors {
		s := &selectors[i]
		if s.glob != nil && sameKeys(s.name.keys, keys) && s.takesKey(key) {
			return true
		}
		last := len(s.name.keys) - 1
		if s.glob == nil && sameKeys(s.name.keys[:last], keys) && bytes.Equal(s.name.keys[last], key) {
			return true
		}
	}
	return false
}

func sameKeys(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

// view returns text as a string without copying it. The string must not outlive the text.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// isBrokenData reports whether a field holds the raw bytes of what could not be read as a record.
func isBrokenData(key []byte, value record.Value) bool {
	return string(key) == record.BrokenKey && value.Kind() == record.Binary
}
