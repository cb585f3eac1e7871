package record

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"
	"github.com/zeebo/xxh3"
)

// Read adds a chunk's records to the batch. The chunk must stay unchanged until the batch is reset.
//
// Nothing is lost to damage. An entry that nests too deeply or has no readable time becomes a
// record with its bytes under BrokenKey, and so do all the bytes after a point where entries can no
// longer be told apart. Such records that have no time get the fallback.
func (b *Batch) Read(chunk []byte, fallback time.Time) {
	var group *Group
	var ahead prefetcher
	fallback = fallback.UTC()
	for len(chunk) > 0 {
		ahead.reach(chunk)
		r := b.records.one()
		r.Time, r.Index, r.Group, r.Source, r.batch = fallback, len(b.Records), group, b.Source, b
		stamp, rest, ok := b.readEntry(r, chunk)
		switch seconds := groupMarker(stamp); {
		case ok && seconds == GroupStartSeconds:
			group = &Group{Metadata: r.metadata, Body: r.View().AppendBody(nil)}
		case ok && seconds == GroupEndSeconds:
			group = nil
		default:
			b.Records = append(b.Records, r)
		}
		chunk = rest
	}
}

// readEntry fills r from the entry that data starts with. If ok is false, r is a broken record.
func (b *Batch) readEntry(r *Record, data []byte) (stamp Value, rest []byte, ok bool) {
	stamp, body := readHead(r, data)
	if body != nil {
		rest, ok = b.readBody(r, body)
		if ok {
			return stamp, rest, true
		}
	}
	length, _ := measure(data)
	switch {
	case length == 0 || pairContent(data) == nil:
		b.markBroken(r, data)
		return nil, nil, false
	case body != nil:
		b.markBroken(r, body[:length-(len(data)-len(body))])
	default:
		b.markBroken(r, data[:length])
	}
	return nil, data[length:], false
}

// readHead reads the time and metadata of [[time, metadata], body] or [time, body].
// It returns the bytes from the body on, or nil.
func readHead(r *Record, entry []byte) (stamp Value, body []byte) {
	content := pairContent(entry)
	if head := pairContent(content); head != nil {
		var metadata Value
		stamp, body = Cut(head)
		// Metadata may end up inside the body, one level down.
		metadata, body = cutWithin(body, MaxDepth-1)
		if metadata.Kind() != Map && metadata.Kind() != Nil {
			return nil, nil
		}
		if metadata.Len() > 0 {
			r.metadata = metadata
		}
	} else {
		stamp, body = Cut(content)
	}
	t, ok := stamp.Time()
	if !ok {
		return nil, nil
	}
	r.Time = t
	return stamp, body
}

// pairContent returns what follows the header of an array of two, or nil.
func pairContent(b []byte) []byte {
	if len(b) > 0 && b[0] == 0x92 {
		return b[1:]
	}
	if size, _, children := header(b); children == 2 && Value(b).Kind() == Array {
		return b[size:]
	}
	return nil
}

// lastSecond ends the year 9999, the last that RFC 3339 can write; firstSecond starts the year 0.
const firstSecond, lastSecond = -62167219200, 253402300799

// Time reads the value as an entry's time: a date, or seconds since 1970.
func (v Value) Time() (t time.Time, ok bool) {
	if v.isEventTime() {
		return v.eventTime(), true
	}
	t, ok = v.Date()
	if !ok {
		if seconds, isInt := v.Int(); isInt {
			t = time.Unix(seconds, 0).UTC()
		} else if f, isFloat := v.Float(); isFloat && math.Abs(f) <= lastSecond {
			seconds, fraction := math.Modf(f)
			t = time.Unix(int64(seconds), int64(math.Round(fraction*1e9))).UTC()
		} else {
			return t, false
		}
	}
	return t, t.Unix() >= firstSecond && t.Unix() <= lastSecond
}

// groupMarker returns an entry's seconds as Fluent Bit compares them: in 32 bits.
func groupMarker(stamp Value) uint32 {
	if stamp.isEventTime() {
		return binary.BigEndian.Uint32(stamp[len(stamp)-8:])
	}
	seconds, _ := stamp.Int()
	return uint32(seconds)
}

// trustedWidth is how many fields a map's header can reserve memory for. A header that lies ends the
// chunk, so it wastes that memory only once. A wider map's memory grows as its pairs prove real.
const trustedWidth = 4096

