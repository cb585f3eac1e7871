package dates

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Fluent Bit's images hold no zone files.
)

// Zone is the time_zone setting: a name from the time zone database, or an offset. The zero value is UTC.
type Zone struct {
	loaded *time.Location
}

// UnmarshalText reads Europe/Berlin, UTC, +02:00 or GMT+2.
func (z *Zone) UnmarshalText(text []byte) error {
	z.loaded = offsetZone(text)
	if z.loaded != nil {
		return nil
	}
	loaded, err := time.LoadLocation(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a time zone: write a name such as Europe/Berlin, an offset such as +02:00, or $tz for the field tz", text)
	}
	z.loaded = loaded
	return nil
}

// offsetZone returns the zone of a text that is an offset, and otherwise nil.
func offsetZone(text []byte) *time.Location {
	var f fields
	end := f.scanOffset(text, 0)
	if end != len(text) || f.impossible {
		return nil
	}
	return time.FixedZone(string(text), int(f.values[utcOffset]))
}

func (z Zone) String() string { return z.Location().String() }

// Location returns the zone as the time package has it.
func (z Zone) Location() *time.Location {
	if z.loaded == nil {
		return time.UTC
	}
	return z.loaded
}

// scanOffset reads Z, a signed offset, or UTC, GMT or UT with or without one.
func (f *fields) scanOffset(text []byte, at int) int {
	if end := f.scanSigned(text, at, 2); end != noMatch {
		return end
	}
	for _, word := range [...]string{"Z", "UTC", "GMT", "UT"} {
		end := scanLiteral(word, text, at)
		if end == noMatch {
			continue
		}
		if signed := f.scanSigned(text, end, 1); signed != noMatch {
			return signed
		}
		f.set(utcOffset, 0)
		return end
	}
	return noMatch
}

// scanSigned reads +hh, +hhmm or +hhmmss, with or without colons.
func (f *fields) scanSigned(text []byte, at, minHourDigits int) int {
	if at == len(text) || text[at] != '+' && text[at] != '-' {
		return noMatch
	}
	hours, count := readDigits(text[at+1:], 2, 0)
	if count < minHourDigits {
		return noMatch
	}
	east, end := int64(hours)*3600, at+1+count
	colon := 0
	if end < len(text) && text[end] == ':' {
		colon = 1
	}
	for _, unit := range [...]int64{60, 1} {
		if end == len(text) || colon == 1 && text[end] != ':' {
			break
		}
		value, count := readDigits(text[end+colon:], 2, 0)
		if count != 2 {
			break
		}
		f.impossible = f.impossible || value > 59
		east, end = east+int64(value)*unit, end+colon+2
	}
	f.impossible = f.impossible || east > 18*3600
	if text[at] == '-' {
		east = -east
	}
	f.set(utcOffset, east)
	return end
}

// maxZoneName is twice the longest name in the time zone database.
const maxZoneName = 64

func (f *fields) scanOffsetOrZone(text []byte, at int) int {
	end := at + zoneNameLength(text[at:])
	var numeric fields
	// The longer reading is the right one of both "GMT+2" and "Zulu".
	if offsetEnd := numeric.scanOffset(text, at); offsetEnd >= end {
		// Of two offsets the first counts, since in "+01:00[UTC]" the second is only a name.
		if !f.seen.has(utcOffset) {
			f.set(utcOffset, numeric.values[utcOffset])
		}
		f.impossible = f.impossible || numeric.impossible
		return offsetEnd
	}
	if end == at {
		return noMatch
	}
	f.set(zoneName, 0)
	f.zoneStart, f.zoneEnd = at, end
	return end
}

func zoneNameLength(text []byte) int {
	size, inRegion := 0, false
	for ; size < len(text) && size < maxZoneName; size++ {
		c := text[size]
		inRegion = inRegion || c == '/' && size > 0
		if !isLetter(c) && (!inRegion || !isDigit(c) && strings.IndexByte("/_+-", c) < 0) {
			break
		}
	}
	if size > 0 && size < len(text) {
		size = max(size, longNameLength(text))
	}
	return size
}

// offsetAt returns how many seconds east of UTC the text's zone is at a wall time.
func (p *Parser) offsetAt(wall int64, f *fields, text []byte) (east int64, known bool) {
	if f.seen.has(utcOffset) {
		return f.values[utcOffset], true
	}
	if !f.seen.has(zoneName) {
		if p.zone == nil {
			return 0, false
		}
		return offsetIn(p.zone, wall), true
	}
	name := text[f.zoneStart:f.zoneEnd]
	// The configured zone knows best what an abbreviation means there: CST in Shanghai is not Chicago's.
	for _, days := range [...]int64{0, -1, 1, -182, 182} {
		if own, east := time.Unix(wall+days*secondsPerDay, 0).In(cmp.Or(p.zone, time.UTC)).Zone(); own == string(name) {
			return int64(east), true
		}
	}
	if east, ok := findAbbreviation(name); ok {
		return east, true
	}
	if region := p.regions.find(name); region != nil {
		return offsetIn(region, wall), true
	}
	return 0, false
}

// offsetIn reads a wall time that a change of offset skips or repeats with the offset before the change, as Java does.
func offsetIn(zone *time.Location, wall int64) int64 {
	if zone == time.UTC {
		return 0
	}
	at := func(instant int64) int64 {
		_, east := time.Unix(instant, 0).In(zone).Zone()
		return int64(east)
	}
	before := at(wall - secondsPerDay)
	if after := at(wall - before); after != before && at(wall-after) == after {
		return after
	}
	return before
}

// maxRegions is more than the time zone database has, so only made-up names fill the cache.
const maxRegions = 1024

// regionCache keeps the zones that texts have named, and nil for names that are none.
type regionCache struct {
	mu     sync.RWMutex
	byName map[string]*time.Location
}

func (c *regionCache) find(name []byte) *time.Location {
	if len(name) == 0 || len(name) > maxZoneName {
		return nil
	}
	c.mu.RLock()
	region, cached := c.byName[string(name)]
	c.mu.RUnlock()
	if cached {
		return region
	}
	region = loadZone(string(name))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName == nil || len(c.byName) >= maxRegions {
		c.byName = map[string]*time.Location{}
	}
	c.byName[string(name)] = region
	return region
}

// loadZone reads an offset, a name from the time zone database or an abbreviation. It returns nil for other text.
func loadZone(name string) *time.Location {
	if zone := offsetZone([]byte(name)); zone != nil {
		return zone
	}
	// These would load the agent's own zone, or a placeholder, and say nothing of the writer's.
	if name == "Local" || name == "Factory" || name[0] > 'Z' {
		return nil
	}
	if zone, err := time.LoadLocation(name); err == nil {
		return zone
	}
	if east, ok := findAbbreviation([]byte(name)); ok {
		return time.FixedZone(name, int(east))
	}
	return nil
}
