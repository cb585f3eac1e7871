package sender

import (
	"sluice/internal/output"
	"sluice/internal/storage/frame"
	"sluice/internal/storage/queue"
	"sluice/internal/telemetry"
)

// countNamespaces adds what a write settled to the namespaces' series, and returns the size of what
// it delivered. The events must still be alive.
func (s *Sender) countNamespaces(w *write) (bytes int64) {
	var tally telemetry.NamespaceTally
	for i, result := range w.results {
		event := &w.reader.Events[i]
		switch result {
		case output.Delivered, output.SetAside:
			counts, size := tally.Of(event.Namespace), int64(event.Record.Size())
			counts.Delivered++
			counts.DeliveredBytes += size
			bytes += size
		case output.Dropped:
			tally.Of(event.Namespace).Drop(telemetry.DroppedAsInvalid, 1)
		}
	}
	s.scope.Metrics.Namespaces.Add(&tally)
	return bytes
}

// dropOldest removes the queue's oldest frame, which it reads to tell whose records are lost.
func (s *Sender) dropOldest() (records int, ok bool) {
	entry := s.queue.TakeOldest()
	if entry == nil {
		return 0, false
	}
	defer s.queue.Remove([]*queue.Entry{entry})
	reader := frameReaders.Get().(*frame.Reader)
	defer frameReaders.Put(reader)
	defer reader.Reset()
	data, err := s.queue.Read(entry)
	if err != nil || reader.Read(data, entry.Records) != nil {
		s.countUnreadable(telemetry.DroppedFromFullQueue, entry.Records)
		return entry.Records, true
	}
	var tally telemetry.NamespaceTally
	for i := range reader.Events {
		tally.Of(reader.Events[i].Namespace).Drop(telemetry.DroppedFromFullQueue, 1)
	}
	s.scope.Metrics.Namespaces.Add(&tally)
	return entry.Records, true
}

// countUnreadable counts dropped records whose namespaces cannot be told, so that the sums still agree.
func (s *Sender) countUnreadable(reason string, records int) {
	var tally telemetry.NamespaceTally
	tally.Of(telemetry.NoNamespace).Drop(reason, records)
	s.scope.Metrics.Namespaces.Add(&tally)
}
