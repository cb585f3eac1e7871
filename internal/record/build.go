package record

import "time"

// Append adds one of the batch's records to Records, and numbers it. It serves a stage that empties
// Records and fills it anew.
func (b *Batch) Append(r *Record) {
	r.Index = len(b.Records)
	b.Records = append(b.Records, r)
}

// NewRecord makes a record of these fields, whose keys must differ. It is not yet among Records.
// The keys and values are not copied, and are passed on as they are: a date among them stays one.
func (b *Batch) NewRecord(t time.Time, fields []Field) *Record {
	r := b.records.one()
	// The record starts out open, with room for what steps will add, so that no edit copies its fields.
	own := append(b.fields.take(len(fields)+b.expectedGrowth), fields...)
	*r = Record{Time: t.UTC(), Source: b.Source, batch: b, editing: true, root: Object{record: r, fields: own}}
	b.lastWidth = len(fields)
	return r
}
