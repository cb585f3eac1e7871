package mongo

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"sluice/internal/output"
	"sluice/internal/output/mongo/document"
)

// The search for a time series' invalid documents ends once it has used both this time and this many
// commands, which are enough to find one. What is left comes again in a later write.
const (
	searchTime     = 5 * time.Second
	searchCommands = 32
)

// refusalsToOfferAlone is how many earlier writes must have refused a document for an unknown reason,
// with no other stored meanwhile, before setAsideLone takes it. They span some seconds.
const refusalsToOfferAlone = 5

// diagnose decides which of the documents that an insert did not store are invalid. It may send them
// again, which stores those that failed only because of another, or for a moment.
//
// A document is invalid only if it has failed alone. Under a code that we do not know, it must also
// have failed twice, and the collection must have stored others.
func (w *writer) diagnose(ctx context.Context, collection string, docs []*doc) error {
	failed := undecided(docs)
	if len(failed) == 0 {
		return nil
	}
	inBuckets, err := w.mayShareBuckets(ctx, collection, failed)
	if err != nil {
		return err
	}
	// Outside a time series, each document of an unordered insert fails alone.
	switch {
	case inBuckets:
		search := bucketSearch{writer: w, collection: collection, deadline: time.Now().Add(searchTime)}
		failed, err = search.isolate(ctx, failed)
	case slices.ContainsFunc(failed, hasUnknownCause):
		err = w.insert(ctx, collection, failed)
	}
	if err != nil {
		return err
	}

	var duplicates []*doc
	for _, d := range undecided(failed) {
		switch {
		case codeOf(d.err) == codeDuplicateKey:
			duplicates = append(duplicates, d)
		case !hasUnknownCause(d) || w.storesOthers(d):
			d.invalid = true
		default:
			w.unexplained = cmp.Or(w.unexplained, &invalidEvent{d.event, d.err})
		}
	}
	return decideDuplicates(ctx, w.database, collection, duplicates)
}

// undecided returns the documents that have failed, perhaps for their content, and are not yet taken for invalid.
func undecided(docs []*doc) (failed []*doc) {
	for _, d := range docs {
		if !d.stored && !d.invalid && causeOf(codeOf(d.err)) != causeServer {
			failed = append(failed, d)
		}
	}
	return failed
}

func hasUnknownCause(d *doc) bool { return causeOf(codeOf(d.err)) == causeUnknown }

// mayShareBuckets reports whether the documents may have failed for one another. A time series stores
// many in one bucket, and gives each of them the error of any.
func (w *writer) mayShareBuckets(ctx context.Context, collection string, failed []*doc) (bool, error) {
	possibleInTimeSeries := func(d *doc) bool {
		code := codeOf(d.err)
		return code != codeDuplicateKey && code != codeValidationFailure
	}
	if !slices.ContainsFunc(failed, possibleInTimeSeries) {
		return false, nil
	}
	// The server is asked, since a user may have made a time series without telling us.
	found, err := list(ctx, w.database, collection)
	return found.hidden || found.Type == "timeseries", err
}

// bucketSearch finds the invalid documents of a time series by halving.
type bucketSearch struct {
	*writer
	collection string
	deadline   time.Time
	commands   int
}

// isolate sends documents that failed together again in smaller groups. It returns those that have
// then been sent in a command of their own.
func (s *bucketSearch) isolate(ctx context.Context, docs []*doc) (alone []*doc, _ error) {
	for half := range slices.Chunk(docs, max(1, (len(docs)+1)/2)) {
		if s.commands >= searchCommands && time.Now().After(s.deadline) {
			break
		}
		s.commands++
		if err := s.insert(ctx, s.collection, half); err != nil {
			return nil, err
		}
		if len(half) == 1 {
			alone = append(alone, half[0])
			continue
		}
		found, err := s.isolate(ctx, undecided(half))
		if err != nil {
			return nil, err
		}
		alone = append(alone, found...)
	}
	return alone, nil
}

// storesOthers reports whether the collection has stored another document in this write, or since
// this one was last refused.
func (w *writer) storesOthers(d *doc) bool {
	storedSince, _ := w.storedSinceFailure.Get(w.namespace)
	return w.storedAny || storedSince && w.events[d.event].Refusals > 0
}

// setAsideLone ends the wait of a document that has no others to be compared with. Its set-aside form
// stands in for them: a collection that stores that works, and objects to the content. Only one
// document is risked, since the collection may have recovered in this very instant.
func (w *writer) setAsideLone(ctx context.Context) {
	lone := w.unexplained
	if lone == nil || w.events[lone.index].Refusals < refusalsToOfferAlone {
		return
	}
	// After any failure the event is still Refused, for its first cause.
	_, _ = w.store(ctx, w.namespace.collection, []int{lone.index}, output.SetAside, w.appendBroken)
	if w.results[lone.index] != output.SetAside {
		return
	}
	w.logInvalid(*lone, false)
	w.unexplained = nil
	if !slices.ContainsFunc(w.batch, func(i int) bool { return w.results[i] == output.Refused }) {
		w.refusal = nil
	}
}

// rememberOutcome keeps what storesOthers needs in a later write.
func (w *writer) rememberOutcome() {
	switch {
	case w.unexplained != nil:
		w.storedSinceFailure.Add(w.namespace, false)
	case w.storedAny && w.storedSinceFailure.Contains(w.namespace):
		w.storedSinceFailure.Add(w.namespace, true)
	}
}

// decideDuplicates takes documents that a unique index refused. Each is stored if it met its own
// earlier copy, and otherwise invalid. The server names only the first index that refuses a document,
// and that need not be _id.
func decideDuplicates(ctx context.Context, database *mongo.Database, collection string, duplicates []*doc) error {
	if len(duplicates) == 0 {
		return nil
	}
	ids := make(bson.A, len(duplicates))
	for i, d := range duplicates {
		ids[i] = document.ID(d.bson)
	}
	found, err := firstBatch[bson.Raw](ctx, database, bson.D{
		{Key: "find", Value: collection},
		{Key: "filter", Value: bson.M{"_id": bson.M{"$in": ids}}},
		{Key: "projection", Value: bson.M{"_id": 1}},
		{Key: "batchSize", Value: len(ids)},
		{Key: "singleBatch", Value: true},
	})
	// For a user who may not read, they are all set aside, which at worst stores one twice.
	if err != nil && !isUnauthorized(err) {
		return err
	}
	asKey := func(id bson.RawValue) string { return string(id.Type) + string(id.Value) }
	stored := map[string]bool{}
	for _, one := range found {
		stored[asKey(one.Lookup("_id"))] = true
	}
	for _, d := range duplicates {
		d.stored = stored[asKey(document.ID(d.bson))]
		d.invalid = !d.stored
	}
	return nil
}
