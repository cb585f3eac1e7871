package document

import (
	"math"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/internal/match/dates"
	"sluice/internal/record"
)

// datePatterns are tried in order, the most common first.
var datePatterns = []string{
	"ISO8601", "ISO_DATE", "RFC_1123_DATE_TIME", "RFC_3164",
	"uuuu-MM-dd HH:mm[:ss[.S]][ z]",
	"uuuu/M/d[ H:mm[:ss[.S]][ z]]",
	"dd/MMM/uuuu:HH:mm:ss Z",
	"EEE MMM d HH:mm:ss[ z] uuuu",
	"uuuuMMdd'T'HHmmss[.S][X]",
	"[EEE[,] ]MMM d[,] uuuu[[,] H:mm[:ss[.S]][ z]]",
	"[EEE[,] ]MMMM d[,] uuuu[[,] H:mm[:ss[.S]][ z]]",
	"d MMM uuuu[ H:mm[:ss[.S]][ z]]",
	"d MMMM uuuu[ H:mm[:ss[.S]][ z]]",
	"d-MMM-uuuu[ H:mm[:ss[.S]][ z]]",
}

// A number is taken for a date only within these years. Digits alone say little, and small numbers
// would all be moments of January 1970.
const (
	firstCompactYear = 1900
	firstCountedYear = 1980
	lastYear         = 2099
)

// ToDates returns conversions of text and of numbers to a date.
// now supplies the year to a text that has none.
func ToDates(paths []record.Path, now func() time.Time) ([]Conversion, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	parser, err := dates.New(datePatterns, dates.Zone{}, dates.Locale{})
	if err != nil {
		return nil, err
	}
	return conversions(paths, func(dst []byte, value record.Value) ([]byte, bson.Type) {
		date, ok := dateOf(value, parser, now)
		if !ok {
			return nil, 0
		}
		return bsoncore.AppendDateTime(dst, date.UnixMilli()), bson.TypeDateTime
	}), nil
}

func dateOf(value record.Value, parser *dates.Parser, now func() time.Time) (time.Time, bool) {
	if whole, ok := value.Int(); ok {
		return dateOfNumber(whole, 0)
	}
	if number, ok := value.Float(); ok {
		return dateOfFloat(number)
	}
	text, ok := value.Text()
	if !ok {
		return time.Time{}, false
	}
	if !isDecimal(text) {
		date, err := parser.Parse(text, now())
		return date, err == nil
	}
	// In two parts, since a float cannot hold 14 digits and a fraction.
	digits, decimals, _ := strings.Cut(string(text), ".")
	whole, wholeErr := strconv.ParseInt(digits, 10, 64)
	fraction, fractionErr := strconv.ParseFloat("0."+decimals, 64)
	if wholeErr != nil || fractionErr != nil {
		return time.Time{}, false
	}
	return dateOfNumber(whole, fraction)
}

// isDecimal reports whether text is short and holds only digits and points.
func isDecimal(text []byte) bool {
	for _, c := range text {
		if (c < '0' || c > '9') && c != '.' {
			return false
		}
	}
	return len(text) < 32
}

func dateOfFloat(number float64) (time.Time, bool) {
	if number > 0 && number < math.MaxInt64 {
		whole, fraction := math.Modf(number)
		return dateOfNumber(int64(whole), fraction)
	}
	return time.Time{}, false
}

// dateOfNumber reads a compact date, or a count since 1970 whose size tells its unit.
func dateOfNumber(whole int64, fraction float64) (time.Time, bool) {
	// Rounded to microseconds, since a float such as 1700000000.123 lies just below its decimal.
	partOfSecond := time.Duration(math.Round(fraction*1e6)) * time.Microsecond
	var date time.Time
	switch {
	case whole >= 1e7 && whole < 1e8:
		return compactDate(whole*1e6, 0)
	case whole >= 1e13 && whole < 1e14:
		return compactDate(whole, partOfSecond)
	case whole >= 1e16 && whole < 1e17:
		return compactDate(whole/1e3, time.Duration(whole%1e3)*time.Millisecond)
	case whole < 0:
		return time.Time{}, false
	case whole < 1e10:
		date = time.Unix(whole, 0).Add(partOfSecond)
	case whole < 1e13:
		date = time.UnixMilli(whole)
	case whole < 1e16:
		date = time.UnixMicro(whole)
	default:
		date = time.Unix(0, whole)
	}
	year := date.UTC().Year()
	return date, year >= firstCountedYear && year <= lastYear
}

// compactDate reads 14 digits such as 20240301103000.
func compactDate(digits int64, partOfSecond time.Duration) (time.Time, bool) {
	date, err := time.Parse("20060102150405", strconv.FormatInt(digits, 10))
	return date.Add(partOfSecond), err == nil && date.Year() >= firstCompactYear && date.Year() <= lastYear
}
