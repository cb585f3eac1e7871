package mongo

import (
	"bytes"
	"time"

	"sluice/internal/output"
	"sluice/internal/record"
)

// partition is a namespace with its text, which all events that go there share.
type partition struct {
	namespace
	text string
}

// resolver finds events' namespaces for one goroutine. It remembers the names that it has made, so
// that an event costs only the filling in of the templates.
type resolver struct {
	names      *namer
	finder     record.Finder
	partitions map[string]*partition // by namer.appendKey
	key        []byte
	// Neighbours in a chunk mostly go to one collection, which spares the look-up.
	lastKey []byte
	last    *partition

	zonedEvent  output.Event
	zonedRecord record.View
}

func (o *Output) takeResolver() *resolver {
	if r, ok := o.resolvers.Get().(*resolver); ok {
		return r
	}
	return &resolver{names: o.names, partitions: map[string]*partition{}}
}

func (o *Output) returnResolver(r *resolver) {
	// These point into the records, whose memory is used again.
	r.finder = record.Finder{}
	r.zonedRecord = record.View{}
	o.resolvers.Put(r)
}

func (r *resolver) resolve(event *output.Event) *partition {
	if r.last != nil && r.names.constant {
		return r.last
	}
	event = r.inZone(event)
	r.key = r.names.appendKey(r.key[:0], event, &r.finder)
	if bytes.Equal(r.key, r.lastKey) {
		return r.last
	}
	found := r.partitions[string(r.key)]
	if found == nil {
		names := r.names.namespace(event, &r.finder)
		found = &partition{names, names.String()}
		r.remember(found)
	}
	r.last = found
	r.key, r.lastKey = r.lastKey, r.key
	return found
}

// inZone returns the event with its time in the zone of the names. The result is valid until the next call.
func (r *resolver) inZone(event *output.Event) *output.Event {
	if r.names.zone == time.UTC {
		return event
	}
	r.zonedRecord = *event.Record
	r.zonedRecord.Time = event.Record.Time.In(r.names.zone)
	r.zonedEvent = output.Event{Record: &r.zonedRecord, Tag: event.Tag}
	return &r.zonedEvent
}

// remember keeps the partition under the current key. Keys come from records, so both their number and
// their length are bounded.
func (r *resolver) remember(found *partition) {
	if len(r.key) > 2*longestNamespace {
		return
	}
	if len(r.partitions) >= cacheSize {
		clear(r.partitions)
	}
	r.partitions[string(r.key)] = found
}

// Partition implements output.Partitioner, with one partition for each database and collection.
func (o *Output) Partition(events []output.Event, names []string) {
	r := o.takeResolver()
	defer o.returnResolver(r)
	for i := range events {
		names[i] = r.resolve(&events[i]).text
	}
}

// batch is the events of one write that go to one collection, as indexes in order.
type batch struct {
	namespace
	events []int
}

// split groups the events of a write by collection.
func (o *Output) split(events []output.Event) []*batch {
	r := o.takeResolver()
	defer o.returnResolver(r)
	var batches []*batch
	var current *batch
	byNamespace := map[namespace]*batch{}
	for i := range events {
		names := r.resolve(&events[i]).namespace
		if current == nil || current.namespace != names {
			current = byNamespace[names]
		}
		if current == nil {
			current = &batch{namespace: names}
			byNamespace[names] = current
			batches = append(batches, current)
		}
		current.events = append(current.events, i)
	}
	return batches
}
