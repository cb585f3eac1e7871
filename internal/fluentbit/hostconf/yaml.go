package hostconf

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"iter"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"sluice/internal/config"
)

// topLevelKeys are the keys of a YAML document that Fluent Bit 5.1.1 knows.
var topLevelKeys = []string{
	"service", "pipeline", "includes", "env", "plugins", "customs", "parsers", "multiline_parsers",
	"stream_processor", "upstream_servers", "extensions",
}

// yamlReader reads one YAML file. It does not use config's tree, since Fluent Bit's filters repeat
// keys on purpose.
type yamlReader struct {
	*File
	path string
}

func yamlDocuments(text []byte) (documents []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}
		documents = append(documents, document.Content[0])
	}
}

func (f *File) readYAML(path string, text []byte) {
	if line, message := config.FindPasteMistake(text); line > 0 {
		f.errorf(config.Origin{File: path, Line: line}, "%s", message)
		return
	}
	documents, err := yamlDocuments(text)
	if err != nil {
		f.report.SyntaxError(path, err)
		return
	}
	r := yamlReader{f, path}
	for _, document := range documents {
		if document.Kind == yaml.ScalarNode && document.Value == "" {
			// The library places an empty document on the line after its ---.
			f.hostWillFail(config.Origin{File: path, Line: max(document.Line-1, 1)}, "Fluent Bit will not start: nothing follows this ---; remove it")
			continue
		}
		if r.hasAlias(document) {
			continue
		}
		for key, value := range r.entries(document, "the file") {
			r.readTopLevel(key, value)
		}
	}
}

func (r yamlReader) at(node *yaml.Node) config.Origin {
	return config.Origin{File: r.path, Line: node.Line}
}

// hasAlias reports the first alias below node, if there is one.
func (r yamlReader) hasAlias(node *yaml.Node) bool {
	if node.Kind == yaml.AliasNode {
		r.errorf(r.at(node), "Fluent Bit does not take YAML aliases; write the value out, or use a variable under env")
		return true
	}
	return slices.ContainsFunc(node.Content, r.hasAlias)
}

// expect reports a node, called what, that is not of the kind that Fluent Bit wants.
func (r yamlReader) expect(node *yaml.Node, kind yaml.Kind, what string) bool {
	if node.Kind == kind {
		return true
	}
	names := map[yaml.Kind]string{yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "a map"}
	found := names[node.Kind]
	if node.Tag == "!!null" {
		found = "nothing"
	}
	r.errorf(r.at(node), "Fluent Bit needs %s to be %s, and it is %s", what, names[kind], found)
	return false
}

