package convert

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"sluice/internal/config"
)

// destination is where a <match> sends its records. Only copy gives it more than one member.
type destination struct {
	config.Origin
	outputs []*output
	labels  []*scope
	routers []*router
}

type output struct {
	name     string
	settings *yaml.Node
	// tagPrefix is set for an output of Fluent Bit's. It goes before the tag of the records that are handed back.
	tagPrefix string
}

func (c *converter) destinationOf(r *rule, own *scope) *destination {
	r.reached = true
	if r.destination == nil {
		r.destination = &destination{Origin: r.Origin}
		c.addStore(r.destination, r.block, own)
		r.close()
	}
	return r.destination
}

// addStore converts a <match>, or one <store> of a copy.
func (c *converter) addStore(d *destination, b *block, own *scope) {
	switch b.plugin() {
	case "null":
		b.noteKeys("null only discards", "never_flush")
		c.noteBuffer(b)
	case "relabel":
		d.labels = append(d.labels, c.labelOf(b, "@label", own))
	case "label_router":
		d.routers = append(d.routers, c.router(b, own))
	case "copy":
		own = c.labelOf(b, "@label", own)
		b.noteKeys("each route has a copy of its own", "copy_mode", "deep_copy")
		for _, store := range b.sections("store") {
			if strings.Contains(store.Arg.Text, "ignore_if_prev_success") {
				c.errorf(store.Origin, "a <store> with ignore_if_prev_success is left out; make it the secondary of the one before")
				store.skipRest()
				continue
			}
			if store.Arg.Text != "" {
				c.notef(store.Origin, "ignore_error is needless: each output has its own queue, and retries by itself")
			}
			c.addStore(d, store, own)
		}
	case "prometheus":
		b.errorf(b.Origin, "the output prometheus has no counterpart; %s", metricsAdvice)
		b.skipRest()
	default:
		d.outputs = append(d.outputs, c.output(b))
	}
}

// send ends a flow at a destination's outputs, and follows its labels.
func (c *converter) send(d *destination, f flow) {
	// A route has one tag, and names an output once. The outputs for which it cannot do get a route each.
	var together []string
	var apart []*output
	for _, o := range d.outputs {
		if o.tagPrefix != "" || o == c.stdout && slices.Contains(together, o.name) {
			apart = append(apart, o)
		} else {
			together = append(together, o.name)
		}
	}
	ways := min(len(together), 1) + len(apart) + len(d.labels) + len(d.routers)
	if ways != 1 {
		f.isShared = false
		f.isLast = false
	}
	if ways == 0 {
		c.irregular = true
	}
	if f.throttle != nil && len(d.outputs) > 0 {
		c.countWay(f.throttle)
	}
	if together != nil {
		c.addRoute(d.Origin, f, "", together[0], together)
	}
	for _, o := range apart {
		target := o
		if o.tagPrefix != "" {
			target = c.handBack
		}
		c.addRoute(d.Origin, f, o.tagPrefix, o.name, []string{target.name})
	}
	for _, label := range d.labels {
		c.enter(routerRoute{scope: label}, f)
	}
	for _, r := range d.routers {
		c.dispatch(r, f)
	}
}

// output converts a plugin that stores records or sends them away.
func (c *converter) output(b *block) *output {
	var kind string
	var fill func(b *block, settings *yaml.Node)
	switch plugin := b.plugin(); {
	case b.isRefused():
		b.reportRefusal()
		return c.handOver(b)
	case plugin == "stdout":
		c.notef(b.Origin, "stdout prints JSON lines of tag, time and record")
		b.noteKeys("sluice has one format", "output_type", "format")
		c.noteFormat(b)
		c.noteBuffer(b)
		return c.standardOutput()
	case plugin == "forward" || plugin == "hash_forward":
		kind, fill = "forward", c.forward
	case plugin == "mongo" || plugin == "mongo_replset":
		kind, fill = "mongo", c.mongo
	case b.Name == "secondary" && (plugin == "file" || plugin == "secondary_file"):
		kind, fill = "file", c.secondaryFile
	default:
		return c.handOver(b)
	}
	o := c.newOutput(cmp.Or(b.id(), kind), kind)
	c.from(b.Origin, o.settings)
	fill(b, o.settings)
	c.noteBuffer(b)
	for _, section := range b.sections("secondary") {
		c.addSecondary(o, section)
	}
	b.close()
	if b.incomplete {
		o.settings.HeadComment = mark("output", b.Origin)
	}
	return o
}

