// Package output says what a destination must do. Each one is a package below it.
package output

import (
	"context"
	"errors"

	"sluice/internal/config"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

// Settings is an output type's settings struct.
type Settings interface {
	// Build checks the decoded settings, reporting on at, and makes the output. It may read files
	// but touches no network and starts nothing. After any error in the configuration, the result
	// is thrown away without Start or Close.
	Build(at config.Node, name string, scope telemetry.Scope) Output
}

// Output writes records to one destination. Queueing, batching, back-off, retries, secondaries, and
// the counting and logging of what Write returns are the delivery package's work.
type Output interface {
	// Start begins any background work. It does not wait for the destination, which may be down.
	Start()
	// Write sends events in order, and notes in results, which is as long and starts out Pending,
	// what became of each. It returns an error if any is left Pending or Refused. Those come again
	// later, so Write does not wait and try again by itself.
	//
	// It is called from several goroutines at once, with up to some megabytes of events. They are
	// usually of one partition, but Write must take any mix. ctx has no deadline, so Write bounds
	// its own waits; ctx ends at exit, and Write then returns at once. It changes no event, and
	// keeps or reads nothing of them after it returns.
	Write(ctx context.Context, events []Event, results []Result) error
	// Explain says where an event would go, such as its peer or collection, without the network.
	// It works without Start.
	Explain(event Event) string
	// Close ends the background work and frees every connection, promptly even in an outage.
	// It follows Start, and no Write is running.
	Close()
}

// Partitioner is an Output whose destination has parts that can be slow or fail alone, such as peers
// or collections. Each partition has one write at a time, in order, and waits for no other.
type Partitioner interface {
	// Partition sets names[i] to the partition of events[i]. Events that must stay in order get one
	// name, whatever is up or down. A name is stored with its events, so it holds no secret, and it
	// only schedules them: Write decides where they go.
	//
	// It is called during each flush, from several goroutines at once, and never waits.
	Partition(events []Event, names []string)
}

// MetadataCarrier is an Output that may send records' metadata itself, in place of metadata_key.
type MetadataCarrier interface {
	CarriesMetadata() bool
}

// IDStorer is an Output whose destination keeps each Event.ID once, so that a repeated write is harmless.
type IDStorer interface {
	StoresIDs()
}

// LoopBreaker is an Output that hands records back to the host, which may bring them here again.
type LoopBreaker interface {
	// DropReturned removes from a chunk's records, in place, those that this output has handed back.
	// It is called before any stage, from several goroutines at once, and logs what it drops.
	DropReturned(records []*record.Record) (rest []*record.Record)
}

// OrderKeeper is an Output that regroups events to save work, unless KeepOrder is called before Start.
type OrderKeeper interface {
	KeepOrder()
}

// Event is one record on its way to one output.
type Event struct {
	Record *record.View
	Tag    record.Tag
	// Namespace is the one that the record is counted under, whatever the steps did to its fields.
	Namespace string
	// ID is unique to this copy of the record and the same on every try, also after a restart.
	// It has the layout of a MongoDB ObjectId: four bytes of seconds, then eight that count up from
	// a random start.
	ID [12]byte
	// Diverted marks an event that its own output failed to take, now given to the secondary.
	Diverted bool
	// KeepID marks a diverted event whose own output is an IDStorer, and may have stored it after all.
	KeepID bool
	// Refusals counts the writes since the start that ended with this event Refused.
	Refusals int
}

// Result is what became of one event.
type Result uint8

// The results. All but Pending and Refused settle the event.
const (
	Pending   Result = iota // not written; it keeps its place at the head of its partition
	Refused                 // turned down, perhaps for its own content; it is tried later, and those behind it go first
	Delivered               // acknowledged as it is
	SetAside                // acknowledged as record.BrokenKey data
	Dropped                 // invalid, and the user asked for such records to be dropped
)

// ErrRefused is wrapped by a Write error when the destination works but refuses these events for
// now, as when one tenant's database lacks a privilege. They are retried without the output being
// taken for down, so that other chunks are not delayed.
var ErrRefused = errors.New("refused by the destination")
