package route

import (
	"maps"
	"slices"
	"strings"
)

// globMatches follows Fluent Bit's Match: * is any text, and no other character is special.
func globMatches(glob, text string) bool {
	literal, glob, starred := strings.Cut(glob, "*")
	text, ok := strings.CutPrefix(text, literal)
	if !ok || !starred {
		return ok && text == ""
	}
	for {
		literal, glob, starred = strings.Cut(glob, "*")
		if !starred {
			return strings.HasSuffix(text, literal)
		}
		_, text, ok = strings.Cut(text, literal)
		if !ok {
			return false
		}
	}
}

func isGlob(text string) bool { return strings.Contains(text, "*") }

// nameSet is a selector of names, some of which may be globs.
type nameSet struct {
	exact map[string]bool
	globs []string
}

func newNameSet(names []string) nameSet {
	set := nameSet{exact: map[string]bool{}}
	for _, name := range names {
		if isGlob(name) {
			set.globs = append(set.globs, name)
		} else {
			set.exact[name] = true
		}
	}
	return set
}

// newTagSet also lets a part written ** stand for no part at all, as in Fluentd, where a.** matches a.
func newTagSet(patterns []string) nameSet {
	var names []string
	for _, pattern := range patterns {
		variants := [][]string{nil}
		for part := range strings.SplitSeq(pattern, ".") {
			var longer [][]string
			for _, parts := range variants {
				longer = append(longer, append(slices.Clip(parts), part))
				if part == "**" && len(variants) < maxTagVariants {
					longer = append(longer, parts)
				}
			}
			variants = longer
		}
		for _, parts := range variants {
			names = append(names, strings.Join(parts, "."))
		}
	}
	return newNameSet(names)
}

// maxTagVariants bounds the doubling at each **. Past the fourth in a pattern, one is read as *.
const maxTagVariants = 16

func (s *nameSet) names() []string {
	return slices.AppendSeq(slices.Clone(s.globs), maps.Keys(s.exact))
}

// isEmpty reports whether the set is no selector at all.
func (s *nameSet) isEmpty() bool { return len(s.exact)+len(s.globs) == 0 }

// has is also true of a glob that matches no more than one of the set's globs does, since a glob that
// matches another's text, stars and all, matches whatever that one does.
func (s *nameSet) has(name string) bool {
	return s.exact[name] || slices.ContainsFunc(s.globs, func(glob string) bool { return globMatches(glob, name) })
}

// admits reports whether the set is empty or has name. An empty name is a missing one, and matches no glob.
func (s *nameSet) admits(name string) bool { return s.isEmpty() || name != "" && s.has(name) }