func (b *Batch) readBody(r *Record, data []byte) (rest []byte, ok bool) {
	if Value(data).Kind() != Map {
		value, rest := cutWithin(data, MaxDepth-1)
		b.setOnlyField(r, "log", value)
		return rest, value != nil
	}
	size, _, children := header(data)
	if size == 0 || children > len(data) {
		return nil, false
	}
	fields := b.fields.take(min(children/2, trustedWidth))
	regular := true
	// Offsets are quicker to move on than slices, and each step here waits for the one before.
	at := size
	for range children / 2 {
		var key, value Value
		if end := shortTextEnd(data, at); end > at {
			key, at = data[at+1:end:end], end
		} else {
			key, _ = cutWithin(data[at:], MaxDepth-1)
			if key == nil {
				return nil, false
			}
			regular = regular && key[0] == 0xd9 && key[1] > longestShortKey
			key, at = key.AsText(), at+len(key)
		}
		if end := shortScalarEnd(data, at); end > at {
			value, at = data[at:end:end], end
		} else {
			key, value = b.cutShared(key, data[at:], len(fields))
			if value == nil {
				return nil, false
			}
			at += len(value)
		}
		fields = AppendField(fields, key, value)
	}
	r.body, r.root.fields = data[:at:at], b.withoutRepeats(fields)
	r.regular = regular && len(r.root.fields) == len(fields)
	b.lastWidth = len(fields)
	return data[at:], true
}

// withoutRepeats spares a wide record the search for repeated keys if it has those of the last one.
func (b *Batch) withoutRepeats(fields []Field) []Field {
	const narrow = 12
	if len(fields) <= narrow {
		return withoutRepeats(fields)
	}
	if !slices.EqualFunc(fields, b.latestWide, func(a, b Field) bool { return string(a.Key) == string(b.Key) }) {
		fields = withoutRepeats(fields)
	}
	b.latestWide = fields
	return fields
}

// shortTextEnd returns where the text of under 32 bytes at data[at] ends, or at if there is none.
func shortTextEnd(data []byte, at int) int {
	if at < len(data) && data[at]&0xe0 == 0xa0 {
		if end := at + 1 + int(data[at]&0x1f); end <= len(data) {
			return end
		}
	}
	return at
}

// shortScalarEnd is shortTextEnd for any scalar of under 256 bytes but binary data and most extensions.
func shortScalarEnd(data []byte, at int) int {
	if at+1 >= len(data) {
		return at
	}
	end := at + int(shortLengths[data[at]])
	if data[at] == 0xd9 {
		end = at + 2 + int(data[at+1])
	}
	if end > len(data) {
		return at
	}
	return end
}

// SmallestShared is the length from which equal maps of a batch have one address. That many bytes are
// hashed to find a map again, and they reach past the pod's name in Kubernetes metadata.
const SmallestShared = 96

// cutShared cuts the value of a body's nth field. A map equal to a recent one is neither walked nor kept:
// the earlier bytes are returned, and their address then stands for their content in a Finder. So is an
// earlier copy of its key, which is still in the processor's cache when the stages look for it.
func (b *Batch) cutShared(key, data []byte, n int) ([]byte, Value) {
	if len(data) < SmallestShared || Value(data).Kind() != Map {
		value, _ := cutWithin(data, MaxDepth-1)
		return key, value
	}
	latest := &b.latestMaps[n%len(b.latestMaps)]
	if !bytes.Equal(key, latest.Key) {
		latest.Key = key
	}
	if latest.Value == nil || !bytes.HasPrefix(data, latest.Value) {
		latest.Value = b.findMap(data)
	}
	return latest.Key, latest.Value
}

func (b *Batch) findMap(data []byte) Value {
	recent := &b.recentMaps[xxh3.Hash(data[:SmallestShared])%uint64(len(b.recentMaps))]
	for i := 0; i < ways && recent[i] != nil; i++ {
		if bytes.HasPrefix(data, recent[i]) {
			return recent[i]
		}
	}
	value, _ := cutWithin(data, MaxDepth-1)
	copy(recent[1:], recent[:])
	recent[0] = value
	return value
}

func (b *Batch) markBroken(r *Record, data []byte) {
	b.setOnlyField(r, BrokenKey, msgp.AppendBytes(nil, data))
	b.Broken++
}

func (b *Batch) setOnlyField(r *Record, key string, value Value) {
	r.root.fields = append(b.fields.take(1), Field{Key: append(b.bytes.take(len(key)), key...), Value: value})
}
