package convert

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"

	"sluice/internal/config"
	"sluice/internal/fluentd"
)

// route is a way that ends at outputs.
type route struct {
	origin     config.Origin
	name       string
	statements []*yaml.Node
	isDefault  bool // it takes just the records that no other route does
	throttle   *throttle
	steps      []step
	tag        string // a template
	outputs    []string
}

var templateQuoter = strings.NewReplacer("$", "$$", "%", "%%")

// addRoute ends a flow at outputs. tagPrefix goes before the tag that its records have by now.
func (c *converter) addRoute(at config.Origin, f flow, tagPrefix, name string, outputs []string) {
	r := &route{
		origin: at, name: c.routeNames.take(cmp.Or(f.name, name)), isDefault: f.isLast && !c.irregular,
		throttle: f.throttle, steps: f.steps, tag: templateQuoter.Replace(f.tag), outputs: outputs,
	}
	if tagPrefix != "" {
		r.tag = tagPrefix + cmp.Or(r.tag, "$TAG")
	}
	if !r.isDefault {
		r.statements = append(c.exclusions(f), c.inclusions(f)...)
	}
	c.work += itemWork * (1 + len(r.statements) + len(r.steps))
	c.routes = append(c.routes, r)
}

// exclusions returns the negated statements that keep out what earlier matches and other routes took.
func (c *converter) exclusions(f flow) (statements []*yaml.Node) {
	var tags []string
	for _, pattern := range f.except {
		c.work += itemWork / 5
		if entries, exact := tagsSelector(pattern); exact {
			tags = append(tags, entries...)
		} else {
			statements = append(statements, withTags(mapping(), []fluentd.Pattern{pattern}, nil))
		}
	}
	if tags != nil {
		statements = append(statements, put(mapping(), "tags", texts(tags...)))
	}
	for _, other := range f.rejected {
		if other.hasNegation() {
			statements = append(statements, mapping("if", other.condition()))
			continue
		}
		for _, s := range other {
			statements = append(statements, c.selectors(s))
		}
	}
	for _, statement := range statements {
		put(statement, "negate", boolean(true))
	}
	return statements
}

// inclusions returns the statements of the flow's first label_router route, each narrowed by the flow's tags
// and by any further such routes.
func (c *converter) inclusions(f flow) (statements []*yaml.Node) {
	if len(f.selected) == 0 && len(f.within) == 0 {
		return nil
	}
	if len(f.selected) == 0 {
		return []*yaml.Node{withTags(mapping(), f.within, nil)}
	}
	var conditions []string
	for _, inner := range f.selected[1:] {
		conditions = append(conditions, inner.condition())
	}
	for _, s := range f.selected[0] {
		if s.negate {
			statements = append(statements, put(c.selectors(s), "negate", boolean(true)))
		} else {
			statements = append(statements, withTags(c.selectors(s), f.within, conditions))
		}
	}
	return statements
}

// withTags narrows a statement to the tags that fit all patterns, and to records that meet the conditions.
func withTags(statement *yaml.Node, patterns []fluentd.Pattern, conditions []string) *yaml.Node {
	for i, pattern := range patterns {
		entries, exact := tagsSelector(pattern)
		if i == 0 {
			putFilled(statement, "tags", texts(entries...))
		}
		if i > 0 || !exact {
			conditions = extended(conditions, tagCondition(pattern))
		}
	}
	if len(conditions) > 0 {
		put(statement, "if", text(allOf(conditions...)))
	}
	return statement
}