func (c *converter) newOutput(name, kind string) *output {
	o := &output{name: c.outputNames.take(name)}
	o.settings = mapping("name", o.name, "type", kind)
	c.outputs = append(c.outputs, o)
	return o
}

func (c *converter) standardOutput() *output {
	if c.stdout == nil {
		c.stdout = c.newOutput("stdout", "file")
		put(c.stdout.settings, "path", text("-"))
	}
	return c.stdout
}

var secondaryPlugins = []string{"file", "secondary_file", "stdout", "forward", "hash_forward", "mongo", "mongo_replset"}

func (c *converter) addSecondary(primary *output, b *block) {
	switch {
	case b.isRefused():
		b.reportRefusal()
		b.skipRest()
	case !slices.Contains(secondaryPlugins, b.plugin()) || valueOf(primary.settings, "secondary") != nil:
		b.errorf(b.Origin, "the <secondary> (%s) is left out: an output has one, which is a file, forward or mongo output", b.plugin())
		b.skipRest()
	default:
		put(primary.settings, "secondary", c.from(b.Origin, text(c.output(b).name)))
		c.notef(b.Origin, "the secondary takes over after a minute of failure (secondary_after), not when Fluentd's retries are nearly used up")
	}
}

func (c *converter) secondaryFile(b *block, settings *yaml.Node) {
	key := "path"
	name := ".%Y%m%d.jsonl"
	if b.plugin() == "secondary_file" {
		key = "directory"
		name = "/" + cmp.Or(b.text("basename"), "dump") + ".jsonl"
	}
	if param := b.require(key); param != nil {
		// The file is named anew, so that sluice never appends its lines to a file of Fluentd's.
		file := path.Clean(chunkPlaceholder.ReplaceAllString(strings.ReplaceAll(param.Text, "*", "")+name, "all"))
		put(settings, "path", c.from(param.Origin, text(file)))
	}
	c.notef(b.Origin, "the secondary appends JSON lines of all tags to a .jsonl file, which sluice replay sends on")
	b.noteKeys("sluice has one format", "append", "compress", "format", "time_slice_format", "time_slice_wait", "time_format", "utc", "localtime")
	c.noteFormat(b)
}

func (c *converter) noteFormat(b *block) {
	for _, format := range b.sections("format") {
		format.skipRest()
		c.notef(format.Origin, "<format>: sluice has one format")
	}
}

// bufferKeys are Fluentd 0.12's spellings of what <buffer> holds.
var bufferKeys = []string{
	"buffer_type", "buffer_path", "buffer_chunk_limit", "buffer_queue_limit", "buffer_queue_full_action", "flush_interval", "flush_at_shutdown",
	"try_flush_interval", "queued_chunk_flush_interval", "num_threads", "retry_wait", "retry_limit", "max_retry_wait", "disable_retry_limit",
	"slow_flush_log_threshold",
}

const bufferAdvice = "set storage.path and Flush in Fluent Bit's [SERVICE]; an output retries until it succeeds, " +
	"and its queue_limit and when_full bound what waits"

func (c *converter) noteBuffer(b *block) {
	b.noteKeys(bufferAdvice, bufferKeys...)
	for _, buffer := range b.sections("buffer") {
		buffer.skipRest()
		c.notef(buffer.Origin, "<buffer>: %s", bufferAdvice)
	}
}
