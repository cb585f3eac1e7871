package forward

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"sluice/internal/output"
)

// batch is the arguments of one Write. No two transfers have an event at the same time, so they
// note their results without a lock.
type batch struct {
	events  []output.Event
	results []output.Result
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
	err := o.deliver(ctx, batch{events, results}, nil, nil)
	// Peers that have long acknowledged nothing but probes are as good as down.
	_, refused := errors.AsType[*refusalError](err)
	if refused && o.lastDelivery.isRecent() {
		return fmt.Errorf("%w: %w", output.ErrRefused, err)
	}
	return err
}

// deliver sends the events with the given indexes, or all if that is nil, to peers not yet tried.
func (o *Output) deliver(ctx context.Context, b batch, indexes []int32, tried []*peer) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	list := o.peerList.Load()
	usable := list.usable(tried)
	if usable == nil {
		return o.noPeerError(list)
	}
	g := o.takeGrouper()
	defer o.releaseGrouper(g)
	groups := g.group(b.events, indexes, list, usable)

	errs := make([]error, len(groups))
	var sending sync.WaitGroup
	for i, group := range groups {
		send := func() {
			errs[i] = o.scope.Guard(func() error { return o.deliverTo(ctx, group, b, tried) })
		}
		if i == len(groups)-1 {
			send()
		} else {
			o.spawn(&sending, send)
		}
	}
	sending.Wait()
	return cmp.Or(errs...)
}

// deliverTo sends events to one peer, and what that does not take to the others. It fails over by
// itself, so that these events do not wait for the slowest peer of the Write.
func (o *Output) deliverTo(ctx context.Context, g group, b batch, tried []*peer) error {
	to := g.peer
	result := to.send(ctx, b, g)
	if len(result.left) == 0 {
		return nil
	}
	slices.Sort(result.left) // back into the order of the Write
	err := o.deliver(ctx, b, result.left, append(slices.Clip(tried), to))
	refusal := result.refusal
	if refusal == nil || ctx.Err() != nil {
		return err
	}
	if b.results[refusal.event] == output.Delivered {
		// Another peer took the record as it is, so the fault lies with this one.
		to.fail(refusal.cause, refusal.tag)
		return err
	}
	if err == nil {
		return nil
	}
	return refusal
}

func (o *Output) noPeerError(list *peerList) error {
	const mostCauses = 3
	err := errors.New("no peer is up")
	for _, p := range list.peers[:min(len(list.peers), mostCauses)] {
		if cause := p.latestFailure().cause; cause != nil {
			err = fmt.Errorf("%w; %s: %w", err, p, cause)
		}
	}
	if more := len(list.peers) - mostCauses; more > 0 {
		err = fmt.Errorf("%w; and %d more", err, more)
	}
	if d := o.settings.Discovery; d != nil && !list.discovered {
		err = fmt.Errorf("%w; none found yet in %s", err, d)
		if cause := o.lookupErr.Load(); cause != nil {
			err = fmt.Errorf("%w: %w", err, *cause)
		}
	}
	return err
}
