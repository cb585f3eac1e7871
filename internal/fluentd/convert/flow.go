package convert

import (
	"slices"

	"sluice/internal/fluentd"
)

// flow is the records that have taken one way through the configuration so far. It is passed by value, and
// its lists are clipped before they grow, so that two branches never share what they add.
type flow struct {
	// The tag that the records came with fits each of within, and none of except.
	within, except []fluentd.Pattern
	// They took each of the label_router routes in selected, and none in rejected.
	selected, rejected []selection
	// tag is the one that a label_router has given them, or "".
	tag  string
	name string

	throttle *throttle
	steps    []step

	// isShared says that these are still all records, so that their filters can stand before the routes.
	isShared bool
	// isLast says that these are all records but those of the ways that were followed before.
	isLast bool
	visits []visit
}

type visit struct {
	scope *scope
	tag   string
}

const maxVisits = 64

func extended[T any](list []T, more ...T) []T { return append(slices.Clip(list), more...) }

// coverage is how many of a flow's records a pattern fits.
type coverage int

const (
	none coverage = iota
	some
	all
)

func (c *converter) coverageOf(r *rule, f flow) coverage {
	switch {
	case r.pattern.FitsAll():
		return all
	case f.tag != "" && fitsTag(r.pattern, f.tag):
		return all
	case f.tag != "":
		if fluentd.HasVariable(f.tag) && r.pattern.Overlaps(f.bound()) {
			c.errorf(r.Origin, "whether this pattern fits a route's tag depends on a variable; it is taken not to")
		}
		return none
	}
	for _, pattern := range f.except {
		c.work += comparisons(pattern, r.pattern)
		if c.exhausted() || pattern.Covers(r.pattern) {
			return none
		}
	}
	result := some
	for _, pattern := range f.within {
		if !pattern.Overlaps(r.pattern) {
			return none
		}
		if r.pattern.Covers(pattern) {
			result = all
		}
	}
	return result
}

// bound returns a pattern that fits the present tag of each of the flow's records.
func (f flow) bound() fluentd.Pattern {
	switch {
	case f.tag != "":
		return fluentd.Pattern{Globs: []fluentd.Glob{fluentd.Glob(f.tag)}}
	case len(f.within) > 0:
		return f.within[len(f.within)-1]
	}
	return fluentd.Pattern{Globs: []fluentd.Glob{fluentd.AnyText}}
}

// narrowed returns the part of the flow that a pattern fits.
func (f flow) narrowed(pattern fluentd.Pattern) flow {
	f.within = slices.DeleteFunc(slices.Clone(f.within), func(wider fluentd.Pattern) bool { return wider.Covers(pattern) })
	f.within = append(f.within, pattern)
	f.except = slices.DeleteFunc(slices.Clone(f.except), func(other fluentd.Pattern) bool { return !other.Overlaps(pattern) })
	f.isShared = false
	f.isLast = false
	return f
}

// follow takes a flow through a scope, and adds a route for each way that ends at an output.
func (c *converter) follow(s *scope, f flow) {
	c.work += itemWork
	if s == nil || c.exhausted() {
		c.irregular = true
		return
	}
	if slices.Contains(f.visits, visit{s, f.tag}) || len(f.visits) == maxVisits {
		c.errorf(s.Origin, "records come back here with the same tag, or after more than %d labels; that way is left out", maxVisits)
		c.irregular = true
		return
	}
	f.visits = extended(f.visits, visit{s, f.tag})
	if f.isShared {
		s = c.hoistFilters(s)
	}
	if s.ends == nil {
		c.index(s)
	}
	for _, place := range c.overlapping(s, s.ends, f.bound()) {
		r := s.rules[place]
		covered := c.coverageOf(r, f)
		if covered == none {
			continue
		}
		branch := f
		if covered == some {
			branch = f.narrowed(r.pattern)
		}
		branch.isShared = branch.isShared && place == 0 && r.kind == matchRule
		if r.kind == printRule {
			c.irregular = true
		}
		c.arrive(s, place, branch)
		if covered == all && r.kind == matchRule {
			return
		}
	}
	c.irregular = true
	c.notef(s.Origin, "records that no <match> here fits are dropped, as in Fluentd; default_route can keep them")
}

// hoistFilters makes top-level settings of the filters before the first match, and returns the scope without them.
func (c *converter) hoistFilters(s *scope) *scope {
	count := 0
	for _, r := range s.rules {
		if r.kind == throttleRule && c.canLead(r, s) {
			c.throttle = c.throttleOf(r, s)
		} else if r.kind == filterRule {
			c.steps = append(c.steps, c.stepsOf(r, "", c.coverageOf(r, flow{}))...)
		} else {
			break
		}
		count++
	}
	return &scope{Origin: s.Origin, label: s.label, rules: s.rules[count:]}
}

// arrive takes the records that fit the rule at place past the rules before it.
func (c *converter) arrive(s *scope, place int, f flow) {
	var filters []*rule
	var taken []fluentd.Pattern
	for _, earlier := range s.earlier[place] {
		r := s.rules[earlier]
		switch covered := c.coverageOf(r, f); {
		case covered == none || r.kind == printRule:
		case r.kind != matchRule:
			filters = append(filters, r)
		case covered == all:
			return
		default:
			taken = append(taken, r.pattern)
		}
	}
	// The index has left out the filters that those matches cover, so the filters need no look at them.
	c.filter(s, f, filters, func(f flow) {
		f.except = slices.Clip(f.except)
		for _, pattern := range taken {
			if pattern.Overlaps(f.bound()) {
				f.except = append(f.except, pattern)
			}
		}
		c.send(c.destinationOf(s.rules[place], s), f)
	})
}

// filter applies filters to a flow, and passes the result to next. A throttle has no condition, so one that
// is for only some of the records splits the flow in two.
func (c *converter) filter(s *scope, f flow, filters []*rule, next func(flow)) {
	f.steps = slices.Clip(f.steps)
	for i, r := range filters {
		switch covered := c.coverageOf(r, f); {
		case covered == none || c.exhausted():
		case r.kind == filterRule:
			f.steps = append(f.steps, c.stepsOf(r, f.tag, covered)...)
		case covered == all:
			c.addThrottle(&f, r, s)
		default:
			c.filter(s, f.narrowed(r.pattern), filters[i:], next)
			f.steps = slices.Clip(f.steps)
			f.except = extended(f.except, r.pattern)
		}
	}
	next(f)
}
