package mongotail

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"sluice/internal/network/mongoconn"
	"sluice/internal/telemetry"
)

// The server's error codes that the follower acts on.
const (
	codeCursorNotFound     = 43
	codeCappedPositionLost = 136
	codeQueryPlanKilled    = 175
	codeStreamFatal        = 280
	codeStreamHistoryLost  = 286
)

// idleReportInterval paces positions that come without a document. Saving one in a collection
// moves a change stream on, so without a pace an idle input would write without end.
const idleReportInterval = 10 * time.Second

// follower reads a collection's new documents in order, through failures. It serves one goroutine.
type follower struct {
	settings Settings
	conn     *mongoconn.Conn
	scope    telemetry.Scope
	failure  *telemetry.RateLimitedLog
	gap      *telemetry.RateLimitedLog

	// deliver takes a document, valid for the call, with the position just after it. The document
	// is nil when only the position has moved. It may block, and after an error is offered the same again.
	deliver func(ctx context.Context, document bson.Raw, at position) error
	// caughtUp is called before each wait for the server.
	caughtUp func()
	filter   Filter

	at       position
	reported time.Time
}

func newFollower(settings Settings, conn *mongoconn.Conn, scope telemetry.Scope) *follower {
	return &follower{
		settings: settings, conn: conn, scope: scope, caughtUp: func() {},
		failure: scope.ErrorLog("cannot follow the collection; will keep trying"),
		gap:     scope.WarningLog("starting from the oldest document; any that were removed unread are lost"),
	}
}

// source is what the server says of the collection at one moment.
type source struct {
	// feed is read for documents. It shows none that a failover could still take back.
	feed *mongo.Collection
	// latest is read to find places. It is never behind a position that any member has given.
	latest *mongo.Collection

	kind   string // collection, view or timeseries; "" if it does not exist
	capped bool
	mongos bool
	uuid   bson.Binary
	// now is a cluster time from before the rest was asked. It is zero on a standalone server.
	now bson.Timestamp
}

func (s source) exists() bool { return s.kind != "" }

func (s source) hasChangeStreams() bool { return !s.now.IsZero() }

// followable says why the collection cannot be followed, if it cannot.
func (s source) followable() error {
	switch {
	case !s.exists() || s.capped:
		return nil
	case s.kind != "collection":
		return fmt.Errorf("it is of type %s, which has neither tailable cursors nor change streams", s.kind)
	case !s.hasChangeStreams():
		return errors.New("it is not capped, and a standalone server has no change streams; make it capped, or make the server a replica set (one member is enough)")
	}
	return nil
}

func (f *follower) inspect(ctx context.Context) (source, error) {
	client, err := f.conn.Client(ctx)
	if err != nil {
		return source{}, err
	}
	database, name := client.Database(f.settings.Database), f.settings.Collection
	s := source{
		feed:   database.Collection(name, options.Collection().SetReadConcern(readconcern.Majority())),
		latest: database.Collection(name, options.Collection().SetReadConcern(readconcern.Local()).SetReadPreference(readpref.Primary())),
	}

	var hello struct {
		SetName string         `bson:"setName"`
		Msg     string         `bson:"msg"`
		Time    bson.Timestamp `bson:"operationTime"`
	}
	if err := database.RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello); err != nil {
		return s, err
	}
	s.now, s.mongos = hello.Time, hello.Msg == "isdbgrid"
	if s.now.IsZero() && (hello.SetName != "" || s.mongos) {
		return s, errors.New("the cluster has no clock yet")
	}

	found, err := database.ListCollectionSpecifications(ctx, bson.M{"name": name})
	if err != nil || len(found) == 0 {
		return s, err
	}
	s.kind = found[0].Type
	s.capped, _ = found[0].Options.Lookup("capped").BooleanOK()
	if found[0].UUID != nil {
		s.uuid = *found[0].UUID
	}
	return s, nil
}

// origin returns the position before a capped collection's oldest document, and at the end of any other.
func (f *follower) origin(s source) position {
	return position{Version: positionVersion, Namespace: f.settings.namespace(), ClusterTime: s.now}
}

// after returns the position after a document of a capped collection.
func (f *follower) after(s source, id bson.RawValue) position {
	at := f.origin(s)
	at.AfterID, at.UUID = id, s.uuid
	return at
}

// end returns the position after all that the collection holds now.
func (f *follower) end(ctx context.Context) (position, error) {
	s, err := f.inspect(ctx)
	if err != nil {
		return position{}, err
	}
	if err := s.followable(); err != nil {
		return position{}, err
	}
	return f.endOf(ctx, s)
}

func (f *follower) endOf(ctx context.Context, s source) (position, error) {
	if !s.capped {
		return f.origin(s), nil
	}
	newest, err := findOne(ctx, s.latest, bson.M{}, options.FindOne().SetSort(newestFirst()).SetProjection(bson.M{"_id": 1}))
	if newest == nil {
		return f.origin(s), err
	}
	return f.after(s, idOf(newest)), nil
}

// follow delivers what comes after from, until ctx ends.
func (f *follower) follow(ctx context.Context, from position) {
	f.at, f.reported = from, time.Now()
	for ctx.Err() == nil {
		began := f.reported
		err := f.scope.Guard(func() error { return f.readOnce(ctx) })
		f.caughtUp()
		// Cursors end in ordinary use: at a long pause, a drop, or when the writers overtake them.
		if err != nil && !hasCode(err, codeCursorNotFound, codeCappedPositionLost, codeQueryPlanKilled) {
			f.fail(ctx, err)
		}
		if f.reported.Equal(began) {
			f.wait(ctx)
		}
	}
}

// readOnce opens one cursor and reads until it ends.
func (f *follower) readOnce(ctx context.Context) error {
	s, err := f.inspect(ctx)
	if err != nil {
		return err
	}
	if err := s.followable(); err != nil {
		return err
	}
	switch {
	// A stream goes on whatever became of the collection, since it may hold inserts from before that.
	case f.at.ResumeToken != nil && s.hasChangeStreams():
		return f.readStream(ctx, s)
	case s.capped:
		return f.readCapped(ctx, s)
	case s.exists():
		return f.readStream(ctx, s)
	}
	f.recovered()
	if f.at.AfterID.IsZero() && f.at.ResumeToken == nil && s.hasChangeStreams() {
		return f.advance(ctx, nil, f.origin(s)) // or the oplog would roll past the position
	}
	return nil
}

// advance delivers a document, or nil, and moves the position past it.
func (f *follower) advance(ctx context.Context, document bson.Raw, to position) error {
	if document != nil || time.Since(f.reported) >= idleReportInterval {
		if err := f.deliver(ctx, document, to); err != nil {
			return err
		}
		f.reported = time.Now()
	}
	f.at = to
	return nil
}

func (f *follower) fail(ctx context.Context, err error) {
	if ctx.Err() == nil {
		f.failure.Fail(err, "collection", f.settings.namespace(), "server", f.conn)
	}
}

func (f *follower) recovered() { f.failure.Recover("following the collection again") }

func (f *follower) warnOfGap(cause string) {
	f.gap.Fail(errors.New(cause), "collection", f.settings.namespace())
}

func (f *follower) wait(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(f.settings.WaitTime):
	}
}

func hasCode(err error, codes ...int) bool {
	server, ok := errors.AsType[mongo.ServerError](err)
	return ok && slices.ContainsFunc(codes, server.HasErrorCode)
}

// release frees a cursor on the server, if that is quick; the server times it out otherwise.
func release(cursor interface{ Close(context.Context) error }) {
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	_ = cursor.Close(ctx)
}
