package mongotail

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// A resuming cursor starts this many documents early, and more at each further try.
const (
	firstMargin = 256
	lastMargin  = 1 << 32
)

// readCapped follows a capped collection with a tailable cursor. That of an empty one ends at once.
func (f *follower) readCapped(ctx context.Context, s source) error {
	cursor, err := f.resumeCapped(ctx, s)
	if err != nil {
		return err
	}
	defer release(cursor)
	replies := replySizer{cursor: cursor, most: f.settings.BatchSize}
	for {
		if cursor.RemainingBatchLength() == 0 {
			f.caughtUp()
		}
		found := cursor.TryNext(ctx)
		if err := cursor.Err(); err != nil {
			return err
		}
		f.recovered()
		if found {
			replies.note(cursor.Current)
			if err := f.advance(ctx, cursor.Current, f.after(s, idOf(cursor.Current))); err != nil {
				return err
			}
		} else if cursor.ID() == 0 {
			return nil
		}
	}
}

// resumeCapped returns a cursor whose next document is the one after the position.
//
// No query says "inserted after this one", and ids from several writers are in no order. So the
// server skips to a little before the saved document, and the cursor is read until that goes by.
func (f *follower) resumeCapped(ctx context.Context, s source) (*mongo.Cursor, error) {
	switch {
	case f.at.ResumeToken != nil:
		return f.restartCapped(ctx, s, "the position is in a change stream, which this server does not have")
	case f.at.AfterID.IsZero():
		return f.openCapped(ctx, s, f.filter.query(), 0)
	case !f.at.UUID.IsZero() && !f.at.UUID.Equal(s.uuid):
		return f.restartCapped(ctx, s, "the collection has been dropped and created again")
	}
	for margin := int64(firstMargin); margin <= lastMargin; margin *= 16 {
		saved, err := findOne(ctx, s.latest, bson.M{"_id": bson.M{"$eq": f.at.AfterID}}, idAndRecordNumber())
		if err != nil {
			return nil, err
		}
		if saved == nil {
			id := bsoncore.Value{Type: bsoncore.Type(f.at.AfterID.Type), Data: f.at.AfterID.Value}
			return f.restartCapped(ctx, s, "the last document read has been overwritten: _id "+string(appendText(nil, id)))
		}
		before, total, err := countBefore(ctx, s, saved)
		if err != nil {
			return nil, err
		}
		query, skip := bson.M{}, max(before-margin, 0)
		if !f.filter.isZero() {
			// The server would skip matches, whose number is unknown. The saved document need not be one.
			query = bson.M{"$or": bson.A{f.filter.query(), bson.M{"_id": bson.M{"$eq": f.at.AfterID}}}}
			skip = 0
		}
		cursor, err := f.openCapped(ctx, s, query, skip)
		if err != nil {
			return nil, err
		}
		if f.readPast(ctx, cursor, saved.Lookup("_id"), total-skip+margin) {
			return cursor, nil
		}
		err = cursor.Err()
		release(cursor)
		if err != nil {
			return nil, err
		}
	}
	return nil, errors.New("the last document read has not reached a majority of members, or the one that serves reads")
}

func (f *follower) restartCapped(ctx context.Context, s source, cause string) (*mongo.Cursor, error) {
	f.warnOfGap(cause)
	f.at = f.origin(s)
	return f.openCapped(ctx, s, f.filter.query(), 0)
}

func (f *follower) openCapped(ctx context.Context, s source, query bson.M, skip int64) (*mongo.Cursor, error) {
	return s.feed.Find(ctx, query, options.Find().SetCursorType(options.TailableAwait).
		SetMaxAwaitTime(f.settings.WaitTime).SetBatchSize(int32(f.settings.BatchSize)).SetSkip(skip))
}

// countBefore estimates how many documents come before saved, and how many there are in all.
// Record numbers rise by at least one with each insert, so it errs low unless the oldest
// documents are overwritten meanwhile.
func countBefore(ctx context.Context, s source, saved bson.Raw) (before, total int64, err error) {
	total, err = s.latest.EstimatedDocumentCount(ctx)
	if err != nil {
		return 0, 0, err
	}
	newest, err := findOne(ctx, s.latest, bson.M{}, idAndRecordNumber().SetSort(newestFirst()))
	if newest == nil {
		return 0, total, err
	}
	first, numbered := saved.Lookup("$recordId").AsInt64OK()
	last, _ := newest.Lookup("$recordId").AsInt64OK()
	if !numbered {
		return 0, total, nil
	}
	return total - 1 - (last - first), total, nil
}

func idAndRecordNumber() *options.FindOneOptionsBuilder {
	return options.FindOne().SetProjection(bson.M{"_id": 1}).SetShowRecordID(true)
}

// readPast reports whether the document with id was among the cursor's next limit.
func (f *follower) readPast(ctx context.Context, cursor *mongo.Cursor, id bson.RawValue, limit int64) bool {
	replies := replySizer{cursor: cursor, most: f.settings.BatchSize}
	for ; limit > 0 && cursor.TryNext(ctx); limit-- {
		replies.note(cursor.Current)
		if cursor.Current.Lookup("_id").Equal(id) {
			return true
		}
	}
	return false
}
