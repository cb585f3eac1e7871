package pipeline

import (
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

var namespacePath = record.KeyPath("kubernetes", "namespace_name")

// arrival is what a record was before any step could change it.
type arrival struct {
	namespace *telemetry.NamespaceCounts
	size      int
}

func (a arrival) countUnrouted() {
	a.namespace.Unrouted++
	a.namespace.UnroutedBytes += int64(a.size)
}

// namespaceFinder finds the counts that a chunk's records belong to. A batch gives equal maps one
// address, so the metadata of a pod is looked into once. All its records have one tag.
type namespaceFinder struct {
	tally telemetry.NamespaceTally
	pods  record.AddressMap[*telemetry.NamespaceCounts]
	bare  *telemetry.NamespaceCounts // of records without metadata
}

// find goes by what selectors go by: the metadata, then the tag, then a key that was lifted to the top.
func (f *namespaceFinder) find(r *record.Record, fields []record.Field) *telemetry.NamespaceCounts {
	var metadata, lifted record.Value
	for i := len(fields) - 1; i >= 0 && metadata == nil; i-- { // Fluent Bit adds the metadata last
		switch string(fields[i].Key) {
		case "kubernetes":
			metadata = fields[i].Value
		case "kubernetes.namespace_name":
			lifted = fields[i].Value
		}
	}
	if metadata == nil && lifted != nil && !r.Source.NamesContainer() {
		return f.named(lifted)
	}
	if metadata == nil {
		if f.bare == nil {
			f.bare = f.named(r.Get(namespacePath))
		}
		return f.bare
	}
	namespace, known := f.pods.Get(metadata)
	if !known {
		namespace = f.named(r.Get(namespacePath))
		f.pods.Put(metadata, namespace)
	}
	return namespace
}

func (f *namespaceFinder) forgetPods() {
	f.pods.Clear()
	f.bare = nil
}

func (f *namespaceFinder) named(name record.Value) *telemetry.NamespaceCounts {
	if kind := name.Kind(); kind <= record.Nil || kind == record.Map || kind == record.Array {
		return f.tally.Of(telemetry.NoNamespace)
	}
	return f.tally.OfText(name.AsText())
}

// noteArrivals precedes the stages.
func (w *pass) noteArrivals() {
	w.arrivals = w.arrivals[:0]
	for _, r := range w.batch.Records {
		// No step has edited it, so it can be read unsealed. Sealing would cost its first edit a copy.
		view := (*record.View)(r)
		a := arrival{w.namespaces.find(r, view.Fields()), view.Size()}
		a.namespace.Records++
		a.namespace.Bytes += int64(a.size)
		w.arrivals = append(w.arrivals, a)
	}
}

// countNamespaces follows the stages.
func (w *pass) countNamespaces() {
	w.namespaces.forgetPods()
	if w.trial {
		w.namespaces.tally.Reset()
		return
	}
	w.pipeline.scope.Metrics.Namespaces.Add(&w.namespaces.tally)
}
