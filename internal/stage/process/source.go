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

// fieldChoice is `field`, or one reading of an entry of `fields`.
type fieldChoice struct {
	name name          // of the field, or of the map whose keys the glob is held against
	glob *glob.Pattern // nil for a plain name
	// A glob passes over the metadata that routes rely on, unless it spells out that it means it.
	sparesMetadata bool
	destination    *destinationName // nil for in place
}

// foundField is a field that a record has.
type foundField struct {
	choice *fieldChoice
	key    []byte // only for a glob
	value  record.Value
}

func (f *foundField) String() string {
	if f.choice.glob == nil {
		return f.choice.name.path.String()
	}
	return f.choice.name.path.Join(record.KeyPath(string(f.key))).String()
}

// ownKey returns the last key of the field's name.
func (f *foundField) ownKey() []byte {
	if f.choice.glob != nil {
		return f.key
	}
	keys := f.choice.name.keys
	return keys[len(keys)-1]
}

// locate returns the field's place. That has no map if an edit since find has replaced the map.
func (f *foundField) locate(r *record.Record) (at place) {
	if c := f.choice; c.glob != nil {
		at.in, at.key = r.Open(c.name.path), f.key
	} else {
		at.in, at.key = r.Parent(c.name.path)
	}
	return at
}

func (s *Source) choices(at config.Node) []fieldChoice {
	if at.Has("field") == at.Has("fields") || at.Has("fields") && len(s.Fields) == 0 {
		at.Errorf("needs either field or fields")
		return nil
	}
	if at.Has("field") {
		n, err := parseName(s.Path, s.Field)
		if err != nil {
			at.Key("field").Errorf("%v", err)
		}
		return []fieldChoice{{name: n}}
	}
	var choices []fieldChoice
	for i, text := range s.Fields {
		pattern, err := parseFieldPattern(s.Path, text)
		if err == nil && pattern.descends() {
			err = fmt.Errorf("glob %q: this step looks in one map, so name the maps before the wildcard; ?* stands for the start of a key with a dot in it", text)
		}
		if err != nil {
			at.Key("fields").Index(i).Errorf("%v", err)
			continue
		}
		choices = append(choices, pattern.choices()...)
	}
	return choices
}

// checkWritable refuses the tag as a field that would be replaced or removed, or have results beside it.
func (c *fieldChoice) checkWritable(at config.Node) {
	if c.name.path.IsTag() {
		at.Errorf("%s is the tag, which a step can only read; give a destination, such as . for several keys, and no remove_source", c.name.path)
	}
}

// fieldFinder finds the chosen fields, reusing its memory.
type fieldFinder struct {
	found  []foundField
	listed []record.Field
}

// find returns each chosen field once. The slice is valid until the next call, and objects that
// were opened before are not.
func (ff *fieldFinder) find(choices []fieldChoice, r *record.Record) []foundField {
	ff.found = ff.found[:0]
	for i := range choices {
		c, earlier := &choices[i], choices[:i]
		if c.glob == nil {
			last := len(c.name.keys) - 1
			if value := r.Get(c.name.path); value != nil && !anyTakes(earlier, c.name.keys[:last], c.name.keys[last]) {
				ff.found = append(ff.found, foundField{choice: c, value: value})
			}
			continue
		}
		for _, f := range ff.fieldsAt(c.name.path, r) {
			if c.takesKey(f.Key) && !anyTakes(earlier, c.name.keys, f.Key) {
				ff.found = append(ff.found, foundField{choice: c, key: f.Key, value: f.Value})
			}
		}
	}
	return ff.found
}

func (ff *fieldFinder) fieldsAt(path record.Path, r *record.Record) []record.Field {
	if path.IsZero() {
		return r.View().Fields()
	}
	ff.listed = r.Get(path).AppendFields(ff.listed[:0])
	return ff.listed
}

func (c *fieldChoice) takesKey(key []byte) bool {
	spared := c.sparesMetadata && isMetadataKey(key) || string(key) == record.BrokenKey
	return !spared && c.glob.Match(view(key))
}

// anyTakes reports whether one of the choices takes key in the map at keys.
func anyTakes(choices []fieldChoice, keys [][]byte, key []byte) bool {
	for i := range choices {
		c := &choices[i]
		if c.glob != nil && sameKeys(c.name.keys, keys) && c.takesKey(key) {
			return true
		}
		last := len(c.name.keys) - 1
		if c.glob == nil && sameKeys(c.name.keys[:last], keys) && bytes.Equal(c.name.keys[last], key) {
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
