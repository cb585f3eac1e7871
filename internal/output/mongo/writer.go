package mongo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/internal/network/mongoconn"
	"sluice/internal/output"
	"sluice/internal/output/mongo/document"
)

// buffers is the memory that one goroutine needs to write, kept from one write to the next.
type buffers struct {
	encoded  []byte // the documents of one command, end to end
	docs     []doc  // they point into encoded
	pointers []*doc // to each of docs
}

// freeBuffers serves all outputs. Only a few write at once, and in a pool of each one's own
// the buffers would often lie idle until the collector took them.
var freeBuffers = sync.Pool{New: func() any { return new(buffers) }}

func returnBuffers(b *buffers) {
	if cap(b.encoded) > 2*commandBytes {
		return
	}
	clear(b.docs[:cap(b.docs)])
	clear(b.pointers[:cap(b.pointers)])
	freeBuffers.Put(b)
}

func (o *Output) takeEncoder() *document.Encoder {
	if e, ok := o.encoders.Get().(*document.Encoder); ok {
		return e
	}
	return document.NewEncoder(o.format)
}

func (o *Output) returnEncoder(e *document.Encoder) {
	e.Reset()
	o.encoders.Put(e)
}

// writer stores one batch, on one goroutine.
//
// Its methods return an error when the server or the whole collection has failed. That ends the batch,
// and what is left stays Pending. An event that fails by itself is marked Refused, and the rest go on.
type writer struct {
	*Output
	*buffers
	encoder *document.Encoder
	client  *mongoconn.Client
	events  []output.Event
	results []output.Result
	batch   []int // the indexes of the events that are this writer's

	namespace namespace // as the templates give it; the server's database may differ in letter case
	database  *mongo.Database
	server    topology

	storedAny   bool          // the server has stored a document of this batch
	unexplained *invalidEvent // the first document that failed for an unknown reason, with nothing to show that it is the cause
	refusal     error         // why the first event was marked Refused
}

// invalidEvent is an event whose document can never be stored.
type invalidEvent struct {
	index int
	cause error
}

// writeBatch makes one attempt at a collection's events. It returns an error if any is not settled.
func (o *Output) writeBatch(ctx context.Context, client *mongoconn.Client, b *batch, events []output.Event, results []output.Result) error {
	done := o.takeSlot(ctx, b.namespace)
	defer done()
	w := writer{Output: o, client: client, events: events, results: results, batch: b.events, namespace: b.namespace}
	w.buffers = freeBuffers.Get().(*buffers)
	defer returnBuffers(w.buffers)
	w.encoder = o.takeEncoder()
	defer o.returnEncoder(w.encoder)

	known, _ := o.spellings.Get(b.database)
	w.database = client.Database(cmp.Or(known, b.database))
	err := w.write(ctx, b.events)

	if spelling, ok := existingSpelling(err, w.database.Name()); ok {
		o.spellings.Add(b.database, spelling)
		w.database = client.Database(spelling)
		pending := slices.DeleteFunc(slices.Clone(b.events), func(i int) bool { return results[i] != output.Pending })
		err = w.write(ctx, pending)
	}
	if err == nil {
		w.setAsideLone(ctx)
	}
	w.rememberOutcome()
	return cmp.Or(err, w.refusal)
}

// takeSlot waits for the collection's turn on the shared connections. done ends the turn.
func (o *Output) takeSlot(ctx context.Context, names namespace) (done func()) {
	free := o.conn.Limit(ctx, o.slow.Contains(names))
	began := time.Now()
	return func() {
		free()
		if time.Since(began) < mongoconn.SlowWrite {
			o.slow.Remove(names)
		} else {
			o.slow.Add(names, struct{}{})
		}
	}
}

// write stores each event as a document, and drops or sets aside those that are invalid.
func (w *writer) write(ctx context.Context, pending []int) error {
	var err error
	w.server, err = w.topology.get(ctx, w.database)
	if err != nil {
		return err
	}
	collection := w.namespace.collection
	if w.preparer != nil {
		if err := w.preparer.prepare(ctx, w.database, collection); err != nil {
			return err
		}
	}
	invalid, err := w.store(ctx, collection, pending, output.Delivered, w.encoder.Append)
	if err != nil || len(invalid) == 0 {
		return err
	}

	for _, event := range invalid {
		w.logInvalid(event, w.dropInvalid)
	}
	if !w.dropInvalid {
		return w.setAside(ctx, invalid)
	}
	for _, event := range invalid {
		w.results[event.index] = output.Dropped
	}
	return nil
}

