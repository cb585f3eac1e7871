package config

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxAliasedNodes = 200_000
	maxAliasedBytes = 4 * MaxFileSize
	maxNesting      = 100
)

// FileText is File for content that has been read already.
func (r *Report) FileText(path string, text []byte) Node {
	c := converter{report: r, start: Origin{File: path, Line: 1, Dir: filepath.Dir(path)}}
	return c.parse(text)
}

// SyntaxError reports an error of the YAML library in the file at path, with its line and advice.
func (r *Report) SyntaxError(path string, err error) {
	c := converter{report: r, start: Origin{File: path, Line: 1}}
	c.syntaxError(err)
}

// YAML reads text that starts at origin. Variables are filled in here too, because Fluent Bit
// leaves those of a key's value alone once it has passed a closing brace.
func (r *Report) YAML(origin Origin, text string) Node {
	c := converter{report: r, start: origin}
	if strings.Contains(strings.TrimSpace(text), "\n") {
		c.start.Line = max(c.start.Line, 1)
	}
	return c.parse([]byte(text))
}

// converter turns one YAML document into nodes.
type converter struct {
	report   *Report
	start    Origin
	variable *regexp.Regexp // compiled on first use
	// pattern is set while the `with` beside a `pattern` is read. There ${name} is one of the
	// pattern's groups, if it has one of that name, and no variable.
	pattern string

	openAliases, aliasedNodes, aliasedBytes int
	tooLarge                                bool
}

func (c *converter) at(line int) Node {
	origin := c.start
	if origin.Line > 0 {
		origin.Line += max(line, 1) - 1
	}
	return Node{report: c.report, origin: origin}
}

func fail(n Node, format string, args ...any) Node {
	n.Errorf(format, args...)
	return Node{report: n.report, origin: n.origin, setting: n.setting, broken: true}
}

func (c *converter) parse(text []byte) Node {
	root := c.at(1)
	if len(text) > MaxFileSize {
		return fail(root, "larger than the limit of %d MiB", MaxFileSize>>20)
	}
	if line, message := FindPasteMistake(text); line > 0 {
		return fail(c.at(line), "%s", message)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return root
		}
		if err != nil {
			return c.syntaxError(err)
		}
		content := c.convert(document.Content[0], 0)
		switch {
		case c.tooLarge:
			return fail(c.at(1), "nests too deeply, or its aliases expand too far")
		case content.kind == Missing && !content.broken:
		case root.kind != Missing:
			return fail(content, "a second YAML document starts here; join the two and remove the ---")
		default:
			root = content
		}
	}
}

func (c *converter) syntaxError(err error) Node {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if match := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		message = match[2]
	}
	switch {
	case strings.Contains(message, "unknown anchor"): // the library would quote what may be a password
		message = "a value starts with * but names no anchor; put it in quotes"
	case strings.Contains(message, "cannot start any token"):
		message += "; indent with spaces, not tabs, and quote a value that starts with % or @"
	case strings.Contains(message, "expected ',' or"):
		message += "; inside [] and {}, quote a value that holds any of [ ] { } , such as \"${NAME}\""
	}
	return fail(c.at(line), "not valid YAML: %s", message)
}

func (c *converter) convert(y *yaml.Node, depth int) Node {
	n := c.at(y.Line)
	if c.openAliases > 0 {
		c.aliasedNodes++
		c.aliasedBytes += len(y.Value)
	}
	if c.aliasedNodes > maxAliasedNodes || c.aliasedBytes > maxAliasedBytes || depth > maxNesting {
		c.tooLarge = true
	}
	if c.tooLarge {
		return n
	}
	switch y.Kind {
	case yaml.AliasNode:
		c.openAliases++
		defer func() { c.openAliases-- }()
		return c.convert(y.Alias, depth+1)
	case yaml.SequenceNode:
		n.kind = List
		for _, item := range y.Content {
			n.items = append(n.items, c.convert(item, depth+1))
		}
	case yaml.MappingNode:
		n.kind, n.entries = Map, c.entries(y, depth+1)
	case yaml.ScalarNode:
		if y.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(y.Tag, "!!") {
			return fail(n, "a value that starts with ! must be in quotes")
		}
		if y.Tag == "!!null" {
			n.text = y.Value // a label may well be the word null
			return n
		}
		n.kind, n.text, n.quoted = Scalar, y.Value, y.Tag == "!!str" && y.Style != 0
		return c.fillVariables(n)
	}
	return n
}

func (c *converter) entries(y *yaml.Node, depth int) []Entry {
	var entries, merged []Entry
	lines := map[string]int{}
	for i := 0; i < len(y.Content); i += 2 {
		key := y.Content[i]
		c.pattern = ""
		if Fold(key.Value) == "with" {
			c.pattern = patternOf(y)
		}
		value := c.convert(y.Content[i+1], depth)
		c.pattern = ""
		value.origin = c.at(key.Line).origin
		if key.Tag == "!!merge" {
			for _, source := range append([]Node{value}, value.items...) {
				merged = append(merged, source.entries...)
			}
			continue
		}
		if key.Kind != yaml.ScalarNode {
			value.Errorf("a key must be text; quote a value that starts with {")
		} else if first, repeated := lines[key.Value]; repeated {
			value.Errorf("%q is given twice, first at %s", key.Value, c.at(first).origin)
		} else {
			lines[key.Value] = key.Line
			entries = append(entries, Entry{key.Value, value})
		}
	}
	for _, entry := range merged {
		if _, overridden := lines[entry.Key]; !overridden {
			lines[entry.Key] = 0
			entries = append(entries, entry)
		}
	}
	return entries
}

// patternOf returns the text under a map's pattern key, or "".
func patternOf(y *yaml.Node) string {
	for i := 0; i < len(y.Content); i += 2 {
		if Fold(y.Content[i].Value) == "pattern" {
			return cmp.Or(y.Content[i+1].Alias, y.Content[i+1]).Value
		}
	}
	return ""
}

func (c *converter) fillVariables(n Node) Node {
	if !strings.Contains(n.text, "${") {
		return n
	}
	if c.variable == nil {
		c.variable = regexp.MustCompile(`\$?\$\{[A-Za-z_][A-Za-z0-9_]*\}`)
	}
	unset := false
	filled := c.variable.ReplaceAllStringFunc(n.text, func(reference string) string {
		if strings.HasPrefix(reference, "$$") {
			return reference[1:]
		}
		name := reference[2 : len(reference)-1]
		if name == "tag" || name == "field" || strings.Contains(c.pattern, "<"+name+">") {
			return reference
		}
		value, ok := os.LookupEnv(name)
		if !ok {
			n.Errorf("the environment variable %s is not set%s", name, FieldHint(name))
			unset = true
		}
		return value
	})
	if unset {
		return Node{report: n.report, origin: n.origin, broken: true}
	}
	if filled != n.text {
		n.written, n.text = n.text, filled
	}
	return n
}

// FieldHint returns the end of a message about the unset variable name. Fluentd writes a record's
// field as ${name}, and fields, unlike variables, are seldom in capitals.
func FieldHint(name string) string {
	if name == strings.ToUpper(name) {
		return ""
	}
	return "; for a record's field, write $" + name
}
