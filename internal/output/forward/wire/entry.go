package wire

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
)

const (
	// OriginalTimeKey holds, in the body, the time of a record that had to be sent with another.
	OriginalTimeKey = "__original_time"
	// returnedKey marks, in its metadata, a record that is handed back while a loop is suspected.
	returnedKey = "handed_back_by_sluice"

	// lastSecond is in January 2038. Fluent Bit before 5.0.10 reads the seconds as an int32, and
	// acknowledges and drops a record with more.
	lastSecond = math.MaxInt32
)

// IsMarkedReturned reports whether a record was sent with Format.MarkReturned.
func IsMarkedReturned(view *record.View) bool {
	return view.Metadata().Key([]byte(returnedKey)) != nil
}

func isPortable(t time.Time) bool { return uint64(t.Unix()) <= lastSecond }

// appendHeader appends all of an entry but its body. metadata is nil for none.
func (f *Format) appendHeader(dst []byte, t time.Time, metadata record.Value) []byte {
	dst = append(dst, pair)
	if !f.Metadata && !f.MarkReturned {
		return f.appendTime(dst, t)
	}
	dst = f.appendTime(append(dst, pair), t)
	start := len(dst)
	dst = appendMap(dst, metadata)
	if f.MarkReturned {
		dst = msgp.AppendBool(addKey(dst, start, returnedKey), true)
	}
	return dst
}

// appendTime appends the nearest time that every peer reads.
func (f *Format) appendTime(dst []byte, t time.Time) []byte {
	if !isPortable(t) {
		t = time.Unix(min(max(t.Unix(), 0), lastSecond), 0)
	}
	if f.IntegerTime {
		return msgp.AppendUint32(dst, uint32(t.Unix()))
	}
	return record.AppendEventTime(dst, t)
}

// keepTime adds t to the body at dst[start:], if appendTime could not send it.
func keepTime(dst []byte, start int, t time.Time) []byte {
	if isPortable(t) {
		return dst
	}
	return msgp.AppendString(addKey(dst, start, OriginalTimeKey), t.UTC().Format(time.RFC3339Nano))
}

// addKey adds a key to the map at dst[start:]. The caller appends its value.
func addKey(dst []byte, start int, key string) []byte {
	count, pairs, _ := msgp.ReadMapHeaderBytes(dst[start:]) // the caller has just written a map there
	var header [5]byte
	dst = slices.Replace(dst, start, len(dst)-len(pairs), msgp.AppendMapHeader(header[:0], count+1)...)
	return msgp.AppendString(dst, key)
}

// appendGroupMarker appends the entry that starts or ends a group, as its seconds say.
func appendGroupMarker(dst []byte, seconds uint32, metadata, body record.Value) []byte {
	dst = append(dst, pair, pair, extension8, 0)
	dst = binary.BigEndian.AppendUint64(dst, uint64(seconds)<<32)
	return appendMap(appendMap(dst, metadata), body)
}

func appendMap(dst []byte, value record.Value) []byte {
	if value == nil {
		return append(dst, emptyMap)
	}
	return append(dst, value...)
}
