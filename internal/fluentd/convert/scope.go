package convert

import (
	"cmp"
	"math"
	"slices"

	"sluice/internal/config"
	"sluice/internal/fluentd"
)

// scope is the filters and matches of the top level, or of one <label>.
type scope struct {
	config.Origin
	label string // "" for the top level
	rules []*rule

	// ends finds, by their place in rules, the rules at which a route can end. It is made on first use.
	ends *fluentd.Index
	// earlier has, for each of those, the places of the earlier rules that overlap it.
	earlier map[int][]int
	// lastEnd has, for a filter, the place of the match after which none of its records are left.
	lastEnd map[int]int
}

type ruleKind int

const (
	filterRule   ruleKind = iota
	throttleRule          // the quota_throttle filter
	printRule             // the stdout filter, which is an output that passes its records on
	matchRule
)

// rule is a <filter> or <match>. It is converted when a record first reaches it.
type rule struct {
	*block
	kind    ruleKind
	pattern fluentd.Pattern
	before  []*rule // of its scope
	reached bool

	stepsByTag  map[string][]step // a filter's, by the tag that a label_router has given, or ""
	throttle    *throttle
	destination *destination
}

// readTopLevel sorts the sections into scopes, and returns the sources.
func (c *converter) readTopLevel() (sources []*block) {
	c.main = &scope{Origin: c.root.Origin}
	c.scopes = []*scope{c.main}
	read := func(parent *fluentd.Section) {
		c.reportStrayParams(parent)
		for _, section := range parent.Sections {
			switch section.Name {
			case "source":
				sources = append(sources, c.open(section))
			case "system":
				c.notef(section.Origin, "<system> is about Fluentd's process; see Fluent Bit's [SERVICE], and the output's Workers")
			case "worker":
				if parent != c.root {
					c.errorf(section.Origin, "a <worker> cannot be inside another")
				}
			case "label":
				c.readLabel(section)
			default:
				c.readRule(c.main, section)
			}
		}
	}
	read(c.root)
	// Wherever a <worker> stands, Fluentd puts its sections last.
	workers := sectionsNamed(c.root, "worker")
	for _, worker := range workers {
		if c.exhausted() {
			break
		}
		c.checkWorker(worker, workers)
		read(worker)
	}
	return sources
}

func (c *converter) reportStrayParams(section *fluentd.Section) {
	for _, param := range section.Params {
		if param.Key != "@id" {
			c.errorf(param.Origin, "%s belongs to no plugin", keyName(param.Key))
		}
	}
}

func (c *converter) readLabel(section *fluentd.Section) {
	name := section.Arg.Text
	if section.Arg.Ruby || name == "" || c.labels[name] != nil {
		c.errorf(section.Origin, "a <label> needs a name of its own, without embedded Ruby")
		return
	}
	label := &scope{Origin: section.Origin, label: name}
	c.labels[name] = label
	c.scopes = append(c.scopes, label)
	c.reportStrayParams(section)
	for _, child := range section.Sections {
		c.readRule(label, child)
	}
}

func (c *converter) readRule(into *scope, section *fluentd.Section) {
	if section.Name != "filter" && section.Name != "match" {
		c.errorf(section.Origin, "<%s> has no counterpart here", section.Name)
		return
	}
	pattern, err := parsePattern(section.Arg)
	if err != nil {
		c.errorf(section.Origin, "the <%s> is left out: %v", section.Name, err)
		return
	}
	c.reportVariables(section.Origin, section.Arg)
	r := &rule{block: c.open(section), pattern: pattern, before: into.rules}
	switch {
	case section.Name == "match":
		r.kind = matchRule
	case r.plugin() == "quota_throttle":
		r.kind = throttleRule
	case r.plugin() == "stdout":
		r.kind = printRule
	}
	into.rules = append(into.rules, r)
}

// index works out which rules bear on which, in time that grows with their overlaps and not with their pairs.
func (c *converter) index(s *scope) {
	s.ends = &fluentd.Index{}
	s.earlier = map[int][]int{}
	s.lastEnd = map[int]int{}
	var filters fluentd.Index
	for place, r := range s.rules {
		if c.exhausted() {
			return
		}
		earlier := c.overlapping(s, s.ends, r.pattern)
		isCovered := slices.ContainsFunc(earlier, func(other int) bool {
			return s.rules[other].kind == matchRule && s.rules[other].pattern.Covers(r.pattern)
		})
		if isCovered {
			continue
		}
		if r.kind == filterRule || r.kind == throttleRule {
			filters.Add(place, r.pattern)
			s.lastEnd[place] = math.MaxInt
			continue
		}
		for _, filter := range c.overlapping(s, &filters, r.pattern) {
			if s.lastEnd[filter] < place {
				continue
			}
			earlier = append(earlier, filter)
			if r.kind == matchRule && r.pattern.Covers(s.rules[filter].pattern) {
				s.lastEnd[filter] = place
			}
		}
		slices.Sort(earlier)
		s.earlier[place] = earlier
		s.ends.Add(place, r.pattern)
	}
}

func (c *converter) overlapping(s *scope, index *fluentd.Index, pattern fluentd.Pattern) []int {
	return slices.DeleteFunc(index.Candidates(pattern), func(place int) bool {
		c.work += comparisons(pattern, s.rules[place].pattern)
		return c.exhausted() || !s.rules[place].pattern.Overlaps(pattern)
	})
}

func comparisons(a, b fluentd.Pattern) int { return max(1, len(a.Globs)*len(b.Globs)) }

// labelOf returns the scope that a section's key names, or own if it names none. It is nil after an error.
func (c *converter) labelOf(b *block, key string, own *scope) *scope {
	if !b.has(key) {
		return own
	}
	param := b.get(key)
	switch {
	case param == nil:
		return nil
	case param.Text == "":
		return own
	case param.Text == "@ROOT":
		return c.main
	case c.labels[param.Text] == nil:
		b.errorf(param.Origin, "there is no <label %s>", param.Text)
	}
	return c.labels[param.Text]
}

// reportUnreached names the rules that no converted way leads to.
func (c *converter) reportUnreached() {
	mentioned := map[string]bool{}
	collectValues(c.root, mentioned)
	for _, s := range c.scopes {
		title := "<label " + s.label + ">"
		switch {
		case s.label == "" || slices.ContainsFunc(s.rules, func(r *rule) bool { return r.reached }):
			for _, r := range s.rules {
				if !r.reached {
					c.notef(r.Origin, "this <%s> (%s) is left out: no record that is sent on reaches it", r.Name, cmp.Or(r.plugin(), "no type"))
				}
			}
		case s.label == "@FLUENT_LOG":
			c.notef(s.Origin, "%s is left out: it is for Fluentd's own log", title)
		case !slices.ContainsFunc(s.rules, func(r *rule) bool { return r.plugin() != "null" }):
			c.notef(s.Origin, "%s is left out: it only discards records", title)
		case s.label == "@ERROR":
			c.errorf(s.Origin, "%s has no counterpart: a record that a step fails on goes on, and the step's failure_key can mark it", title)
		case mentioned[s.label]:
			c.errorf(s.Origin, "%s is left out: no way that was converted leads to its sections", title)
		default:
			c.notef(s.Origin, "%s is left out: nothing sends records to it", title)
		}
	}
}

func collectValues(section *fluentd.Section, into map[string]bool) {
	for _, param := range section.Params {
		into[param.Text] = true
	}
	for _, child := range section.Sections {
		collectValues(child, into)
	}
}
