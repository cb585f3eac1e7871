package config

import (
	"fmt"
	"log/slog"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// File is a path, which decoding makes relative to the file that names it. "-" stays as it is.
type File string

// Secret is text that prints as stars. Convert it to a string only to use it.
type Secret string

const hidden = "***"

// Format hides the secret from every fmt verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte(hidden)) }

// LogValue hides the secret from logs.
func (Secret) LogValue() slog.Value { return slog.StringValue(hidden) }

// Pairs is a map of text to text in the order written: a YAML map, `a:1,b:2` or `a=1`.
type Pairs []Pair

// Pair is one entry of Pairs.
type Pair struct{ Key, Value string }

// parsePair reads app:nginx, app=nginx or app==nginx.
func parsePair(text string) (Pair, error) {
	if comparison.MatchString(text) {
		return Pair{}, fmt.Errorf("%q is a comparison, and only pairs such as app=nginx can stand here; "+
			"in a route, exclude with a first statement such as {labels: env=prod, negate: true}, or use if", text)
	}
	end := strings.IndexAny(text, ":=")
	if end <= 0 {
		return Pair{}, fmt.Errorf("%q is not a pair such as app:nginx or app=nginx; in a route, app=* asks for any value", text)
	}
	value := text[end+1:]
	if text[end] == '=' {
		value = strings.TrimPrefix(value, "=")
	}
	return Pair{strings.TrimSpace(text[:end]), strings.TrimSpace(value)}, nil
}

// comparison matches a!=b, a>=b, !a and a in (b).
var comparison = regexp.MustCompile(`^[^:=]*([!<>~]=|\s(not)?in\s*\()|^![^:=]*$`)

// Size is a number of bytes, written like 512, 64k, 100m or 1GiB. Units are binary.
type Size int64

var (
	sizeSpelling    = regexp.MustCompile(`^(-1|\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$`)
	minutesOrMonths = regexp.MustCompile(`^[\d. ]+M$`)
	countAndUnit    = regexp.MustCompile(`^(\d+(?:\.\d+)?)([a-z]*?)s?$`)
)

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(text []byte) error {
	match := sizeSpelling.FindStringSubmatch(strings.ToLower(string(text)))
	if match == nil {
		return fmt.Errorf("%q is not a size such as 512k, 100m or 1g", text)
	}
	bytes, _ := strconv.ParseFloat(match[1], 64)
	if match[2] != "" {
		bytes = math.Ldexp(bytes, 10*(1+strings.Index("kmgt", match[2])))
	}
	if bytes >= 1<<62 {
		return fmt.Errorf("%q is too large", text)
	}
	*s = Size(bytes)
	return nil
}

// ParseDuration reads 60 (seconds), 500ms, 2m, 1h30m, 1d or 1w, and units in words, such as 5min or 2 hours.
func ParseDuration(text string) (time.Duration, error) {
	const day = 24 * time.Hour
	units := map[string]time.Duration{
		"": time.Second, "sec": time.Second, "second": time.Second, "min": time.Minute, "minute": time.Minute,
		"hr": time.Hour, "hour": time.Hour, "d": day, "day": day, "w": 7 * day, "week": 7 * day,
	}
	if minutesOrMonths.MatchString(text) {
		return 0, fmt.Errorf("%q could be minutes or months; write minutes as 1m, and a month as 30d", text)
	}
	compact := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if match := countAndUnit.FindStringSubmatch(compact); match != nil && units[match[2]] > 0 {
		count, _ := strconv.ParseFloat(match[1], 64)
		if nanos := math.Round(count * float64(units[match[2]])); nanos < 1<<62 {
			return time.Duration(nanos), nil
		}
		return 0, fmt.Errorf("%q is too long", text)
	}
	if d, err := time.ParseDuration(compact); err == nil && d >= 0 {
		return d, nil
	}
	return 0, fmt.Errorf("%q is not a duration such as 500ms, 60s, 2m or 1d", text)
}

// ParseBool reads true, on, yes and 1, and their opposites, in any letter case.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "on", "yes", "1":
		return true, nil
	case "false", "off", "no", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is not true or false (or on or off)", text)
}
