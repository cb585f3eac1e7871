package process

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"sluice/internal/record"
)

// name is a field's name as configured, after `path` was put in front.
type name struct {
	prefix record.Path // zero without `path`, or if the name starts at the root
	own    record.Path
	path   record.Path // both together

	keys, ownKeys [][]byte // of path, and of own
}

// parseName reads a field path. With a leading dot it starts at the root and not at prefix.
func parseName(prefix record.Path, text string) (name, error) {
	if rest, anchored := strings.CutPrefix(text, "."); anchored {
		prefix, text = record.Path{}, rest
	}
	if text == "" {
		return name{}, errors.New("must name a field")
	}
	own, err := record.ParsePath(text)
	return newName(prefix, own), err
}

func newName(prefix, own record.Path) name {
	path := prefix.Join(own)
	return name{prefix: prefix, own: own, path: path, keys: keysOf(path), ownKeys: keysOf(own)}
}

// keysOf returns a path's keys in the form that edits take.
func keysOf(path record.Path) [][]byte {
	var keys [][]byte
	for _, key := range path.Keys() {
		keys = append(keys, []byte(key))
	}
	return keys
}

// locate returns the place that a write to the name goes to: where a read finds it, if one does.
func (n *name) locate(r *record.Record) place {
	if len(n.keys) > 1 && r.Kind(n.path) != record.Missing {
		parent, key := r.Parent(n.path)
		return place{in: parent, key: key}
	}
	return n.below(r, n.ownKeys)
}

// below returns the place of keys under the name's prefix.
func (n *name) below(r *record.Record, keys [][]byte) place {
	switch {
	case n.prefix.IsZero():
		return placeOf(r.Root(), keys)
	case r.Kind(n.prefix) == record.Map:
		return placeOf(r.Open(n.prefix), keys)
	}
	return placeOf(r.Root(), slices.Concat(n.keys[:len(n.keys)-len(n.ownKeys)], keys))
}

// place is a key in a map that may not exist yet: the one reached from an open map via other keys.
type place struct {
	in  *record.Object
	via [][]byte
	key []byte
}

func placeOf(in *record.Object, keys [][]byte) place {
	return place{in: in, via: keys[:len(keys)-1], key: keys[len(keys)-1]}
}

var errBlocked = errors.New("the destination lies below a field that is not a map")

// kind returns what is at the place, and false if something other than a map is on the way.
func (p place) kind() (kind record.Kind, reachable bool) {
	in := p.in
	for _, key := range p.via {
		if kind := in.Kind(key); kind != record.Map {
			return record.Missing, kind <= record.Nil
		}
		in = in.Child(key)
	}
	return in.Kind(p.key), true
}

// open creates the maps on the way and returns the last. If it is blocked it changes nothing and returns nil.
func (p place) open() *record.Object {
	in := p.in
	for _, key := range p.via {
		in = in.Child(key)
		if in == nil {
			return nil
		}
	}
	return in
}

func (p place) set(value record.Value) bool {
	in := p.open()
	if in != nil {
		in.Set(p.key, value)
	}
	return in != nil
}

// fitsBelow reports whether a record stays readable with that many maps around the value.
func fitsBelow(depth int, value record.Value) bool {
	room := max(record.MaxDepth-depth, 0)
	return len(value) <= room || value.NestsWithin(room) // each level takes a byte
}

// isMetadataKey reports whether routes and quotas would read a key of the body as Kubernetes metadata.
func isMetadataKey(key []byte) bool {
	rest, ok := bytes.CutPrefix(key, []byte("kubernetes"))
	if !ok {
		return false
	}
	rest = bytes.TrimPrefix(rest, []byte("_namespace"))
	return len(rest) == 0 || rest[0] == '.'
}
