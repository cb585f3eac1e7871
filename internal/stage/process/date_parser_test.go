package process

import (
	"testing"
	"time"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

func TestDateParser(t *testing.T) {
	check := func(settings, in, want string) {
		t.Helper()
		g := newRig(t, `{type: date_parser, field: at, `+settings+`}`)
		if want == "" {
			g.checkFails(`{"at":` + in + `}`)
		} else {
			g.check(`{"at":`+in+`}`, `{"at":"`+want+`"}`)
		}
	}
	const syslog, berlin = `pattern: "MMM d HH:mm:ss"`, `pattern: "yyyy-MM-dd HH:mm[ z]", timezone: Europe/Berlin`
	check(syslog, `"Dec 31 23:59:59"`, "2025-12-31T23:59:59Z")
	check(syslog, `"Mar  4 05:06:07"`, "2025-03-04T05:06:07Z")
	check(syslog, `"Feb 29 05:06:07"`, "2024-02-29T05:06:07Z")
	check(berlin, `"2025-07-01 12:00"`, "2025-07-01T10:00:00Z")
	check(berlin, `"2025-01-01 12:00"`, "2025-01-01T11:00:00Z")
	check(berlin, `"2025-07-01 03:00 PDT"`, "2025-07-01T10:00:00Z")
	check(berlin, `"2025-07-01 03:00 XYZ"`, "")
	check(berlin, `"2025-02-30 12:00"`, "")
	check(`pattern: "d MMMM yyyy", locale: fr`, `"14 juillet 1789"`, "1789-07-14T00:00:00Z")
	check(``, `"2025-07-01T12:00:00.5+02:00"`, "2025-07-01T10:00:00.5Z")
	check(``, `1700000000`, "")
	check(``, `{"a":"2025-07-01"}`, "")
	check(`pattern: UNIX`, `1700000000.123`, "2023-11-14T22:13:20.123Z")
	check(`pattern: UNIX`, `1e300`, "")
	check(`pattern: UNIX_NS`, `1700000000123456789`, "2023-11-14T22:13:20.123456789Z")
	check(`patterns: "ISO8601, UNIX_MS"`, `"1700000000123"`, "2023-11-14T22:13:20.123Z")
	check(`patterns: "MMM d, yyyy"`, `"Jul 1, 2025"`, "2025-07-01T00:00:00Z")
	check(`pattern: UNIX_MS`, `1700000000.5`, "2023-11-14T22:13:20.5Z")
	check(`pattern: UNIX_MS`, `1700000000.0`, "2023-11-14T22:13:20Z")
	check(`pattern: UNIX_MS`, `1700000000000.0`, "2023-11-14T22:13:20Z")
	check(`pattern: UNIX`, `-154.67`, "1969-12-31T23:57:25.33Z")
	check(`pattern: yyyyMMdd`, `20250701.0`, "2025-07-01T00:00:00Z")
	check(`patterns: ["MMM d, yyyy", yyyyMMdd]`, `"Jul 1, 2025"`, "2025-07-01T00:00:00Z")
	check(`patterns: ["MMM d, yyyy", yyyyMMdd]`, `20250701`, "2025-07-01T00:00:00Z")
}

func TestDateParserTakesTheZoneFromAField(t *testing.T) {
	for _, spelling := range []string{`$tz`, `"[tz]"`, `$.tz`} {
		g := newRig(t, `{type: date_parser, field: at, timezone: `+spelling+`}`)
		for _, zone := range []string{"Europe/Paris", "+02:00", "CEST"} {
			g.check(`{"at":"2025-07-01 12:00","tz":"`+zone+`"}`, `{"at":"2025-07-01T10:00:00Z","tz":"`+zone+`"}`)
		}
		g.check(`{"at":"2025-07-01 12:00Z"}`, `{"at":"2025-07-01T12:00:00Z"}`)
		g.checkFails(`{"at":"2025-07-01 12:00"}`)
		g.checkFails(`{"at":"2025-07-01 12:00","tz":"Atlantis"}`)
	}
}

func TestDateParserMakesADate(t *testing.T) {
	r := newRig(t, `{type: date_parser, field: at}`).run(`{"at":"2025-07-01"}`)[0]
	if _, isDate := r.Get(record.KeyPath("at")).Date(); !isDate || !r.Time.Equal(recordtest.Time) {
		t.Errorf("got %x at %v", r.Get(record.KeyPath("at")), r.Time)
	}
}

func TestDateParserSetsTheRecordsTime(t *testing.T) {
	const in = `{"web":{"at":"2025-07-01T10:00:00.000000001Z"}}`
	want := time.Date(2025, 7, 1, 10, 0, 0, 1, time.UTC)
	for _, yaml := range []string{
		`{type: date_parser, field: web.at, destination: "@timestamp"}`,
		`{type: date_parser, field: web.at, destination: "[@timestamp]"}`,
		`{type: date_parser, field: web.at, destination: "$['@timestamp']"}`,
		`{type: date_parser, path: web, field: at, destination: "@timestamp"}`,
		`[{type: date_parser, field: web.at}, {type: date_parser, field: web.at, destination: "@timestamp"}]`,
	} {
		if r := newRig(t, yaml).run(in)[0]; !r.Time.Equal(want) || recordtest.JSON(r) != in {
			t.Errorf("%s: got %s at %v", yaml, recordtest.JSON(r), r.Time)
		}
	}

	g := newRig(t, `{type: date_parser, field: at, destination: "@timestamp"}`)
	for _, r := range g.run(`{"at":"1969-12-31"}`, `{"at":"2107-01-01"}`, `{"at":"soon"}`) {
		if !r.Time.Equal(recordtest.Time) {
			t.Errorf("%s moved to %v", recordtest.JSON(r), r.Time)
		}
	}
	if g.failures() != 3 {
		t.Errorf("%d failures", g.failures())
	}
}

func TestDateParserSettings(t *testing.T) {
	checkLoadError(t, `{type: date_parser, field: at, pattern: UNIX, patterns: [ISO]}`, "either pattern or patterns")
	checkLoadError(t, `{type: date_parser, field: at, patterns: [ISO, yyyy-mm-dd]}`, `"yyyy-mm-dd"`)
	checkLoadError(t, `{type: date_parser, field: at, time_zone: Europe/Berlim}`, "not a time zone")
	checkLoadError(t, `{type: date_parser, field: at, locale: tlh}`, "the languages are")
}

func BenchmarkDateParser(b *testing.B) {
	b.Run("access_log", func(b *testing.B) {
		benchmark(b, `{type: date_parser, field: at, pattern: "dd/MMM/yyyy:HH:mm:ss Z", destination: "@timestamp"}`,
			`{"at":"17/May/2015:10:05:03 +0000"}`)
	})
	b.Run("default_formats", func(b *testing.B) {
		benchmark(b, `{type: date_parser, field: at}`, `{"at":"2025-07-01T10:15:30.123Z"}`)
	})
	b.Run("no_format_fits", func(b *testing.B) {
		benchmark(b, `{type: date_parser, field: at}`, `{"at":"17/May/2015:10:05:03 +0000"}`)
	})
}