// entries yields the keys and values of what must be a map.
func (r yamlReader) entries(node *yaml.Node, what string) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if !r.expect(node, yaml.MappingNode, what) {
			return
		}
		for pair := range slices.Chunk(node.Content, 2) {
			if r.expect(pair[0], yaml.ScalarNode, "a key") && !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

// items returns the items of what must be a list, leaving out those that are not of the given kind.
func (r yamlReader) items(node *yaml.Node, kind yaml.Kind, what string) (items []*yaml.Node) {
	if !r.expect(node, yaml.SequenceNode, what) {
		return nil
	}
	for _, item := range node.Content {
		if r.expect(item, kind, "each item of "+what) {
			items = append(items, item)
		}
	}
	return items
}

func (r yamlReader) readTopLevel(key, value *yaml.Node) {
	name := strings.ToLower(key.Value)
	switch name {
	case "service":
		if len(r.SectionsOf("service")) > 0 {
			r.hostWillFail(r.at(key), "Fluent Bit will not start: service is given twice, counting included files")
		}
		r.addSection("service", value)
	case "pipeline":
		r.readPipeline(value)
	case "includes":
		for _, item := range r.items(value, yaml.ScalarNode, name) {
			r.include(r.at(item), filepath.Dir(r.path), item.Value, false)
		}
	case "env":
		r.readEnv(value)
	case "plugins":
		r.items(value, yaml.ScalarNode, name)
	case "customs":
		r.addSections("custom", value)
	case "parsers", "multiline_parsers", "stream_processor", "upstream_servers":
		r.items(value, yaml.MappingNode, name)
	case "extensions":
		r.expect(value, yaml.MappingNode, name)
	default:
		// Fluent Bit passes over a map of single values, and refuses all else.
		isNested := func(node *yaml.Node) bool { return node.Kind != yaml.ScalarNode }
		ignored := value.Kind == yaml.MappingNode && !slices.ContainsFunc(value.Content, isNested)
		r.report.Add(config.Finding{Origin: r.at(key), Message: unknown("key", key.Value, topLevelKeys), Warning: ignored})
	}
}

func (r yamlReader) readPipeline(node *yaml.Node) {
	valid := []string{"inputs", "filters", "outputs"}
	for key, list := range r.entries(node, "pipeline") {
		name := strings.ToLower(key.Value)
		if slices.Contains(valid, name) {
			r.addSections(strings.TrimSuffix(name, "s"), list)
		} else {
			r.errorf(r.at(key), "pipeline: %s", unknown("key", key.Value, valid))
		}
	}
}

// readEnv takes a map of variables, or a list of maps that each have a name and a value or uri.
func (r yamlReader) readEnv(node *yaml.Node) {
	if node.Kind != yaml.SequenceNode {
		for name, value := range r.entries(node, "env") {
			r.expect(value, yaml.ScalarNode, "a variable")
			r.setVariable(r.at(name), name.Value, value.Value)
		}
		return
	}
	for _, item := range r.items(node, yaml.MappingNode, "env") {
		var name, text, uri string
		for key, value := range r.entries(item, "a variable") {
			r.expect(value, yaml.ScalarNode, "a variable")
			switch strings.ToLower(key.Value) {
			case "name":
				name = value.Value
			case "value":
				text = value.Value
			case "uri":
				uri = value.Value
			case "refresh_interval":
			default:
				if name == "" {
					name, text = key.Value, value.Value
				}
			}
		}
		r.setVariable(r.at(item), name, cmp.Or(uri, text))
	}
}

func (r yamlReader) addSections(kind string, list *yaml.Node) {
	for _, item := range r.items(list, yaml.MappingNode, kind+"s") {
		r.addSection(kind, item)
	}
}

func (r yamlReader) addSection(kind string, node *yaml.Node) {
	section := Section{Kind: kind, Origin: r.at(node)}
	for name, value := range r.entries(node, kind) {
		key := Key{Name: snakeCase(name.Value), Origin: r.at(name)}
		if value.Kind != yaml.ScalarNode && r.readOwnBlock(kind, name.Value, value) {
			key.Nested = true
			section.Keys = append(section.Keys, key)
			continue
		}
		values := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode && len(value.Content) > 0 && kind != "service" {
			values = value.Content // Fluent Bit makes a repeated key of a list.
		}
		for _, item := range values {
			if item.Kind != yaml.ScalarNode {
				r.errorf(key.Origin, "%s: Fluent Bit takes only text here; put the value in quotes, or sluice's pipeline in a config: | block", key.Name)
				break
			}
			key.Value, key.Origin = strings.Trim(item.Value, whiteSpace), r.at(name)
			if key.Value == "" && item.Value != "" && kind != "service" {
				r.hostWillFail(key.Origin, "Fluent Bit will not start: the value of "+key.Name+" is only white space")
			}
			if item.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
				leading := item.Value[:len(item.Value)-len(strings.TrimLeft(item.Value, whiteSpace))]
				key.Origin.Line += 1 + strings.Count(leading, "\n")
			}
			section.Keys = append(section.Keys, key)
		}
	}
	r.Sections = append(r.Sections, section)
}

// readOwnBlock checks a nested value that Fluent Bit reads itself. It returns false for any other.
func (r yamlReader) readOwnBlock(kind, name string, value *yaml.Node) bool {
	switch {
	case name == "telemetry":
		return kind == "service" || kind == "input"
	case name == "routes":
		return kind != "service"
	case name != "processors" || kind == "service" || value.Kind != yaml.MappingNode:
		return false
	}
	valid := []string{"logs", "metrics", "traces"}
	for key, list := range r.entries(value, name) {
		if slices.Contains(valid, strings.ToLower(key.Value)) {
			r.items(list, yaml.MappingNode, key.Value)
		} else {
			r.errorf(r.at(key), "Fluent Bit's own processors: %s", unknown("key", key.Value, valid))
		}
	}
	return true
}

var camelCase, capital = regexp.MustCompile(`^[a-z][^_]*$`), regexp.MustCompile(`[A-Z]`)

// snakeCase translates a key as Fluent Bit does, and puts it in lower case.
func snakeCase(name string) string {
	if camelCase.MatchString(name) {
		name = capital.ReplaceAllString(name, "_$0")
	}
	return strings.ToLower(strings.Trim(name, whiteSpace))
}
