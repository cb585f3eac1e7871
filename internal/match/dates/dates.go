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
	ErrUnknownZone = errors.New("the time zone is unknown or ambiguous")
)

// Parser is safe for concurrent use.
type Parser struct {
	layouts []layout
	zone    *time.Location // nil if a text must name its own
	regions *regionCache
}

// New compiles patterns, which are tried in order. Without any, it takes the named formats.
// The zone applies to a text that names none.
func New(patterns []string, zone Zone, locale Locale) (*Parser, error) {
	if len(patterns) == 0 {
		patterns = defaultFormats()
	}
	p := &Parser{zone: zone.Location(), regions: new(regionCache)}
	for _, pattern := range patterns {
		compiled, err := compile(pattern, locale)
		if err != nil {
			return nil, fmt.Errorf("date pattern %q: %w", pattern, err)
		}
		p.layouts = append(p.layouts, compiled)
	}
	return p, checkNotCut(patterns, p.layouts)
}

func compile(pattern string, locale Locale) (layout, error) {
	b, err := parse(pattern, locale)
	if err != nil {
		return layout{}, err
	}
	return b.finish()
}

// parse returns the elements that it has read, also with an error.
func parse(pattern string, locale Locale) (*builder, error) {
	pattern = strings.TrimRight(pattern, "\r\n") // the end of a YAML block
	b := &builder{languages: []*language{locale.words()}, weeks: locale.weeks()}
	if format, ok := findFormat(pattern); ok {
		return b, b.addFormat(format)
	}
	if err := checkSyntax(pattern); err != nil {
		return b, err
	}
	if strings.Contains(pattern, "%") {
		return b, b.addStrptime(pattern)
	}
	return b, b.addJava(pattern)
}

// Parse returns the instant, in UTC, that the first fitting pattern reads from the whole text.
// A missing year or date is taken from near, which is about when the text was written.
func (p *Parser) Parse(text []byte, near time.Time) (time.Time, error) {
	text = bytes.TrimSpace(text)
	result, failure := time.Time{}, ErrNoMatch
	for i := range p.layouts {
		var found fields
		layout := &p.layouts[i]
		if found.scan(layout.elements, text, 0) != len(text) || found.seen == 0 {
			continue
		}
		instant, err := p.resolve(&found, layout, text, near)
		if err == nil && !found.isEarlyCount() {
			return instant, nil
		}
		// An early count is probably in a larger unit, which a later pattern may have.
		if failure != nil {
			result, failure = instant, err
		}
	}
	return result, failure
}

// ParseIn is Parse with another zone for a text that names none. The zone is a name, an offset or an
// abbreviation. If it is none of these, a text without a zone of its own gives ErrUnknownZone.
func (p *Parser) ParseIn(zone, text []byte, near time.Time) (time.Time, error) {
	local := *p
	local.zone = p.regions.find(bytes.TrimSpace(zone))
	return local.Parse(text, near)
}
