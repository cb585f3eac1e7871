package mongotail

import (
	"context"
	"math"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/network/mongoconn"
	"sluice/internal/telemetry"
)

// startTimeout bounds the wait for a first position, so that what is inserted once Fluent Bit has
// started counts as new.
const startTimeout = 5 * time.Second

// Input is one running mongo_tail section. Its methods are for one thread.
//
// A goroutine follows the collection and fills the buffer. Each poll appends from the buffer to the
// host (handover.go), the tracker says how far the host has kept that, and the saver stores it.
type Input struct {
	settings Settings
	host     Host
	registry *Registry
	key      inputKey
	scope    telemetry.Scope
	conn     *mongoconn.Conn

	buffer  *buffer
	saver   *saver
	cancel  context.CancelFunc
	running sync.WaitGroup

	tracker      tracker
	appendedAt   time.Time
	paused       bool
	storageLog   *telemetry.RateLimitedLog
	uncountedLog *telemetry.RateLimitedLog
}

// Start begins to follow the collection. settings are from a Check without errors.
// A server that cannot be reached is no error.
func Start(settings Settings, host Host, registry *Registry, scope telemetry.Scope) (*Input, error) {
	conn := settings.Conn(settings.At, settings.Database, scope)
	store, err := openStore(settings, conn)
	if err != nil {
		return nil, err
	}
	key := inputKey{servers: conn.String(), namespace: settings.namespace(), name: settings.Name()}
	if store != nil {
		key.store = store.String()
	}
	inherited, err := registry.add(key)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancel(context.Background())
	in := &Input{
		settings: settings, host: host, registry: registry, key: key, scope: scope, conn: conn,
		buffer: newBuffer(), saver: newSaver(store, scope), cancel: cancel,
		tracker:      tracker{lagPolls: int64(math.Ceil(settings.IDStoreLag.Seconds()))},
		storageLog:   scope.ErrorLog("Fluent Bit has not kept some records; will offer them again"),
		uncountedLog: scope.WarningLog("going on past records that this Fluent Bit has not counted, taking them for dropped by the input's processors; drop in a filter instead"),
	}
	in.saver.offer(inherited)
	tried := make(chan struct{}, 1)
	in.spawn(func() { in.read(ctx, inherited, tried) })
	select {
	case <-tried:
	case <-time.After(startTimeout):
	}
	return in, nil
}

func (in *Input) spawn(work func()) {
	in.running.Add(1)
	in.scope.Go(func() {
		defer in.running.Done()
		work()
	})
}

// read fills the buffer until ctx ends. It signals tried after each try at finding where to start.
func (in *Input) read(ctx context.Context, from *position, tried chan<- struct{}) {
	f := newFollower(in.settings, in.conn, in.scope)
	for from == nil {
		err := in.scope.Guard(func() (err error) {
			from, err = in.firstPosition(ctx, f)
			return err
		})
		if err != nil {
			f.fail(ctx, err)
			signal(tried)
			f.wait(ctx)
			if ctx.Err() != nil {
				return
			}
		}
	}
	// Saved before anything is read, or a start after an early kill would choose a later end.
	in.saver.offer(from)
	in.saver.flush(ctx)
	in.spawn(func() { in.saver.run(ctx) })
	signal(tried)

	writer := newEntryWriter(in.settings.TimeKey, in.settings.ObjectIDKeys)
	f.deliver = func(ctx context.Context, document bson.Raw, at position) error {
		if document == nil {
			return in.buffer.add(ctx, nil, at)
		}
		injectFault(in.scope, document)
		return in.buffer.add(ctx, writer.write(document, time.Now()), at)
	}
	f.follow(ctx, *from)
}

func (in *Input) firstPosition(ctx context.Context, f *follower) (*position, error) {
	if store := in.saver.store; store != nil {
		saved, err := store.load(ctx)
		switch {
		case err != nil:
			return nil, err
		case saved == nil:
		case saved.Namespace == "" || saved.Namespace == in.settings.namespace():
			in.scope.Log.Info("resuming from the saved position", "store", store)
			return saved, nil
		default:
			in.scope.Log.Warn("ignoring the saved position, which is for another collection", "store", store, "collection", saved.Namespace)
		}
	}
	end, err := f.end(ctx)
	if err != nil {
		return nil, err
	}
	in.scope.Log.Info("starting at the end of the collection")
	return &end, nil
}

// Pause stops the handing over, and with it the reading once the buffer is full.
func (in *Input) Pause() { in.paused = true }

// Resume ends a pause.
func (in *Input) Resume() { in.paused = false }

// Stop ends the input, and saves the position after the last record that the engine took.
func (in *Input) Stop() {
	defer in.conn.Close()
	in.cancel()
	in.running.Wait()
	in.tracker.finish(in.hostState())
	in.saver.offer(in.tracker.confirmed)
	in.registry.remove(in.key, in.saver.wanted.Load())
	in.saver.flush(context.Background())
}
