package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Setting describes one field of a settings struct, from its tags:
//
//	key:"name"           the key, then any of these after commas:
//	    required         leaving it out is an error
//	    positive         a number, size or duration must be above 0
//	    whole            text given for a list is one item, commas and all
//	alias:"a,b"          other keys for it
//	default:"text"       decoded like a user's value when the key is absent
//	enum:"a,b"           the valid values, which take any spelling and decode to this one
//	min:"1" max:"9"      bounds of a number, size or duration
//	of:"output"          what a Node or []Node holds, for the reference
//	doc:"A sentence."
//
// An embedded struct adds its fields. A Node field without a key receives the struct's own place,
// on which its user reports what decoding cannot know. A pointer stays nil if its key is absent.
type Setting struct {
	Key                       string
	Aliases, Enum             []string
	Default, Min, Max         string
	Required, Positive, Whole bool
	Of, Doc                   string
	Type                      reflect.Type
}

// Describe lists the settings of a struct type, in order.
func Describe(structType reflect.Type) []Setting { return slices.Clone(layoutOf(structType).settings) }

// layout is what the tags of a struct type say. It is shared, and never changed.
type layout struct {
	settings []Setting
	places   [][]int // the indexes of the Node fields that have no key
}

// layouts has a *layout for each type seen so far. Reading tags anew for every route would be a third of a load.
var layouts sync.Map

func layoutOf(structType reflect.Type) *layout {
	known, ok := layouts.Load(structType)
	if !ok {
		known, _ = layouts.LoadOrStore(structType, readLayout(structType))
	}
	return known.(*layout)
}

func readLayout(structType reflect.Type) *layout {
	var l layout
	for _, field := range reflect.VisibleFields(structType) {
		tag := field.Tag
		options := splitList(tag.Get("key"))
		if len(options) == 0 {
			if field.Type == reflect.TypeFor[Node]() && field.IsExported() {
				l.places = append(l.places, field.Index)
			}
			continue
		}
		l.settings = append(l.settings, Setting{
			Key: options[0], Aliases: splitList(tag.Get("alias")), Enum: splitList(tag.Get("enum")),
			Default: tag.Get("default"), Min: tag.Get("min"), Max: tag.Get("max"),
			Required: slices.Contains(options[1:], "required"),
			Positive: slices.Contains(options[1:], "positive"),
			Whole:    slices.Contains(options[1:], "whole"),
			Of:       tag.Get("of"), Doc: tag.Get("doc"), Type: field.Type,
		})
	}
	return &l
}

// Keys returns the key and its aliases.
func (s Setting) Keys() []string { return append([]string{s.Key}, s.Aliases...) }

func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Types is a table of the values that a `type` key takes. Each makes a pointer to empty settings.
type Types[S any] map[string]func() S

// Names returns the types, sorted.
func (t Types[S]) Names() []string { return slices.Sorted(maps.Keys(t)) }

// Pick returns empty settings for the type that the map at n names, or reports why it cannot.
func (t Types[S]) Pick(n Node) (settings S, name string, ok bool) {
	n = n.Structured()
	if n.kind != Map {
		n.Errorf("expected a map with a type, found %s", n.kind)
		return settings, "", false
	}
	at := n.Key("type")
	if at.kind != Scalar {
		at.Errorf("is required; choose from %s", strings.Join(t.Names(), ", "))
		return settings, "", false
	}
	name, ok = Lookup(at.text, t.Names())
	if !ok {
		at.Errorf("unknown type %q%s", at.text, Hint(at.text, t.Names()))
		return settings, "", false
	}
	return t[name](), name, true
}
