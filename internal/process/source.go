package process

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/gobwas/glob"

	"sluice/internal/config"
	"sluice/internal/record"
)

// Source holds the settings that choose a field processor's fields.
type Source struct {
	Field      string      `key:"field" doc:"The field to work on. A record without it is skipped."`
	Fields     []string    `key:"fields" doc:"Several fields, or globs on whole key names, in which * also matches dots and slashes."`
	Path       record.Path `key:"path" doc:"A prefix for every field that this step reads and writes. A name with a leading dot starts at the root instead."`
	FailureKey string      `key:"failure_key" doc:"A field in which to note why the step failed."`
}

// selector is `field`, or one entry of `fields`.
type selector struct {
	name name          // of a glob, only its prefix
	glob *glob.Pattern // nil for a plain name
	// A glob passes over the metadata that routes rely on, unless it spells out that it means it.
	sparesMetadata bool
	destination    *name // nil for in place, and where it depends on the key that a glob found
}

// match is a field that a record has.
type match struct {
	selector *selector
	key      []byte // only for a glob
	value    record.Value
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
		} else if !strings.Contains(s.Field, "$") && strings.Contains(s.Field, "*") {
			at.Key("field").Errorf("takes one name; a glob goes in fields")
		}
		return []selector{{name: n}}
	}
	selectors := make([]selector, len(s.Fields))
	for i, text := range s.Fields {
		var err error
		if selectors[i], err = parseSelector(s.Path, text); err != nil {
			at.Key("fields").Index(i).Errorf("%v", err)
		}
	}
	return selectors
}

func parseSelector(prefix record.Path, text string) (selector, error) {
	pattern, anchored := strings.CutPrefix(text, ".")
	if strings.HasPrefix(pattern, "$") || glob.QuoteMeta(pattern) == pattern {
		n, err := parseName(prefix, text)
		return selector{name: n}, err
	}
	if anchored {
		prefix = record.Path{}
	}
	compiled, err := glob.Compile(pattern)
	if err != nil {
		return selector{}, fmt.Errorf("glob %q: %w", text, err)
	}
	spares := prefix.IsZero() && !strings.HasPrefix(pattern, "kubernetes")
	return selector{name: newName(prefix, record.Path{}), glob: compiled, sparesMetadata: spares}, nil
}

// appendMatches appends the fields that the selectors choose, each once. Null counts as missing.
func appendMatches(matches []match, selectors []selector, r *record.Record, scratch *[]record.Field) []match {
	for i := range selectors {
		s, earlier := &selectors[i], selectors[:i]
		if s.glob == nil {
			value := r.Get(s.name.path)
			if value.Kind() > record.Nil && (i == 0 || !anyTakes(earlier, s.name.keys, nil)) {
				matches = append(matches, match{selector: s, value: value})
			}
			continue
		}
		var fields []record.Field
		if s.name.prefix.IsZero() {
			fields = r.View().Fields()
		} else {
			*scratch = r.Get(s.name.prefix).AppendFields((*scratch)[:0])
			fields = *scratch
		}
		for _, f := range fields {
			if f.Value.Kind() > record.Nil && s.takesKey(f.Key) && !anyTakes(earlier, s.name.keys, f.Key) {
				matches = append(matches, match{selector: s, key: f.Key, value: f.Value})
			}
		}
	}
	return matches
}

func (s *selector) takesKey(key []byte) bool {
	return s.glob.Match(view(key)) && !(s.sparesMetadata && isMetadataKey(key)) && string(key) != record.BrokenKey
}

// anyTakes reports whether a selector chooses the field at keys, or at key below them if it is given.
func anyTakes(selectors []selector, keys [][]byte, key []byte) bool {
	if key == nil && len(keys) > 0 {
		keys, key = keys[:len(keys)-1], keys[len(keys)-1]
	}
	for i := range selectors {
		s := &selectors[i]
		if s.glob != nil {
			if sameKeys(s.name.keys, keys) && s.takesKey(key) {
				return true
			}
		} else if rest, last := s.name.keys[:len(s.name.keys)-1], s.name.keys[len(s.name.keys)-1]; sameKeys(rest, keys) && string(last) == string(key) {
			return true
		}
	}
	return false
}

func sameKeys(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

// view returns text as a string without copying it. The string must not outlive the text.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
