package forward

import (
	"slices"

	"sluice/internal/output"
	"sluice/internal/output/forward/placement"
)

// group is the events for one peer, as indexes in the order to send them.
type group struct {
	peer    *peer
	indexes []int32
	// runs is how many runs of one tag the indexes form, and firstRun is the length of the first.
	runs, firstRun int
}

// grouper divides events among peers, and orders each peer's so that equal tags lie together, since
// a message has one tag. An event joins the latest run of its tag and peer, unless that would put it
// ahead of an earlier event with its key.
type grouper struct {
	output *Output

	sequences     []sequence
	sequenceOfKey map[uint64]int32
	runs          []run
	latestRun     map[runKey]int32
	runOf         []int32 // for each event, in the order given
	order         []int32 // the groups' indexes, end to end
	peerRanges    []peerRange
	groups        []group
}

// sequence is the events that must stay in order: those of one key or, with keepOrder, of one peer.
type sequence struct{ peer, lastRun int32 }

// run is events with one tag that go to one peer, one after the other.
type run struct {
	runKey
	orderRange
}

type runKey struct {
	tag  string
	peer int32
}

// orderRange is the part of grouper.order that a run or a peer fills: its length, and its first free place.
type orderRange struct{ count, next int32 }

type peerRange struct {
	orderRange
	runs, firstRun int // see group
}

func (r *peerRange) add(runLength int32) {
	if r.runs == 0 {
		r.firstRun = int(runLength)
	}
	r.runs++
	r.count += runLength
}

func (o *Output) takeGrouper() *grouper {
	if g, ok := o.groupers.Get().(*grouper); ok {
		return g
	}
	return &grouper{output: o, sequenceOfKey: map[uint64]int32{}, latestRun: map[runKey]int32{}}
}

func (o *Output) releaseGrouper(g *grouper) {
	if len(g.order) > largestPooledSlice {
		return
	}
	clear(g.sequenceOfKey)
	clear(g.latestRun)
	clear(g.runs)
	clear(g.groups)
	g.sequences = g.sequences[:0]
	g.runs = g.runs[:0]
	g.runOf = g.runOf[:0]
	g.peerRanges = g.peerRanges[:0]
	g.groups = g.groups[:0]
	o.groupers.Put(g)
}

// group divides the events with the given indexes, or all if that is nil. At least one peer must be
// usable. The groups are valid until the grouper is released.
func (g *grouper) group(events []output.Event, indexes []int32, list *peerList, usable []bool) []group {
	count := len(events)
	if indexes != nil {
		count = len(indexes)
	}
	indexAt := func(position int) int32 {
		if indexes == nil {
			return int32(position)
		}
		return indexes[position]
	}
	for peer := range list.peers {
		g.peerRanges = append(g.peerRanges, peerRange{})
		g.sequences = append(g.sequences, sequence{int32(peer), -1})
	}

	keys := g.output.takeKeyReader()
	defer g.output.releaseKeyReader(keys)
	var current int32
	for position := range count {
		event := &events[indexAt(position)]
		key, changed := keys.read(event)
		if changed {
			current = g.sequenceFor(key, list, usable)
		}
		joined := g.join(&g.sequences[current], event.Tag.Text)
		g.runs[joined].count++
		g.runOf = append(g.runOf, joined)
	}

	g.layOut(count, list)
	for position, joined := range g.runOf {
		r := &g.runs[joined]
		g.order[r.next] = indexAt(position)
		r.next++
	}
	return g.groups
}

// sequenceFor returns a key's sequence, and picks its peer when it first sees the key.
func (g *grouper) sequenceFor(key []byte, list *peerList, usable []bool) int32 {
	hash := placement.Hash(key)
	index, known := g.sequenceOfKey[hash]
	if known {
		return index
	}
	peer := int32(list.pick(key, usable))
	index = peer // the peers' own sequences come first
	if !g.output.keepOrder {
		index = int32(len(g.sequences))
		g.sequences = append(g.sequences, sequence{peer, -1})
	}
	g.sequenceOfKey[hash] = index
	return index
}

// join returns the run that a sequence's next event goes in. Runs are sent in the order of their indexes.
func (g *grouper) join(s *sequence, tag string) int32 {
	if s.lastRun >= 0 && g.runs[s.lastRun].tag == tag {
		return s.lastRun
	}
	key := runKey{tag, s.peer}
	latest, exists := g.latestRun[key]
	if !exists || latest < s.lastRun {
		latest = int32(len(g.runs))
		g.runs = append(g.runs, run{runKey: key})
		g.latestRun[key] = latest
	}
	s.lastRun = latest
	return latest
}

// layOut gives each peer its range of order, and each run its range within that.
func (g *grouper) layOut(count int, list *peerList) {
	g.order = slices.Grow(g.order[:0], count)[:count]
	for _, r := range g.runs {
		g.peerRanges[r.peer].add(r.count)
	}
	var start int32
	for peer := range g.peerRanges {
		r := &g.peerRanges[peer]
		if r.count > 0 {
			g.groups = append(g.groups, group{list.peers[peer], g.order[start : start+r.count], r.runs, r.firstRun})
		}
		r.next = start
		start += r.count
	}
	for i := range g.runs {
		r := &g.runs[i]
		r.next = g.peerRanges[r.peer].next
		g.peerRanges[r.peer].next += r.count
	}
}
