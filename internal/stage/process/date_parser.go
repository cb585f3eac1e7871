package process

import (
	"errors"
	"strconv"
	"time"

	"sluice/internal/config"
	"sluice/internal/match/dates"
	"sluice/internal/record"
)

type dateParserSettings struct {
	Common
	Source
	Target
	Parsing
	Pattern  string       `key:"pattern" doc:"A Java DateTimeFormatter pattern, a strptime pattern, or a format's name such as ISO8601 or UNIX_MS. By default every named format is tried but the UNIX ones."`
	Patterns []string     `key:"patterns,whole" doc:"Several patterns, of which the first that fits is taken."`
	TimeZone string       `key:"time_zone" default:"UTC" doc:"The zone of a text that names none: a name such as Europe/Berlin, an offset, or a field that holds one, such as $tz."`
	Locale   dates.Locale `key:"locale" default:"en" doc:"The language of month and weekday names."`
}

func (s *dateParserSettings) build(*Shared) func() worker {
	zone, zoneField, err := s.zone()
	if err != nil {
		s.At.Key("time_zone").Errorf("%v", err)
	}
	patterns, at := s.patterns()
	parser, err := dates.New(patterns, zone, s.Locale)
	if err != nil {
		at.Errorf("%v", err)
	}
	setsTime := s.isTimestamp()
	return fieldWorkers(&s.Common, &s.Source, &s.Target, oneValue, func() fieldWorker {
		return &dateParser{parser: parser, zoneField: zoneField, setsTime: setsTime}
	})
}

// patterns returns the patterns, and the node to report a faulty one on.
func (s *dateParserSettings) patterns() ([]string, config.Node) {
	at := s.At.Key("patterns")
	switch {
	case s.At.Has("pattern") && s.At.Has("patterns"):
		s.At.Errorf("takes either pattern or patterns")
	case s.At.Has("pattern"):
		return []string{s.Pattern}, s.At.Key("pattern")
	case len(s.Patterns) == 1 && at.Kind() == config.Scalar:
		return dates.SplitPatterns(s.Patterns[0]), at
	}
	return s.Patterns, at
}

// zone reads time_zone, which is either a zone or the path of a field.
func (s *dateParserSettings) zone() (zone dates.Zone, field record.Path, err error) {
	text := s.TimeZone
	if !record.HasPathSyntax(text) {
		err = zone.UnmarshalText([]byte(text))
		return zone, field, err
	}
	n, err := parseName(s.Path, text)
	return zone, n.path, err
}

var errNotARecordTime = errors.New("a record's time must lie between 1970 and 2106")

type dateParser struct {
	parser    *dates.Parser
	zoneField record.Path // zero if the zone is fixed
	setsTime  bool
	digits    []byte
}

func (p *dateParser) apply(f *field) error {
	if p.setsTime {
		return p.convert(f)
	}
	return f.eachItem(p.convert)
}

func (p *dateParser) convert(f *field) error {
	date, err := p.read(f)
	switch {
	case err != nil:
		return err
	case !p.setsTime:
		f.set(f.batch.NewDate(date))
	case date.Unix() < 0 || date.Unix() >= record.GroupEndSeconds:
		return errNotARecordTime // the Forward protocol could carry only another time in its place
	default:
		f.setTime(date)
	}
	return nil
}

func (p *dateParser) read(f *field) (time.Time, error) {
	if text, ok := f.value.Text(); ok {
		return p.parse(f, text)
	}
	if date, ok := f.value.Date(); ok {
		return date, nil
	}
	if whole, ok := f.value.Int(); ok {
		p.digits = strconv.AppendInt(p.digits[:0], whole, 10)
		return p.parse(f, p.digits)
	}
	number, ok := f.value.Float()
	if !ok {
		return time.Time{}, errNotText
	}
	// The shortest digits are those that were logged: .123, not the .1229999 that the float holds.
	p.digits = strconv.AppendFloat(p.digits[:0], number, 'f', -1, 64)
	// Its fraction marks a count of seconds, even where that fraction is zero.
	if date, err := p.parse(f, append(p.digits, ".0"...)); err == nil {
		return date, nil
	}
	return p.parse(f, p.digits)
}

func (p *dateParser) parse(f *field, text []byte) (time.Time, error) {
	if p.zoneField.IsZero() {
		return p.parser.Parse(text, f.record.Time)
	}
	zone, _ := f.record.Get(p.zoneField).Text()
	return p.parser.ParseIn(zone, text, f.record.Time)
}
