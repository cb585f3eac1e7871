package config

import (
	"maps"
	"slices"
)

// HasRetiredKeys is a settings struct that knows keys which it does not take, such as those of the
// Fluentd plugin that it replaces.
type HasRetiredKeys interface {
	// RetiredKeys maps each of those keys to what to do instead.
	RetiredKeys() map[string]string
}

// RetiredKeysOf returns the retired keys of settings, sorted. A Fluent Bit section must be asked for
// them too, or their advice would never be given.
func RetiredKeysOf(settings any) []string {
	return slices.Sorted(maps.Keys(retiredKeys(settings)))
}

func retiredKeys(settings any) map[string]string {
	if retiring, ok := settings.(HasRetiredKeys); ok {
		return retiring.RetiredKeys()
	}
	return nil
}
