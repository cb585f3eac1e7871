package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"
	"go.yaml.in/yaml/v3"
)

// Kind is the shape of a Node.
type Kind uint8

// The kinds of Node. A key that is absent and one that has no value are both Missing.
const (
	Missing Kind = iota
	Scalar
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"nothing", "a single value", "a list", "a map"}[k]
}

// Node is a place in the configuration, with what is written there. Findings are reported on it.
type Node struct {
	report  *Report
	origin  Origin
	setting string

	kind    Kind
	text    string // a scalar as it was typed, with variables filled in
	written string // the same before that, if it held any
	quoted  bool
	items   []Node
	entries []Entry
	// broken marks a node whose fault has been reported. Further findings on it are left out, since
	// they would only follow from that one.
	broken bool
}

// Entry is one key of a map, as it was typed, with its value.
type Entry struct {
	Key   string
	Value Node
}

// Scalar returns a node that holds text.
func (r *Report) Scalar(origin Origin, text string) Node {
	return Node{report: r, origin: origin, kind: Scalar, text: text}
}

// List returns a node that holds items.
func (r *Report) List(origin Origin, items ...Node) Node {
	return Node{report: r, origin: origin, kind: List, items: items}
}

// Map returns a node that holds entries.
func (r *Report) Map(origin Origin, entries ...Entry) Node {
	return Node{report: r, origin: origin, kind: Map, entries: entries}
}

// Kind returns the node's shape.
func (n Node) Kind() Kind { return n.kind }

// Origin returns where the node was written; for a missing one, where its parent was.
func (n Node) Origin() Origin { return n.origin }

// Report returns where the node's findings go, for reading a further file that a setting names.
func (n Node) Report() *Report { return n.report }

// Text returns a scalar as it was typed: 1.10 is "1.10".
func (n Node) Text() string { return n.text }

// Quoted reports whether a scalar was written in quotes or as a block, so that YAML takes it for text.
func (n Node) Quoted() bool { return n.quoted }

// Items returns a list's items.
func (n Node) Items() []Node {
	items := slices.Clone(n.items)
	for i := range items {
		items[i].setting = fmt.Sprintf("%s[%d]", n.setting, i)
	}
	return items
}

// Entries returns a map's entries, in the order written.
func (n Node) Entries() []Entry {
	entries := slices.Clone(n.entries)
	for i := range entries {
		entries[i].Value.setting = n.below(entries[i].Key)
	}
	return entries
}

func (n Node) below(key string) string {
	if n.setting == "" {
		return key
	}
	return n.setting + "." + key
}

// Key returns the node under a setting's key, in any spelling.
func (n Node) Key(key string) Node {
	child := Node{report: n.report, origin: n.origin, broken: n.broken}
	for i := range n.entries {
		if Fold(n.entries[i].Key) == Fold(key) {
			child = n.entries[i].Value
		}
	}
	child.setting = n.below(key)
	return child
}

// With returns the map with entry in place of any that has its key. Other shapes stay as they are.
func (n Node) With(entry Entry) Node {
	if n.kind == Map || n.kind == Missing && !n.broken {
		others := slices.DeleteFunc(slices.Clone(n.entries), func(e Entry) bool { return Fold(e.Key) == Fold(entry.Key) })
		n.kind, n.entries = Map, append(others, entry)
	}
	return n
}

// Has reports whether a setting was given, even if its value turned out to be wrong.
func (n Node) Has(key string) bool {
	child := n.Key(key)
	return child.kind != Missing || child.broken
}

// Index returns a list's item, or the node itself where a list was written as one value.
func (n Node) Index(i int) Node {
	if i >= len(n.items) {
		return n
	}
	item := n.items[i]
	item.setting = fmt.Sprintf("%s[%d]", n.setting, i)
	return item
}

// Errorf reports an error here. It must not be given a secret.
func (n Node) Errorf(format string, args ...any) { n.add(false, fmt.Sprintf(format, args...)) }

// Warnf reports something that loads but is unlikely to be meant.
func (n Node) Warnf(format string, args ...any) { n.add(true, fmt.Sprintf(format, args...)) }

func (n Node) add(warning bool, message string) {
	if n.broken {
		return
	}
	if n.written != "" && n.text != "" {
		// What comes from the environment may be a secret, whatever setting it landed in.
		message = strings.ReplaceAll(message, fmt.Sprintf("%q", n.text), fmt.Sprintf("%q", n.written))
	}
	n.report.Add(Finding{Origin: n.origin, Setting: n.setting, Message: message, Warning: warning})
}

// AppendMsgpack appends the node as record data, with the types that YAML gives its scalars.
func (n Node) AppendMsgpack(dst []byte) []byte {
	switch n.kind {
	case List:
		dst = msgp.AppendArrayHeader(dst, uint32(len(n.items)))
		for _, item := range n.items {
			dst = item.AppendMsgpack(dst)
		}
		return dst
	case Map:
		dst = msgp.AppendMapHeader(dst, uint32(len(n.entries)))
		for _, entry := range n.entries {
			dst = entry.Value.AppendMsgpack(msgp.AppendString(dst, entry.Key))
		}
		return dst
	case Scalar:
		var typed any
		if !n.quoted && n.written == "" && (&yaml.Node{Kind: yaml.ScalarNode, Value: n.text}).Decode(&typed) == nil {
			switch typed := typed.(type) {
			case bool:
				return msgp.AppendBool(dst, typed)
			case int:
				return msgp.AppendInt(dst, typed)
			case uint64:
				return msgp.AppendUint64(dst, typed)
			case float64:
				return msgp.AppendFloat64(dst, typed)
			}
		}
		return msgp.AppendString(dst, n.text)
	}
	return msgp.AppendNil(dst)
}
