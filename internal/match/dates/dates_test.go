package dates

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const accessLog = "dd/MMM/yyyy:HH:mm:ss Z"

var newYear = time.Date(2026, time.January, 1, 0, 0, 5, 0, time.UTC)

func newParser(t testing.TB, localeText, zoneText string, patterns ...string) *Parser {
	t.Helper()
	var locale Locale
	var zone Zone
	if err := errors.Join(locale.UnmarshalText([]byte(localeText)), zone.UnmarshalText([]byte(zoneText))); err != nil {
		t.Fatal(err)
	}
	parser, err := New(patterns, zone, locale)
	if err != nil {
		t.Fatal(err)
	}
	return parser
}

// expect takes an RFC 3339 time or an error as what it wants.
func expect(t *testing.T, parser *Parser, near time.Time, text string, want any) {
	t.Helper()
	instant, err := parser.Parse([]byte(text), near)
	var got any = instant.Format(time.RFC3339Nano)
	if err != nil {
		got = err
	}
	if got != want {
		t.Errorf("%q: got %v, want %v", text, got, want)
	}
}

func checker(t *testing.T, zone string) func(pattern, text string, want any) {
	return func(pattern, text string, want any) {
		t.Helper()
		expect(t, newParser(t, "en", zone, pattern), newYear, text, want)
	}
}

func TestMissingParts(t *testing.T) {
	check := checker(t, "UTC")
	for _, syslog := range []string{"MMM d HH:mm:ss", "MMM dd HH:mm:ss", "MMM ppd HH:mm:ss", "MMM  d HH:mm:ss", "%b %d %T", "RFC_3164"} {
		check(syslog, "Dec 31 23:59:59", "2025-12-31T23:59:59Z")
		check(syslog, "Jan 01 00:00:09", "2026-01-01T00:00:09Z")
		check(syslog, "Mar  4 05:06:07", "2025-03-04T05:06:07Z")
		check(syslog, "Jun 20 05:06:07", "2025-06-20T05:06:07Z")
		check(syslog, "Jan  3 05:06:07", "2026-01-03T05:06:07Z")
		check(syslog, "Jan  5 05:06:07", "2025-01-05T05:06:07Z")
		check(syslog, "Feb 29 12:00:00", "2024-02-29T12:00:00Z")
		check(syslog, "Feb 30 12:00:00", ErrNoSuchDate)
	}
	check("HH:mm", "23:59", "2025-12-31T23:59:00Z")
	check("HH:mmXXX", "09:00+09:00", "2026-01-01T00:00:00Z")
	check("EEE HH:mm", "Mon 10:00", "2025-12-29T10:00:00Z")
	check("yyyy-MM", "2024-05", "2024-05-01T00:00:00Z")
	check("EEE MMM d", "Mon Dec 31", "2025-12-31T00:00:00Z")
	check("MMdd HH:mm:ss.SSSSSS", "1231 10:00:00.000123", "2025-12-31T10:00:00.000123Z")

	syslog := newParser(t, "en", "UTC", "MMM d")
	expect(t, syslog, time.Date(2025, 12, 31, 23, 0, 0, 0, time.UTC), "Jan 1", "2026-01-01T00:00:00Z")
	expect(t, syslog, time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC), "Feb 29", "2024-02-29T00:00:00Z")
	expect(t, syslog, time.Date(2104, 1, 1, 0, 0, 0, 0, time.UTC), "Feb 29", "2096-02-29T00:00:00Z")
}

