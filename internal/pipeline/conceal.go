package pipeline

import (
	"slices"

	"sluice/internal/inspect"
	"sluice/internal/record"
	"sluice/internal/stage/process"
	"sluice/internal/telemetry"
)

// droppedEarly reports whether a record was dropped before the end of the top-level processors.
func droppedEarly(fate inspect.Fate) bool {
	return len(fate.Routes) == 0 && len(fate.Drops) > 0 && fate.Drops[0].Reason != telemetry.DroppedByDefaultRoute
}

func (b *branch) redacts() bool { return b.processors.Redacts() }

// mayRedactLater reports whether some of the tapped records have not been through every redact step.
func (p *Pipeline) mayRedactLater(fates []inspect.Fate) bool {
	return slices.ContainsFunc(p.routes, (*branch).redacts) || p.top.processors.Redacts() && slices.ContainsFunc(fates, droppedEarly)
}

// concealer returns the inspect.Batch.Conceal for records that went through p. It fails once p is no
// longer in force, since p's steps are then closed, and those of the next may mask less.
func (i *Instance) concealer(p *Pipeline) func(*inspect.Batch) bool {
	return func(batch *inspect.Batch) bool {
		g := i.acquire()
		defer g.users.Done()
		return g.pipeline == p && p.conceal(batch)
	}
}

func (p *Pipeline) conceal(batch *inspect.Batch) bool {
	var records record.Batch
	if !batch.Read(&records) {
		return false
	}
	redacting := slices.DeleteFunc(slices.Clone(p.routes), func(b *branch) bool { return !b.redacts() })
	var entries []byte
	for n, r := range records.Records {
		if !p.concealRecord(batch.Tag, r, batch.Fates[n], redacting) {
			return false
		}
		entries = r.View().AppendBody(record.AppendEntry(entries, r.Time, nil))
	}
	batch.Entries = entries
	return true
}

// concealRecord masks what any redact step that the record has not passed would find in it now, and
// what those on its way would find after the steps before them. Any route may be on the way of a
// record that took none.
func (p *Pipeline) concealRecord(tag string, r *record.Record, fate inspect.Fate, redacting []*branch) bool {
	exposure, ahead, safe := process.NewExposure(r), r.Fork(), []*record.Record{r}
	if droppedEarly(fate) {
		p.top.processors.LookAhead(tag, ahead, exposure)
		safe = p.top.processors.Redact(tag, safe)
	}
	for _, b := range redacting {
		if len(fate.Routes) == 0 || slices.Contains(fate.Routes, b.name) {
			b.processors.LookAhead(tag, ahead.Fork(), exposure)
		}
		safe = b.processors.Redact(tag, safe)
	}
	exposure.Mask(r)
	return len(safe) == 1
}
