package pipeline

import (
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"sluice/internal/config"
	"sluice/internal/delivery"
)

// generation is a pipeline with its outputs. A chunk goes through one generation from start to end.
type generation struct {
	pipeline *Pipeline
	outputs  *delivery.Outputs
	users    sync.WaitGroup
}

// acquire returns the generation in force. The caller calls users.Done.
func (i *Instance) acquire() *generation {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.current.users.Add(1)
	return i.current
}

// pipeline returns the pipeline in force.
func (i *Instance) pipeline() *Pipeline {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.current.pipeline
}

func (i *Instance) setGeneration(next *generation) (old *generation) {
	i.mu.Lock()
	defer i.mu.Unlock()
	old, i.current = i.current, next
	return old
}

// fixedSettings are read once, at the start.
var fixedSettings = []string{"id", "state_dir", "metrics_listen"}

// replacePipeline puts next in force. After an error nothing has changed, and the caller closes next.
func (i *Instance) replacePipeline(next *Pipeline) error {
	running, core := i.pipeline(), i.core.Load()
	for _, d := range next.outputs {
		if old := running.output(d.Name); old != nil && next.connectionDigest(d) == running.connectionDigest(old) {
			d.Output = old.Output
		}
	}
	if err := i.restoreThrottles(next, running.throttles); err != nil {
		return err
	}
	settings := next.deliverySettings()
	settings.Inherited = i.takeUnowned
	outputs, err := core.Configure(settings)
	if err != nil {
		return err
	}
	next.startStages()
	old := i.setGeneration(&generation{pipeline: next, outputs: outputs})
	old.users.Wait()
	core.Retire(old.outputs)
	running.Close()
	i.forgetRemoved(running, next)

	if i.folder.Unnamed() {
		if err := i.folder.SetSection(i.section()); err != nil {
			i.scope.Log.Warn("cannot note the change in state_dir; give the section an Id", "error", err)
		}
	}
	i.scope.Metrics.ConfigChanges.Inc()
	i.scope.Log.Info("applied the changed configuration", "changes", describeChange(running, next))
	for _, key := range fixedSettings {
		if digest(next.settings.At.Key(key)) != i.fixed[key] {
			i.scope.Log.Warn(key + " cannot change while sluice runs; it keeps its value until Fluent Bit is reloaded or restarted")
		}
	}
	return nil
}

// connectionDigest covers the settings that an Output is built from, and leaves out those of its queue.
func (p *Pipeline) connectionDigest(d *configuredOutput) string {
	at := d.at
	for _, key := range []string{"name", "secondary", "secondary_after", "queue_limit", "when_full", "metadata_key"} {
		at = at.With(config.Entry{Key: key})
	}
	return digest(at) + d.at.Origin().Dir + p.settings.EmitMode
}

// forgetRemoved removes the series and the counts of routes, throttles and steps that are gone.
func (i *Instance) forgetRemoved(old, next *Pipeline) {
	metrics, routes := i.scope.Metrics, next.routeDigests()
	for name := range old.routeDigests() {
		if routes[name] == "" {
			metrics.Forget("route", name)
		}
	}
	for name := range old.throttles {
		if next.throttles[name] != nil {
			continue
		}
		metrics.Forget("throttle", name)
		if i.folder != "" {
			_ = os.Remove(i.folder.Quotas(name)) // at worst, a throttle of that name finds old counts
		}
	}
	for label := range metrics.LabelValues("processor") {
		inRoute, ok := strings.CutPrefix(label, "routes.")
		if end := strings.LastIndex(inRoute, ".processors["); ok && end >= 0 && routes[inRoute[:end]] == "" {
			metrics.Forget("processor", label)
		}
	}
}

func (p *Pipeline) routeDigests() map[string]string {
	digests := map[string]string{}
	for _, b := range p.routes {
		digests[b.name] = digest(b.at)
	}
	return digests
}

func (p *Pipeline) outputDigests() map[string]string {
	digests := map[string]string{}
	for _, d := range p.outputs {
		digests[d.Name] = digest(d.at)
	}
	return digests
}

// otherDigests are those of the top-level settings but for routes and outputs.
func (p *Pipeline) otherDigests() map[string]string {
	digests := map[string]string{}
	for _, key := range keysOf(new(Settings)) {
		if at := p.settings.At; at.Has(key) && !slices.Contains([]string{"routes", "default_route", "outputs"}, key) {
			digests[key] = digest(at.Key(key))
		}
	}
	return digests
}

// describeChange names what differs, and no value, which could be a secret.
func describeChange(old, next *Pipeline) string {
	changes := slices.Concat(
		differences("route ", old.routeDigests(), next.routeDigests()),
		differences("output ", old.outputDigests(), next.outputDigests()),
		differences("", old.otherDigests(), next.otherDigests()),
	)
	const most = 20
	switch {
	case len(changes) == 0:
		return "only order, layout or comments"
	case len(changes) > most:
		changes = append(changes[:most], "and more")
	}
	return strings.Join(changes, ", ")
}

func differences(kind string, old, next map[string]string) (changes []string) {
	all := maps.Clone(old)
	maps.Copy(all, next)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch {
		case old[name] == "":
			changes = append(changes, kind+name+" added")
		case next[name] == "":
			changes = append(changes, kind+name+" removed")
		case old[name] != next[name]:
			changes = append(changes, kind+name+" changed")
		}
	}
	return changes
}
