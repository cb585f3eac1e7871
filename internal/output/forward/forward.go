// Package forward delivers records to Forward peers that it picks by hashing.
//
// A Write is planned into one share for each peer (plan.go). Each share is packed into messages
// (packer.go) and shipped over one connection (shipment.go), and what a peer fails to take is
// planned again without it. Records that every peer refuses are told from their neighbours
// (refusal.go), and from peers that are full (blame.go).
// In the background, peers are watched (health.go) and found (discovery.go).
package forward

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/nameserver"
	"sluice/internal/output"
	"sluice/internal/output/forward/wire"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

// Output is a forward output.
type Output struct {
	settings     *Settings
	name         string
	scope        telemetry.Scope
	format       wire.Format
	keys         keyMaker
	keepOrder    bool
	overdueAfter time.Duration
	template     wire.Endpoint
	nameserver   nameserver.Address // for discovery and the peers that it finds

	fleet     atomic.Pointer[fleet]
	lookupErr atomic.Pointer[error] // of the latest failed look-up
	lookedUp  chan struct{}         // closed once discovery has had its first try, or time enough for it

	blame    *blame
	setAside *telemetry.Trouble

	plans    sync.Pool
	buffers  slicePool[byte]
	messages slicePool[message]

	stop       context.CancelFunc
	background sync.WaitGroup
}

// KeepOrder makes each peer get its records in the order of Write's events, whatever their keys.
// It is called before Start.
func (o *Output) KeepOrder() { o.keepOrder = true }

// CarriesMetadata implements output.MetadataCarrier.
func (o *Output) CarriesMetadata() bool { return o.settings.RetainMetadata }

// Start implements output.Output.
func (o *Output) Start() {
	ctx, stop := context.WithCancel(context.Background())
	o.stop = stop
	for _, p := range o.fleet.Load().peers {
		p.start(ctx)
	}
	if o.settings.Discovery == nil {
		close(o.lookedUp)
		return
	}
	o.spawn(&o.background, func() { o.discover(ctx) })
}

// Close implements output.Output.
func (o *Output) Close() {
	o.stop()
	o.background.Wait()
}

func (o *Output) spawn(group *sync.WaitGroup, work func()) {
	group.Add(1)
	o.scope.Go(func() {
		defer group.Done()
		work()
	})
}

// Explain implements output.Output. It names the peer that the event goes to while all are up.
func (o *Output) Explain(event output.Event) string {
	key := o.keys.appendKey(nil, &event, new(record.Finder))
	f := o.fleet.Load()
	owner := f.table.Pick(key, nil)
	if d := o.settings.Discovery; d != nil && (owner < 0 || !f.discovered) {
		return fmt.Sprintf("key %q, to one of the peers in %s", key, d)
	}
	return fmt.Sprintf("key %q, to peer %s", key, f.peers[owner])
}

// Write implements output.Output.
func (o *Output) Write(ctx context.Context, events []output.Event, results []output.Result) error {
	if len(events) == 0 {
		return nil
	}
	select {
	case <-o.lookedUp:
	case <-ctx.Done():
	}
	b := batch{events: events, results: results}
	err := o.deliver(ctx, b, nil, nil)
	if isRefusal(err) {
		return o.handleRefusal(ctx, b, err)
	}
	o.blame.observe(b, err)
	return err
}

// batch is one Write. Its shares have no event in common, so they note results without a lock.
type batch struct {
	events   []output.Event
	results  []output.Result
	asBroken bool // send every record as record.BrokenKey data
}

// deliver sends the events with the given indexes, or all if that is nil, to peers not yet tried.
func (o *Output) deliver(ctx context.Context, b batch, indexes []int32, tried []*peer) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	f := o.fleet.Load()
	usable := f.usable(tried)
	if usable == nil {
		return o.noPeerError(f)
	}
	p := o.takePlan()
	defer o.releasePlan(p)
	shares := p.divide(b.events, indexes, f.table, usable)

	errs := make([]error, len(shares))
	var sending sync.WaitGroup
	for i, s := range shares {
		send := func() {
			errs[i] = o.scope.Guard(func() error { return o.deliverShare(ctx, b, f.peers[s.peer], s.indexes, tried) })
		}
		if i == len(shares)-1 {
			send()
		} else {
			o.spawn(&sending, send)
		}
	}
	sending.Wait()
	return cmp.Or(errs...)
}

// deliverShare fails over by itself, so that its records do not wait for the slowest other peer.
func (o *Output) deliverShare(ctx context.Context, b batch, to *peer, indexes []int32, tried []*peer) error {
	left, refusal := ship(ctx, to, b, indexes)
	if len(left) == 0 {
		return nil
	}
	err := o.deliver(ctx, b, left, append(slices.Clip(tried), to))
	switch {
	case refusal == nil || ctx.Err() != nil:
	case b.results[left[0]] == output.Pending:
		return &refusalError{to, *refusal}
	default: // another peer took the message, so the fault was this one's
		to.fail(refusal.cause, refusal.unackedTag)
	}
	return err
}

func (o *Output) noPeerError(f *fleet) error {
	const mostCauses = 3
	err := errors.New("no peer is up")
	for _, p := range f.peers[:min(len(f.peers), mostCauses)] {
		if cause := p.latestFailure().cause; cause != nil {
			err = fmt.Errorf("%w; %s: %w", err, p, cause)
		}
	}
	if more := len(f.peers) - mostCauses; more > 0 {
		err = fmt.Errorf("%w; and %d more", err, more)
	}
	if d := o.settings.Discovery; d != nil && !f.discovered {
		err = fmt.Errorf("%w; none found yet in %s", err, d)
		if cause := o.lookupErr.Load(); cause != nil {
			err = fmt.Errorf("%w: %w", err, *cause)
		}
	}
	return err
}
