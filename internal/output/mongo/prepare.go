package mongo

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"golang.org/x/sync/singleflight"

	"sluice/internal/telemetry"
)

const (
	// indexWait is how long records wait for a collection's indexes. On an empty one they take a moment;
	// on a large one the build goes on behind the writes.
	indexWait = 5 * time.Second
	// maxIndexBuilds keeps index builds from taking all of the driver's 100 connections.
	maxIndexBuilds = 32
	// recheckInterval is how soon a collection is prepared again when something could not be done or seen.
	recheckInterval = time.Minute
)

// preparer gives collections their options and indexes. Every step may race with other agents.
type preparer struct {
	wanted       layout
	writeConcern bson.Raw
	scope        telemetry.Scope
	setupLog     *telemetry.RateLimitedLog

	known      *lru.Cache[namespace, prepared]
	inProgress singleflight.Group

	builds     sync.WaitGroup
	buildSlots chan struct{}
	lifetime   context.Context // of index builds, which outlast the write that began them
	end        context.CancelFunc
}

// prepared says which collection of a name has been set up, by its UUID. If until is set, it is set up again then.
type prepared struct {
	identity string
	until    time.Time
}

// listing is what the server says of a collection. Type is "" if there is none.
type listing struct {
	Type    string            `bson:"type"`
	Options collectionOptions `bson:"options"`
	Info    struct {
		UUID bson.Binary `bson:"uuid"`
	} `bson:"info"`

	hidden bool // we may not list collections
}

func (l listing) identity() string {
	if l.hidden {
		return "hidden"
	}
	return l.Type + string(l.Info.UUID.Data)
}

func newPreparer(wanted layout, writeConcern bson.Raw, scope telemetry.Scope) *preparer {
	p := &preparer{
		wanted: wanted, writeConcern: writeConcern, scope: scope,
		setupLog: scope.WarningLog("a collection cannot be set up as configured; records are stored all the same"),
		known:    newCache[namespace, prepared](), buildSlots: make(chan struct{}, maxIndexBuilds),
	}
	p.lifetime, p.end = context.WithCancel(context.Background())
	return p
}

func (p *preparer) close() {
	p.end()
	p.builds.Wait()
}

// prepare comes before each write to a collection. It looks every time, since an insert into one that
// has been dropped would bring it back without its cap, expiry or indexes.
func (p *preparer) prepare(ctx context.Context, database *mongo.Database, collection string) error {
	names := namespace{database.Name(), collection}
	found, err := list(ctx, database, collection)
	if err != nil || p.isDone(names, found) {
		return err
	}
	_, err, _ = p.inProgress.Do(names.String(), func() (any, error) {
		if p.isDone(names, found) {
			return nil, nil
		}
		return nil, p.apply(ctx, database, names, found)
	})
	return err
}

func (p *preparer) isDone(names namespace, found listing) bool {
	known, ok := p.known.Get(names)
	return ok && known.identity == found.identity() && (known.until.IsZero() || p.scope.Now().Before(known.until))
}

func list(ctx context.Context, database *mongo.Database, collection string) (listing, error) {
	listed, err := firstBatch[listing](ctx, database, bson.D{{Key: "listCollections", Value: 1}, {Key: "filter", Value: bson.M{"name": collection}}})
	if isUnauthorized(err) {
		return listing{hidden: true}, nil
	}
	if err != nil || len(listed) == 0 {
		return listing{}, err
	}
	return listed[0], nil
}

