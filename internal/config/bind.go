package config

import (
	"reflect"
	"strings"
)

// bind matches the keys of the map at n with the settings of structs that share it. It returns each
// struct's values by their proper keys, defaults included, and reports keys that are missing,
// repeated or unknown.
func (n Node) bind(targets ...reflect.Value) []map[string]given {
	n = n.Structured()
	if n.kind != Map && n.kind != Missing {
		n = fail(n, "expected a map of settings, found %s", n.kind)
	}
	var all []map[string]given
	var valid []string
	secrets, retired := map[string]bool{}, map[string]string{}
	for _, target := range targets {
		values := n.defaults(target)
		for _, setting := range layoutOf(target.Type()).settings {
			valid = append(valid, setting.Keys()...)
			secrets[Fold(setting.Key)] = setting.Type == reflect.TypeFor[Secret]()
			value, found := n.find(setting)
			if found {
				values[setting.Key] = given{value, setting}
			} else if setting.Required {
				n.Key(setting.Key).Errorf("is required")
			}
		}
		for key, advice := range retiredKeys(target.Addr().Interface()) {
			retired[Fold(key)] = advice
		}
		all = append(all, values)
	}
	n.reportUnknownKeys(valid, secrets, retired)
	return all
}

// defaults returns the defaults of a struct that is written at n, by key. It also stores n in the
// struct's Node fields that have no key, which mapstructure passes over.
func (n Node) defaults(target reflect.Value) map[string]given {
	for _, index := range layoutOf(target.Type()).places {
		target.FieldByIndex(index).Set(reflect.ValueOf(n))
	}
	values := map[string]given{}
	for _, setting := range layoutOf(target.Type()).settings {
		if setting.Default != "" {
			values[setting.Key] = n.defaultOf(setting)
		}
	}
	return values
}

func (n Node) defaultOf(setting Setting) given {
	return given{n.report.Scalar(n.origin, setting.Default), setting}
}

// find returns a setting's value among the map's entries, under any of its keys and spellings.
func (n Node) find(setting Setting) (value Node, found bool) {
	keys, firstKey := setting.Keys(), ""
	for _, entry := range n.entries {
		if _, ok := Lookup(entry.Key, keys); !ok {
			continue
		}
		entry.Value.setting = n.below(setting.Key)
		if entry.Value.kind == Missing && !entry.Value.broken {
			// YAML may have swallowed the secret. Taking it for unset would turn a login off.
			if setting.Type == reflect.TypeFor[Secret]() && !setting.Required {
				entry.Value.Errorf("has no value; quote one that starts with # or &, or remove the key")
			}
			continue
		}
		if found {
			entry.Value.Errorf("is given twice, as %q and as %q", firstKey, entry.Key)
			continue
		}
		value, found, firstKey = entry.Value, true, entry.Key
	}
	return value, found
}

// reportUnknownKeys takes care not to quote a secret that a missing space or quote turned into a key.
func (n Node) reportUnknownKeys(valid []string, secrets map[string]bool, retired map[string]string) {
	afterSecret := false
	for _, entry := range n.entries {
		at := entry.Value
		at.setting, at.broken = n.setting, false
		if _, ok := Lookup(entry.Key, valid); ok {
			afterSecret = secrets[Fold(entry.Key)]
			continue
		}
		if advice, ok := retired[Fold(entry.Key)]; ok {
			at.Errorf("unknown key %q; %s", entry.Key, advice)
			afterSecret = true // it may be one
		} else if afterSecret && at.kind == Missing {
			at.Errorf("stray text after a secret; quote a value that holds a comma")
		} else if end := strings.IndexAny(entry.Key, ":= "); end >= 0 {
			at.Errorf("expected a colon and a space after %q", entry.Key[:end])
			afterSecret = true
		} else {
			at.Errorf("unknown key %q%s", entry.Key, Hint(entry.Key, valid))
		}
	}
}
