package mongo

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"sluice/internal/network/mongoconn"
	"sluice/internal/output"
	"sluice/internal/output/mongo/document"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

const (
	// parallelBatches is how many collections one write fills at once.
	parallelBatches = 8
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
	topology    topologyCache
	dropInvalid bool
	invalidLog  *telemetry.RateLimitedLog

	// spellings holds the server's names of databases that exist in other letter case than ours.
	spellings *lru.Cache[string, string]
	// storedSinceFailure has an entry for each collection where a document failed for an unknown
	// reason and no other was stored beside it. The value says whether one has been stored since.
	storedSinceFailure *lru.Cache[namespace, bool]
	// slow has the collections whose latest write took mongoconn.SlowWrite or longer.
	slow *lru.Cache[namespace, struct{}]

	encoders  sync.Pool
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
	r := o.takeResolver()
	defer o.returnResolver(r)
	return r.resolve(&event).text
}

// StoresIDs marks an output that stores an event once, however often it is written with the same id.
func (o *Output) StoresIDs() {}

// FieldsRead returns the fields that choose a record's collection and _id, by the setting that names them.
func (o *Output) FieldsRead() map[string][]record.Path {
	return map[string][]record.Path{
		"database":   o.names.database.Paths(),
		"collection": o.names.collection.Paths(),
		"id_key":     o.format.IDKey,
	}
}

// Write stores the events. Its error wraps output.ErrRefused if every failure was a refusal.
func (o *Output) Write(ctx context.Context, events []output.Event, results []output.Result) error {
	client, err := o.conn.Client(ctx)
	if err != nil {
		return err
	}
	batches := o.split(events)
	failures := make([]error, len(batches))
	// Once the server has failed, each further collection would only wait for the same answer.
	var down atomic.Bool
	var writers errgroup.Group
	writers.SetLimit(parallelBatches)
	for i, b := range batches {
		writers.Go(func() error {
			if down.Load() {
				return nil
			}
			failures[i] = o.scope.Guard(func() error { return o.writeBatch(ctx, client, b, events, results) })
			if failures[i] != nil && !isRefusal(failures[i]) {
				down.Store(true)
			}
			return nil
		})
	}
	_ = writers.Wait() // the errors are in failures
	return o.summarise(batches, failures)
}

// summarise returns the failure that says most about the server: one that is no refusal, if there is any.
func (o *Output) summarise(batches []*batch, failures []error) error {
	var refused []int
	for i, err := range failures {
		if err == nil {
			continue
		}
		if !isRefusal(err) {
			return fmt.Errorf("writing to %s at %s: %w", batches[i].namespace, o.conn, err)
		}
		refused = append(refused, i)
	}
	if len(refused) == 0 {
		return nil
	}
	where := batches[refused[0]].String()
	if len(refused) > 1 {
		where += fmt.Sprintf(" and %d more", len(refused)-1)
	}
	return fmt.Errorf("%w: %s: %w", output.ErrRefused, where, failures[refused[0]])
}
