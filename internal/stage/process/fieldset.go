package process

import (
	"slices"
	"strings"

	"github.com/gobwas/glob"
	"github.com/tinylib/msgp/msgp"

	"sluice/internal/config"
	"sluice/internal/record"
)

// fieldSet is a list of fields and globs, for steps that walk a record from the top. Each key on
// the way down either is in the set, or leaves a smaller set that applies inside its value.
// A fieldSet is never changed, so workers share it.
type fieldSet []*patternRest

// patternRest is what remains of a pattern at one level of a record.
type patternRest struct {
	keys           []keyedRest
	globs          []*glob.Pattern // keys that one matches are in the set
	belowAny       []*patternRest  // what applies inside every map and list at this level
	sparesMetadata bool
}

// keyedRest is what applies inside one key. With a nil rest, the key itself is in the set.
type keyedRest struct {
	key  string
	rest *patternRest
}

// parseFieldPatterns reports what is wrong on at, which is the list's node.
func parseFieldPatterns(at config.Node, prefix record.Path, texts []string) []fieldPattern {
	var patterns []fieldPattern
	for i, text := range texts {
		pattern, err := parseFieldPattern(prefix, text)
		if err == nil {
			err = pattern.name.path.CheckWritable()
		}
		if err != nil {
			at.Index(i).Errorf("%v", err)
			continue
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

func newFieldSet(patterns []fieldPattern) fieldSet {
	var set fieldSet
	for i := range patterns {
		set = append(set, patterns[i].rest())
	}
	return set
}

// rest builds the pattern's levels, from the innermost out.
func (p *fieldPattern) rest() *patternRest {
	named := p.name.path.Keys()
	parts := slices.Concat(named, p.parts)
	rests := make([]*patternRest, len(parts)+1)
	for i := len(parts) - 1; i >= 0; i-- {
		rest := new(patternRest)
		rests[i] = rest
		if i >= len(named) && slices.ContainsFunc(parts[i:], isWild) {
			if compiled := p.globFrom(i - len(named)); compiled != nil {
				rest.globs = append(rest.globs, compiled)
			}
		}
		for end := i + 1; end <= len(parts) && (end <= len(named) || !isWild(parts[end-1])); end++ {
			key := strings.Join(parts[i:end], ".")
			if end == i+1 || end > len(named) || findsJoined(p.name.path, i, end) {
				rest.keys = append(rest.keys, keyedRest{key, rests[end]})
			}
		}
		next := rests[i+1]
		if i < len(named) || next == nil || !isAnyLevels(parts[i]) {
			continue
		}
		rest.belowAny = []*patternRest{rest, next}
		if parts[i] == "**" { // it also stands for no level at all
			rest.keys = next.keys
			rest.belowAny = append(rest.belowAny, next.belowAny...)
			rest.globs = append(rest.globs, next.globs...)
		}
	}
	top := *rests[0] // a copy, since the same rest may apply further down
	top.sparesMetadata = p.sparesMetadata()
	return &top
}

// findsJoined reports whether a path finds its keys from start to end joined into one, as a.b
// finds the key "a.b" and $a['b'] does not.
func findsJoined(path record.Path, start, end int) bool {
	keys := path.Keys()
	keys = slices.Replace(keys, start, end, strings.Join(keys[start:end], "."))
	return nestedValue(keys, anyValue).Get(path) != nil
}

var anyValue = record.Value(msgp.AppendBool(nil, true))

// nestedValue returns maps within maps, with innermost at the end of the keys.
func nestedValue(keys []string, innermost record.Value) record.Value {
	var value []byte
	for _, key := range keys {
		value = msgp.AppendMapHeader(value, 1)
		value = msgp.AppendString(value, key)
	}
	return append(value, innermost...)
}

// setWalker follows keys through field sets, reusing its memory.
type setWalker struct {
	rests []*patternRest
}

// mark and release free the sets that were made between them.
func (w *setWalker) mark() int        { return len(w.rests) }
func (w *setWalker) release(mark int) { w.rests = w.rests[:mark] }

// enter reports whether key is in the set, and otherwise returns what applies inside its value.
func (w *setWalker) enter(set fieldSet, key []byte) (inSet bool, inside fieldSet) {
	start := len(w.rests)
	for _, rest := range set {
		if rest.sparesMetadata && isMetadataKey(key) {
			continue
		}
		for _, pattern := range rest.globs {
			if pattern.Match(view(key)) {
				return true, nil
			}
		}
		for _, keyed := range rest.keys {
			if keyed.key != string(key) {
				continue
			}
			if keyed.rest == nil {
				return true, nil
			}
			w.add(start, keyed.rest)
		}
		w.add(start, rest.belowAny...)
	}
	return false, w.rests[start:]
}

// enterItem returns what applies inside an item of a list.
func (w *setWalker) enterItem(set fieldSet) fieldSet {
	start := len(w.rests)
	for _, rest := range set {
		w.add(start, rest.belowAny...)
	}
	return w.rests[start:]
}

func (w *setWalker) add(start int, rests ...*patternRest) {
	for _, rest := range rests {
		if !slices.Contains(w.rests[start:], rest) {
			w.rests = append(w.rests, rest)
		}
	}
}
