package inspect

import (
	"slices"
	"time"

	"sluice/internal/record"
)

// Fate is what became of a record, up to the queues.
type Fate struct {
	Namespace string   `json:"namespace"`
	Routes    []string `json:"routes"`
	// Outputs are those whose queues got a copy.
	Outputs   []string `json:"outputs"`
	Reemitted bool     `json:"reemitted,omitempty"`
	Drops     []Drop   `json:"dropped,omitempty"`
}

// Drop says why a record, or a route's copy of it, was dropped.
type Drop struct {
	// Reason is as in the metrics.
	Reason string `json:"reason"`
	// Route is "" at the top level.
	Route string `json:"route,omitempty"`
	// By is the place in the configuration, such as processors[1].
	By string `json:"by,omitempty"`
}

// Reset empties the fate, and keeps its memory.
func (f *Fate) Reset() { *f = Fate{Routes: f.Routes[:0], Outputs: f.Outputs[:0], Drops: f.Drops[:0]} }

// Filter chooses the records of a tap. It cannot look at their content: a condition is the client's
// to evaluate, on what it is shown, or its answers would give masked values away.
type Filter struct {
	Route   string `json:"route,omitempty"`
	Output  string `json:"output,omitempty"`
	Dropped bool   `json:"dropped,omitempty"`
	// Raw leaves the values that a redact step has yet to mask.
	Raw bool `json:"raw,omitempty"`
}

// Chooses reports whether a record with that fate is to be shown.
func (f *Filter) Chooses(fate *Fate) bool {
	if f.Route != "" && !slices.Contains(fate.Routes, f.Route) || f.Output != "" && !slices.Contains(fate.Outputs, f.Output) {
		return false
	}
	isOfTheRoute := func(d Drop) bool { return f.Route == "" || d.Route == f.Route }
	return !f.Dropped || slices.ContainsFunc(fate.Drops, isOfTheRoute)
}

// Batch is a copy of some records of one chunk.
type Batch struct {
	Tag   string `json:"tag"`
	Fates []Fate `json:"fates"`
	// Entries are the records as a chunk, in the order of Fates.
	Entries []byte `json:"entries"`
	// Conceal, if set, masks the batch's secrets before it is sent, outside the flush. If it cannot,
	// it returns false, and the records count as skipped.
	Conceal func(*Batch) bool `json:"-"`
}

// NewBatch returns a batch with room for that many records and bytes.
func NewBatch(tag string, records, bytes int) *Batch {
	return &Batch{Tag: tag, Fates: make([]Fate, 0, records), Entries: make([]byte, 0, bytes)}
}

// Add copies a record and its fate.
func (b *Batch) Add(view *record.View, fate *Fate) {
	var previous Fate
	if len(b.Fates) > 0 {
		previous = b.Fates[len(b.Fates)-1]
	}
	b.Fates = append(b.Fates, Fate{
		Namespace: fate.Namespace, Reemitted: fate.Reemitted,
		Routes: copyOrShare(fate.Routes, previous.Routes), Outputs: copyOrShare(fate.Outputs, previous.Outputs),
		Drops: copyOrShare(fate.Drops, previous.Drops),
	})
	b.Entries = view.AppendBody(record.AppendEntry(b.Entries, view.Time, nil))
}

// copyOrShare spares a flush the copy where neighbours fare alike. It never returns nil, which JSON writes as null.
func copyOrShare[T comparable](items, earlierCopy []T) []T {
	if earlierCopy != nil && slices.Equal(items, earlierCopy) {
		return earlierCopy
	}
	return append([]T{}, items...)
}

// Size estimates the batch's memory.
func (b *Batch) Size() int {
	const fateSize = 128
	return cap(b.Entries) + fateSize*cap(b.Fates)
}

// Read resets into and reads the records into it. It returns false unless there is one for each fate.
func (b *Batch) Read(into *record.Batch) bool {
	into.Reset()
	into.Source = record.NewSource(record.Tag{Text: b.Tag})
	into.Read(b.Entries, time.Time{})
	return len(into.Records) == len(b.Fates)
}
