package convert

import (
	"bytes"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"sluice/internal/config"
	"sluice/internal/fluentd"
	"sluice/internal/pipeline"
	"sluice/internal/telemetry"
)

// verify loads the document as check would, and returns each error at the line of Fluentd's that caused it.
// The agent's files and variables need not be on this machine, so they are not held against it.
func (c *converter) verify(document *yaml.Node) ([]config.Finding, error) {
	var file bytes.Buffer
	if err := encode(&file, selfContained(document), standIns{}.fill); err != nil {
		return nil, err
	}
	if file.Len() > config.MaxFileSize {
		return nil, tooLarge(c.root.File)
	}
	const name = "the pipeline"
	var report config.Report
	quiet := func(id string) *slog.Logger { return telemetry.NewLog(io.Discard, id, slog.LevelError) }
	pipeline.Load(report.FileText(name, file.Bytes()), pipeline.Options{DefaultID: "import", Log: quiet}).Close()
	var refusals []config.Finding
	for _, finding := range report.Findings() {
		if finding.Warning {
			continue
		}
		if finding.File != name {
			c.errorf(finding.Origin, "%s: %s", finding.Setting, finding.Message)
			continue
		}
		origin, node := c.locate(document, finding.Setting)
		if !fluentd.HasVariable(node.Value) {
			key, _, _ := strings.Cut(finding.Setting[strings.LastIndex(finding.Setting, ".")+1:], "[")
			refusals = append(refusals, config.Finding{Origin: origin, Message: key + ": " + finding.Message})
		}
	}
	return refusals, nil
}

// standIns gives each variable a number of its own, which also passes for a name, a size and a duration.
type standIns map[string]int

func (s standIns) fill(value string) string {
	return fluentd.ReplaceVariables(value, func(name string) string {
		if s[name] == 0 {
			s[name] = len(s) + 1
		}
		return strconv.Itoa(s[name])
	})
}

// locate finds a setting such as routes[0].match, and the line of the nearest node that has one.
func (c *converter) locate(document *yaml.Node, setting string) (config.Origin, *yaml.Node) {
	origin := c.root.Origin
	node := document
	for _, part := range strings.FieldsFunc(setting, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		var child *yaml.Node
		index, err := strconv.Atoi(part)
		if node.Kind == yaml.MappingNode {
			child = valueOf(node, part)
		} else if err == nil && index >= 0 && index < len(node.Content) {
			child = node.Content[index]
		}
		if child == nil {
			break
		}
		node = child
		if at, known := c.origins[node]; known {
			origin = at
		}
	}
	return origin, node
}

// selfContained returns a copy without the settings that need a file or a whole address from elsewhere.
func selfContained(node *yaml.Node) *yaml.Node {
	result := *node
	result.Content = nil
	if node.Kind != yaml.MappingNode {
		for _, item := range node.Content {
			result.Content = append(result.Content, selfContained(item))
		}
		return &result
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0].Value, pair[1]
		path := valueOf(value, "path")
		switch {
		case slices.Contains([]string{"ssl_ca_cert", "ssl_cert", "ssl_key", "ssl_key_pass_phrase"}, key):
		case key == "auth_mech" && valueOf(node, "ssl_cert") != nil:
		case key == "throttle" && path != nil && !exists(path.Value):
		case key == "connection_string" && fluentd.HasVariable(value.Value):
			put(&result, key, text("mongodb://"+unknownHost+"/logs"))
		default:
			put(&result, key, selfContained(value))
		}
	}
	return &result
}
