package forward

import (
	"bytes"
	"slices"

	"sluice/internal/output"
	"sluice/internal/output/forward/placement"
	"sluice/internal/record"
)

// largestKeptPlan bounds, in events or bytes of a key, the plans that are used again.
const largestKeptPlan = 1 << 16

// plan divides events among peers, and orders each peer's so that equal tags lie together, since a
// message has one tag. An event joins the latest run of its tag and peer, unless that would put it
// ahead of an earlier event with its key.
type plan struct {
	keys      *keyMaker
	keepOrder bool

	finder           record.Finder
	key, previousKey []byte
	lanes            []lane
	laneOfKey        map[uint64]int32
	runs             []run
	latestRun        map[runName]int32
	runOf            []int32 // by position among the events to divide
	order            []int32
	stretches        []stretch // by peer
	shares           []share
}

// lane is the events that must stay in order: those of one key or, with keepOrder, of one peer.
type lane struct{ peer, lastRun int32 }

type runName struct {
	tag  string
	peer int32
}

type run struct {
	runName
	count, next int32 // next is where in order its next event goes
}

// stretch is the part of order that holds one peer's events.
type stretch struct{ count, next int32 }

// share is the events for one peer, as indexes in the order to send them.
type share struct {
	peer    int
	indexes []int32
}

func (o *Output) takePlan() *plan {
	if p, ok := o.plans.Get().(*plan); ok {
		return p
	}
	return &plan{keys: &o.keys, keepOrder: o.keepOrder, laneOfKey: map[uint64]int32{}, latestRun: map[runName]int32{}}
}

func (o *Output) releasePlan(p *plan) {
	if max(len(p.order), cap(p.key), cap(p.previousKey)) > largestKeptPlan {
		return
	}
	if len(p.keys.fields) > 0 {
		p.finder = record.Finder{}
	}
	clear(p.laneOfKey)
	clear(p.latestRun)
	clear(p.runs)
	p.lanes, p.runs, p.runOf, p.stretches, p.shares = p.lanes[:0], p.runs[:0], p.runOf[:0], p.stretches[:0], p.shares[:0]
	o.plans.Put(p)
}

// divide plans the events with the given indexes, or all if that is nil. At least one peer must be
// usable. The shares are valid until the plan is released.
func (p *plan) divide(events []output.Event, indexes []int32, table *placement.Table, usable []bool) []share {
	count, indexAt := len(events), func(position int) int32 { return int32(position) }
	if indexes != nil {
		count, indexAt = len(indexes), func(position int) int32 { return indexes[position] }
	}
	for peer := range usable {
		p.stretches, p.lanes = append(p.stretches, stretch{}), append(p.lanes, lane{int32(peer), -1})
	}

	var current int32
	var previous *output.Event
	for position := range count {
		event := &events[indexAt(position)]
		if previous == nil || len(p.keys.fields) > 0 || event.Tag != previous.Tag {
			p.key, p.previousKey = p.keys.appendKey(p.previousKey[:0], event, &p.finder), p.key
			if previous == nil || !bytes.Equal(p.key, p.previousKey) {
				current = p.laneFor(p.key, table, usable)
			}
		}
		joined := p.join(&p.lanes[current], event.Tag.Text)
		p.runs[joined].count++
		p.runOf, previous = append(p.runOf, joined), event
	}

	p.layOut(count)
	for position, joined := range p.runOf {
		r := &p.runs[joined]
		p.order[r.next] = indexAt(position)
		r.next++
	}
	return p.shares
}

// laneFor places each distinct key once.
func (p *plan) laneFor(key []byte, table *placement.Table, usable []bool) int32 {
	hash := placement.Hash(key)
	index, known := p.laneOfKey[hash]
	if !known {
		index = int32(table.Pick(key, usable)) // the peers' own lanes come first
		if !p.keepOrder {
			p.lanes = append(p.lanes, lane{index, -1})
			index = int32(len(p.lanes) - 1)
		}
		p.laneOfKey[hash] = index
	}
	return index
}

// join returns the run that a lane's next event goes in. Runs are sent in the order of their indexes.
func (p *plan) join(l *lane, tag string) int32 {
	if l.lastRun >= 0 && p.runs[l.lastRun].tag == tag {
		return l.lastRun
	}
	name := runName{tag, l.peer}
	latest, exists := p.latestRun[name]
	if !exists || latest < l.lastRun {
		latest = int32(len(p.runs))
		p.runs, p.latestRun[name] = append(p.runs, run{runName: name}), latest
	}
	l.lastRun = latest
	return latest
}

// layOut gives each peer a stretch of order, and each run its place within that.
func (p *plan) layOut(count int) {
	p.order = slices.Grow(p.order[:0], count)[:count]
	for _, r := range p.runs {
		p.stretches[r.peer].count += r.count
	}
	var start int32
	for peer := range p.stretches {
		if l := &p.stretches[peer]; l.count > 0 {
			p.shares = append(p.shares, share{peer, p.order[start : start+l.count]})
			l.next, start = start, start+l.count
		}
	}
	for i := range p.runs {
		r := &p.runs[i]
		r.next = p.stretches[r.peer].next
		p.stretches[r.peer].next += r.count
	}
}
