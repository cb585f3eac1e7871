package fluentd

import (
	"slices"
	"strings"
)

// Index finds the patterns that may overlap a given one, without trying all of them.
type Index struct {
	// A glob with an open start, such as **.shop, is told from others only by its end. So it is stored
	// backwards, and the others are stored both ways.
	open, forwards, backwards partTree
}

// partTree holds globs by their dot-separated parts, up to the first part with AnyText.
type partTree struct {
	children map[string]*partTree // AnyInPart stands for every part that holds it
	ids      []int                // the globs that stop here
}

// Add stores a pattern under an id.
func (x *Index) Add(id int, p Pattern) {
	for _, glob := range indexedGlobs(p) {
		parts, reversed, isOpen := split(glob)
		if isOpen {
			x.open.add(id, reversed)
		} else {
			x.forwards.add(id, parts)
			x.backwards.add(id, reversed)
		}
	}
}

// Candidates returns, in order, ids that include those of all patterns that overlap p.
func (x *Index) Candidates(p Pattern) []int {
	var ids []int
	for _, glob := range indexedGlobs(p) {
		parts, reversed, isOpen := split(glob)
		ids = x.open.collect(ids, reversed, false)
		if isOpen {
			ids = x.backwards.collect(ids, reversed, false)
		} else {
			ids = x.forwards.collect(ids, parts, false)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func split(glob Glob) (parts, reversed []string, isOpen bool) {
	parts = strings.Split(string(glob), ".")
	reversed = slices.Clone(parts)
	slices.Reverse(reversed)
	return parts, reversed, strings.Contains(parts[0], AnyText)
}

func indexedGlobs(p Pattern) (globs []Glob) {
	if len(p.Regexps) > 0 {
		return []Glob{AnyText}
	}
	for _, glob := range p.Globs {
		globs = append(globs, glob.Widened())
	}
	return globs
}

func (t *partTree) add(id int, parts []string) {
	for _, part := range parts {
		if strings.Contains(part, AnyText) {
			break
		}
		if strings.Contains(part, AnyInPart) {
			part = AnyInPart
		}
		if t.children == nil {
			t.children = map[string]*partTree{}
		}
		if t.children[part] == nil {
			t.children[part] = &partTree{}
		}
		t = t.children[part]
	}
	t.ids = append(t.ids, id)
}

// collect appends the ids along the way of parts, or with all, every id below.
func (t *partTree) collect(ids []int, parts []string, all bool) []int {
	if t == nil {
		return ids
	}
	ids = append(ids, t.ids...)
	switch {
	case all || len(parts) > 0 && strings.Contains(parts[0], AnyText):
		for _, child := range t.children {
			ids = child.collect(ids, nil, true)
		}
	case len(parts) == 0:
	case strings.Contains(parts[0], AnyInPart):
		for _, child := range t.children {
			ids = child.collect(ids, parts[1:], false)
		}
	default:
		ids = t.children[parts[0]].collect(ids, parts[1:], false)
		ids = t.children[AnyInPart].collect(ids, parts[1:], false)
	}
	return ids
}
