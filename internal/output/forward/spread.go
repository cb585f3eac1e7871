package forward

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"sluice/internal/output"
	"sluice/internal/output/forward/placement"
)

// A peer reads one connection's messages one after another, so a slow one needs its time for each
// tag of a Write. Keys need no order among each other, and are then spread over several connections.
const (
	// fewTags is how often a group's tag may change for it to go over one connection without a test.
	fewTags = 4
	// slowAck is how long a peer may take over a group's first tag before the rest is spread.
	slowAck = 250 * time.Millisecond
	// mostSpreadConnections is no more than a pool keeps, so that the next Write finds them open.
	mostSpreadConnections = mostIdleConnections
)

// outcome is what transfers to one peer have left: see transfer.run.
type outcome struct {
	left    []int32
	refusal *refusalError
}

func (o *outcome) add(other outcome) {
	o.left = append(o.left, other.left...)
	o.refusal = cmp.Or(o.refusal, other.refusal)
}

// send takes a group to the peer, on the terms of transfer.run.
func (p *peer) send(ctx context.Context, b batch, g group) outcome {
	indexes, firstRun := g.indexes, g.firstRun
	if g.runs <= fewTags || p.output.keepOrder || !p.output.settings.RequireAck {
		return newTransfer(p, b, indexes).run(ctx)
	}
	// What has been sent cannot be taken back, so the first tag goes ahead to show the peer's pace.
	// A transfer changes its indexes, hence the copy.
	head, rest := slices.Clone(indexes[:firstRun]), indexes[firstRun:]
	headDone := make(chan outcome, 1)
	p.output.scope.Go(func() {
		defer close(headDone)
		headDone <- newTransfer(p, b, head).run(ctx)
	})
	timer := time.NewTimer(p.output.spreadAfter)
	defer timer.Stop()
	select {
	case result := <-headDone:
		return p.sendAfter(ctx, b, result, rest)
	case <-timer.C:
	}

	spread := p.output.spreadKeys(b.events, indexes, firstRun)
	outcomes := make([]outcome, len(spread))
	var sending sync.WaitGroup
	p.output.spawn(&sending, func() { outcomes[0] = p.sendAfter(ctx, b, <-headDone, spread[0]) })
	for i := 1; i < len(spread); i++ {
		p.output.spawn(&sending, func() { outcomes[i] = newTransfer(p, b, spread[i]).run(ctx) })
	}
	sending.Wait()
	var all outcome
	for _, result := range outcomes {
		all.add(result)
	}
	return all
}

// sendAfter sends events that must not pass those of an earlier transfer, unless these were refused.
func (p *peer) sendAfter(ctx context.Context, b batch, earlier outcome, indexes []int32) outcome {
	pending := slices.ContainsFunc(earlier.left, func(index int32) bool { return b.results[index] == output.Pending })
	if pending {
		earlier.add(outcome{left: indexes})
	} else {
		earlier.add(newTransfer(p, b, indexes).run(ctx))
	}
	return earlier
}

// spreadKeys divides indexes[sent:] among connections by key, keeping their order. The first
// connection gets just the keys that indexes[:sent] has too.
func (o *Output) spreadKeys(events []output.Event, indexes []int32, sent int) [][]int32 {
	keys := o.takeKeyReader()
	defer o.releaseKeyReader(keys)
	spread := make([][]int32, mostSpreadConnections)
	connectionOf := map[uint64]int{}
	for position, index := range indexes {
		key, _ := keys.read(&events[index])
		hash := placement.Hash(key)
		if position < sent {
			connectionOf[hash] = 0
			continue
		}
		connection, known := connectionOf[hash]
		if !known {
			connection = 1 + len(connectionOf)%(len(spread)-1)
			connectionOf[hash] = connection
		}
		spread[connection] = append(spread[connection], index)
	}
	return spread
}
