package config

import (
	"slices"
	"strings"
)

// Keys looks up one key of a Fluent Bit section, in any letter case. Keys cannot be listed.
type Keys func(name string) (value string, origin Origin, ok bool)

// FromKeys returns an entry for each of names that is set, in any spelling.
func (r *Report) FromKeys(keys Keys, names []string) []Entry {
	var entries []Entry
	for _, spelling := range Spellings(names) {
		if value, origin, ok := keys(spelling); ok {
			entries = append(entries, Entry{spelling, r.Scalar(origin, unquoted(value))})
		}
	}
	return entries
}

// Spellings returns, in lower case and once each, every way to write names as keys of a section.
// The names themselves come first.
func Spellings(names []string) []string {
	candidates := slices.Clone(names)
	for _, name := range names {
		candidates = append(candidates, spellings(name)...)
	}
	var all []string
	seen := map[string]bool{}
	for _, candidate := range candidates {
		candidate = strings.ToLower(candidate)
		if !seen[candidate] {
			seen[candidate] = true
			all = append(all, candidate)
		}
	}
	return all
}

// spellings writes each _ of a name as _, as - and not at all.
func spellings(name string) []string {
	first, rest, found := strings.Cut(name, "_")
	if !found {
		return []string{name}
	}
	var all []string
	for _, ending := range spellings(rest) {
		all = append(all, first+"_"+ending, first+"-"+ending, first+ending)
	}
	return all
}

// unquoted lets "" stand for empty text, which Fluent Bit's classic format cannot express.
func unquoted(value string) string {
	if value == `""` || value == `''` {
		return ""
	}
	return value
}
