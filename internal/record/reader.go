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
		var marker uint32
		marker, chunk = b.readEntry(r, chunk)
		switch marker {
		case GroupStartSeconds:
			group = &Group{Metadata: r.metadata, Body: r.View().AppendBody(nil)}
		case GroupEndSeconds:
			group = nil
		default:
			b.Records = append(b.Records, r)
		}
	}
}

// readEntry fills r from the entry that data starts with, and returns its groupMarker, which is 0 for a broken record.
func (b *Batch) readEntry(r *Record, data []byte) (marker uint32, rest []byte) {
	marker, body := readUsualHead(r, data)
	if body == nil {
		marker, body = readHead(r, data)
	}
	if body != nil {
		if rest, ok := b.readBody(r, body); ok {
			return marker, rest
		}
	}
	length, _ := measure(data)
	switch {
	case length == 0 || pairContent(data) == nil:
		b.markBroken(r, data)
		return 0, nil
	case body != nil:
		b.markBroken(r, body[:length-(len(data)-len(body))])
	default:
		b.markBroken(r, data[:length])
	}
	return 0, data[length:]
}

// readUsualHead is readHead for the heads that Fluent Bit and Fluentd write for an EventTime without metadata.
func readUsualHead(r *Record, entry []byte) (marker uint32, body []byte) {
	var stamp Value
	switch {
	case len(entry) < 14:
		return 0, nil
	case string(entry[:4]) == "\x92\x92\xd7\x00" && entry[12] == 0x80:
		stamp, body = entry[2:12], entry[13:]
	case len(entry) > 17 && string(entry[:4]) == "\x92\x92\xd7\x00" && string(entry[12:17]) == "\xdf\x00\x00\x00\x00":
		stamp, body = entry[2:12], entry[17:]
	case string(entry[:3]) == "\x92\xd7\x00":
		stamp, body = entry[1:11], entry[11:]
	default:
		return 0, nil
	}
	r.Time = stamp.eventTime()
	return groupMarker(stamp), body
}

// readHead reads the time and metadata of [[time, metadata], body] or [time, body].
// It returns the entry's groupMarker, and the bytes from the body on or nil.
func readHead(r *Record, entry []byte) (marker uint32, body []byte) {
	var stamp Value
	content := pairContent(entry)
	if head := pairContent(content); head != nil {
		var metadata Value
		stamp, body = Cut(head)
		// Metadata may end up inside the body, one level down.
		metadata, body = cutWithin(body, MaxDepth-1)
		if metadata.Kind() != Map && metadata.Kind() != Nil {
			return 0, nil
		}
		if metadata.Len() > 0 {
			r.metadata = metadata
		}
	} else {
		stamp, body = Cut(content)
	}
	t, ok := stamp.Time()
	if !ok {
		return 0, nil
	}
	r.Time = t
	return groupMarker(stamp), body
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
	pairs := children / 2
	fields := b.fields.take(min(pairs, trustedWidth))
	regular := true
	// Offsets are quicker to move on than slices, and each step here waits for the one before.
	at := size
	for len(fields) < pairs {
		var count int
		count, at = cutPlainPairs(fields[len(fields):min(pairs, cap(fields))], data, at)
		fields = fields[:len(fields)+count]
		if len(fields) == pairs {
			break
		}
		latest := &b.latestMaps[len(fields)%len(b.latestMaps)]
		key, value := latest.key, latest.value
		if latest.pair != nil && bytes.HasPrefix(data[at:], latest.pair) {
			at += len(latest.pair)
		} else {
			var length int
			key, value, length = b.cutPair(data[at:], latest)
			if value == nil {
				return nil, false
			}
			regular = regular && isShortestKey(data[at:])
			at += length
		}
		fields = AppendField(fields, key, value)
		if value.isCompound() {
			fields[len(fields)-1].hole = int32(at - len(value))
		}
	}
	r.body, r.root.fields = data[:at:at], b.withoutRepeats(fields)
	r.regular = regular && len(r.root.fields) == len(fields) && at <= math.MaxInt32
	b.lastWidth = len(fields)
	return data[at:], true
}

// cutPlainPairs fills fields, which are zero, from data[at] on. It goes on while the keys are short text and the
// values are text, numbers or constants. These are most of a record, and a loop without calls keeps its
// variables in registers.
func cutPlainPairs(fields []Field, data []byte, at int) (count, end int) {
	for i := range fields {
		valueAt := shortTextEnd(data, at)
		if valueAt == at || valueAt+2 >= len(data) {
			return i, at
		}
		lead := data[valueAt]
		end := valueAt + int(shortLengths[lead])
		switch {
		case lead == 0xd9:
			end += 2 + int(data[valueAt+1])
		case lead == 0xda:
			end += 3 + int(data[valueAt+1])<<8 + int(data[valueAt+2])
		case end == valueAt || kinds[lead] == Extension:
			return i, at
		}
		if end > len(data) {
			return i, at
		}
		f := &fields[i]
		f.Key, f.Value, f.plain = data[at+1:valueAt:valueAt], data[valueAt:end:end], true
		at = end
	}
	return len(fields), at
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

// SmallestShared is the length from which equal maps of a batch have one address. That many bytes are
// hashed to find a map again, and they reach past the pod's name in Kubernetes metadata.
const SmallestShared = 96

// sharedMap is a large map that a recent record had in some place of its body.
type sharedMap struct {
	pair  []byte // the key and the map as they arrived, if isShortestKey
	key   []byte
	value Value
}

// cutPair cuts any key and value, and returns their length. The value is nil if either is damaged.
//
// A map equal to a recent one is neither walked nor kept: the earlier bytes are returned, and their address
// then stands for their content. The key is then an earlier copy too, which is still in the processor's
// cache when the stages look for it.
func (b *Batch) cutPair(data []byte, latest *sharedMap) (key []byte, value Value, length int) {
	encodedKey, rest := cutWithin(data, MaxDepth-1)
	if encodedKey == nil {
		return nil, nil, 0
	}
	key = encodedKey.AsText()
	if len(rest) < SmallestShared || Value(rest).Kind() != Map {
		value, _ = cutWithin(rest, MaxDepth-1)
		return key, value, len(encodedKey) + len(value)
	}
	if !bytes.Equal(key, latest.key) {
		latest.key = key
	}
	latest.value = b.findMap(rest)
	length = len(encodedKey) + len(latest.value)
	latest.pair = nil
	if latest.value != nil && isShortestKey(data) {
		latest.pair = data[:length]
	}
	return latest.key, latest.value, length
}

// isShortestKey reports whether the well-formed key that data starts with is text in its shortest form, and under 256 bytes.
func isShortestKey(data []byte) bool {
	return data[0]&0xe0 == 0xa0 || data[0] == 0xd9 && data[1] > longestShortKey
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
