package geoip

import (
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"
)

// cacheBits sizes the cache at 16,384 answers, about 6 MB when it is full of cities.
const cacheBits = 14

var errClosed = errors.New("the GeoIP database is closed")

// View answers from a Database in one Format. It is safe for concurrent use.
type View struct {
	database *Database
	format   Format
	// cache is keyed by where an answer lies in the file, since thousands of networks share one city's.
	cache [1 << cacheBits]atomic.Pointer[cachedAnswer]
}

type cachedAnswer struct {
	generation uint64
	offset     uintptr
	encoded    []byte
}

// View returns a view whose answers have the given format.
func (d *Database) View(format Format) *View { return &View{database: d, format: format} }

// Lookup returns what is known of an address as a msgpack map, or nil if nothing is.
// The bytes never change and stay valid for good.
func (v *View) Lookup(address netip.Addr) ([]byte, error) {
	d := v.database
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.current == nil {
		return nil, errClosed
	}
	address = address.Unmap()
	if address.Is6() && d.current.Metadata.IPVersion == 4 {
		return nil, nil
	}
	result := d.current.Lookup(address)
	if !result.Found() {
		return nil, result.Err()
	}

	const fibonacci = 0x9e3779b97f4a7c15 // spreads neighbouring offsets over all slots
	slot := &v.cache[uint64(result.Offset())*fibonacci>>(64-cacheBits)]
	if cached := slot.Load(); cached != nil && cached.offset == result.Offset() && cached.generation == d.generation {
		return cached.encoded, nil
	}
	encoded, err := encodeAnswer(d.current.Reader, result, v.format)
	if err != nil {
		return nil, fmt.Errorf("reading the GeoIP database: %w", err)
	}
	slot.Store(&cachedAnswer{d.generation, result.Offset(), encoded})
	return encoded, nil
}
