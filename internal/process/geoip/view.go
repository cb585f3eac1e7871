package geoip

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync/atomic"
)

// Parts is a set of the things that a database can say of an address.
type Parts uint16

// The parts of an answer.
const (
	Country Parts = 1 << iota
	RegisteredCountry
	RepresentedCountry
	City
	Continent
	Postal
	Subdivisions
	Location
	ASN

	AllParts = ASN<<1 - 1
)

// cacheBits sizes the cache at 16,384 answers, about 6 MB when it is full of cities.
const cacheBits = 14

var errClosed = errors.New("the GeoIP database is closed")

// View answers with some parts of a Database in one language. It is safe for concurrent use.
type View struct {
	database *Database
	parts    Parts
	locales  []string
	// cache is keyed by where an answer lies in the file, since thousands of networks share one city's.
	cache [1 << cacheBits]atomic.Pointer[cachedAnswer]
}

type cachedAnswer struct {
	generation uint64
	offset     uintptr
	encoded    []byte
}

// View returns a view whose names are in the given locale, such as en or pt-BR.
func (d *Database) View(parts Parts, locale string) *View {
	return &View{database: d, parts: parts, locales: localeKeys(locale)}
}

// localeKeys returns the keys under which a database may hold a locale's names, best first.
func localeKeys(locale string) []string {
	language, country, hasCountry := strings.Cut(strings.ReplaceAll(strings.ToLower(locale), "_", "-"), "-")
	keys := []string{language}
	if hasCountry {
		keys = []string{language + "-" + strings.ToUpper(country), language}
	}
	// MaxMind has these two languages only with a country.
	switch language {
	case "pt":
		keys = append(keys, "pt-BR")
	case "zh":
		keys = append(keys, "zh-CN")
	}
	return keys
}

// Lookup returns what is known of an address as a msgpack map, or nil if nothing is.
// The bytes never change and stay valid for good.
func (v *View) Lookup(address netip.Addr) ([]byte, error) {
	d := v.database
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.current == nil {
		return nil, errClosed
	}
	if address = address.Unmap(); address.Is6() && d.current.Metadata.IPVersion == 4 {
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
	encoded, err := encodeAnswer(d.current.Reader, result, v.parts, v.locales)
	if err != nil {
		return nil, fmt.Errorf("reading the GeoIP database: %w", err)
	}
	slot.Store(&cachedAnswer{d.generation, result.Offset(), encoded})
	return encoded, nil
}
