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
	// remembered caps each cache of names. Forgetting one costs a few commands, nothing more.
	remembered = 10_000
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
}

func newCache[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](remembered) // it fails only for a size below 1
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

// share is the events of one write that go to one collection, as indexes in order.
type share struct {
	namespace
	events []int
}

func (o *Output) split(events []output.Event) []*share {
	var (
		shares  []*share
		finder  record.Finder
		key     []byte
		byKey   = map[string]*share{}
		byNames = map[namespace]*share{}
	)
	for i := range events {
		key = o.names.appendKey(key[:0], &events[i], &finder)
		found := byKey[string(key)]
		if found == nil {
			names := o.names.namespace(&events[i], &finder)
			if found = byNames[names]; found == nil {
				found = &share{namespace: names}
				byNames[names], shares = found, append(shares, found)
			}
			byKey[string(key)] = found
		}
		found.events = append(found.events, i)
	}
	return shares
}

// Write stores the events. Its error wraps output.ErrRefused if every failure was a refusal.
func (o *Output) Write(ctx context.Context, events []output.Event, results []output.Result) error {
	client, err := o.conn.Client(ctx)
	if err != nil {
		return err
	}
	shares := o.split(events)
	failures := make([]error, len(shares))
	var next atomic.Int64
	// Once the server has failed, each further collection would only wait for the same answer.
	var down atomic.Bool
	work := func() {
		w := writer{Output: o, buffers: o.takeBuffers(), client: client, events: events, results: results}
		for i := int(next.Add(1) - 1); i < len(shares) && !down.Load(); i = int(next.Add(1) - 1) {
			failures[i] = o.scope.Guard(func() error { return w.write(ctx, shares[i]) })
			if failures[i] != nil && !isRefusal(failures[i]) {
				down.Store(true)
			}
		}
		o.returnBuffers(w.buffers)
	}
	var helpers sync.WaitGroup
	for range min(sideBySide, len(shares)) - 1 {
		helpers.Add(1)
		o.scope.Go(func() {
			defer helpers.Done()
			work()
		})
	}
	work()
	helpers.Wait()
	return o.summarise(shares, failures)
}

// summarise returns the failure that says most about the server: one that is no refusal, if there is any.
func (o *Output) summarise(shares []*share, failures []error) error {
	var refused []string
	var first error
	for i, err := range failures {
		if err == nil {
			continue
		}
		if !isRefusal(err) {
			return fmt.Errorf("writing to %s at %s: %w", shares[i].namespace, o.conn, err)
		}
		if refused = append(refused, shares[i].String()); first == nil {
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
