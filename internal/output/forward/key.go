package forward

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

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
	first, last, parts := s.first, s.last, strings.Count(tag, ".")+1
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

func (k *keyMaker) appendKey(dst []byte, event *output.Event, finder *record.Finder) []byte {
	for i, path := range k.fields {
		if i > 0 {
			dst = append(dst, 0)
		}
		dst = finder.Get(event.Record, path).AppendText(dst)
	}
	switch {
	case len(k.fields) > 0:
		return dst
	case k.slice != nil:
		return append(dst, k.slice.of(event.Tag.Base())...)
	}
	return append(dst, event.Tag.Base()...)
}

// keyReader reads the keys of one batch of events in turn. It must not outlive that batch.
type keyReader struct {
	*keyMaker
	finder     record.Finder
	previous   *output.Event
	key, spare []byte
}

// read returns an event's key, valid until the next call, and whether it differs from the previous one.
func (r *keyReader) read(event *output.Event) (key []byte, changed bool) {
	previous := r.previous
	r.previous = event
	if previous != nil && len(r.fields) == 0 && event.Tag == previous.Tag {
		return r.key, false
	}
	r.key, r.spare = r.appendKey(r.spare[:0], event, &r.finder), r.key
	return r.key, previous == nil || !bytes.Equal(r.key, r.spare)
}
