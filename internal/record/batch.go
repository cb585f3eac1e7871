package record

import (
	"time"

	"github.com/tinylib/msgp/msgp"
)

// Batch holds the records of one chunk and the memory of their edits. The zero Batch is ready,
// and one that is used again allocates nothing. It is for one goroutine at a time.
type Batch struct {
	// Records are the chunk's records, in order.
	Records []*Record
	// Broken counts those among them that hold unreadable bytes under BrokenKey.
	Broken int
	// Source is given to the records that Read adds from now on. Reset clears it.
	Source *Source

	records slab[Record]
	objects slab[Object]
	fields  slab[Field]
	bytes   slab[byte]
	scratch []byte

	finder     Finder
	recentMaps [256][ways]Value
	latestMaps [8]sharedMap // by their place in the body
	latestWide []Field
	// Records of a chunk tend to gain as many fields as the ones before them did.
	lastWidth, expectedGrowth int
}

// Reset ends the life of the records, and of every value that the batch made.
func (b *Batch) Reset() {
	clear(b.Records)
	b.Records, b.Broken = b.Records[:0], 0
	b.Source = nil
	b.records.reset()
	b.objects.reset()
	b.fields.reset()
	b.bytes.reset()
	b.finder = Finder{}
	clear(b.recentMaps[:])
	clear(b.latestMaps[:])
	b.latestWide = nil
	if cap(b.scratch) > blockBytes {
		b.scratch = nil
	}
}

// Finder returns the finder that the batch's own records use.
func (b *Batch) Finder() *Finder { return &b.finder }

// Keep returns a copy of data that lives until the batch is reset.
func (b *Batch) Keep(data []byte) []byte {
	return append(b.bytes.take(len(data)), data...)
}

// NewText makes a string value.
func (b *Batch) NewText(text []byte) Value {
	if len(text) < 32 {
		return append(append(b.bytes.take(1+len(text)), 0xa0|byte(len(text))), text...)
	}
	return msgp.AppendStringFromBytes(b.bytes.take(msgp.StringPrefixSize+len(text)), text)
}

// NewInt makes an integer value.
func (b *Batch) NewInt(n int64) Value {
	if n >= 0 {
		return msgp.AppendUint64(b.bytes.take(msgp.Uint64Size), uint64(n))
	}
	return msgp.AppendInt64(b.bytes.take(msgp.Int64Size), n)
}

// NewFloat makes a float value.
func (b *Batch) NewFloat(f float64) Value {
	return msgp.AppendFloat64(b.bytes.take(msgp.Float64Size), f)
}

// NewBool makes a boolean value.
func (b *Batch) NewBool(truth bool) Value {
	return msgp.AppendBool(b.bytes.take(msgp.BoolSize), truth)
}

// NewDate makes a date value: see AppendDate.
func (b *Batch) NewDate(t time.Time) Value {
	return AppendDate(b.bytes.take(msgp.TimeSize), t)
}
