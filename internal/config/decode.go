package config

import (
	"encoding"
	"reflect"
	"strings"
)

// Decode fills settings structs, given as pointers, from the map at n, and reports every unknown
// key and bad value. Several structs share the map's keys. Setting describes their tags.
//
// A field may be a string, bool, number, time.Duration, Size, File, Secret, Pairs, Node, an
// encoding.TextUnmarshaler, a settings struct, or a pointer to or slice of these. A struct that has
// settings and is also a TextUnmarshaler takes either form, with its defaults applied first.
// A bad value leaves its field at the default.
func (n Node) Decode(into ...any) {
	targets := make([]reflect.Value, len(into))
	for i, target := range into {
		targets[i] = reflect.ValueOf(target).Elem()
	}
	n.decodeStructs(targets...)
}

// Structured reads text such as {a: 1} or [a, b] as YAML, since Fluent Bit's keys hold only text.
func (n Node) Structured() Node {
	text := strings.TrimSpace(n.text)
	if n.kind != Scalar || len(text) < 2 {
		return n
	}
	if ends := text[:1] + text[len(text)-1:]; ends != "{}" && ends != "[]" {
		return n
	}
	parsed := n.report.YAML(n.origin, text)
	parsed.setting = n.setting
	return parsed
}

func (n Node) decodeStructs(targets ...reflect.Value) {
	if n = n.Structured(); n.kind != Map && n.kind != Missing {
		n = fail(n, "expected a map of settings, found %s", n.kind)
	}
	var valid []string
	secrets, retired := map[string]bool{}, map[string]string{}
	for _, target := range targets {
		n.applyDefaults(target)
		for key, advice := range adviceOf(target.Addr().Interface()) {
			retired[Fold(key)] = advice
		}
		for _, setting := range Describe(target.Type()) {
			valid = append(valid, setting.Keys()...)
			secrets[Fold(setting.Key)] = setting.Type == reflect.TypeFor[Secret]()
			if value, given := n.given(setting); given {
				value.decode(target.FieldByIndex(setting.index), setting)
			} else if setting.Required {
				n.Key(setting.Key).Errorf("is required")
			}
		}
	}
	n.reportUnknownKeys(valid, secrets, retired)
}

func (n Node) applyDefaults(target reflect.Value) {
	for _, field := range reflect.VisibleFields(target.Type()) {
		if field.Type == reflect.TypeFor[Node]() && field.IsExported() && field.Tag.Get("key") == "" {
			target.FieldByIndex(field.Index).Set(reflect.ValueOf(n))
		}
	}
	for _, setting := range Describe(target.Type()) {
		if setting.Default != "" {
			n.report.Scalar(n.origin, setting.Default).decode(target.FieldByIndex(setting.index), setting)
		}
	}
}

// given finds a setting among the map's entries.
func (n Node) given(setting Setting) (value Node, found bool) {
	keys, firstKey := setting.Keys(), ""
	for _, entry := range n.entries {
		if _, ok := Lookup(entry.Key, keys); !ok {
			continue
		}
		entry.Value.setting = n.below(setting.Key)
		if entry.Value.kind == Missing && !entry.Value.broken {
			// Taking it for unset would turn a login off, where YAML has merely swallowed the secret.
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

func (n Node) decode(target reflect.Value, setting Setting) {
	_, fromText := target.Addr().Interface().(encoding.TextUnmarshaler)
	switch {
	case target.Type() == reflect.TypeFor[Node]():
		target.Set(reflect.ValueOf(n.Structured()))
	case target.Type() == reflect.TypeFor[Pairs]():
		target.Set(reflect.ValueOf(n.Pairs()))
	case target.Kind() == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		n.decode(target.Elem(), setting)
	case target.Kind() == reflect.Struct && len(Describe(target.Type())) > 0:
		if n = n.Structured(); fromText && n.kind == Scalar {
			n.applyDefaults(target)
			n.decodeScalar(target, setting)
		} else {
			n.decodeStructs(target)
		}
	case target.Kind() == reflect.Slice && !fromText:
		items := n.asList(setting.Whole)
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
		for i, item := range items {
			item.decode(target.Index(i), setting)
		}
	default:
		n.decodeScalar(target, setting)
	}
}

// asList reads a list, text with commas, or a lone item.
func (n Node) asList(whole bool) []Node {
	if !whole {
		n = n.Structured()
	}
	switch {
	case n.kind == List:
		return n.Items()
	case n.kind == Scalar && !whole:
		var items []Node
		for _, text := range splitList(n.text) {
			item := n
			item.text = text
			items = append(items, item)
		}
		return items
	}
	return []Node{n}
}

// Pairs reads the node as a map of text to text, and reports what is not.
func (n Node) Pairs() Pairs {
	var pairs Pairs
	for _, item := range n.asList(false) {
		if item.kind == Map {
			for _, entry := range item.Entries() {
				if entry.Value.kind > Scalar {
					entry.Value.Errorf("expected a single value, found %s", entry.Value.kind)
				}
				pairs = append(pairs, Pair{entry.Key, entry.Value.text})
			}
		} else if end := strings.IndexAny(item.text, ":="); end > 0 {
			pairs = append(pairs, Pair{strings.TrimSpace(item.text[:end]), strings.TrimSpace(item.text[end+1:])})
		} else {
			item.Errorf("%q is not a pair such as app:nginx or app=nginx", item.text)
		}
	}
	return pairs
}
