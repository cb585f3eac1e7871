package convert

import (
	"slices"

	"sluice/internal/fluentd"
)

// checkWorker reports the rules of a <worker> that Fluentd keeps from the records of other workers.
// One pipeline has no such wall, so there they would apply to those records too.
func (c *converter) checkWorker(worker *fluentd.Section, workers []*fluentd.Section) {
	c.notef(worker.Origin, "<worker>: its sections are read after those outside it, as in Fluentd, and all run in one pipeline")
	var sources []*fluentd.Section
	if c.hasSeveralWorkers() {
		sources = sectionsNamed(c.root, "source")
	}
	for _, other := range workers {
		c.work++
		if other.Arg.Text != worker.Arg.Text {
			sources = append(sources, sectionsNamed(other, "source")...)
		}
	}
	for _, section := range slices.Concat(sectionsNamed(worker, "filter"), sectionsNamed(worker, "match")) {
		pattern, err := parsePattern(section.Arg)
		if err != nil {
			continue // readRule reports it
		}
		for _, source := range sources {
			c.work += itemWork
			if c.exhausted() {
				return
			}
			if c.mayFeed(source, pattern) {
				c.errorf(section.Origin, "this <%s> is for one <worker>, but a pipeline also gives it the records of the source at %s; narrow its pattern",
					section.Name, source.Origin)
				break
			}
		}
	}
}

func (c *converter) hasSeveralWorkers() bool {
	return slices.ContainsFunc(sectionsNamed(c.root, "system"), func(system *fluentd.Section) bool {
		count := system.Param("workers")
		return count != nil && count.Text != "1"
	})
}

// mayFeed reports whether a source's records can reach a top-level rule with that pattern.
func (c *converter) mayFeed(section *fluentd.Section, pattern fluentd.Pattern) bool {
	source := c.open(section)
	if source.has("@label") || slices.Contains(monitors, source.plugin()) {
		return false
	}
	globs := sourceTags(source)
	return globs == nil || pattern.Overlaps(fluentd.Pattern{Globs: globs})
}

func sectionsNamed(parent *fluentd.Section, name string) (found []*fluentd.Section) {
	for _, section := range parent.Sections {
		if section.Name == name {
			found = append(found, section)
		}
	}
	return found
}
