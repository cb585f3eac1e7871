// Package dates reads dates from text by Java DateTimeFormatter patterns, named formats and strptime patterns.
//
// All three compile to one list of elements (layout.go). Matching that against a text yields fields (scan.go),
// and the fields yield an instant (resolve.go).
package dates

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"
)

// The ways in which Parse fails. None quotes the text, so failing allocates nothing.
var (
	ErrNoMatch     = errors.New("the text fits no date pattern")
	ErrNoSuchDate  = errors.New("there is no such date or time")
	ErrUnknownZone = errors.New("the time zone in the text is unknown or ambiguous")
)

// Parser is safe for concurrent use.
type Parser struct {
	layouts []layout
	zone    *time.Location
	regions regionCache
}

// New compiles patterns, which are tried in order. Without any, it takes the named formats.
// The zone applies to a text that names none.
func New(patterns []string, zone Zone, locale Locale) (*Parser, error) {
	if len(patterns) == 0 {
		patterns = defaultFormats()
	}
	p := &Parser{zone: zone.location()}
	for _, pattern := range patterns {
		compiled, err := compile(pattern, locale)
		if err != nil {
			return nil, fmt.Errorf("date pattern %q: %w", pattern, err)
		}
		p.layouts = append(p.layouts, compiled)
	}
	return p, nil
}

func compile(pattern string, locale Locale) (layout, error) {
	b := builder{languages: []*language{locale.words()}, weeks: locale.weeks()}
	var err error
	if format, ok := findFormat(pattern); ok {
		err = b.addFormat(format)
	} else if strings.Contains(pattern, "%") {
		err = b.addStrptime(pattern)
	} else {
		err = b.addJava(pattern)
	}
	if err != nil {
		return layout{}, err
	}
	return b.finish()
}

// Parse returns the instant, in UTC, that the first fitting pattern reads from the whole text.
// A missing year or date is the one nearest to near.
func (p *Parser) Parse(text []byte, near time.Time) (time.Time, error) {
	text = bytes.TrimSpace(text)
	failure := ErrNoMatch
	for i := range p.layouts {
		var found fields
		layout := &p.layouts[i]
		if found.scan(layout.elements, text, 0) != len(text) || found.seen == 0 {
			continue
		}
		instant, err := p.resolve(&found, layout, text, near)
		if err == nil {
			return instant, nil
		}
		failure = err
	}
	return time.Time{}, failure
}
