package convert

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"sluice/internal/fluentd"
)

// text is a string, whatever it looks like.
func text(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

var numberOrBoolean = regexp.MustCompile(`^(?:0|[1-9]\d*|true|false)$`)

// plain is the value of a setting, where a number needs no quotes.
func plain(value string) *yaml.Node {
	if numberOrBoolean.MatchString(value) {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value}
	}
	return text(value)
}

func boolean(value bool) *yaml.Node { return plain(strconv.FormatBool(value)) }

func null() *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"} }

func sequence(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Content: items}
}

func texts(values ...string) *yaml.Node {
	list := sequence()
	for _, value := range values {
		list.Content = append(list.Content, text(value))
	}
	return list
}

// commaList is texts for a list in which a variable may stand for several items.
func commaList(values []string) *yaml.Node {
	if slices.ContainsFunc(values, fluentd.HasVariable) {
		return text(strings.Join(values, ","))
	}
	return texts(values...)
}

// mapping makes a map of keys and their text.
func mapping(keysAndValues ...string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for pair := range slices.Chunk(keysAndValues, 2) {
		put(node, pair[0], plain(pair[1]))
	}
	return node
}

// put adds a key to a map, and returns the map.
func put(to *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	to.Content = append(to.Content, text(key), value)
	return to
}

// putFilled is put, but leaves out an empty list or map.
func putFilled(to *yaml.Node, key string, value *yaml.Node) {
	if len(value.Content) > 0 || value.Kind == yaml.ScalarNode {
		put(to, key, value)
	}
}

// valueOf returns a key's value, or nil if node is no map with that key.
func valueOf(node *yaml.Node, key string) *yaml.Node {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}

// withVariables writes variables as a pipeline file does.
func withVariables(value string) string {
	return fluentd.ReplaceVariables(value, func(name string) string { return "${" + name + "}" })
}

var variableLookalike = regexp.MustCompile(`\$\{[A-Za-z_]\w*\}`)

// escapeLookalikes keeps text such as ${name} from being read as a variable.
func escapeLookalikes(value string) string {
	return variableLookalike.ReplaceAllStringFunc(value, func(found string) string {
		if found == "${tag}" {
			return found
		}
		return "$" + found
	})
}

// lineWidth is the most that a list or map may take up if it is written on one line.
const lineWidth = 100

// styled returns a copy for printing, and about how wide it would be on one line. Lists of maps, and what is
// long or has a comment, get a line for each entry.
func styled(node *yaml.Node, spell func(string) string) (*yaml.Node, int) {
	result := *node
	result.Content = nil
	width := len(node.Value) + 2
	if node.Kind == yaml.ScalarNode {
		result.Value = spell(escapeLookalikes(node.Value))
		if strings.ContainsAny(result.Value, "\n\t") {
			result.Style = yaml.DoubleQuotedStyle
		}
		return &result, width
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			result.Content = append(result.Content, child)
			width += len(child.Value) + 2
			continue
		}
		styledChild, childWidth := styled(child, spell)
		result.Content = append(result.Content, styledChild)
		width += childWidth
		if child.HeadComment != "" || node.Kind == yaml.SequenceNode && child.Kind == yaml.MappingNode {
			width += lineWidth
		}
	}
	result.Style = 0
	if width <= lineWidth {
		result.Style = yaml.FlowStyle
	}
	return &result, width
}
