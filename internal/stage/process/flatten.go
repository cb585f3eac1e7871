package process

import (
	"strconv"
	"strings"
	"unicode"

	"sluice/internal/record"
)

type flattenSettings struct {
	Common
	Field     string `key:"field" doc:"The map to flatten. By default the whole record."`
	Separator string `key:"separator" default:"." doc:"What joins the keys."`
	Editing
}

func (s *flattenSettings) build(*Shared) func() worker {
	// With letters in it, keys from a log's text could be joined into the name of the Kubernetes metadata.
	if s.Separator == "" || strings.ContainsFunc(s.Separator, unicode.IsLetter) {
		s.At.Key("separator").Errorf("must be punctuation, such as . or _")
	}
	template := flattener{in: s.Path, separator: s.Separator, note: s.failureNote(s.At)}
	if s.At.Has("field") {
		n, err := parseWritableName(s.Path, s.Field)
		if err != nil {
			s.At.Key("field").Errorf("%v", err)
		}
		template.in = n.path
	}
	return func() worker { return new(template) }
}

type flattener struct {
	in        record.Path // zero for the body
	separator string
	note      failureNote

	nested []record.Field // the maps to take apart
	leaves []leaf         // what they hold
	pairs  []record.Field // a stack of the fields of the maps being read
	key    []byte
	room   int            // for the bytes of new keys
	next   map[string]int // the number to try next after a key that is taken
}

type leaf struct {
	key        []byte
	value      record.Value
	isMetadata bool
}

func (w *flattener) process(p *pass, r *record.Record) error {
	if !w.in.IsZero() && r.Kind(w.in) != record.Map {
		return nil
	}
	in := r.Open(w.in)
	w.nested, w.leaves, w.next, w.room = w.nested[:0], w.leaves[:0], nil, growthAllowance
	for key, value := range in.All() {
		if isFilledMap(value) {
			w.nested = append(w.nested, record.Field{Key: key, Value: value})
			w.room += maxGrowth * (len(key) + len(value))
		}
	}
	for _, f := range w.nested {
		w.key = append(w.key[:0], f.Key...)
		w.collect(r.Batch(), f.Value, w.in.IsZero() && isMetadataKey(f.Key))
	}
	if w.room < 0 {
		return w.note.fail(p, r, w, errGrowsTooMuch)
	}
	for _, f := range w.nested {
		in.Delete(f.Key)
	}
	w.place(r.Batch(), in)
	return nil
}

// String names the map in a failure.
func (w *flattener) String() string {
	if w.in.IsZero() {
		return "the record"
	}
	return w.in.String()
}

func isFilledMap(value record.Value) bool { return value.Kind() == record.Map && value.Len() > 0 }

// collect adds the leaves of the map whose joined key is w.key, for as long as there is room.
func (w *flattener) collect(batch *record.Batch, value record.Value, isMetadata bool) {
	start, keyLength := len(w.pairs), len(w.key)
	w.pairs = value.AppendFields(w.pairs)
	for i, end := start, len(w.pairs); i < end && w.room >= 0; i++ {
		pair := w.pairs[i]
		w.key = append(w.key[:keyLength], w.separator...)
		w.key = append(w.key, pair.Key...)
		if isFilledMap(pair.Value) {
			w.collect(batch, pair.Value, isMetadata)
			continue
		}
		w.room -= len(w.key)
		w.leaves = append(w.leaves, leaf{batch.Keep(w.key), pair.Value, isMetadata})
	}
	w.pairs = w.pairs[:start]
}

// place writes the leaves. Where a key is taken, the later value gets a number after its key. But the
// Kubernetes metadata always gets its own names, so that a log's text cannot pass for it.
func (w *flattener) place(batch *record.Batch, in *record.Object) {
	clashes := w.leaves[:0]
	for _, l := range w.leaves {
		taken := in.Get(l.key)
		if taken == nil || l.isMetadata {
			in.Set(l.key, l.value)
			l.value = taken
		}
		if taken != nil {
			clashes = append(clashes, l)
		}
	}
	// These come last, so that they take no name that a leaf has by itself.
	for _, l := range clashes {
		in.Set(w.freeKey(batch, in, l.key), l.value)
	}
}

// freeKey returns the first of key_2, key_3 and so on that is not taken.
func (w *flattener) freeKey(batch *record.Batch, in *record.Object, key []byte) []byte {
	if w.next == nil {
		w.next = map[string]int{}
	}
	for number := max(2, w.next[view(key)]); ; number++ {
		w.key = append(append(w.key[:0], key...), '_')
		w.key = strconv.AppendInt(w.key, int64(number), 10)
		if in.Kind(w.key) == record.Missing {
			w.next[view(key)] = number + 1
			return batch.Keep(w.key)
		}
	}
}
