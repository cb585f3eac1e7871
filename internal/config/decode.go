package config

import (
	"encoding"
	"reflect"
	"strings"

	"github.com/go-viper/mapstructure/v2"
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
	for i, values := range n.bind(targets...) {
		n.fill(into[i], values)
	}
}

// given is a node on its way into a field, with the rules that the field's tags set.
type given struct {
	Node
	rules Setting
}

// fill has mapstructure decode values, which are by key, into the struct that target points to.
func (n Node) fill(target any, values map[string]given) {
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result:               target,
		TagName:              "key",
		IgnoreUntaggedFields: true,
		Squash:               true,
		ZeroFields:           true,
		DecodeHook:           unwrap,
	})
	if err == nil {
		err = decoder.Decode(values)
	}
	if err != nil {
		n.Errorf("cannot be decoded; please report this: %v", err)
	}
}

// unwrap is the hook that turns a node into what mapstructure can store in its target: a map for a
// struct, a slice for a slice, or else the parsed value. It reports a mistake on the node itself,
// which knows its file and line, and returns no error, so that decoding goes on to find the others.
func unwrap(from, target reflect.Value) (any, error) {
	value, isNode := from.Interface().(given)
	if !isNode || target.Kind() == reflect.Pointer {
		return from.Interface(), nil
	}
	_, fromText := target.Addr().Interface().(encoding.TextUnmarshaler)
	switch {
	case target.Type() == reflect.TypeFor[Node]():
		return value.Structured(), nil
	case target.Type() == reflect.TypeFor[Pairs]():
		return value.Pairs(), nil
	case target.Kind() == reflect.Slice && !fromText:
		return value.listItems(), nil
	case target.Kind() != reflect.Struct || len(layoutOf(target.Type()).settings) == 0:
		return value.scalar(target), nil
	}
	value.Node = value.Structured()
	if fromText && value.kind == Scalar {
		value.fill(target.Addr().Interface(), value.defaults(target))
		return value.scalar(target), nil
	}
	return value.bind(target)[0], nil
}

func (g given) listItems() []given {
	rules := g.rules
	rules.Default = "" // It is the whole list's.
	items := []given{}
	for _, item := range g.asList(rules.Whole) {
		items = append(items, given{item, rules})
	}
	return items
}

// Structured reads text such as {a: 1} or [a, b] as YAML, since Fluent Bit's keys hold only text.
// A path such as [user][name] stays text.
func (n Node) Structured() Node {
	text := strings.TrimSpace(n.text)
	isBracketPath := strings.Contains(text, "][") && !strings.ContainsAny(text, `'"{`)
	if n.kind != Scalar || len(text) < 2 || isBracketPath {
		return n
	}
	if ends := text[:1] + text[len(text)-1:]; ends != "{}" && ends != "[]" {
		return n
	}
	parsed := n.report.YAML(n.origin, text)
	parsed.setting = n.setting
	return parsed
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
			continue
		}
		pair, err := parsePair(item.text)
		if err != nil {
			item.Errorf("%v", err)
			continue
		}
		pairs = append(pairs, pair)
	}
	return pairs
}
