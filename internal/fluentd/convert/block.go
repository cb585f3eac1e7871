package convert

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"sluice/internal/config"
	"sluice/internal/fluentd"
)

// block is a section that is being converted. It remembers what was asked for, so that close can report the rest.
type block struct {
	*fluentd.Section
	c        *converter
	parent   *block
	children []*block
	asked    map[string]bool // keys, and the names of sections in angle brackets
	// incomplete says that something in it, at any depth, was not converted.
	incomplete bool
}

func (c *converter) open(section *fluentd.Section) *block {
	return &block{Section: section, c: c, asked: map[string]bool{}}
}

// errorf reports a line of the block that is not converted.
func (b *block) errorf(at config.Origin, format string, args ...any) {
	b.c.errorf(at, format, args...)
	for ; b != nil; b = b.parent {
		b.incomplete = true
	}
}

// isRefused reports whether sluice refused what this section became in an earlier round.
func (b *block) isRefused() bool { return b.c.refused[b.Origin] != "" }

// reportRefusal also names the parameters whose refusal may have led to that of the section.
func (b *block) reportRefusal() {
	for _, param := range b.Params {
		if b.c.refused[param.Origin] != "" {
			b.get(param.Key)
		}
	}
	b.errorf(b.Origin, "sluice refuses this <%s>: %s", b.Name, b.c.refused[b.Origin])
}

func (b *block) has(key string) bool { return b.Param(key) != nil }

// get returns a parameter, or nil if it is missing or cannot be used. The latter is reported.
func (b *block) get(key string) *fluentd.Param {
	b.asked[key] = true
	param := b.Param(key)
	switch {
	case param == nil:
	case param.Ruby:
		b.errorf(param.Origin, "%s: embedded Ruby is never run; write the value, or ${NAME} for an environment variable", key)
	case !utf8.ValidString(param.Text):
		b.errorf(param.Origin, "%s: the value is not UTF-8", key)
	case b.c.refused[param.Origin] != "":
		b.errorf(param.Origin, "sluice refuses %s", b.c.refused[param.Origin])
	default:
		b.c.reportVariables(param.Origin, param.Value)
		return param
	}
	return nil
}

// require is get for a parameter that must be there.
func (b *block) require(key string) *fluentd.Param {
	if !b.has(key) {
		b.errorf(b.Origin, "<%s> has no %s", b.Name, key)
	}
	return b.get(key)
}

// text returns a parameter's text, or "".
func (b *block) text(key string) string {
	if param := b.get(key); param != nil {
		return param.Text
	}
	return ""
}

// flag returns a boolean that decides what is written, and so cannot come from a variable.
func (b *block) flag(key string, byDefault bool) bool {
	param := b.get(key)
	if param == nil {
		return byDefault
	}
	if fluentd.HasVariable(param.Text) {
		b.errorf(param.Origin, "%s cannot come from a variable, and is taken as %t", key, byDefault)
		return byDefault
	}
	return fluentd.Bool(param.Text)
}

func (b *block) list(key string) []string {
	param := b.get(key)
	if param == nil {
		return nil
	}
	items, ok := fluentd.List(param.Text)
	if !ok {
		b.errorf(param.Origin, "%s: expected a list of text", key)
	}
	return items
}

func (b *block) pairs(key string) config.Pairs {
	param := b.get(key)
	if param == nil {
		return nil
	}
	pairs, ok := fluentd.Pairs(param.Text)
	for _, pair := range pairs {
		ok = ok && !fluentd.HasVariable(pair.Key)
	}
	if !ok {
		b.errorf(param.Origin, "%s: expected key:value pairs, with no variable in a key", key)
		return nil
	}
	return pairs
}

// plugin returns the section's type, in either spelling, or "".
func (b *block) plugin() string {
	if b.has("@type") {
		return b.text("@type")
	}
	return b.text("type")
}

// id returns the name that the section has in Fluentd's log, or "".
func (b *block) id() string {
	for _, key := range []string{"@id", "id"} {
		b.asked[key] = true
		if param := b.Param(key); param != nil && !param.Ruby {
			return param.Text
		}
	}
	return ""
}

func (b *block) sections(name string) (found []*block) {
	b.asked["<"+name+">"] = true
	for _, section := range b.Sections {
		if section.Name == name {
			child := b.c.open(section)
			child.parent = b
			found = append(found, child)
		}
	}
	b.children = append(b.children, found...)
	return found
}

// noteKeys passes over those of the keys that are given, with a note.
func (b *block) noteKeys(advice string, keys ...string) {
	var given []string
	for _, key := range keys {
		if b.has(key) && !b.asked[key] {
			b.asked[key] = true
			given = append(given, key)
		}
	}
	if given != nil {
		b.c.notef(b.Param(given[0]).Origin, "%s: %s", strings.Join(given, ", "), advice)
	}
}

// skipRest keeps close from reporting anything, for a block that has been reported as a whole.
func (b *block) skipRest() {
	for _, param := range b.Params {
		b.asked[param.Key] = true
	}
	for _, section := range b.Sections {
		b.asked["<"+section.Name+">"] = true
	}
	for _, child := range b.children {
		child.skipRest()
	}
}

// close reports all that was not asked for.
func (b *block) close() {
	b.id()
	b.noteKeys("sluice follows Fluent Bit's Log_Level", "@log_level", "log_level")
	for _, param := range b.Params {
		if !b.asked[param.Key] {
			b.errorf(param.Origin, "%s has no counterpart", keyName(param.Key))
		}
	}
	for _, section := range b.Sections {
		if !b.asked["<"+section.Name+">"] {
			b.errorf(section.Origin, "<%s> has no counterpart here", section.Name)
		}
	}
	for _, child := range b.children {
		child.close()
	}
}

// keyName cuts a key where it stops looking like one, since password=secret is read as a key.
func keyName(key string) string {
	if at := strings.IndexAny(key, `=:"'`); at >= 0 {
		return key[:at+1] + "..."
	}
	return key
}

// copyAs gives a parameter's text to a setting, if it is there.
func (b *block) copyAs(to *yaml.Node, key, setting string) {
	if param := b.get(key); param != nil {
		put(to, setting, b.c.from(param.Origin, plain(param.Text)))
	}
}

func (b *block) copy(to *yaml.Node, keys ...string) {
	for _, key := range keys {
		b.copyAs(to, key, key)
	}
}

// copyOr also writes out Fluentd's default.
func (b *block) copyOr(to *yaml.Node, key, byDefault string) {
	b.copy(to, key)
	if valueOf(to, key) == nil {
		put(to, key, plain(byDefault))
	}
}

func (b *block) copyFlags(to *yaml.Node, keys ...string) {
	for _, key := range keys {
		param := b.get(key)
		if param == nil {
			continue
		}
		value := boolean(fluentd.Bool(param.Text))
		if fluentd.HasVariable(param.Text) {
			value = text(param.Text)
		}
		put(to, key, b.c.from(param.Origin, value))
	}
}

// from notes the line that a node was made from.
func (c *converter) from(at config.Origin, node *yaml.Node) *yaml.Node {
	c.origins[node] = at
	return node
}
