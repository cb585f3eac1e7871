package pipeline

import (
	"fmt"
	"maps"
	"slices"

	"sluice/internal/record"
)

// fieldReader is an Output that goes by fields to choose where a record goes.
type fieldReader interface {
	// FieldsRead returns those fields, under the name of the setting that names them.
	FieldsRead() map[string][]record.Path
}

// read is a field that decides something, and the setting that reads it.
type read struct {
	path record.Path
	by   string
}

func readsOf(paths []record.Path, by string) []read {
	var reads []read
	for _, path := range paths {
		reads = append(reads, read{path, by})
	}
	return reads
}

// checkReads refuses a top-level keep or flatten that takes away a field which is read later, since all
// tenants would then be treated as one. For one in a route it warns, as that harms only the route.
func (p *Pipeline) checkReads() {
	for i, b := range p.routes {
		var early []read // before the route's processors
		if i < len(p.settings.Routes) {
			for _, statement := range p.settings.Routes[i].Match {
				early = append(early, readsOf(statement.Paths(), fmt.Sprintf("the match of route %q", b.name))...)
			}
		}
		if b.throttle != nil {
			early = append(early, readsOf(b.throttle.Paths(), fmt.Sprintf("a quota of route %q", b.name))...)
		}
		for _, r := range early {
			p.refuseLoss(r)
		}
		for _, r := range p.lateReads(b) {
			if loss, lost := b.processors.Loses(r.path); lost {
				loss.At.Warnf("%s takes away %s, which %s reads afterwards", loss.Cause, r.path, r.by)
			} else if !b.processors.MayWrite(r.path) {
				p.refuseLoss(r)
			}
		}
	}
}

func (p *Pipeline) refuseLoss(r read) {
	if loss, lost := p.top.processors.Loses(r.path); lost {
		loss.At.Errorf("%s takes away %s, which %s reads; spare that field, or move this step to the route's processors", loss.Cause, r.path, r.by)
	}
}

// lateReads returns what is read after a route's processors: by its tag, and by every output that its
// records can reach.
func (p *Pipeline) lateReads(b *branch) []read {
	reads := readsOf(b.tag.Paths(), fmt.Sprintf("the tag of route %q", b.name))
	var reached []*configuredOutput
	for _, number := range slices.Concat(b.outputs, b.reemitTo, p.top.reemitTo) {
		for d := p.outputs[number]; d != nil && !slices.Contains(reached, d); d = p.output(d.Secondary) {
			reached = append(reached, d)
		}
	}
	for _, d := range reached {
		reader, ok := d.Output.(fieldReader)
		if !ok {
			continue
		}
		fields := reader.FieldsRead()
		for _, setting := range slices.Sorted(maps.Keys(fields)) {
			reads = append(reads, readsOf(fields[setting], fmt.Sprintf("the %s of output %q", setting, d.Name))...)
		}
	}
	return reads
}
