package mongotail

import (
	"bytes"
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// clockSkew is how far ahead of the server's clock the writer of an ObjectId may have been.
const clockSkew = time.Minute

// readStream follows a collection's inserts with a change stream, which a drop or rename ends.
func (f *follower) readStream(ctx context.Context, s source) error {
	err := f.streamFromPosition(ctx, s)
	if !hasCode(err, codeStreamHistoryLost, codeStreamFatal) {
		return err
	}
	f.warnOfGap("the oplog no longer holds the position: " + err.Error())
	oldest, err := oldestInOplog(ctx, s)
	if err != nil {
		return err
	}
	f.at = f.origin(s)
	f.at.ClusterTime = oldest
	return f.streamFromPosition(ctx, s) // at once, since the oplog's oldest end keeps moving
}

func (f *follower) streamFromPosition(ctx context.Context, s source) error {
	settings := options.ChangeStream().SetMaxAwaitTime(f.settings.WaitTime).SetBatchSize(int32(min(firstReply, f.settings.BatchSize)))
	token, since := f.at.ResumeToken, streamStart(f.at, s)
	if token == nil && !f.at.AfterID.IsZero() {
		var err error
		token, err = tokenOfInsert(ctx, s, f.at.AfterID, since)
		if err != nil {
			return err
		}
	}
	if token != nil {
		settings.SetStartAfter(token)
	} else {
		settings.SetStartAtOperationTime(&since)
	}
	// Leaving out the rest of each event lets a document of the largest size fit in one.
	stream, err := s.feed.Watch(ctx, bson.A{
		bson.M{"$match": bson.M{"operationType": bson.M{"$in": bson.A{"insert", "invalidate"}}}},
		bson.M{"$match": bson.M{"$or": bson.A{f.filter.query("fullDocument"), bson.M{"operationType": "invalidate"}}}},
		bson.M{"$project": bson.M{"fullDocument": 1}},
	}, settings)
	if err != nil {
		return err
	}
	defer release(stream)

	replies := replySizer{cursor: stream, most: f.settings.BatchSize}
	for {
		if stream.RemainingBatchLength() == 0 {
			f.caughtUp()
		}
		var document bson.Raw
		found := stream.TryNext(ctx)
		if err := stream.Err(); err != nil {
			return err
		}
		f.recovered()
		if found {
			replies.note(stream.Current)
			document, _ = stream.Current.Lookup("fullDocument").DocumentOK()
		}
		if token := stream.ResumeToken(); document != nil || token != nil && !bytes.Equal(token, f.at.ResumeToken) {
			to := position{Version: positionVersion, Namespace: f.settings.namespace(), ResumeToken: bytes.Clone(token)}
			if err := f.advance(ctx, document, to); err != nil {
				return err
			}
		}
		if !found && stream.ID() == 0 {
			return nil
		}
	}
}

// streamStart returns the first cluster time to read for a position that has no token.
func streamStart(at position, s source) bson.Timestamp {
	last := at.ClusterTime
	if last.IsZero() {
		last = s.now
		// fluent-plugin-mongo's position says nothing else about when it was.
		if id, ok := at.AfterID.ObjectIDOK(); ok {
			last = bson.Timestamp{T: uint32(min(max(id.Timestamp().Add(-clockSkew).Unix(), 1), int64(s.now.T)))}
		}
	}
	return bson.Timestamp{T: last.T, I: last.I + 1}
}

// tokenOfInsert returns the place of a document's insert, or nil if that was not at or after since.
func tokenOfInsert(ctx context.Context, s source, id bson.RawValue, since bson.Timestamp) (bson.Raw, error) {
	wait := time.Second
	if s.mongos {
		wait = 25 * time.Second // it holds an event back until every shard has got that far, and idle ones take 10 s
	}
	return firstEvent(ctx, s, since, wait, bson.M{"operationType": "insert", "documentKey._id": bson.M{"$eq": id}})
}

// oldestInOplog finds, to the second, the earliest time at which a stream can start. It asks by
// halving, because reading the oplog itself takes a privilege, and mongos has none.
func oldestInOplog(ctx context.Context, s source) (bson.Timestamp, error) {
	wait := time.Millisecond
	if s.mongos {
		wait = time.Second // for the shards' refusal to reach it
	}
	lost, held := uint32(0), s.now
	for lost+1 < held.T {
		middle := bson.Timestamp{T: lost + (held.T-lost)/2}
		_, err := firstEvent(ctx, s, middle, wait, bson.M{})
		switch {
		case hasCode(err, codeStreamHistoryLost):
			lost = middle.T
		case err != nil:
			return held, err
		default:
			held = middle
		}
	}
	return held, nil
}

// firstEvent returns the token of the first event at or after since that matches, or nil.
func firstEvent(ctx context.Context, s source, since bson.Timestamp, wait time.Duration, match bson.M) (bson.Raw, error) {
	stream, err := s.feed.Watch(ctx, bson.A{bson.M{"$match": match}, bson.M{"$project": bson.M{"_id": 1}}},
		options.ChangeStream().SetStartAtOperationTime(&since).SetMaxAwaitTime(wait).SetBatchSize(1))
	if err != nil {
		return nil, err
	}
	defer release(stream)
	for range 2 { // the reply that opens a stream may be empty although events follow
		if stream.TryNext(ctx) {
			token, _ := stream.Current.Lookup("_id").DocumentOK()
			return bytes.Clone(token), nil
		}
	}
	return nil, stream.Err()
}
