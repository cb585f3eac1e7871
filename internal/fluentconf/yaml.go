package fluentconf

import (
	"iter"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"sluice/internal/config"
)

// readYAML does not use config's tree, since Fluent Bit's filters repeat keys on purpose.
func (f *File) readYAML(path string, text []byte) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil || len(document.Content) == 0 {
		f.report.FileText(path, text) // for its account of the syntax error
		return
	}
	for key, value := range pairs(document.Content[0]) {
		switch strings.ToLower(key.Value) {
		case "env":
			for name, content := range pairs(value) {
				f.variables[name.Value] = content.Value
			}
		case "includes":
			for _, item := range value.Content {
				f.include(item.Value, config.Origin{File: path, Line: item.Line}, filepath.Dir(path), f.mainDir)
			}
		case "service":
			f.addYAMLSection(path, "service", value)
		case "pipeline":
			for kinds, list := range pairs(value) {
				for _, item := range list.Content {
					f.addYAMLSection(path, strings.TrimSuffix(strings.ToLower(kinds.Value), "s"), item)
				}
			}
		}
	}
}

func pairs(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
			if !yield(node.Content[i], node.Content[i+1]) {
				return
			}
		}
	}
}

func (f *File) addYAMLSection(path, kind string, node *yaml.Node) {
	section := Section{Kind: kind, Origin: config.Origin{File: path, Line: node.Line}}
	for name, value := range pairs(node) {
		values := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode { // which Fluent Bit turns into a repeated key
			values = value.Content
		}
		for _, item := range values {
			key := Key{Name: snakeCase(name.Value), Value: item.Value, Nested: item.Kind != yaml.ScalarNode, Origin: config.Origin{File: path, Line: name.Line}}
			if item.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
				key.Origin.Line++
			}
			section.Keys = append(section.Keys, key)
		}
	}
	f.Sections = append(f.Sections, section)
}

func snakeCase(name string) string {
	if regexp.MustCompile(`^[a-z][^_]*$`).MatchString(name) {
		name = regexp.MustCompile(`[A-Z]`).ReplaceAllString(name, "_$0")
	}
	return strings.ToLower(name)
}
