package forward

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"sluice/internal/output/forward/wire"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

var errLoop = errors.New("this section's Match takes the records that it hands back; narrow Match, or give the forward input a Tag_Prefix")

// loopDetector finds the records that were handed back to the host and have come to this instance again.
//
// A mark in their metadata proves that, but Fluent Bit's outputs show metadata to the user. So records
// are marked only while a loop is suspected: once a chunk starts with a record like one that started
// a message. A suspicion alone drops nothing, since equal records are no duplicates.
// It is safe for concurrent use.
type loopDetector struct {
	sent     [4096]atomic.Uint64 // fingerprints; each replaces the one in its slot
	lastSign timestamp
	log      *telemetry.RateLimitedLog
}

// fingerprint covers the time and the first field alone, since the host's filters may add others.
func fingerprint(view *record.View) uint64 {
	var first []byte
	if fields := view.Fields(); len(fields) > 0 {
		first = fields[0].Value.AsText()
	}
	return xxh3.HashSeed(first, uint64(view.Time.UnixNano()))
}

func (d *loopDetector) slot(fingerprint uint64) *atomic.Uint64 {
	return &d.sent[fingerprint%uint64(len(d.sent))]
}

// noteSent notes the first record of a message.
func (d *loopDetector) noteSent(view *record.View) {
	sum := fingerprint(view)
	d.slot(sum).Store(sum)
}

func (d *loopDetector) isMarking() bool { return d.lastSign.isRecent() }

// DropReturned implements output.LoopBreaker.
func (o *Output) DropReturned(records []*record.Record) (rest []*record.Record) {
	d := o.loops
	if d == nil || len(records) == 0 {
		return records
	}
	sum := fingerprint(records[0].View())
	if d.slot(sum).Load() == sum {
		d.lastSign.setToNow()
	}
	if !d.isMarking() {
		return records
	}
	rest = slices.DeleteFunc(records, func(r *record.Record) bool { return wire.IsMarkedReturned(r.View()) })
	if len(rest) < len(records) {
		d.lastSign.setToNow()
		d.log.Fail(errLoop)
	}
	return rest
}
