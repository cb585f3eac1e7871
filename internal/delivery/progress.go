package delivery

import (
	"encoding/binary"
	"iter"
	"time"

	"sluice/internal/output"
)

// progress says which copies one output is owed from one chunk, and which of them are settled.
// It is all that is kept of a chunk past hold_limit, so it is small: typically a bit for each copy.
// Only the job's running attempt uses it.
type progress struct {
	// runs lists the copies as runs of neighbouring records. Each is three varints: the distance
	// from the end of the run before, twice the route plus one if re-emitted, and the length.
	runs    []byte
	settled []uint64
	firstID uint64
}

func newProgress(copies []Copy) progress {
	p := progress{settled: make([]uint64, (len(copies)+63)/64)}
	var end int64
	for len(copies) > 0 {
		first, length := copies[0], 1
		for length < len(copies) && copies[length] == (Copy{first.Record + uint32(length), first.Route, first.Reemitted}) {
			length++
		}
		kind := uint64(first.Route) << 1
		if first.Reemitted {
			kind |= 1
		}
		p.runs = binary.AppendVarint(p.runs, int64(first.Record)-end)
		p.runs = binary.AppendUvarint(p.runs, kind)
		p.runs = binary.AppendUvarint(p.runs, uint64(length))
		end, copies = int64(first.Record)+int64(length), copies[length:]
	}
	return p
}

// unsettled yields the copies still owed, in order, each with its number among all the job's.
// The loop's body may settle the copy it is given.
func (p *progress) unsettled() iter.Seq2[int, Copy] {
	return func(yield func(int, Copy) bool) {
		number, next := 0, int64(0)
		for runs := p.runs; len(runs) > 0; {
			distance, a := binary.Varint(runs)
			kind, b := binary.Uvarint(runs[a:])
			length, c := binary.Uvarint(runs[a+b:])
			runs, next = runs[a+b+c:], next+distance
			for range length {
				if p.settled[number/64]&(1<<(number%64)) == 0 && !yield(number, Copy{uint32(next), uint32(kind >> 1), kind&1 == 1}) {
					return
				}
				number++
				next++
			}
		}
	}
}

func (p *progress) copies() []Copy {
	var copies []Copy
	for _, c := range p.unsettled() {
		copies = append(copies, c)
	}
	return copies
}

// label gives the events of the unsettled copies their ids, which are thus the same on every try.
func (p *progress) label(events []output.Event, received time.Time, diverted bool) {
	i := 0
	for number := range p.unsettled() {
		binary.BigEndian.PutUint32(events[i].ID[:4], uint32(received.Unix()))
		binary.BigEndian.PutUint64(events[i].ID[4:], p.firstID+uint64(number))
		events[i].Diverted = diverted
		i++
	}
}

// tally counts the events of one write by result.
type tally [output.Dropped + 1]int

func (t tally) settled() int { return t[output.Delivered] + t[output.SetAside] + t[output.Dropped] }

// settle takes the results of writing the unsettled copies.
func (p *progress) settle(results []output.Result) (counts tally) {
	i := 0
	for number := range p.unsettled() {
		if counts[results[i]]++; results[i] != output.Pending && results[i] != output.Refused {
			p.settled[number/64] |= 1 << (number % 64)
		}
		i++
	}
	return counts
}