func (w *writer) logInvalid(event invalidEvent, dropped bool) {
	w.invalidLog.Fail(event.cause, "collection", w.namespace.String(), "tag", w.events[event.index].Tag.Text, "dropped", dropped)
}

func (w *writer) appendBroken(dst []byte, event *output.Event) ([]byte, error) {
	return w.encoder.AppendBroken(dst, event, w.namespace.collection), nil
}

// setAside stores invalid events as their bytes: in their own collection, or else in rejectedCollection.
func (w *writer) setAside(ctx context.Context, invalid []invalidEvent) error {
	collection := w.namespace.collection
	invalid, err := w.store(ctx, collection, indexesOf(invalid), output.SetAside, w.appendBroken)
	if err != nil || len(invalid) == 0 {
		return err
	}

	asRejected := func(dst []byte, event *output.Event) ([]byte, error) {
		return w.encoder.AppendRejected(dst, event, collection), nil
	}
	rejected := indexesOf(invalid)
	invalid, err = w.store(ctx, rejectedCollection, rejected, output.SetAside, asRejected)
	if err == nil && len(invalid) == 0 {
		return nil
	}
	if err == nil {
		err = invalid[0].cause
	}
	err = fmt.Errorf("setting a record aside in %s: %w", rejectedCollection, err)
	if !isRefusal(err) {
		return err
	}
	// Their own collection works, so the records behind these must not wait for them.
	for _, i := range rejected {
		if w.results[i] == output.Pending {
			w.refuse(i, err)
		}
	}
	return nil
}

func indexesOf(invalid []invalidEvent) []int {
	indexes := make([]int, len(invalid))
	for i := range invalid {
		indexes[i] = invalid[i].index
	}
	slices.Sort(indexes)
	return indexes
}

func (w *writer) refuse(event int, cause error) {
	w.results[event] = output.Refused
	w.refusal = cmp.Or(w.refusal, cause)
}

// encodeFunc appends what is stored for an event: one document, or several end to end.
type encodeFunc func(dst []byte, event *output.Event) ([]byte, error)

// store inserts the documents of the pending events. An event whose documents are all stored gets the result.
func (w *writer) store(ctx context.Context, collection string, pending []int, result output.Result, encode encodeFunc) ([]invalidEvent, error) {
	var invalid []invalidEvent
	for len(pending) > 0 {
		w.encoded = w.encoded[:0]
		w.docs = w.docs[:0]
		for len(pending) > 0 && len(w.encoded) < commandBytes && len(w.docs) < commandDocuments {
			if err := w.addDocuments(pending[0], encode); err != nil {
				invalid = append(invalid, invalidEvent{pending[0], err})
			}
			pending = pending[1:]
		}
		w.pointers = w.pointers[:0]
		for i := range w.docs {
			w.pointers = append(w.pointers, &w.docs[i])
		}
		err := w.insert(ctx, collection, w.pointers)
		if err == nil {
			err = w.diagnose(ctx, collection, w.pointers)
		}
		invalid = append(invalid, w.settle(w.pointers, result, err == nil)...)
		if err != nil {
			return nil, err
		}
	}
	return invalid, nil
}

// addDocuments encodes one event into the buffers.
func (w *writer) addDocuments(event int, encode encodeFunc) error {
	start := len(w.encoded)
	var err error
	w.encoded, err = encode(w.encoded, &w.events[event])
	for rest := w.encoded[start:]; len(rest) > 0; {
		var one bsoncore.Document
		one, rest, _ = bsoncore.ReadDocument(rest)
		w.docs = append(w.docs, doc{event: event, bson: one})
	}
	return err
}

// settle gives the result to the events that are stored whole, and returns those that are invalid.
// If the collection works, the others are marked Refused.
func (w *writer) settle(docs []*doc, result output.Result, collectionWorks bool) (invalid []invalidEvent) {
	for len(docs) > 0 {
		event := docs[0].event
		var failed *doc // of the event's documents, an invalid one if there is any
		for ; len(docs) > 0 && docs[0].event == event; docs = docs[1:] {
			if !docs[0].stored && (failed == nil || docs[0].invalid) {
				failed = docs[0]
			}
		}
		switch {
		case failed == nil:
			w.results[event] = result
		case failed.invalid:
			invalid = append(invalid, invalidEvent{event, failed.err})
		case collectionWorks:
			w.refuse(event, failed.err)
		}
	}
	return invalid
}
