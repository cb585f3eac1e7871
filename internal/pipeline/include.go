package pipeline

import (
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/config"
)

// includedSettings are those of an included file.
type includedSettings struct {
	Routes  []config.Node `key:"routes"`
	Quotas  []config.Node `key:"quotas"`
	Outputs []config.Node `key:"outputs"`
	// Throttle lets quotas be written as in the main file.
	Throttle *struct {
		Quotas []config.Node `key:"quotas"`
	} `key:"throttle"`
}

// RetiredKeys names the main file's settings that are most likely to be tried.
func (*includedSettings) RetiredKeys() map[string]string {
	const mainOnly = "an included file has only routes, quotas and outputs; this goes in the main file"
	return map[string]string{"include": mainOnly, "default_route": mainOnly, "processors": mainOnly + ", or in a route"}
}

// withIncludes returns root with the routes, quotas and outputs of its included files after its own.
func withIncludes(root config.Node) config.Node {
	if root.Key("include").Kind() == config.Missing {
		return root
	}
	report := root.Report()
	var all includedSettings
	for _, path := range includedPaths(root) {
		var file includedSettings
		report.File(path).Decode(&file)
		all.Routes = append(all.Routes, file.Routes...)
		all.Outputs = append(all.Outputs, file.Outputs...)
		all.Quotas = append(all.Quotas, file.Quotas...)
		if file.Throttle != nil {
			all.Quotas = append(all.Quotas, file.Throttle.Quotas...)
		}
	}
	root = withList(withList(root, "routes", all.Routes), "outputs", all.Outputs)
	if len(all.Quotas) == 0 {
		return root
	}
	throttle := root.Key("throttle").Structured()
	if throttle.Has("path") {
		all.Quotas[0].Errorf("the throttle takes its quotas from %s alone; move them there, or include that file in place of path", throttle.Key("path").Text())
		return root
	}
	throttle = withList(throttle, "quotas", all.Quotas)
	checkQuotaNames(throttle.Key("quotas").Items())
	return root.With(config.Entry{Key: "throttle", Value: throttle})
}

// checkQuotaNames refuses a name that two files use. Within one file, names may repeat.
func checkQuotaNames(quotas []config.Node) {
	files := map[string]string{}
	for _, quota := range quotas {
		at := quota.Key("name")
		if file, taken := files[at.Text()]; taken && at.Text() != "" && file != at.Origin().File {
			at.Errorf("a quota in %s is called %q too", file, at.Text())
		}
		files[at.Text()] = at.Origin().File
	}
}

// includedPaths returns the files in the order of the patterns, and each pattern's by name.
func includedPaths(root config.Node) (paths []string) {
	at, report := root.Key("include"), root.Report()
	var settings struct {
		Patterns []string `key:"include"`
	}
	report.Map(at.Origin(), config.Entry{Key: "include", Value: at}).Decode(&settings)
	seen := map[string]bool{filepath.Clean(at.Origin().File): true}
	for i, pattern := range settings.Patterns {
		for _, path := range expand(pattern, at.Index(i)) {
			if !seen[path] {
				paths = append(paths, path)
			}
			seen[path] = true
		}
	}
	return paths
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// expand returns the files that a pattern names. A plain path names its file even if that is missing.
func expand(pattern string, at config.Node) []string {
	dir := at.Origin().Dir
	if filepath.IsAbs(pattern) {
		dir = ""
	}
	if strings.Contains(pattern, "**") || strings.ContainsAny(pattern, "{}") {
		at.Errorf("%q: a glob here has only *, ? and [a-z]; list several, such as [tenants/*.yaml, tenants/*/*.yaml]", pattern)
		return nil
	}
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{filepath.Join(dir, pattern)}
	}
	glob := filepath.Join(globEscaper.Replace(dir), pattern)
	paths, err := at.Report().Glob(glob)
	if err != nil {
		at.Errorf("%q: %v", pattern, err)
	}
	// As in a shell, a star passes over hidden names: editors' files, and a ConfigMap's own folders.
	hidden := func(path string) int { return strings.Count("/"+path, "/.") }
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return hidden(path) > hidden(glob) })
}
