package record

import "time"

// Append adds one of the batch's records to Records, and numbers it. It serves a stage that empties
// Records and fills it anew.
func (b *Batch) Append(r *Record) {
	r.Index = len(b.Records)
	b.Records = append(b.Records, r)
}

// NewRecord makes an empty record, to which AddField will add about that many fields. It is not yet among Records.
func (b *Batch) NewRecord(t time.Time, fields int) *Record {
	// The slab's records are zero. This one starts out open, with room for what steps will add, so that
	// no edit copies its fields.
	r := b.records.one()
	r.Time, r.Source, r.batch, r.editing = t.UTC(), b.Source, b, true
	r.root.record, r.root.fields = r, b.fields.take(fields+b.expectedGrowth)
	b.lastWidth = fields
	return r
}

// AddField adds a key that a record from NewRecord does not have yet. It comes before any other use of
// the record. The key and value are not copied, and count as having arrived so: a date in them stays one.
func (r *Record) AddField(key []byte, value Value) {
	r.root.fields = append(r.root.fields, Field{})
	f := &r.root.fields[len(r.root.fields)-1]
	f.Key, f.Value = key, value
}