func TestZones(t *testing.T) {
	const local, named = "yyyy-MM-dd HH:mm", "yyyy-MM-dd HH:mm z"
	check := checker(t, "Europe/Berlin")
	check(local, "2025-07-01 12:00", "2025-07-01T10:00:00Z")
	check(local, "2025-01-01 12:00", "2025-01-01T11:00:00Z")
	check(named, "2025-07-01 12:00 -0100", "2025-07-01T13:00:00Z")
	check(named, "2025-10-26 02:30 CEST", "2025-10-26T00:30:00Z")
	check(named, "2025-10-26 02:30 CET", "2025-10-26T01:30:00Z")
	check(named, "2025-01-01 03:00 PDT", "2025-01-01T10:00:00Z")
	check("HH:mm z", "03:00 PDT", "2026-01-01T10:00:00Z")
	check("%F %R %Z", "2025-07-01 03:00 PDT", "2025-07-01T10:00:00Z")
	check("%F %R %z %Z", "2025-07-01 12:00 +0530 IST", "2025-07-01T06:30:00Z")
	for _, unknown := range []string{"XYZ", "IST", "Local", "localtime", "Factory", "UTCX", "Europe/", "Europe/Nowhere"} {
		check(named, "2025-07-01 12:00 "+unknown, ErrUnknownZone)
	}
	check(named, "2025-07-01 12:00 ../../etc/localtime", ErrNoMatch)

	checker(t, "Asia/Shanghai")(named, "2025-07-01 12:00 CST", "2025-07-01T04:00:00Z")
	checker(t, "Asia/Kolkata")(named, "2025-07-01 12:00 IST", "2025-07-01T06:30:00Z")
	checker(t, "GMT+2")(local, "2025-07-01 12:00", "2025-07-01T10:00:00Z")
}

func TestMadeUpZonesDoNotPileUp(t *testing.T) {
	parser := newParser(t, "en", "UTC", "HH VV")
	for i := range maxRegions + 10 {
		expect(t, parser, newYear, fmt.Sprintf("12 Area/Place%d", i), ErrUnknownZone)
	}
	if len(parser.regions.byName) > maxRegions {
		t.Errorf("%d names are kept", len(parser.regions.byName))
	}
}

func TestCounts(t *testing.T) {
	check := checker(t, "Asia/Tokyo")
	check("UNIX", "1700000000", "2023-11-14T22:13:20Z")
	check("unix", "1700000000.25", "2023-11-14T22:13:20.25Z")
	check("UNIX", "-0.5", "1969-12-31T23:59:59.5Z")
	check("UNIX", "1700000000123", ErrNoSuchDate)
	check("UNIX", "9999999999999999999", ErrNoSuchDate)
	check("UNIX", "1e9", ErrNoMatch)
	check("UNIX_MS", "1700000000123.5", "2023-11-14T22:13:20.1235Z")
	check("UNIX_MS", "1700000000.5", "2023-11-14T22:13:20.5Z")
	check("UNIX_NS", "1700000000.123456789", "2023-11-14T22:13:20.123456789Z")
	check("UNIX_MS", "-155", "1969-12-31T23:59:59.845Z")
	for _, count := range []string{"1700000000", "1700000000000", "1700000000000000"} {
		expect(t, newParser(t, "en", "UTC", "UNIX_US", "UNIX_MS", "UNIX"), newYear, count, "2023-11-14T22:13:20Z")
	}
	check("UNIX_US", "1700000000123456", "2023-11-14T22:13:20.123456Z")
	check("UNIX_NS", "1700000000123456789", "2023-11-14T22:13:20.123456789Z")
	check("%s.%L", "1700000000.123", "2023-11-14T22:13:20.123Z")
	check("%s%L", "1700000000123", "2023-11-14T22:13:20.123Z")
	check("%Q", "1700000000123", "2023-11-14T22:13:20.123Z")
	expect(t, newParser(t, "en", "UTC"), newYear, "1700000000", ErrNoMatch)
}

