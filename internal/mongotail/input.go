package mongotail

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/mongoconn"
	"sluice/internal/telemetry"
)

const (
	// startPatience bounds the wait for a first position, so that what is inserted once
	// Fluent Bit has started counts as new.
	startPatience = 5 * time.Second
	// A poll that finds a backlog goes on taking what the reader brings, within these.
	pollDuration   = 800 * time.Millisecond
	readerPatience = 200 * time.Millisecond
)

// Host is Fluent Bit, as one input sees it. It is called only from within the Input's methods.
type Host interface {
	// Append queues chunk entries for the engine. It keeps no reference to them.
	Append(entries []byte) error
	// Taken returns how many of all the entries appended have left that queue, if the host tells.
	Taken() (count int64, known bool)
}

// Input is one running mongo_tail section. Its methods are for one thread.
type Input struct {
	settings Settings
	host     Host
	roster   *Roster
	seat     seat
	scope    telemetry.Scope
	conn     *mongoconn.Conn

	queue   *queue
	saver   *saver
	cancel  context.CancelFunc
	running sync.WaitGroup

	ledger    ledger
	refused   *piece // taken from the queue and not accepted by the host yet
	paused    bool
	refusal   *telemetry.Trouble
	uncounted *telemetry.Trouble
}

// Start begins to follow the collection. settings are from a Check without errors.
// A server that cannot be reached is no error.
func Start(settings Settings, host Host, roster *Roster, scope telemetry.Scope) (*Input, error) {
	conn := settings.Conn(settings.At, settings.Database, scope)
	store, err := openStore(settings, conn)
	if err != nil {
		return nil, err
	}
	place := seat{servers: conn.String(), namespace: settings.namespace(), name: settings.Name()}
	if store != nil {
		place.store = store.String()
	}
	inherited, err := roster.join(place)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancel(context.Background())
	in := &Input{
		settings: settings, host: host, roster: roster, seat: place, scope: scope, conn: conn,
		queue: newQueue(), saver: newSaver(store, scope), cancel: cancel,
		ledger:    ledger{lagPolls: int64(math.Ceil(settings.IDStoreLag.Seconds()))},
		refusal:   scope.Trouble("Fluent Bit refused records; will offer them again"),
		uncounted: scope.Nuisance("going on although Fluent Bit has not counted some records: its engine is stuck, its storage failed, or an input processor dropped them"),
	}
	in.saver.offer(inherited)
	tried := make(chan struct{}, 1)
	in.spawn(func() { in.read(ctx, inherited, tried) })
	select {
	case <-tried:
	case <-time.After(startPatience):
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

// read fills the queue until ctx ends. It nudges tried after each try at finding where to start.
func (in *Input) read(ctx context.Context, from *position, tried chan<- struct{}) {
	f := newFollower(in.settings, in.conn, in.scope)
	for from == nil {
		err := in.scope.Guard(func() (err error) {
			from, err = in.firstPosition(ctx, f)
			return err
		})
		if err != nil {
			f.fail(ctx, err)
			nudge(tried)
			if f.wait(ctx); ctx.Err() != nil {
				return
			}
		}
	}
	// Saved before anything is read, or a start after an early kill would choose a later end.
	in.saver.offer(from)
	in.saver.flush(ctx)
	in.spawn(func() { in.saver.run(ctx) })
	nudge(tried)

	writer := entryWriter{timeKey: in.settings.TimeKey, textKeys: in.settings.ObjectIDKeys}
	f.deliver = func(ctx context.Context, document bson.Raw, at position) error {
		if document == nil {
			return in.queue.add(ctx, nil, at)
		}
		injectFault(in.scope, document)
		return in.queue.add(ctx, writer.write(document, time.Now()), at)
	}
	f.follow(ctx, *from)
}

func (in *Input) firstPosition(ctx context.Context, f *follower) (*position, error) {
	if store := in.saver.store; store != nil {
		switch saved, err := store.load(ctx); {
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

// Poll hands what has been read to the host. It is called once a second.
func (in *Input) Poll() {
	if in.paused {
		return
	}
	in.ledger.polls++
	in.confirm()
	if missing := in.ledger.excuseStalled(); missing > 0 {
		in.uncounted.Fail(fmt.Errorf("%d records in %d seconds", missing, stallPolls))
	}
	in.saver.offer(in.ledger.ripe())
	in.handOver()
}

func (in *Input) handOver() {
	deadline := time.Now().Add(pollDuration)
	patience := time.Duration(0)
	if in.queue.full() {
		patience = readerPatience
	}
	for in.ledger.waitingSize < int(in.settings.PollSize) && time.Now().Before(deadline) {
		next := in.refused
		if next == nil {
			if next = in.queue.take(min(patience, time.Until(deadline))); next == nil {
				return
			}
		}
		if next.count > 0 {
			if err := in.host.Append(next.entries); err != nil {
				in.refused = next
				in.refusal.Fail(err, "records", next.count)
				return
			}
			in.refusal.Recover("Fluent Bit takes records again")
		}
		in.refused = nil
		in.ledger.hand(next)
	}
}

func (in *Input) confirm() {
	taken, known := in.host.Taken()
	if !known {
		taken = in.ledger.handed
	}
	in.ledger.confirm(taken)
}

// Pause stops the handing over, and with it the reading once the queue is full.
func (in *Input) Pause() { in.paused = true }

// Resume ends a pause.
func (in *Input) Resume() { in.paused = false }

// Stop ends the input, and saves the position after the last record that the engine took.
func (in *Input) Stop() {
	defer in.conn.Close()
	in.cancel()
	in.running.Wait()
	in.confirm()
	in.saver.offer(in.ledger.exact)
	in.roster.leave(in.seat, in.saver.wanted.Load())
	in.saver.flush(context.Background())
}
