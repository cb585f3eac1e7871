package record

import (
	"fmt"
	"slices"
	"strings"
)

// Path names a field at any depth, the tag, or a part of the tag. The zero Path names nothing.
// ParsePath lists the spellings.
type Path struct {
	// steps of a path to the tag hold its spelling as their only key, for messages and comparisons.
	steps   []step
	kind    pathKind
	tagPart int16 // only for toTagPart
}

// pathKind says where a look-up goes. The last three are fields for which Source has a stand-in.
type pathKind uint8

const (
	toField pathKind = iota
	toTag
	toTagPart
	toNamespaceName
	toPodName
	toContainerName
)

// step is one level of a path. Its first key is its own; in a dotted path, keys[n] is that key
// joined with the n after it, for records whose keys contain dots.
type step struct {
	keys [][]byte
}

// KeyPath returns the path of exactly these keys, whatever characters they hold.
func KeyPath(keys ...string) Path {
	return fieldPath(exactSteps(keys...))
}

// DottedPath returns the path of these keys. As in a.b.c, it also finds neighbours among them that a
// record has joined into one key.
func DottedPath(keys ...string) Path {
	return fieldPath(dottedSteps(keys))
}

func exactSteps(keys ...string) []step {
	var steps []step
	for _, key := range keys {
		steps = append(steps, step{keys: [][]byte{[]byte(key)}})
	}
	return steps
}

// dottedSteps returns steps that also find neighbouring names joined into one key.
func dottedSteps(names []string) []step {
	steps := make([]step, len(names))
	for i := range names {
		for end := i + 1; end <= len(names); end++ {
			steps[i].keys = append(steps[i].keys, []byte(strings.Join(names[i:end], ".")))
		}
	}
	return steps
}

func fieldPath(steps []step) Path {
	path := Path{steps: steps}
	if len(steps) != 2 || string(steps[0].keys[0]) != "kubernetes" {
		return path
	}
	switch string(steps[1].keys[0]) {
	case "namespace_name":
		path.kind = toNamespaceName
	case "pod_name":
		path.kind = toPodName
	case "container_name":
		path.kind = toContainerName
	}
	return path
}

// UnmarshalText makes a Path usable as a setting.
func (p *Path) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePath(string(text))
	return err
}

// IsZero reports whether the path names nothing.
func (p Path) IsZero() bool { return len(p.steps) == 0 }

// IsTag reports whether the path names the tag or a part of it, and so no field.
func (p Path) IsTag() bool { return p.kind == toTag || p.kind == toTagPart }

// IsContainerName reports whether the path names the namespace, pod or container in the Kubernetes
// metadata. A record that lacks such a field is looked up in its Source.
func (p Path) IsContainerName() bool { return p.kind >= toNamespaceName }

// InMetadata reports whether the path leads to or into one of the two maps of Kubernetes metadata.
func (p Path) InMetadata() bool { return !p.IsZero() && isMetadata(p.Keys()) }

// CheckWritable returns the error for a setting that would write, convert or remove the tag.
func (p Path) CheckWritable() error {
	if p.IsTag() {
		return fmt.Errorf("%s is the tag, which can only be read here; a route's tag changes it, and $['TAG'] is a field of that name", p)
	}
	return nil
}

// Join returns the path to inner from the map at p, which may be zero. The result is meant for edits,
// so it finds only what the body really holds, and no name from the Source. The tag lies in no map:
// if inner names it, so does the result.
func (p Path) Join(inner Path) Path {
	if inner.IsTag() {
		return inner
	}
	return Path{steps: slices.Concat(p.steps, inner.steps)}
}

// Keys returns the path's keys, one for each level.
func (p Path) Keys() []string {
	keys := make([]string, len(p.steps))
	for i, s := range p.steps {
		keys[i] = string(s.keys[0])
	}
	return keys
}

// String returns the keys with dots between them, for messages.
func (p Path) String() string { return strings.Join(p.Keys(), ".") }
