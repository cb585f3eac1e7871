package pipeline

import (
	"slices"
	"time"

	"sluice/internal/inspect"
	"sluice/internal/record"
)

// tapping is a pass's memory for the taps. Its methods do nothing while there are none.
type tapping struct {
	taps     []*inspect.Tap
	instance *Instance
	// Both are by record index. Without room in any tap, shown is empty.
	fates []inspect.Fate
	shown []*record.Record
}

// A batch is kept small, so that a tap can rest, skip and stop between two.
const (
	tapBatchRecords = 256
	tapBatchBytes   = 256 << 10
)

var tapMetadataKey = []byte("_metadata")

// showToTaps has the pass show its records to the instance's taps, if it has any and this is no trial.
// It also notes the flush, for the rates of sluice top.
func (i *Instance) showToTaps(w *pass) {
	if !w.trial {
		i.bursts.NoteFlush(time.Now())
		w.tapping.taps, w.tapping.instance = i.taps.Active(), i
	}
}

func (t *tapping) begin(arrivals []arrival) {
	if len(t.taps) == 0 {
		t.fates, t.shown = nil, nil
		return
	}
	t.fates = slices.Grow(t.fates[:0], len(arrivals))[:len(arrivals)]
	for i := range t.fates {
		t.fates[i].Reset()
		t.fates[i].Namespace = arrivals[i].namespace.Name
	}
}

// keep notes the records as the top level leaves them, since routes edit them in place.
func (t *tapping) keep(records []*record.Record) {
	t.shown = t.shown[:0]
	if !slices.ContainsFunc(t.taps, (*inspect.Tap).HasRoom) {
		return
	}
	for _, r := range records {
		t.shown = append(t.shown, r.Fork())
	}
}

func (t *tapping) noteRoute(records []*record.Record, name string) {
	for i := 0; len(t.taps) > 0 && i < len(records); i++ {
		fate := &t.fates[records[i].Index]
		fate.Routes = append(fate.Routes, name)
	}
}

func (t *tapping) noteDrop(r *record.Record, drop inspect.Drop) {
	if len(t.taps) > 0 {
		fate := &t.fates[r.Index]
		fate.Drops = append(fate.Drops, drop)
	}
}

func (t *tapping) noteOutput(r *record.Record, name string, reemitted bool) {
	if len(t.taps) > 0 {
		fate := &t.fates[r.Index]
		fate.Outputs = append(fate.Outputs, name)
		fate.Reemitted = fate.Reemitted || reemitted
	}
}

// end gives each tap copies of the records that it chooses, for as long as it has room.
func (t *tapping) end(p *Pipeline, tag string) {
	for _, tap := range t.taps {
		var batch *inspect.Batch
		skipped := 0
		for i := range t.fates {
			if !tap.Chooses(&t.fates[i]) {
				continue
			}
			if batch == nil && (len(t.shown) == 0 || !tap.HasRoom()) {
				skipped++
				continue
			}
			if batch == nil {
				records := min(len(t.fates)-i, tapBatchRecords)
				batch = inspect.NewBatch(tag, records, min(records*t.shown[i].View().StoredSize(), tapBatchBytes))
			}
			batch.Add(t.shown[i].View().WithMetadataIn(tapMetadataKey), &t.fates[i])
			if len(batch.Fates) == tapBatchRecords || len(batch.Entries) >= tapBatchBytes {
				t.put(p, tap, batch)
				batch = nil
			}
		}
		if batch != nil {
			t.put(p, tap, batch)
		}
		tap.Skip(skipped)
	}
}

func (t *tapping) put(p *Pipeline, tap *inspect.Tap, batch *inspect.Batch) {
	if !tap.Raw && p.mayRedactLater(batch.Fates) {
		batch.Conceal = t.instance.concealer(p)
	}
	tap.Put(batch)
}
