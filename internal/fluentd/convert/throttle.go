package convert

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"sluice/internal/config"
	"sluice/internal/fluentd"
)

// throttle is a quota_throttle filter.
type throttle struct {
	config.Origin
	settings *yaml.Node
	ways     int // how many ways to outputs lead through it
}

// excessPrefix goes before the tag of the records over a reemit quota.
const excessPrefix = "secondary."

var reemitAction = regexp.MustCompile(`(?m)^[^#\n]*action"?:\s*["']?reemit`)

// quotas returns the text of a throttle's file, if that is on this machine.
func (c *converter) quotas(r *rule) (text string, found bool) {
	path := r.Param("path")
	if path == nil {
		return "", false
	}
	content, err := config.ReadText(c.absolute(path.Text))
	return string(content), err == nil
}

// canLead reports whether a filter before the scope's first match can be the top-level throttle, which sees
// every record, and before any step.
func (c *converter) canLead(r *rule, s *scope) bool {
	excess := excessOf(r.pattern)
	for _, other := range s.rules {
		sendsOn := other.kind == matchRule && other.plugin() != "null"
		if sendsOn && !r.pattern.Covers(other.pattern) && !isForExcess(other.pattern, excess) {
			return false
		}
	}
	return c.throttle == nil && !c.dependsOn(r, c.steps)
}

// dependsOn reports whether steps may change what a throttle counts.
func (c *converter) dependsOn(r *rule, steps []step) bool {
	if len(steps) == 0 {
		return false
	}
	quotas, found := c.quotas(r)
	return slices.ContainsFunc(steps, func(s step) bool {
		return s.settings != nil && (!found || s.kind == "drop" || s.addsUnknownKeys && readsBeyondMetadata(quotas) ||
			slices.ContainsFunc(s.writes, func(key string) bool { return key == anyKey || strings.Contains(quotas, key) }))
	})
}

// readsBeyondMetadata reports whether quotas may read a field that a parser can make.
func readsBeyondMetadata(quotas string) bool {
	type quota struct {
		MatchBy map[string]any `yaml:"match_by"`
		GroupBy []string       `yaml:"group_by"`
	}
	var file struct {
		Quotas  []quota
		Default quota
	}
	if yaml.Unmarshal([]byte(quotas), &file) != nil {
		return true
	}
	for _, q := range append(file.Quotas, file.Default) {
		for path := range q.MatchBy {
			q.GroupBy = append(q.GroupBy, path)
		}
		if slices.ContainsFunc(q.GroupBy, func(path string) bool { return !strings.HasPrefix(path, "kubernetes.") }) {
			return true
		}
	}
	return false
}

func (c *converter) addThrottle(f *flow, r *rule, s *scope) {
	r.reached = true
	if f.throttle != nil {
		c.errorf(r.Origin, "a route has one throttle, so this one is left out where the one of line %d comes first", f.throttle.Line)
		return
	}
	if c.dependsOn(r, f.steps) {
		c.errorf(r.Origin, "a route's throttle runs before its steps, so it does not see what the filters before this one drop or change")
	}
	f.throttle = c.throttleOf(r, s)
}

// countWay notes one more way through a throttle.
func (c *converter) countWay(t *throttle) {
	t.ways++
	if t.ways > 1 {
		c.errorf(t.Origin, "this throttle's records take several routes, and each route counts its quotas by itself")
	}
}

// throttleOf converts a quota_throttle filter once. It returns nil if there is nothing to write.
func (c *converter) throttleOf(r *rule, s *scope) *throttle {
	r.reached = true
	if r.throttle != nil {
		return r.throttle
	}
	if r.isRefused() {
		r.reportRefusal()
		return nil
	}
	if r.require("path") == nil {
		return nil
	}
	r.throttle = &throttle{Origin: r.Origin, settings: c.from(r.Origin, mapping())}
	r.copyFile(r.throttle.settings, "path", "path")
	r.copy(r.throttle.settings, "warning_delay")
	r.noteKeys(metricsAdvice, "enable_metrics")
	for _, labels := range r.sections("labels") {
		labels.skipRest()
		c.notef(labels.Origin, "<labels>: sluice labels its counts by quota and group")
	}
	r.close()
	c.notef(r.Origin, "a backlog counts by its records' times; the plugin counts by arrival (clock: arrival), which drops most of one")
	if quotas, found := c.quotas(r); !found || reemitAction.MatchString(quotas) {
		c.directExcess(r, s, found)
	}
	return r.throttle
}

func excessOf(pattern fluentd.Pattern) (excess fluentd.Pattern) {
	for _, glob := range pattern.Globs {
		excess.Globs = append(excess.Globs, excessPrefix+glob)
	}
	if len(pattern.Regexps) > 0 {
		excess.Globs = []fluentd.Glob{excessPrefix + fluentd.AnyText}
	}
	return excess
}

// isForExcess reports whether a pattern is there for re-emitted records alone.
func isForExcess(pattern, excess fluentd.Pattern) bool {
	isOther := func(glob fluentd.Glob) bool { return !strings.HasPrefix(string(glob)+".", excessPrefix) }
	return len(pattern.Regexps) == 0 && !slices.ContainsFunc(pattern.Globs, isOther) && pattern.Overlaps(excess)
}

// directExcess sets reemit_to. The plugin sends the excess through its scope again under a new tag, while
// sluice routes it by the old one.
func (c *converter) directExcess(r *rule, s *scope, isCertain bool) {
	report := c.notef
	if isCertain {
		report = c.errorf
	}
	excess := excessOf(r.pattern)
	c.work += len(s.rules)
	at := slices.IndexFunc(s.rules, func(other *rule) bool { return other.kind == matchRule && other.pattern.Overlaps(excess) })
	if at < 0 {
		report(r.Origin, "no <match> takes the excess of a reemit quota, so Fluentd drops it; sluice sends it on unless the action is drop")
		return
	}
	match := s.rules[at]
	if match.pattern.Covers(r.pattern) && match.pattern.Covers(excess) {
		return
	}
	outputs := c.plainOutputs(c.destinationOf(match, s), excess)
	if outputs == nil {
		report(r.Origin, "the excess of a reemit quota takes its usual routes, not the <match> of line %d; see reemit_to", match.Line)
		return
	}
	put(r.throttle.settings, "reemit_to", texts(outputs...))
	c.notef(r.Origin, "the excess of a reemit quota passes the filters of its old tag, not those of the tag that starts with %s", excessPrefix)
}

// plainOutputs returns a destination's outputs, if it is nothing more than outputs of sluice's own, or a label with those.
func (c *converter) plainOutputs(d *destination, tags fluentd.Pattern) (names []string) {
	if len(d.labels) == 1 && len(d.outputs)+len(d.routers) == 0 && d.labels[0] != nil {
		label := d.labels[0]
		if len(label.rules) > 0 && label.rules[0].kind == matchRule && label.rules[0].pattern.Covers(tags) {
			d = c.destinationOf(label.rules[0], label)
		}
	}
	if len(d.labels)+len(d.routers) > 0 || slices.ContainsFunc(d.outputs, func(o *output) bool { return o.tagPrefix != "" }) {
		return nil
	}
	for _, o := range d.outputs {
		names = append(names, o.name)
	}
	return names
}
