package config

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Fold returns the form in which keys and type names are compared: no letter case, _ or -.
func Fold(name string) string {
	return strings.Map(func(c rune) rune {
		if c == '_' || c == '-' {
			return -1
		}
		return c
	}, strings.ToLower(name))
}

// Lookup returns the valid name that name is a spelling of.
func Lookup(name string, valid []string) (string, bool) {
	folded := Fold(name)
	for _, candidate := range valid {
		if Fold(candidate) == folded {
			return candidate, true
		}
	}
	return "", false
}

// Hint returns the end of a message about a name that is not valid:
// the nearest valid name if one is near, and otherwise all of them.
func Hint(name string, valid []string) string {
	const longestName, longestList = 100, 40
	if len(valid) == 0 {
		return ""
	}
	folded := Fold(name[:min(len(name), longestName)])
	nearest, shortest := "", longestName*2
	for _, candidate := range valid {
		if distance := levenshtein.ComputeDistance(folded, Fold(candidate)); distance < shortest {
			nearest, shortest = candidate, distance
		}
	}
	if shortest <= max(2, len(folded)/3) || len(valid) > longestList {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return "; choose from " + strings.Join(valid, ", ")
}
