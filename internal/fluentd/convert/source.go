package convert

import (
	"cmp"
	"slices"
	"strings"

	"sluice/internal/fluentd"
)

// fluentBitInputs has the input that takes the place of each source.
var fluentBitInputs = map[string]string{
	"tail": "tail", "forward": "forward", "unix": "forward", "secure_forward": "forward", "http": "http", "syslog": "syslog",
	"tcp": "tcp", "udp": "udp", "systemd": "systemd", "exec": "exec", "dummy": "dummy", "sample": "dummy",
	"kafka": "kafka", "kafka_group": "kafka", "windows_eventlog2": "winevtlog", "opentelemetry": "opentelemetry",
}

// monitors are sources that make no records.
var monitors = []string{"monitor_agent", "debug_agent", "prometheus", "prometheus_monitor", "prometheus_output_monitor", "prometheus_tail_monitor"}

// entry is a scope that sources send to.
type entry struct {
	scope *scope
	flow  flow
	// tags fits the tags of its sources, but for those whose senders choose the tag.
	tags     fluentd.Pattern
	untagged *block // the first of those
}

// entries reports the sources, and returns where their records start. A pipeline has one entrance, so sources
// that feed different labels are told apart by their tags. One label can take all other tags.
func (c *converter) entries(sources []*block) []*entry {
	var entries []*entry
	byScope := map[*scope]*entry{}
	for _, source := range sources {
		c.reportSource(source)
		start := c.labelOf(source, "@label", c.main)
		if start == nil || slices.Contains(monitors, source.plugin()) {
			continue
		}
		if byScope[start] == nil {
			byScope[start] = &entry{scope: start}
			entries = append(entries, byScope[start])
		}
		e := byScope[start]
		globs := sourceTags(source)
		e.tags.Globs = append(e.tags.Globs, globs...)
		if globs == nil {
			e.untagged = cmp.Or(e.untagged, source)
		}
	}
	if len(entries) == 0 {
		entries = []*entry{{scope: c.main}}
	}
	if len(entries) == 1 {
		entries[0].flow = flow{isShared: true, isLast: true}
		return entries
	}
	for _, source := range sources {
		if tag := source.Param("tag"); tag != nil {
			c.reportVariables(tag.Origin, tag.Value)
		}
	}
	c.separate(entries)
	return slices.DeleteFunc(entries, func(e *entry) bool { return e.scope == nil })
}

func (c *converter) separate(entries []*entry) {
	var rest *entry
	for _, e := range entries {
		if e.untagged != nil && (rest == nil || e.scope == c.main) {
			rest = e
		}
	}
	var index fluentd.Index
	for i, e := range entries {
		if e == rest {
			continue
		}
		if e.untagged != nil {
			c.errorf(e.untagged.Origin, "only tags can tell this source's records from another's; give it a tag, or a sluice output of its own")
		}
		if len(e.tags.Globs) == 0 {
			e.scope = nil
			continue
		}
		e.flow.within = []fluentd.Pattern{e.tags}
		for _, other := range index.Candidates(e.tags) {
			c.work += comparisons(entries[other].tags, e.tags)
			if !c.exhausted() && entries[other].tags.Overlaps(e.tags) {
				c.errorf(e.scope.Origin, "sources for different labels have the same tags, so their records take the routes of both")
			}
		}
		index.Add(i, e.tags)
		if rest != nil {
			rest.flow.except = append(rest.flow.except, e.tags)
		}
	}
}

// sourceTags returns the tags that a source gives, or nil if they are not known.
func sourceTags(source *block) []fluentd.Glob {
	tag := source.Param("tag")
	if tag == nil || tag.Ruby || source.has("tag_key") || strings.ContainsAny(tag.Text, " {}\\") {
		return nil
	}
	word := strings.ReplaceAll(tag.Text, "*", "{**}") // The braces keep the dots beside it.
	if source.plugin() == "syslog" {
		word += ".**"
	}
	pattern, err := fluentd.ParsePattern(word)
	if err != nil || pattern.FitsAll() {
		return nil
	}
	return pattern.Globs
}

func (c *converter) reportSource(source *block) {
	plugin := source.plugin()
	switch input := fluentBitInputs[plugin]; {
	case plugin == "mongo_tail":
		c.mongoTail(source)
	case slices.Contains(monitors, plugin):
		c.notef(source.Origin, "source %s: for metrics, set HTTP_Server in Fluent Bit's [SERVICE], and metrics_listen in the pipeline", plugin)
	case input == "":
		c.notef(source.Origin, "source %s: sluice reads no sources; choose a Fluent Bit [INPUT] that gives the same records and tags", plugin)
	default:
		c.notef(source.Origin, "source %s: add an [INPUT] with Name %s and storage.type filesystem to Fluent Bit%s", plugin, input, inputAdvice(source))
	}
}

// inputKeys has Fluent Bit's names for common parameters of sources.
var inputKeys = map[string]string{
	"tag": "Tag", "path": "Path", "exclude_path": "Exclude_Path", "pos_file": "DB", "read_from_head": "Read_from_Head", "path_key": "Path_Key",
	"refresh_interval": "Refresh_Interval", "rotate_wait": "Rotate_Wait", "bind": "Listen", "port": "Port", "format": "Parser",
	"<parse>": "Parser", "<transport>": "tls", "<security>": "Shared_Key", "add_tag_prefix": "Tag_Prefix", "matches": "Systemd_Filter",
}

func inputAdvice(source *block) string {
	var settings []string
	for _, name := range settingNames(source) {
		if key := inputKeys[name]; key != "" {
			name += " as " + key
		}
		settings = append(settings, name)
	}
	if settings == nil {
		return ""
	}
	return ", and carry over " + strings.Join(settings, ", ")
}

// settingNames lists what a section sets, apart from what has been asked for.
func settingNames(b *block) (found []string) {
	for _, param := range b.Params {
		if !b.asked[param.Key] && !strings.HasPrefix(param.Key, "@") {
			found = append(found, keyName(param.Key))
		}
	}
	for _, section := range b.Sections {
		if name := "<" + section.Name + ">"; !b.asked[name] {
			found = append(found, name)
		}
	}
	return slices.Compact(found)
}