func TestStrptime(t *testing.T) {
	check := checker(t, "UTC")
	check("%d/%b/%Y:%H:%M:%S %z", "17/May/2015:10:05:03 +0200", "2015-05-17T08:05:03Z")
	check("%Y-%m-%dT%H:%M:%S.%L%z", "2025-07-01T10:15:30.123456789Z", "2025-07-01T10:15:30.123456789Z")
	check("%Y%m%d%H%M%S%3N", "20250701101530123", "2025-07-01T10:15:30.123Z")
	check("%FT%T,%f%:z", "2025-07-01T10:15:30,5-01:00", "2025-07-01T11:15:30.5Z")
	check("%c", "Tue Jul  1 10:15:30 2025", "2025-07-01T10:15:30Z")
	check("%D %r", "7/1/69 12:15:30 am", "1969-07-01T00:15:30Z")
	check("[%-d.%-m.%y 100%%]", "[1.7.68 100%]", "2068-07-01T00:00:00Z")
	check("%A, %B %e %Y", "Tuesday, July 1 2025", "2025-07-01T00:00:00Z")
	check("%Y %j", "2024 60", "2024-02-29T00:00:00Z")
	check("%G-W%V-%u", "2020-W53-7", "2021-01-03T00:00:00Z")
	check("%Y %U %w", "2025 00 3", "2025-01-01T00:00:00Z")
	check("%Y %W %a", "2025 01 Mon", "2025-01-06T00:00:00Z")
	check("%F", "2025-02-30", ErrNoSuchDate)
}

func TestWhereJavaDiffers(t *testing.T) {
	check := checker(t, "UTC")
	check("yyyy-MM-dd", "2025-02-30", ErrNoSuchDate)
	check("yyyy-MM-dd", " 2025-02-03\r\n", "2025-02-03T00:00:00Z")
	check("dd MMM YYYY", "31 DECEMBER 2024", "2024-12-31T00:00:00Z")
	check("yyyy-MM-dd HH:mm:ss.SSS Z", "2025-07-01 10:15:30.5 +02:00", "2025-07-01T08:15:30.5Z")
	check("M/d/yy h:mm a", "7/1/25 1:15\u202fPM", "2025-07-01T13:15:00Z")
	check("ISO8601", "2025-07-01 10:15:30,123 +0200", "2025-07-01T08:15:30.123Z")
	check("ISO8601", "9999-12-31T23:59:59-01:00", ErrNoSuchDate)
	check("[yyyy]", "", ErrNoMatch)
	expect(t, newParser(t, "fr_FR.UTF-8", "UTC", "d MMM yyyy"), newYear, "3 FÉVR 2025", "2025-02-03T00:00:00Z")
	expect(t, newParser(t, "de", "UTC"), newYear, "Tue, 3 Dec 2024 11:05:30 EST", "2024-12-03T16:05:30Z")
}

func TestPatternsDoWhatTheirWriterMeant(t *testing.T) {
	check := checker(t, "UTC")
	for _, pattern := range []string{
		"%Y-%m-%dT%H:%M:%S.%LZ", "%FT%T.%N%z", "yyyy-MM-ddTHH:mm:ss.SSSZ", "yyyy-MM-dd'T'HH:mm[:ss.SSS]X",
		"RFC3339", "rfc-3339", "RFC3339Nano", "ISO 8601", "%iso8601", "iso_nanos",
	} {
		check(pattern, "2024-03-01T10:03:30Z", "2024-03-01T10:03:30Z")
		check(pattern, "2024-03-01T10:03:30.25Z", "2024-03-01T10:03:30.25Z")
		check(pattern, "2024-03-01T10:03:30.Z", ErrNoMatch)
	}
	check("yyyy-MM-dd HH:mm a", "2024-03-01 03:15 PM", "2024-03-01T15:15:00Z")
	check("yyyy-MM-dd HH:mm a", "2024-03-01 12:15 AM", "2024-03-01T00:15:00Z")
	check("yyyy-MM-dd HH:mm ZZZ", "2024-03-01 10:00 Europe/Paris", "2024-03-01T09:00:00Z")
	check("[yyyy-MM-dd][dd/MM/yyyy] HH:mm", "01/03/2024 10:00", "2024-03-01T10:00:00Z")
	check("yyyy/MM/dd/'app-'yyyy-MM-dd", "2024/03/01/app-2024-03-01", "2024-03-01T00:00:00Z")
	for _, text := range []string{"2024-03-01 10:03:30 MSK", "2024-03-01 10:03:30 +0300 MSK", "2024-03-01T10:03:30 Europe/Moscow"} {
		expect(t, newParser(t, "en", "UTC"), newYear, text, "2024-03-01T07:03:30Z")
	}
	expect(t, newParser(t, "en", "UTC"), newYear, "2024-03-01 10:03:30 PM", ErrUnknownZone)
}

