package config

import (
	"maps"
	"slices"
)

// Successor is a settings struct that stands in for another program's, some of whose keys it lacks.
type Successor interface {
	// RetiredKeys maps each of those keys to what to do instead.
	RetiredKeys() map[string]string
}

// RetiredKeysOf returns the retired keys of settings, sorted. A Fluent Bit section must be asked for
// them too, or they would be ignored in silence.
func RetiredKeysOf(settings any) []string {
	return slices.Sorted(maps.Keys(adviceOf(settings)))
}

func adviceOf(settings any) map[string]string {
	if successor, ok := settings.(Successor); ok {
		return successor.RetiredKeys()
	}
	return nil
}
