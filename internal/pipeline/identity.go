package pipeline

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"

	"sluice/internal/config"
	"sluice/internal/storage/state"
)

// HasID reports whether the configuration gives the instance's name.
func (p *Pipeline) HasID() bool { return p.settings.At.Key("id").Text() != "" }

// section describes the instance's section, for finding the state of one without an Id.
func (i *Instance) section() state.Section {
	p := i.pipeline()
	var outputs []config.Node
	for _, d := range p.outputs {
		outputs = append(outputs, d.at)
	}
	names := p.settings.At.Report().Scalar(config.Origin{}, fmt.Sprintf("%q", p.OutputNames()))
	return state.Section{
		Match: i.host.Match, Alias: i.host.Alias, ConfigFile: i.watcher.source.configFile,
		Outputs: digest(outputs...), Stages: digest(p.settings.At.With(config.Entry{Key: "outputs", Value: names})),
	}
}

// digest stands for the settings at some nodes, and does not give their secrets away.
func digest(nodes ...config.Node) string {
	hash := sha256.New()
	for _, node := range nodes {
		writeSettings(hash, node)
	}
	return fmt.Sprintf("%.12x", hash.Sum(nil))
}

// writeSettings writes a node so that the order of keys and the layout of the file make no difference.
func writeSettings(w io.Writer, node config.Node) {
	switch node.Kind() {
	case config.List:
		fmt.Fprint(w, "[")
		for _, item := range node.Items() {
			writeSettings(w, item)
		}
		fmt.Fprint(w, "]")
	case config.Map:
		entries := slices.Clone(node.Entries())
		slices.SortFunc(entries, func(a, b config.Entry) int { return strings.Compare(a.Key, b.Key) })
		fmt.Fprint(w, "{")
		for _, entry := range entries {
			fmt.Fprintf(w, "%q", entry.Key)
			writeSettings(w, entry.Value)
		}
		fmt.Fprint(w, "}")
	default:
		fmt.Fprintf(w, "%q", node.Text())
	}
}

// assignFolders gives each waiting section without an Id its stored folder, or else a new one.
func (a *Agent) assignFolders() {
	for root := range a.unnamedLocks {
		var instances []*Instance
		var running, stored []state.Section
		for _, i := range a.waiting {
			if i.root == root && i.folder == "" {
				instances, running = append(instances, i), append(running, i.section())
			}
		}
		folders := slices.DeleteFunc(root.Folders(), func(f state.Folder) bool { return !f.Unnamed() || a.uses(f) })
		for _, f := range folders {
			stored = append(stored, f.Section())
		}
		for n, found := range state.Assign(running, stored, func(n int) bool { return !folders[n].HasBacklog() }) {
			instances[n].folder = root.NewUnnamed()
			if found >= 0 {
				instances[n].folder = folders[found]
			}
		}
	}
}

func (a *Agent) uses(f state.Folder) bool {
	return slices.ContainsFunc(a.instances, func(i *Instance) bool { return i.folder == f })
}

// assignCarried returns, for each waiting instance, what a reload left for it in memory.
func (a *Agent) assignCarried() map[*Instance]*carried {
	inherited := map[*Instance]*carried{}
	var instances []*Instance
	var running, stored []state.Section
	for _, i := range a.waiting {
		inherited[i] = &carried{}
		if i.named {
			inherited[i] = a.carriedFor(i.id)
		} else {
			instances, running = append(instances, i), append(running, i.section())
		}
	}
	unnamed := slices.DeleteFunc(slices.Clone(a.carried), func(c *carried) bool { return c.id != "" })
	for _, c := range unnamed {
		stored = append(stored, c.section)
	}
	// Nothing can replay a queue in memory, and sections that are the same in every way send it to the same place.
	for n, found := range state.Assign(running, stored, func(int) bool { return true }) {
		if found >= 0 {
			inherited[instances[n]] = unnamed[found]
		}
	}
	return inherited
}

// carriedFor returns what reloads left for the instance with that Id.
func (a *Agent) carriedFor(id string) *carried {
	for _, c := range slices.Backward(a.carried) {
		if c.id == id {
			return c
		}
	}
	return &carried{}
}