func TestCommasInAListOfPatterns(t *testing.T) {
	for text, want := range map[string]int{
		"MMM d, yyyy": 1, "EEE, d MMM yyyy HH:mm:ss,SSS": 1, "%F, %T": 1,
		"ISO8601, UNIX_MS": 2, "%F, UNIX": 2, "%F,%s": 2, "yyyy-MM-dd, dd/MM/yyyy": 2,
	} {
		if got := SplitPatterns(text); len(got) != want {
			t.Errorf("%q became %q", text, got)
		}
	}
	if _, err := New([]string{"MMM d", "yyyy"}, Zone{}, Locale{}); err == nil || !strings.Contains(err.Error(), `"MMM d, yyyy"`) {
		t.Errorf("got %v", err)
	}
}

func TestPatternsAreTriedInOrder(t *testing.T) {
	parser := newParser(t, "en", "UTC", "MM/dd/yyyy", "dd/MM/yyyy", "UNIX")
	expect(t, parser, newYear, "01/02/2025", "2025-01-02T00:00:00Z")
	expect(t, parser, newYear, "13/02/2025", "2025-02-13T00:00:00Z")
	expect(t, parser, newYear, "13/13/2025", ErrNoSuchDate)
}

func TestBadSettings(t *testing.T) {
	for pattern, want := range map[string]string{
		"":                          "neither a date nor a time",
		"yyyy-MM-dd at HH:mm":       "as in 't'",
		"yyyy-MM-DD":                "the day of the month is dd",
		"%Y-%m-%j":                  "the day of the month is dd",
		"yyyy-MM-ww":                "the day of the month is dd",
		"yyyy-MM-ee":                "a weekday but no day",
		"HH:mm:SS":                  "those are ss",
		"%H:%M.%L":                  "those are ss",
		"%H:%M:%s":                  "the second of the minute is %S",
		"%F %T.%s":                  "the second of the minute is %S",
		"HH:MM":                     "minutes are mm",
		"yyyy-MM-dd HH:MM":          "minutes are mm",
		"yyyy-MM-dd[ HH:MM]":        "minutes are mm",
		"%F %H:%m":                  "minutes are mm",
		"%F %H:%H":                  "minutes are mm",
		"%Y-%m-%D":                  "twice",
		"%F %T.%d":                  "the fraction of a second is S",
		"%F %T.%S":                  "the fraction of a second is S",
		"HH:mm:ss.ms":               "the fraction of a second is S",
		"HH:mm:ss.sss":              "that is SSS",
		"HH:mm:ss.nnn":              "that is SSS",
		"hh:mm A":                   "AM or PM is a",
		"a yyyy-MM-dd":              "the weekday is EEE",
		"2006-01-02T15:04:05Z07:00": "Go layout",
		"%F HH:mm":                  "mixes",
		"%YYYY-%MM-%DD":             "mixes",
		"%{TIMESTAMP_ISO8601}":      "grok's notation",
		"ISO_DATETIM":               "no format's name",
		"yyyy-mm-dd":                "the month is M",
		"yyyy-MM-dd HH:MM:ss":       "no minutes",
		"yyyy-MM-dd hh:mm":          "24-hour clock is H",
		"yyyy dd":                   "no month",
		"yyyy-MM-ddd":               "at most 2",
		"yyyy 'at":                  "not closed",
		"yyyy]":                     "has no [",
		"%Y %q":                     "%q is no",
		"%Y %":                      "middle of a % code",
	} {
		if _, err := New([]string{pattern}, Zone{}, Locale{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q in it", pattern, err, want)
		}
	}
	if _, err := New([]string{"YYYY ww"}, Zone{}, Locale{country: "EG"}); err == nil {
		t.Error("weeks were counted for a country whose rule is not known")
	}
	if new(Zone).UnmarshalText([]byte("Europe/Berlim")) == nil || new(Zone).UnmarshalText([]byte("+25:00")) == nil {
		t.Error("a bad zone was accepted")
	}
	if err := new(Locale).UnmarshalText([]byte("tlh")); err == nil || !strings.Contains(err.Error(), "en, da") {
		t.Errorf("got %v", err)
	}
}

func TestReadsWhatGoWrites(t *testing.T) {
	parsers := map[string]*Parser{
		time.RFC3339Nano:             newParser(t, "en", "UTC"),
		time.RFC1123Z:                newParser(t, "en", "UTC", "%a, %d %b %Y %T %z"),
		"2006-002 3:04:05 PM -07:00": newParser(t, "en", "UTC", "yyyy-DDD h:mm:ss a XXX"),
	}
	rapid.Check(t, func(t *rapid.T) {
		instant := time.Unix(rapid.Int64Range(firstSecond+secondsPerDay, lastSecond-secondsPerDay).Draw(t, "second"), 0)
		zone := time.FixedZone("", 60*rapid.IntRange(-18*60, 18*60).Draw(t, "minutes east"))
		for layout, parser := range parsers {
			text := instant.In(zone).Format(layout)
			if got, err := parser.Parse([]byte(text), newYear); err != nil || !got.Equal(instant) {
				t.Fatalf("%q: got %v, %v", text, got, err)
			}
		}
	})
}

var typical = []struct{ name, pattern, zone, text string }{
	{"access_log", accessLog, "UTC", "17/May/2015:10:05:03 +0000"},
	{"iso", "ISO8601", "UTC", "2025-07-01T10:15:30.123456Z"},
	{"syslog_in_a_zone", "RFC_3164", "Europe/Berlin", "Dec 31 23:59:59"},
	{"abbreviation", "EEE MMM d HH:mm:ss z yyyy", "UTC", "Tue Jul 1 03:00:00 PDT 2025"},
	{"region", "yyyy-MM-dd HH:mm VV", "UTC", "2025-07-01 12:00 Europe/Paris"},
	{"unix_ms", "UNIX_MS", "UTC", "1700000000123"},
	{"no_match", accessLog, "UTC", "17/May/2015 is not it"},
}

func TestParsingAllocatesNothing(t *testing.T) {
	for _, c := range typical {
		parser, text := newParser(t, "en", c.zone, c.pattern), []byte(c.text)
		if allocations := testing.AllocsPerRun(10, func() { _, _ = parser.Parse(text, newYear) }); allocations > 0 {
			t.Errorf("%s: %v allocations", c.name, allocations)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for _, c := range typical {
		b.Run(c.name, func(b *testing.B) {
			parser, text := newParser(b, "en", c.zone, c.pattern), []byte(c.text)
			for b.Loop() {
				_, _ = parser.Parse(text, newYear)
			}
		})
	}
	b.Run("access_log_by_the_time_package", func(b *testing.B) {
		for b.Loop() {
			_, _ = time.Parse("02/Jan/2006:15:04:05 -0700", typical[0].text)
		}
	})
}

func FuzzParse(f *testing.F) {
	for i, c := range jdkCases(f) {
		if i%14 == 0 {
			f.Add(c.pattern, c.text)
		}
	}
	f.Add("%s%L %c %G%V%u %z", "-1700000000123 Tue Jul  1 10:15:30 2025 2025272 PDT")
	f.Add("UNIX_MS", "1700000000123.5")
	iso := newParser(f, "en", "UTC")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		parser, err := New([]string{pattern}, Zone{}, Locale{})
		if err != nil {
			return
		}
		instant, err := parser.Parse([]byte(text), newYear)
		if err != nil {
			return
		}
		written, err := instant.MarshalText()
		if again, _ := iso.Parse(written, newYear); err != nil || !again.Equal(instant) {
			t.Errorf("%v was written as %q, %v, and read back as %v", instant, written, err, again)
		}
	})
}