func (p *preparer) apply(ctx context.Context, database *mongo.Database, names namespace, found listing) (err error) {
	isNew := found.Type == "" && !found.hidden
	if found.Type == "" {
		err = p.create(ctx, database, names.collection)
		switch code := codeOf(err); {
		case found.hidden && code == codeNamespaceExists && strings.Contains(err.Error(), "different options"):
			p.setupLog.Fail(err, "collection", names.String())
			p.remember(names, found, recheckInterval)
			return nil
		case found.hidden && isUnauthorized(err):
			// Whoever grants so little has most likely made the collection.
			p.setupLog.Fail(err, "collection", names.String())
		case err != nil && code != codeNamespaceExists:
			// An insert would make an ordinary collection, which can never become what was asked for.
			return fmt.Errorf("creating the collection: %w", err)
		}
		found, err = list(ctx, database, names.collection)
		if err != nil {
			return err
		}
	}
	if found.Type != "" && !p.wanted.fits(found.Options) {
		p.scope.Log.Warn("a collection exists with other options and is left as it is",
			"collection", names.String(), "found", found.Options.String(), "wanted", p.wanted.options.String())
		p.remember(names, found, 0)
		return nil
	}
	indexes := p.wanted.indexes
	if p.wanted.expires && !isNew {
		indexes, err = p.withoutSurpriseExpiry(ctx, database, names)
		if err != nil {
			return err
		}
	}
	return p.awaitIndexes(ctx, database, names, found, indexes)
}

func (p *preparer) create(ctx context.Context, database *mongo.Database, collection string) error {
	_, err := run(ctx, database, struct {
		Create       string            `bson:"create"`
		Options      collectionOptions `bson:",inline"`
		WriteConcern bson.Raw          `bson:"writeConcern"`
	}{collection, p.wanted.options, p.writeConcern})
	return err
}

// remember notes that a collection is set up, and that it is to be looked at again after recheck.
// With 0 that is only once it has been replaced, unless we cannot see that happen.
func (p *preparer) remember(names namespace, found listing, recheck time.Duration) {
	done := prepared{identity: found.identity()}
	if recheck > 0 || found.hidden || found.Type == "" {
		done.until = p.scope.Now().Add(max(recheck, recheckInterval))
	}
	p.known.Add(names, done)
}

func (p *preparer) awaitIndexes(ctx context.Context, database *mongo.Database, names namespace, found listing, indexes []indexSpec) error {
	timeout := time.After(indexWait)
	select {
	case p.buildSlots <- struct{}{}:
	case <-timeout:
		p.remember(names, found, recheckInterval)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
	finished := make(chan error, 1)
	// Keeps a slow build from being remembered as under way after it has reported its end.
	var ended sync.Once
	p.builds.Add(1)
	p.scope.Go(func() {
		defer p.builds.Done()
		defer func() { <-p.buildSlots }()
		again, err := p.createIndexes(database, names, indexes)
		ended.Do(func() {})
		if err != nil {
			p.known.Remove(names)
		} else {
			p.remember(names, found, again)
		}
		finished <- err
	})
	select {
	case err := <-finished:
		return err
	case <-timeout:
		ended.Do(func() { p.remember(names, found, 0) })
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// createIndexes makes each index by itself, so that one the server refuses does not cost the others.
// It returns how soon a refusal is worth another try, or 0, and any error that is no refusal.
func (p *preparer) createIndexes(database *mongo.Database, names namespace, indexes []indexSpec) (again time.Duration, _ error) {
	for _, index := range indexes {
		// No time-out, which would abort the build; the driver ends the wait if the server goes away.
		err := database.RunCommand(p.lifetime, bson.D{
			{Key: "createIndexes", Value: names.collection},
			{Key: "indexes", Value: bson.A{index}},
			{Key: "writeConcern", Value: p.writeConcern},
		}).Err()
		switch code := codeOf(err); {
		case err == nil:
		case !isRefusal(err):
			return 0, fmt.Errorf("creating index %s: %w", index.Name, err)
		case code == codeIndexOptionsConflict || code == codeIndexKeySpecsConflict:
			p.scope.Log.Warn("an index exists with other options and is left as it is", "collection", names.String(), "index", index.Name, "error", err)
		default:
			p.setupLog.Fail(err, "collection", names.String(), "index", index.Name)
			// Finding again that the stored documents rule out the index would read them all again.
			if causeOf(code) != causeDocument {
				again = recheckInterval
			}
		}
	}
	return again, nil
}
