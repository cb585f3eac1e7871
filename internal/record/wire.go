package record

import "encoding/binary"

// MaxDepth is the deepest nesting that a record may have, its body being the first level.
const MaxDepth = 256

// header describes the first bytes of the msgpack value that b starts with: their number, the
// number of payload bytes after them, and the number of values nested directly inside.
// A size of 0 means that b is cut short or starts with a byte that msgpack does not use.
func header(b []byte) (size, payload, children int) {
	if len(b) == 0 {
		return 0, 0, 0
	}
	lead := b[0]
	switch {
	case lead >= 0xa0 && lead <= 0xbf:
		return 1, int(lead & 0x1f), 0
	case lead <= 0x7f || lead >= 0xe0:
		return 1, 0, 0
	case lead <= 0x8f:
		return 1, 0, 2 * int(lead&0x0f)
	case lead <= 0x9f:
		return 1, 0, int(lead & 0x0f)
	}
	form := wideForms[lead-0xc0]
	if form.size == 0 || len(b) < int(form.size) {
		return 0, 0, 0
	}
	var count int
	switch form.countBytes {
	case 0:
		return int(form.size), int(form.payload), 0
	case 1:
		count = int(b[1])
	case 2:
		count = int(binary.BigEndian.Uint16(b[1:]))
	default:
		count = int(binary.BigEndian.Uint32(b[1:]))
	}
	if form.valuesPerCount == 0 {
		return int(form.size), count, 0
	}
	return int(form.size), 0, count * int(form.valuesPerCount)
}

// wideForms describes the lead bytes 0xc0 to 0xdf. An extension's type byte ends its header.
var wideForms = [32]struct {
	kind                                      Kind
	size, payload, countBytes, valuesPerCount uint8
}{
	{Nil, 1, 0, 0, 0}, {}, {Bool, 1, 0, 0, 0}, {Bool, 1, 0, 0, 0},
	{Binary, 2, 0, 1, 0}, {Binary, 3, 0, 2, 0}, {Binary, 5, 0, 4, 0},
	{Extension, 3, 0, 1, 0}, {Extension, 4, 0, 2, 0}, {Extension, 6, 0, 4, 0},
	{Float, 1, 4, 0, 0}, {Float, 1, 8, 0, 0},
	{Integer, 1, 1, 0, 0}, {Integer, 1, 2, 0, 0}, {Integer, 1, 4, 0, 0}, {Integer, 1, 8, 0, 0},
	{Integer, 1, 1, 0, 0}, {Integer, 1, 2, 0, 0}, {Integer, 1, 4, 0, 0}, {Integer, 1, 8, 0, 0},
	{Extension, 2, 1, 0, 0}, {Extension, 2, 2, 0, 0}, {Extension, 2, 4, 0, 0}, {Extension, 2, 8, 0, 0}, {Extension, 2, 16, 0, 0},
	{String, 2, 0, 1, 0}, {String, 3, 0, 2, 0}, {String, 5, 0, 4, 0},
	{Array, 3, 0, 2, 1}, {Array, 5, 0, 4, 1},
	{Map, 3, 0, 2, 2}, {Map, 5, 0, 4, 2},
}

// shortLengths has the length of each scalar that its first byte alone measures, and otherwise 0.
// These are most of a log record: nearly every key, short text, numbers and times.
var shortLengths = func() (lengths [256]uint8) {
	for lead := range lengths {
		first := Value{byte(lead), 0}
		kind := first.Kind()
		if kind == Map || kind == Array || lead >= 0xc0 && lead < 0xe0 && wideForms[lead-0xc0].countBytes > 0 {
			continue
		}
		size, payload, _ := header(first)
		lengths[lead] = uint8(size + payload)
	}
	return lengths
}()

// shortLength returns the length of the value that b starts with, if that is a short scalar and whole. Otherwise it returns 0.
func shortLength(b []byte) int {
	if len(b) == 0 || int(shortLengths[b[0]]) > len(b) {
		return 0
	}
	return int(shortLengths[b[0]])
}

// measure returns the length of the value that b starts with, or 0 if it is damaged, and how many
// maps and arrays with content it holds. It neither recurses nor allocates, whatever b claims.
func measure(b []byte) (length, containers int) {
	for pending := 1; pending > 0; pending-- {
		if length >= len(b) {
			return 0, 0
		}
		if short := shortLengths[b[length]]; short > 0 {
			length += int(short)
			continue
		}
		size, payload, children := header(b[length:])
		if size == 0 || children > len(b) {
			return 0, 0
		}
		length += size + payload
		if children > 0 {
			pending += children
			containers++
		}
	}
	if length > len(b) {
		return 0, 0
	}
	return length, containers
}

// nestsWithin reports whether the well-formed value that b starts with has at most the given
// levels of maps and arrays, and returns what follows it.
func nestsWithin(b []byte, levels int) (rest []byte, ok bool) {
	if kind := Value(b).Kind(); levels == 0 && (kind == Map || kind == Array) {
		return nil, false
	}
	size, payload, children := header(b)
	rest = b[size+payload:]
	for range children {
		rest, ok = nestsWithin(rest, levels-1)
		if !ok {
			return nil, false
		}
	}
	return rest, true
}

// Cut splits the first value off b. The value is nil if b is damaged or nests deeper than MaxDepth.
func Cut(b []byte) (value Value, rest []byte) {
	return cutWithin(b, MaxDepth)
}

func cutWithin(b []byte, levels int) (value Value, rest []byte) {
	if length := shortLength(b); length > 0 {
		return b[:length:length], b[length:]
	}
	length, containers := measure(b)
	if length == 0 {
		return nil, b
	}
	if containers >= levels {
		if _, ok := nestsWithin(b, levels); !ok {
			return nil, b
		}
	}
	return b[:length:length], b[length:]
}

// cut is Cut for bytes already known to be well-formed.
func cut(b []byte) (value Value, rest []byte) {
	length := shortLength(b)
	if length == 0 {
		length, _ = measure(b)
	}
	return b[:length:length], b[length:]
}

// NestsWithin reports whether the value has at most the given levels of maps and arrays.
func (v Value) NestsWithin(levels int) bool {
	value, _ := cutWithin(v, levels)
	return value != nil
}
