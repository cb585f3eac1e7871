package convert

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"sluice/internal/config"
)

// unconvertedMark starts every comment on what is missing from the pipeline.
const unconvertedMark = "NOT CONVERTED"

// document puts the pipeline together.
func (c *converter) document() *yaml.Node {
	document := mapping()
	if c.throttle != nil {
		put(document, "throttle", c.throttle.settings)
	}
	c.putSteps(document, c.steps)
	c.routerKeys.putInto(document)
	c.putRoutes(document)
	if len(c.outputs) == 0 {
		c.standardOutput().settings.HeadComment = "No record comes here, but a pipeline needs an output."
	}
	outputs := sequence()
	for _, output := range c.outputs {
		outputs.Content = append(outputs.Content, output.settings)
	}
	return put(document, "outputs", outputs)
}

func (c *converter) putRoutes(document *yaml.Node) {
	if c.routesAreNeedless() {
		return
	}
	routes := sequence()
	defaultRoute := text("drop")
	allAreTaken := false
	for _, r := range c.routes {
		node := c.from(r.origin, mapping("name", r.name))
		if r.isDefault && len(c.routes) > 1 {
			defaultRoute = node
		} else {
			putFilled(node, "match", sequence(r.statements...))
			routes.Content = append(routes.Content, node)
			allAreTaken = allAreTaken || len(r.statements) == 0
		}
		if r.throttle != nil {
			put(node, "throttle", r.throttle.settings)
		}
		c.putSteps(node, r.steps)
		if r.tag != "" {
			put(node, "tag", text(r.tag))
		}
		put(node, "outputs", texts(r.outputs...))
	}
	putFilled(document, "routes", routes)
	if !allAreTaken {
		put(document, "default_route", defaultRoute)
	}
}

// routesAreNeedless reports whether every record goes to the outputs as it is.
func (c *converter) routesAreNeedless() bool {
	if len(c.routes) != 1 {
		return false
	}
	r := c.routes[0]
	return len(r.statements)+len(r.steps) == 0 && r.tag == "" && r.throttle == nil
}

// putSteps adds processors to a route or to the document. A filter that was left out is marked on the
// step after it, or else on the owner.
func (c *converter) putSteps(owner *yaml.Node, steps []step) {
	list := sequence()
	var marks []string
	for _, s := range steps {
		if s.incomplete {
			marks = append(marks, mark("filter", s.origin))
		}
		if s.settings == nil {
			continue
		}
		node := c.from(s.origin, mapping("type", s.kind))
		if s.condition != "" {
			put(node, "if", text(s.condition))
		}
		node.Content = append(node.Content, s.settings.Content...)
		node.HeadComment = strings.Join(marks, "\n")
		marks = nil
		list.Content = append(list.Content, node)
	}
	owner.HeadComment = strings.Join(marks, "\n")
	putFilled(owner, "processors", list)
}

func mark(what string, at config.Origin) string {
	return printable(fmt.Sprintf("%s, in whole or in part: the %s at %s", unconvertedMark, what, at))
}

// render writes the file: what was not converted, the sections for Fluent Bit, and then the pipeline.
func (c *converter) render(document *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	fmt.Fprintf(&out, "# Imported from %s.\n", printable(c.root.File))
	for _, finding := range c.findings {
		if !finding.Warning {
			fmt.Fprintf(&out, "# %s: %s\n", unconvertedMark, finding)
		}
	}
	if len(c.fluentBit) > 0 {
		out.WriteString("\n# Add this to Fluent Bit's configuration:\n")
	}
	for _, section := range c.fluentBit {
		out.WriteString("#\n")
		for line := range strings.SplitSeq(section, "\n") {
			fmt.Fprintf(&out, "# %s\n", printable(withVariables(line)))
		}
	}
	err := encode(&out, document, withVariables)
	return out.Bytes(), err
}

// encode writes each top-level key after a blank line.
func encode(out *bytes.Buffer, document *yaml.Node, spell func(string) string) error {
	for pair := range slices.Chunk(document.Content, 2) {
		out.WriteString("\n")
		value, _ := styled(pair[1], spell)
		key := text(pair[0].Value)
		key.HeadComment = value.HeadComment
		value.HeadComment = ""
		if value.Kind == yaml.MappingNode {
			value.Style = 0
		}
		encoder := yaml.NewEncoder(out)
		encoder.SetIndent(2)
		if err := encoder.Encode(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value}}); err != nil {
			return err
		}
		if err := encoder.Close(); err != nil {
			return err
		}
	}
	return nil
}
