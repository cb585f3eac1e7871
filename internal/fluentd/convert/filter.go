package convert

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"

	"sluice/internal/config"
	"sluice/internal/fluentd"
)

// step is a processor, or without settings, the place of a filter that was left out.
type step struct {
	origin     config.Origin
	kind       string
	condition  string
	settings   *yaml.Node
	incomplete bool

	// writes has the top-level keys that it may change or remove, or anyKey.
	writes []string
	// addsUnknownKeys says that it takes keys from a record's text, though never Kubernetes metadata.
	addsUnknownKeys bool
}

const anyKey = "*"

// filterAdvice says what takes the place of common filters that are not converted.
var filterAdvice = map[string]string{
	"concat":         "; Fluent Bit's multiline filter, or the pipeline's kubernetes.multiline, joins lines",
	"prometheus":     "; " + metricsAdvice,
	"throttle":       "; see the pipeline's throttle",
	"geoip":          "; see the geoip2 processor",
	"dedot":          "; see the mongo output's replace_dot_in_key_with, or Replace_Dots of Fluent Bit's es output",
	"tag_normaliser": "; see a route's tag",
}

// stepsOf returns a filter's steps, for records that have been given tag, or "". If its pattern fits only
// some of the records, each step asks for the tag.
func (c *converter) stepsOf(r *rule, tag string, fits coverage) []step {
	r.reached = true
	if r.stepsByTag == nil {
		r.stepsByTag = map[string][]step{}
	}
	if _, known := r.stepsByTag[tag]; !known {
		r.stepsByTag[tag] = c.convertFilter(c.open(r.Section), tag)
		if r.plugin() == metadataFilter {
			c.checkMetadataSurvives(r, tag)
		}
	}
	steps := slices.Clone(r.stepsByTag[tag])
	c.work += len(steps)
	if fits == some {
		for i := range steps {
			steps[i].condition = allOf(tagCondition(r.pattern), steps[i].condition)
		}
	}
	return steps
}

func (c *converter) convertFilter(b *block, tag string) []step {
	var steps []step
	switch plugin := b.plugin(); {
	case b.isRefused():
		b.reportRefusal()
		b.skipRest()
	case plugin == "grep":
		steps = grep(b)
	case plugin == metadataFilter:
		kubernetesMetadata(b)
	case plugin == "parser":
		steps = parserFilter(b)
	case plugin == "record_transformer":
		steps = recordTransformer(b, tag)
	case plugin == "record_modifier":
		steps = recordModifier(b, tag)
	default:
		b.errorf(b.Origin, "the filter %s has no counterpart%s", cmp.Or(plugin, "without a type"), filterAdvice[plugin])
		b.skipRest()
	}
	b.close()
	if b.incomplete {
		steps = slices.Insert(steps, 0, step{incomplete: true})
	}
	for i := range steps {
		steps[i].origin = b.Origin
	}
	return steps
}

// field reads a record accessor from the parameter's text. It returns nil after an error.
func (b *block) field(param *fluentd.Param, accessor string) field {
	keys, ok := fluentd.Keys(accessor)
	if !ok || fluentd.HasVariable(accessor) {
		b.errorf(param.Origin, "%s: a field path can hold no variable, and cannot go into a list", param.Key)
		return nil
	}
	return keys
}

func (b *block) requireField(key string) field {
	if param := b.require(key); param != nil {
		return b.field(param, param.Text)
	}
	return nil
}

func (b *block) fields(key string) (fields []field) {
	for _, accessor := range b.list(key) {
		if f := b.field(b.Param(key), accessor); f != nil {
			fields = append(fields, f)
		}
	}
	return fields
}
