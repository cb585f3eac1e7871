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
	if err := encode(&file, withoutMissingFiles(document), standIn); err != nil {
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

// standIn gives each variable a value that is a name, a number, a size and a boolean.
func standIn(value string) string {
	return fluentd.ReplaceVariables(value, func(string) string { return "1" })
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

// withoutMissingFiles returns a copy without certificates, and without a throttle whose file is not here.
func withoutMissingFiles(node *yaml.Node) *yaml.Node {
	result := *node
	result.Content = nil
	if node.Kind != yaml.MappingNode {
		for _, item := range node.Content {
			result.Content = append(result.Content, withoutMissingFiles(item))
		}
		return &result
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0].Value, pair[1]
		isCertificate := slices.Contains([]string{"ssl_ca_cert", "ssl_cert", "ssl_key", "ssl_key_pass_phrase"}, key)
		path := valueOf(value, "path")
		if isCertificate || key == "throttle" && path != nil && !exists(path.Value) {
			continue
		}
		put(&result, key, withoutMissingFiles(value))
	}
	return &result
}
