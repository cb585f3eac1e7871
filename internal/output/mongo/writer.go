package mongo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/internal/output"
	"sluice/internal/output/mongo/document"
)

const (
	retryPause = 500 * time.Millisecond
	// shortestFailover is the least time that num_retries allows. It bounds tries that are slow to fail.
	shortestFailover = 30 * time.Second
)

// buffers is the memory that one goroutine needs to write, kept from one write to the next.
type buffers struct {
	encoder   *document.Encoder
	encoded   []byte // the documents of one batch, end to end
	documents []doc
	command   []byte
}

func (o *Output) takeBuffers() *buffers {
	if b, ok := o.buffers.Get().(*buffers); ok {
		return b
	}
	return &buffers{encoder: document.NewEncoder(o.format)}
}

func (o *Output) returnBuffers(b *buffers) {
	if max(cap(b.encoded), cap(b.command)) <= 2*commandBytes {
		b.encoder.Reset()
		clear(b.documents[:cap(b.documents)])
		o.buffers.Put(b)
	}
}

// writer is one goroutine's part in one Write.
type writer struct {
	*Output
	*buffers
	client       *mongo.Client
	events       []output.Event
	results      []output.Result
	writeConcern bson.Raw // of the attempt under way
}

// write settles one collection's events, trying again while the cause is likely to pass in seconds.
func (w *writer) write(ctx context.Context, s *batch) error {
	var giveUp time.Time
	pending, respelled := s.events, false
	for retries := 0; ; retries++ {
		names := s.namespace
		if spelling, ok := w.spellings.Get(names.database); ok {
			names.database = spelling
		}
		err := w.attempt(ctx, names, pending)
		if err == nil {
			return nil
		}
		pending = slices.DeleteFunc(pending, func(i int) bool { return w.results[i] != output.Pending })
		if spelling, ok := existingSpelling(err, names.database); ok && !respelled {
			w.spellings.Add(s.database, spelling)
			respelled = true
			retries--
			continue
		}
		if retries == 0 {
			giveUp = time.Now().Add(max(shortestFailover, time.Duration(w.retries)*retryPause))
		}
		if ctx.Err() != nil || !isFailover(err) || retries == w.retries || time.Now().After(giveUp) {
			return err
		}
		w.failover.Fail(err, "collection", names.String())
		if retries > 0 { // a lone dropped connection needs no pause
			select {
			case <-time.After(retryPause):
			case <-ctx.Done():
				return err
			}
		}
	}
}

// attempt offers each event as a document; then, if that is invalid, as its bytes in the same
// collection; then as its bytes in the collection for rejected records.
func (w *writer) attempt(ctx context.Context, names namespace, pending []int) (err error) {
	database := w.client.Database(names.database)
	if w.writeConcern, err = w.concern.forServer(ctx, database); err != nil {
		return err
	}
	if w.preparer != nil {
		if err := w.preparer.prepare(ctx, database, names.collection); err != nil {
			return err
		}
	}
	invalid, failure := w.store(ctx, database, names.collection, pending, output.Delivered, w.encoder.Append)
	if len(invalid) == 0 || failure != nil && !isRefusal(failure) {
		return failure
	}
	for _, d := range invalid {
		w.invalid.Fail(d.fault, "collection", names.String(), "tag", w.events[d.event].Tag.Text, "dropped", w.dropInvalid)
		if w.dropInvalid {
			w.results[d.event] = output.Dropped
		}
	}
	if w.dropInvalid {
		return failure
	}
	return graver(failure, w.setAside(ctx, database, names.collection, invalid))
}

func (w *writer) setAside(ctx context.Context, database *mongo.Database, collection string, invalid []doc) error {
	invalid, failure := w.store(ctx, database, collection, eventsOf(invalid), output.SetAside, func(dst []byte, event *output.Event) ([]byte, error) {
		return w.encoder.AppendBroken(dst, event, collection), nil
	})
	if len(invalid) == 0 || failure != nil && !isRefusal(failure) {
		return failure
	}
	invalid, err := w.store(ctx, database, rejectedCollection, eventsOf(invalid), output.SetAside, func(dst []byte, event *output.Event) ([]byte, error) {
		return w.encoder.AppendRejected(dst, event, collection), nil
	})
	if err == nil && len(invalid) > 0 {
		err = invalid[0].fault
	}
	if err != nil {
		err = fmt.Errorf("setting a record aside in %s: %w", rejectedCollection, err)
	}
	return graver(failure, err)
}

func eventsOf(docs []doc) []int {
	events := make([]int, len(docs))
	for i := range docs {
		events[i] = docs[i].event
	}
	slices.Sort(events)
	return events
}

// store inserts what encode makes of each event: one document, or several end to end. An event
// whose documents are all stored gets the result. For each invalid event it returns one doc, with its fault.
func (w *writer) store(ctx context.Context, database *mongo.Database, collection string, pending []int,
	result output.Result, encode func([]byte, *output.Event) ([]byte, error),
) (invalid []doc, failure error) {
	for len(pending) > 0 && (failure == nil || isRefusal(failure)) {
		w.encoded, w.documents = w.encoded[:0], w.documents[:0]
		for ; len(pending) > 0 && len(w.encoded) < commandBytes && len(w.documents) < commandDocuments; pending = pending[1:] {
			start := len(w.encoded)
			var err error
			if w.encoded, err = encode(w.encoded, &w.events[pending[0]]); err != nil {
				invalid = append(invalid, doc{event: pending[0], fault: err})
			}
			for rest := w.encoded[start:]; len(rest) > 0; {
				var one bsoncore.Document
				one, rest, _ = bsoncore.ReadDocument(rest)
				w.documents = append(w.documents, doc{event: pending[0], bson: one})
			}
		}
		failure = graver(failure, w.insert(ctx, database, collection, w.documents))
		invalid = w.settle(w.documents, result, invalid)
	}
	return invalid, failure
}

// settle gives the result to the events that are stored whole, and appends those that are invalid.
func (w *writer) settle(docs []doc, result output.Result, invalid []doc) []doc {
	for len(docs) > 0 {
		event, stored := docs[0].event, true
		var fault error
		for ; len(docs) > 0 && docs[0].event == event; docs = docs[1:] {
			stored, fault = stored && docs[0].stored, cmp.Or(fault, docs[0].fault)
		}
		if stored {
			w.results[event] = result
		} else if fault != nil {
			invalid = append(invalid, doc{event: event, fault: fault})
		}
	}
	return invalid
}
