package dates

import (
	"strings"
	"time"

	"sluice/internal/config"
)

// format is a pattern with a name: a Java pattern, or else a count of time since 1970.
type format struct {
	names   string
	pattern string
	// places is the decimal places of a count's unit: 3 for milliseconds.
	places int
}

const (
	isoDate     = "uuuu-MM-dd"
	isoTime     = "HH:mm[:ss[.S]]"
	isoDateTime = isoDate + "'T'" + isoTime
	isoRegion   = "['['VV']']"
)

var formats = [...]format{
	{names: "ISO8601 ISO ISO_NANOS ISO_SECONDS %iso8601", pattern: isoDate + "['T'][ ]HH:mm[:ss[.S][,S]][[ ]XXX]" + isoRegion + "[ z]"},
	{names: "RFC_3339 RFC_3339_NANO RFC_5424", pattern: isoDate + "['T'][ ]" + isoTime + "XXX"},
	{names: "ISO_DATE_TIME", pattern: isoDateTime + "[XXX" + isoRegion + "]"},
	{names: "ISO_LOCAL_DATE_TIME", pattern: isoDateTime},
	{names: "ISO_OFFSET_DATE_TIME ISO_INSTANT", pattern: isoDateTime + "XXX"},
	{names: "ISO_ZONED_DATE_TIME", pattern: isoDateTime + "XXX" + isoRegion},
	{names: "ISO_DATE", pattern: isoDate + "[XXX]"},
	{names: "ISO_LOCAL_DATE", pattern: isoDate},
	{names: "ISO_OFFSET_DATE", pattern: isoDate + "XXX"},
	{names: "ISO_TIME", pattern: isoTime + "[XXX]"},
	{names: "ISO_LOCAL_TIME", pattern: isoTime},
	{names: "ISO_OFFSET_TIME", pattern: isoTime + "XXX"},
	{names: "ISO_ORDINAL_DATE", pattern: "uuuu-DDD[XXX]"},
	{names: "ISO_WEEK_DATE", pattern: "YYYY-'W'ww-e[XXX]"},
	{names: "BASIC_ISO_DATE", pattern: "uuuuMMdd[XX]"},
	{names: "RFC_1123_DATE_TIME RFC_1123 RFC_2822 RFC_822 RFC_822_WEEK_DAY RFC_822_SHORT", pattern: "[EEE, ]d MMM uuuu HH:mm[:ss] z"},
	{names: "RFC_3164", pattern: "MMM d HH:mm:ss[.S]"},
	{names: "UNIX SECONDS EPOCH_SECOND"},
	{names: "UNIX_MS MILLISECONDS EPOCH_MILLIS", places: 3},
	{names: "UNIX_US MICROSECONDS", places: 6},
	{names: "UNIX_NS NANOSECONDS", places: 9},
}

// defaultFormats between them read all that the named formats do, but for counts, whose unit cannot be told.
func defaultFormats() []string {
	return []string{"ISO8601", "RFC_1123_DATE_TIME", "RFC_3164", "ISO_DATE", "BASIC_ISO_DATE",
		"ISO_ORDINAL_DATE", "ISO_WEEK_DATE", "ISO_TIME"}
}

func findFormat(wanted string) (format, bool) {
	for _, candidate := range formats {
		for name := range strings.FieldsSeq(candidate.names) {
			if config.Fold(name) == config.Fold(strings.ReplaceAll(wanted, " ", "")) {
				return candidate, true
			}
		}
	}
	return format{}, false
}

func (b *builder) addFormat(f format) error {
	if f.pattern == "" {
		b.add(element{kind: epoch, field: epochSecond, min: 1, max: f.places})
		b.addText(".", 0)
		b.addFraction(1)
		return nil
	}
	// The standards fix these two, whatever the locale.
	b.languages = append(b.languages, Locale{}.words())
	b.weeks = weekRule{time.Monday, 4}
	return b.addJava(f.pattern)
}
