package document

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/internal/dates"
	"sluice/internal/record"
)

// Conversion gives the value at one path a type that msgpack lacks.
type Conversion struct {
	path   record.Path
	dotted string
	// apply appends the converted value, or returns nil if there is none.
	apply func(dst []byte, value record.Value) ([]byte, bson.Type)
}

// ToObjectIDs returns conversions of 24 hexadecimal digits to an ObjectId.
func ToObjectIDs(paths []record.Path) []Conversion {
	return conversions(paths, func(dst []byte, value record.Value) ([]byte, bson.Type) {
		if text, _ := value.Text(); len(text) == 2*len(bson.ObjectID{}) {
			if dst, err := hex.AppendDecode(dst, text); err == nil {
				return dst, bson.TypeObjectID
			}
		}
		return nil, 0
	})
}

// ToDates returns conversions of text and of counts since 1970 to a date.
// now supplies the year to a text that has none.
func ToDates(paths []record.Path, now func() time.Time) ([]Conversion, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	parser, err := dates.New([]string{
		"ISO8601", "ISO_DATE", "RFC_1123_DATE_TIME", "RFC_3164", "uuuu-MM-dd HH:mm:ss[.S] z",
		"uuuu/MM/dd[ HH:mm:ss[.S][ z]]", "dd/MMM/uuuu:HH:mm:ss Z", "EEE MMM d HH:mm:ss[ z] uuuu", "BASIC_ISO_DATE",
	}, dates.Zone{}, dates.Locale{})
	return conversions(paths, func(dst []byte, value record.Value) ([]byte, bson.Type) {
		if text, ok := value.Text(); ok {
			if date, err := parser.Parse(text, now()); err == nil {
				return bsoncore.AppendDateTime(dst, date.UnixMilli()), bson.TypeDateTime
			}
		}
		if milliseconds, ok := epochMilliseconds(value); ok {
			return bsoncore.AppendDateTime(dst, milliseconds), bson.TypeDateTime
		}
		return nil, 0
	}), err
}

func conversions(paths []record.Path, apply func([]byte, record.Value) ([]byte, bson.Type)) []Conversion {
	made := make([]Conversion, len(paths))
	for i, path := range paths {
		made[i] = Conversion{path, path.String(), apply}
	}
	return made
}

// epochMilliseconds reads a count since 1970, as a number or as text. Its size tells its unit:
// up to 10 digits are seconds, 13 milliseconds, 16 microseconds and 19 nanoseconds.
func epochMilliseconds(value record.Value) (int64, bool) {
	whole, isWhole := value.Int()
	number, isNumber := value.Float()
	if text, ok := value.Text(); ok && len(text) < 32 {
		var err error
		whole, err = strconv.ParseInt(string(text), 10, 64)
		isWhole = err == nil
		number, err = strconv.ParseFloat(string(text), 64)
		isNumber = err == nil
	}
	if isWhole {
		number = float64(whole)
	} else if isNumber && math.Abs(number) < math.MaxInt64 {
		whole = int64(number)
	} else {
		return 0, false
	}
	switch size := math.Abs(number); {
	case size < 1e10:
		// Rounded to microseconds first, since a float such as 1700000000.123 lies just below its decimal.
		return time.UnixMicro(int64(math.Round(number * 1e6))).UnixMilli(), true
	case size < 1e13:
		return whole, true
	case size < 1e16:
		return whole / 1e3, true
	}
	return whole / 1e6, true
}

// convert appends the value that the trail leads to, if a conversion applies to it, or returns nil.
// The address finds the value that the path chose; the trail tells it from another use of the same bytes.
func (e *Encoder) convert(dst []byte, value record.Value) ([]byte, bson.Type) {
	for i, found := range e.convertAt {
		if conversion := &e.format.Conversions[i]; found != nil && &found[0] == &value[0] && spells(e.trail, conversion.dotted) {
			if converted, bsonType := conversion.apply(dst, value); converted != nil {
				return converted, bsonType
			}
		}
	}
	return nil, 0
}

// spells reports whether keys, joined by dots, are the given text.
func spells(keys [][]byte, dotted string) bool {
	for _, key := range keys {
		if len(key) > len(dotted) || !bytes.Equal(key, []byte(dotted[:len(key)])) {
			return false
		}
		dotted = strings.TrimPrefix(dotted[len(key):], ".")
	}
	return dotted == ""
}
