package geoip

import (
	"bytes"
	"cmp"

	"github.com/oschwald/maxminddb-golang/v2"
	"github.com/tinylib/msgp/msgp"
)

// entry is what MaxMind's City, Country, Enterprise, ISP and ASN databases store for a network.
type entry struct {
	Country            place   `maxminddb:"country"`
	RegisteredCountry  place   `maxminddb:"registered_country"`
	RepresentedCountry place   `maxminddb:"represented_country"`
	City               place   `maxminddb:"city"`
	Continent          place   `maxminddb:"continent"`
	Subdivisions       []place `maxminddb:"subdivisions,maxsize:15"`
	Postal             struct {
		Code string `maxminddb:"code"`
	} `maxminddb:"postal"`
	Location struct {
		Latitude       *float64 `maxminddb:"latitude"`
		Longitude      *float64 `maxminddb:"longitude"`
		TimeZone       string   `maxminddb:"time_zone"`
		AccuracyRadius uint64   `maxminddb:"accuracy_radius"`
	} `maxminddb:"location"`
	System
	Traits System `maxminddb:"traits"`
}

// System is an autonomous system. It is exported only so that the decoder can fill it where it is embedded.
type System struct {
	Number       uint64 `maxminddb:"autonomous_system_number"`
	Organization string `maxminddb:"autonomous_system_organization"`
}

type place struct {
	ID            uint64 `maxminddb:"geoname_id"`
	Code          string `maxminddb:"iso_code"`
	ContinentCode string `maxminddb:"code"`
	// Names is where the names lie in the file, so that only one language's is ever decoded.
	Names *uintptr `maxminddb:"names"`
}

// encoder writes maps of up to 15 keys, and leaves out whatever is empty.
type encoder struct {
	reader  *maxminddb.Reader
	format  Format
	locales []string
	out     []byte
	header  int // of the map or array being written
	err     error
}

const (
	emptyMap   = 0x80 // msgpack's short headers, whose low four bits count the content
	emptyArray = 0x90
)

func encodeAnswer(reader *maxminddb.Reader, result maxminddb.Result, format Format) ([]byte, error) {
	var found entry
	if err := result.Decode(&found); err != nil {
		return nil, err
	}
	e := encoder{reader: reader, format: format, locales: localeKeys(format.Locale), out: append(make([]byte, 0, 512), emptyMap)}
	for part := Country; part <= ASN; part <<= 1 {
		e.part(part&format.Parts, &found)
	}
	if e.err != nil || e.out[0] == emptyMap {
		return nil, e.err
	}
	return bytes.Clone(e.out), nil
}

func (e *encoder) part(part Parts, found *entry) {
	switch part {
	case Country:
		e.place("country", found.Country)
	case RegisteredCountry:
		e.place("registered_country", found.RegisteredCountry)
	case RepresentedCountry:
		e.place("represented_country", found.RepresentedCountry)
	case City:
		e.name("city", found.City)
	case Continent:
		e.name("continent", found.Continent)
	case Postal:
		if e.format.Extended {
			e.nested("postal", emptyMap, func() { e.text("code", found.Postal.Code) })
		} else {
			e.text("postal", found.Postal.Code)
		}
	case Subdivisions:
		e.nested("subdivisions", emptyArray, func() {
			for _, subdivision := range found.Subdivisions {
				e.place("", subdivision)
			}
		})
	case Location:
		e.nested("location", emptyMap, func() {
			e.degrees("latitude", found.Location.Latitude)
			e.degrees("longitude", found.Location.Longitude)
			if e.format.Extended {
				e.text("time_zone", found.Location.TimeZone)
			} else {
				e.text("timezone", found.Location.TimeZone)
			}
			e.number("accuracy_radius", found.Location.AccuracyRadius)
		})
	case ASN:
		system := cmp.Or(found.System, found.Traits)
		e.nested("asn", emptyMap, func() {
			e.number("number", system.Number)
			e.text("organization", system.Organization)
		})
	}
}

// name writes a place as its name alone, unless the format is extended.
func (e *encoder) name(key string, p place) {
	if e.format.Extended {
		e.place(key, p)
	} else {
		e.text(key, e.nameOf(p))
	}
}

func (e *encoder) nameOf(p place) (name string) {
	for i := 0; p.Names != nil && name == "" && i < len(e.locales); i++ {
		e.err = cmp.Or(e.err, e.reader.LookupOffset(*p.Names).DecodePath(&name, e.locales[i]))
	}
	return name
}

func (e *encoder) place(key string, p place) {
	e.nested(key, emptyMap, func() {
		e.text(cmp.Or(e.format.CodeKey, "code"), p.Code)
		e.text("code", p.ContinentCode)
		e.text("name", e.nameOf(p))
		if e.format.Extended {
			e.number("geoname_id", p.ID)
		}
	})
}

// add starts the next value of the open map or, without a key, of the open array.
func (e *encoder) add(key string) []byte {
	e.out[e.header]++
	if key == "" {
		return e.out
	}
	return msgp.AppendString(e.out, key)
}

func (e *encoder) nested(key string, empty byte, fill func()) {
	start, outer := len(e.out), e.header
	e.out = append(e.add(key), empty)
	e.header = len(e.out) - 1
	fill()
	if e.out[e.header] == empty {
		e.out = e.out[:start]
		e.out[outer]--
	}
	e.header = outer
}

func (e *encoder) text(key, value string) {
	if value != "" {
		e.out = msgp.AppendString(e.add(key), value)
	}
}

func (e *encoder) number(key string, value uint64) {
	if value != 0 {
		e.out = msgp.AppendUint64(e.add(key), value)
	}
}

// degrees takes a pointer because zero is a real latitude.
func (e *encoder) degrees(key string, value *float64) {
	if value != nil {
		e.out = msgp.AppendFloat64(e.add(key), *value)
	}
}
