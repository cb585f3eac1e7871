package process

import (
	"errors"
	"strconv"
	"time"

	"sluice/internal/dates"
	"sluice/internal/record"
)

type dateParserSettings struct {
	Common
	Source
	Target
	Pattern  string       `key:"pattern" doc:"A Java DateTimeFormatter pattern, a strptime pattern, or a format's name such as ISO8601 or UNIX_MS. By default every named format is tried but the UNIX ones."`
	Patterns []string     `key:"patterns" doc:"Several patterns, of which the first that fits is taken."`
	TimeZone dates.Zone   `key:"time_zone" default:"UTC" doc:"The zone of a text that names none: a name such as Europe/Berlin, or an offset."`
	Locale   dates.Locale `key:"locale" default:"en" doc:"The language of month and weekday names."`
}

func (s *dateParserSettings) build(*Shared) func() worker {
	patterns, at := s.Patterns, s.At.Key("patterns")
	if s.At.Has("pattern") {
		if s.At.Has("patterns") {
			s.At.Errorf("takes either pattern or patterns")
		}
		patterns, at = []string{s.Pattern}, s.At.Key("pattern")
	}
	parser, err := dates.New(patterns, s.TimeZone, s.Locale)
	if err != nil {
		at.Errorf("%v", err)
	}
	setsTime := s.isTimestamp()
	return fieldWorkers(&s.Common, &s.Source, &s.Target, oneValue, func() fieldWorker {
		return &dateParser{parser: parser, setsTime: setsTime}
	})
}

var errNotARecordTime = errors.New("a record's time must lie between 1970 and 2106")

type dateParser struct {
	parser   *dates.Parser
	setsTime bool
	digits   []byte
}

func (p *dateParser) apply(f *field) error {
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
		return p.parser.Parse(text, f.record.Time)
	}
	if date, ok := f.value.Date(); ok {
		return date, nil
	}
	if whole, ok := f.value.Int(); ok {
		p.digits = strconv.AppendInt(p.digits[:0], whole, 10)
	} else if fractional, ok := f.value.Float(); ok {
		// The shortest digits are those that were logged: .123, not the .1229999 that the float holds.
		p.digits = strconv.AppendFloat(p.digits[:0], fractional, 'f', -1, 64)
	} else {
		return time.Time{}, errNotText
	}
	return p.parser.Parse(p.digits, f.record.Time)
}
