package mongo

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"sluice/internal/mongoconn"
	"sluice/internal/output"
	"sluice/internal/output/mongo/document"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

const (
	// sideBySide is how many collections one write fills at once.
	sideBySide = 8
	// cacheSize caps each cache of names. Forgetting one costs a few commands, nothing more.
	cacheSize = 10_000
)

// Output stores records in MongoDB.
type Output struct {
	scope       telemetry.Scope
	conn        *mongoconn.Conn
	names       *namer
	format      *document.Format
	preparer    *preparer // nil if collections need no options or indexes
	concern     *concern
	retries     int
	dropInvalid bool

	invalid, failover *telemetry.Trouble
	// spellings holds the server's names of databases that exist in other letter case than ours.
	spellings *lru.Cache[string, string]
	buffers   sync.Pool
	resolvers sync.Pool
}

func newCache[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](cacheSize) // it fails only for a size below 1
	return cache
}

// Start does nothing: the first write connects.
func (o *Output) Start() {}

// Close ends the wait for index builds, and frees the connections.
func (o *Output) Close() {
	if o.preparer != nil {
		o.preparer.close()
	}
	o.conn.Close()
}

// Explain returns the event's database and collection.
func (o *Output) Explain(event output.Event) string {
	return o.names.namespace(&event, new(record.Finder)).String()
}

// Write stores the events. Its error wraps output.ErrRefused if every failure was a refusal.
func (o *Output) Write(ctx context.Context, events []output.Event, results []output.Result) error {
	client, err := o.conn.Client(ctx)
	if err != nil {
		return err
	}
	batches := o.split(events)
	failures := make([]error, len(batches))
	var next atomic.Int64
	// Once the server has failed, each further collection would only wait for the same answer.
	var down atomic.Bool
	work := func() {
		w := writer{Output: o, buffers: o.takeBuffers(), client: client, events: events, results: results}
		for i := int(next.Add(1) - 1); i < len(batches) && !down.Load(); i = int(next.Add(1) - 1) {
			failures[i] = o.scope.Guard(func() error { return w.write(ctx, batches[i]) })
			if failures[i] != nil && !isRefusal(failures[i]) {
				down.Store(true)
			}
		}
		o.returnBuffers(w.buffers)
	}
	var helpers sync.WaitGroup
	for range min(sideBySide, len(batches)) - 1 {
		helpers.Add(1)
		o.scope.Go(func() {
			defer helpers.Done()
			work()
		})
	}
	work()
	helpers.Wait()
	return o.summarise(batches, failures)
}

// summarise returns the failure that says most about the server: one that is no refusal, if there is any.
func (o *Output) summarise(batches []*batch, failures []error) error {
	var refused []string
	var first error
	for i, err := range failures {
		if err == nil {
			continue
		}
		if !isRefusal(err) {
			return fmt.Errorf("writing to %s at %s: %w", batches[i].namespace, o.conn, err)
		}
		if refused = append(refused, batches[i].String()); first == nil {
			first = err
		}
	}
	switch len(refused) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%w: %s: %w", output.ErrRefused, refused[0], first)
	}
	return fmt.Errorf("%w: %s and %d more: %w", output.ErrRefused, refused[0], len(refused)-1, first)
}
