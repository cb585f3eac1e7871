package pipeline

import (
	"unsafe"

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
	// pods is a hash table with open addressing, at most half full, and filled lists its slots in use.
	pods   [1 << podBits]knownPod
	filled []*knownPod
}

const podBits = 10

type knownPod struct {
	metadata  *byte // nil for records without it
	namespace *telemetry.NamespaceCounts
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
	address := unsafe.SliceData(metadata)
	for slot := uint64(uintptr(unsafe.Pointer(address))) * 0x9e3779b97f4a7c15 >> (64 - podBits); ; slot++ {
		pod := &f.pods[slot%(1<<podBits)]
		if pod.namespace == nil {
			return f.learn(r, address, pod)
		}
		if pod.metadata == address {
			return pod.namespace
		}
	}
}

// learn looks into a record's metadata. Small maps each have an address of their own, so the table may fill.
func (f *namespaceFinder) learn(r *record.Record, metadata *byte, slot *knownPod) *telemetry.NamespaceCounts {
	namespace := f.named(r.Get(namespacePath))
	if len(f.filled) < len(f.pods)/2 {
		*slot = knownPod{metadata, namespace}
		f.filled = append(f.filled, slot)
	}
	return namespace
}

func (f *namespaceFinder) forgetPods() {
	for _, pod := range f.filled {
		*pod = knownPod{}
	}
	f.filled = f.filled[:0]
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
