package forward

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unsafe"

	"sluice/internal/output"
	"sluice/internal/record"
)

// Slice is a range of a tag's dot-separated parts, written min..max.
type Slice struct{ first, last int }

// UnmarshalText reads min..max.
func (s *Slice) UnmarshalText(text []byte) error {
	left, right, _ := strings.Cut(string(text), "..")
	first, firstErr := strconv.ParseInt(strings.TrimSpace(left), 10, 32)
	last, lastErr := strconv.ParseInt(strings.TrimSpace(right), 10, 32)
	if firstErr != nil || lastErr != nil {
		return fmt.Errorf("%q is not a range of tag parts such as 0..1 or 0..-2", text)
	}
	*s = Slice{int(first), int(last)}
	return nil
}

// of is Ruby's tag.split('.')[first..last].join('.'), with "" for nil, so that keys are those of
// fluent-plugin-hash-forward.
func (s Slice) of(tag string) string {
	tag = strings.TrimRight(tag, ".")
	parts := strings.Count(tag, ".") + 1
	first, last := s.first, s.last
	if first < 0 {
		first += parts
	}
	if last < 0 {
		last += parts
	}
	if first < 0 || first >= parts || last < first {
		return ""
	}
	for range first {
		tag = tag[strings.IndexByte(tag, '.')+1:]
	}
	for range parts - 1 - last {
		tag = tag[:strings.LastIndexByte(tag, '.')]
	}
	return tag
}

// keyMaker says what is hashed: fields, a slice of the tag, or else the tag.
type keyMaker struct {
	fields []record.Path
	slice  *Slice
}

// keyReader reads the keys of one batch's events in turn.
type keyReader struct {
	*keyMaker
	finder           record.Finder
	changes          record.ChangeDetector
	previous         *output.Event
	values           []record.Value // of the fields, in the previous event
	key, previousKey []byte
}

func (o *Output) takeKeyReader() *keyReader {
	r, ok := o.keyReaders.Get().(*keyReader)
	if !ok {
		r = &keyReader{keyMaker: &o.keys, values: make([]record.Value, len(o.keys.fields))}
	}
	r.changes = record.NewChangeDetector(r.fields)
	return r
}

// releaseKeyReader makes the reader forget its batch, whose addresses the next one reuses.
func (o *Output) releaseKeyReader(r *keyReader) {
	if max(cap(r.key), cap(r.previousKey)) > largestPooledSlice {
		return
	}
	if len(r.fields) > 0 {
		r.finder = record.Finder{}
	}
	r.previous, r.changes = nil, record.ChangeDetector{}
	clear(r.values)
	o.keyReaders.Put(r)
}

// read returns an event's key, which is valid until the next call, and whether it differs from the
// key of the event before.
func (r *keyReader) read(event *output.Event) (key []byte, changed bool) {
	unchanged := r.changes.Advance(event.Record)
	if unchanged {
		return r.key, false
	}
	return r.lookUp(event)
}

func (r *keyReader) lookUp(event *output.Event) (key []byte, changed bool) {
	previous := r.previous
	r.previous = event
	// Records over a quota stay with the peer of their tenant, so the prefix that they get plays no part.
	tag := record.Tag{Text: event.Tag.Base()}
	same := previous != nil && (len(r.fields) > 0 || event.Tag == previous.Tag)
	for i := range r.fields {
		// The records of a pod share their metadata, so its values have one address.
		value := r.finder.GetWithTag(event.Record, tag, r.fields[i])
		same = same && unsafe.SliceData(value) == unsafe.SliceData(r.values[i])
		r.values[i] = value
	}
	if same {
		return r.key, false
	}
	r.key, r.previousKey = r.appendKey(r.previousKey[:0], tag.Text), r.key
	return r.key, previous == nil || !bytes.Equal(r.key, r.previousKey)
}

func (r *keyReader) appendKey(dst []byte, tag string) []byte {
	for i, value := range r.values {
		if i > 0 {
			dst = append(dst, 0)
		}
		dst = value.AppendText(dst)
	}
	switch {
	case len(r.fields) > 0:
		return dst
	case r.slice != nil:
		return append(dst, r.slice.of(tag)...)
	}
	return append(dst, tag...)
}
