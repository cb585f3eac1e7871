package record

import (
	"iter"

	"github.com/tinylib/msgp/msgp"
)

// Object is a map of a record that has been opened for editing. It is valid until the record's
// next View or Fork. Opening changes nothing by itself.
//
// Keys and values given to it are not copied: they must stay as they are until the batch is
// reset. Constants, cached values and what the Batch made all do.
type Object struct {
	record *Record
	fields []Field   // a deleted one stays, without a value, until the record is sealed
	index  *keyIndex // only past searchLimit
}

// indexOf returns the place of key among the fields, or -1.
func (o *Object) indexOf(key []byte) int {
	if len(o.fields) <= searchLimit {
		return search(o.fields, key)
	}
	if o.index == nil {
		o.index = indexByKey(o.fields)
	}
	return o.index.find(o.fields, key)
}

func (o *Object) find(key []byte) *Field {
	i := o.indexOf(key)
	if i < 0 {
		return nil
	}
	return &o.fields[i]
}

// Get returns the value under key.
func (o *Object) Get(key []byte) Value {
	if f := o.find(key); f != nil {
		return f.value()
	}
	return nil
}

// Kind returns the kind of the value under key, on the terms of Record.Kind.
func (o *Object) Kind(key []byte) Kind {
	switch f := o.find(key); {
	case f == nil:
		return Missing
	case f.open != nil:
		return Map
	default:
		return f.Value.Kind()
	}
}

func (f *Field) value() Value {
	if f.open != nil {
		return f.open.encode()
	}
	return f.Value
}

// All yields the keys and values. Keys that are added meanwhile are not yielded.
func (o *Object) All() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		for i := range len(o.fields) {
			if f := &o.fields[i]; !f.deleted() && !yield(f.Key, f.value()) {
				return
			}
		}
	}
}

// Set replaces the value under key, or adds the key at the end.
func (o *Object) Set(key []byte, value Value) {
	f := o.place(key)
	f.Value, f.open, f.edited, f.plain = value, nil, true, false
	o.record.body = nil
}

// AddAll is Set for keys that the object is known to lack, which spares the searches.
// The values must hold no dates, since outputs will not look for any in them.
func (o *Object) AddAll(fields []Field) {
	if len(fields) == 0 {
		return
	}
	start := len(o.fields)
	if start+len(fields) > cap(o.fields) {
		o.fields = append(o.record.batch.fields.take(2*start+len(fields)), o.fields...)
	}
	o.fields = append(o.fields, fields...)
	o.extendIndex(start)
	o.record.body = nil
}

// KeyFilter tells quickly of most keys that an object lacks them.
type KeyFilter uint64

// KeyFilter returns the filter for the keys that the object has now. A nil object has none.
func (o *Object) KeyFilter() (filter KeyFilter) {
	switch {
	case o == nil:
		return 0
	case len(o.fields) > searchLimit:
		return ^KeyFilter(0)
	}
	for i := range o.fields {
		filter |= KeyFilter(keyBit(o.fields[i].Key))
	}
	return filter
}

// MayHave returns false only for a key that the object lacked.
func (f KeyFilter) MayHave(key []byte) bool { return uint64(f)&keyBit(key) != 0 }

// Delete removes key.
func (o *Object) Delete(key []byte) {
	if f := o.find(key); f != nil && !f.deleted() {
		*f = Field{Key: f.Key}
		o.record.body = nil
	}
}

// Child opens the map under key, which it creates if the key is missing or nil.
// It returns nil if the key holds anything else.
func (o *Object) Child(key []byte) *Object {
	f := o.place(key)
	if f.open != nil {
		return f.open
	}
	batch := o.record.batch
	var fields []Field
	switch f.Value.Kind() {
	case Map:
		fields = f.Value.AppendFields(batch.fields.take(f.Value.Len() + spareFields))
		o.record.regular = false // sealing encodes the map anew, even if nothing in it changes
	case Missing, Nil:
		o.record.body = nil
	default:
		return nil
	}
	child := batch.objects.one()
	*child = Object{record: o.record, fields: fields}
	*f = Field{Key: key, open: child}
	return child
}

const spareFields = 4

// place returns the field for key, adding an empty one if need be.
func (o *Object) place(key []byte) *Field {
	if f := o.find(key); f != nil {
		return f
	}
	return o.addField(key)
}

// addField adds an empty field. A deleted one with the same key may stay before it, since look-ups find the last.
func (o *Object) addField(key []byte) *Field {
	if len(o.fields) == cap(o.fields) {
		o.fields = append(o.record.batch.fields.take(2*len(o.fields)+spareFields), o.fields...)
	}
	o.fields = AppendField(o.fields, key, nil)
	o.extendIndex(len(o.fields) - 1)
	return &o.fields[len(o.fields)-1]
}

// extendIndex takes the fields from start on into the index, if there is one.
func (o *Object) extendIndex(start int) {
	if o.index != nil && !o.index.hasRoom(len(o.fields)) {
		o.index = nil // the next look-up builds a larger one
	}
	for i := start; o.index != nil && i < len(o.fields); i++ {
		o.index.put(o.fields, i)
	}
}

func (o *Object) encode() Value {
	batch := o.record.batch
	batch.scratch = o.appendTo(batch.scratch[:0])
	return batch.Keep(batch.scratch)
}

func (o *Object) appendTo(dst []byte) []byte {
	var count uint32
	for i := range o.fields {
		if !o.fields[i].deleted() {
			count++
		}
	}
	dst = msgp.AppendMapHeader(dst, count)
	for i := range o.fields {
		switch f := &o.fields[i]; {
		case f.open != nil:
			dst = f.open.appendTo(msgp.AppendStringFromBytes(dst, f.Key))
		case f.Value != nil:
			dst = append(msgp.AppendStringFromBytes(dst, f.Key), f.Value...)
		}
	}
	return dst
}

// seal turns open maps back into bytes and forgets deleted fields.
func (o *Object) seal() {
	deletions := false
	for i := range o.fields {
		if f := &o.fields[i]; f.open != nil {
			*f = Field{Key: f.Key, Value: f.open.encode(), edited: true}
		} else if f.Value == nil {
			deletions = true
		}
	}
	if deletions {
		o.fields, o.index = withoutDeleted(o.fields), nil
	}
}
