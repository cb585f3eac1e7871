package pipeline

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"sluice/internal/config"
)

const highestKeyNumber = 9999

// KeyNames returns the keys that an [OUTPUT] section may have, leaving out the numbered ones.
func KeyNames() []string {
	return slices.Concat([]string{"config_file", "config", "quota_file"}, keysOf(new(Settings)), outputKeys())
}

// numberedLists are the lists whose items a section gives as Output.1, Route.2 and so on.
var numberedLists = []string{"output", "route", "processor", "quota"}

// AcceptedKeys returns the keys that the host is to accept in an [OUTPUT] section, and the prefixes of
// further ones. Listing 10,000 numbers would slow its start, and a bare "route." would let Route.01
// and Route.1.match pass unread. So numbers below 100 are listed, and the rest go by their first two digits.
func AcceptedKeys() (names, prefixes []string) {
	names = KeyNames()
	for number := range 100 {
		for _, list := range numberedLists {
			key := fmt.Sprintf("%s.%d", list, number)
			names = append(names, key)
			if number >= 10 {
				prefixes = append(prefixes, key)
			}
		}
	}
	return names, prefixes
}

func keysOf(settings any) (keys []string) {
	for _, setting := range config.Describe(reflect.TypeOf(settings).Elem()) {
		keys = append(keys, setting.Keys()...)
	}
	return append(keys, config.RetiredKeysOf(settings)...)
}

// outputKeys has every type's, so that one given to the wrong type is reported and not ignored.
func outputKeys() []string {
	keys, types := keysOf(new(OutputSettings)), OutputTypes()
	for _, name := range types.Names() {
		keys = append(keys, keysOf(types[name]())...)
	}
	// These are Fluent Bit's own.
	return slices.DeleteFunc(keys, func(key string) bool { return key == "name" || key == "host" || key == "port" })
}

// besideAFile are the keys that may stand beside Config_File or Config, and win over them. They say
// where the last good pipeline is, even when the file cannot be read.
var besideAFile = []string{"id", "state_dir"}

// FromKeys makes the configuration tree that an [OUTPUT] section's keys stand for.
// Findings that belong to no single key are placed at section.
func FromKeys(report *config.Report, section config.Origin, keys config.Keys) config.Node {
	k := keyReader{report, section, keys}
	sources := report.FromKeys(keys, []string{"config_file", "config"})
	if len(sources) == 0 {
		return k.assemble()
	}
	source := sources[0]
	others := slices.Concat(sources[1:], report.FromKeys(keys, KeyNames()[2:]), k.allNumbered())
	for _, other := range others {
		if !slices.Contains(besideAFile, other.Key) {
			other.Value.Errorf("%s cannot be combined with %s, which holds the whole pipeline", other.Key, source.Key)
		}
	}
	var root config.Node
	if source.Key == "config" {
		root = report.YAML(source.Value.Origin(), source.Value.Text())
	} else {
		root = report.File(source.Value.Text())
	}
	for _, entry := range report.FromKeys(keys, besideAFile) {
		root = root.With(entry)
	}
	return root
}

type keyReader struct {
	report  *config.Report
	section config.Origin
	keys    config.Keys
}

func (k keyReader) assemble() config.Node {
	root := k.report.Map(k.section, k.report.FromKeys(k.keys, keysOf(new(Settings)))...)

	var outputs []config.Node
	if own := k.report.FromKeys(k.keys, outputKeys()); len(own) > 0 {
		name := config.Entry{Key: "name", Value: k.report.Scalar(k.section, defaultOutputName)}
		outputs = append(outputs, k.report.Map(k.section, append(own, name)...))
	}
	root = withList(root, "outputs", append(outputs, values(k.numbered("output"))...))
	root = withList(root, "routes", values(k.numbered("route")))
	root = withList(root, "processors", values(k.numbered("processor")))

	quotas, quotaFile := values(k.numbered("quota")), k.report.FromKeys(k.keys, []string{"quota_file"})
	if len(quotas)+len(quotaFile) == 0 {
		return root
	}
	throttle := withList(root.Key("throttle").Structured(), "quotas", quotas)
	for _, entry := range quotaFile {
		if throttle.Has("path") {
			entry.Value.Errorf("the throttle has a path already")
		}
		throttle = throttle.With(config.Entry{Key: "path", Value: entry.Value})
	}
	return root.With(config.Entry{Key: "throttle", Value: throttle})
}

// withList returns parent with items added to the list under key.
func withList(parent config.Node, key string, items []config.Node) config.Node {
	if len(items) == 0 {
		return parent
	}
	if given := parent.Key(key).Structured(); given.Kind() == config.List {
		items = append(given.Items(), items...)
	} else if parent.Has(key) {
		items = append([]config.Node{given}, items...)
	}
	return parent.With(config.Entry{Key: key, Value: parent.Report().List(parent.Origin(), items...)})
}

// numbered reads Prefix.0 to Prefix.9999, each one line of YAML.
func (k keyReader) numbered(prefix string) (entries []config.Entry) {
	for number := range highestKeyNumber + 1 {
		key := fmt.Sprintf("%s.%d", prefix, number)
		if text, origin, ok := k.keys(key); ok {
			entries = append(entries, config.Entry{Key: key, Value: k.report.YAML(origin, strings.TrimSpace(text))})
		}
	}
	return entries
}

func (k keyReader) allNumbered() (entries []config.Entry) {
	for _, list := range numberedLists {
		entries = append(entries, k.numbered(list)...)
	}
	return entries
}

func values(entries []config.Entry) (nodes []config.Node) {
	for _, entry := range entries {
		nodes = append(nodes, entry.Value)
	}
	return nodes
}
