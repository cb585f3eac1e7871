package record

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/lestrrat-go/strftime"
)

// Template makes a tag, database or collection name from a record's tag, fields and time.
type Template struct {
	text   string
	parts  []templatePart
	varies bool
}

// templatePart appends its share of a name. Appending nothing means that it is missing.
type templatePart func(dst []byte, tag Tag, view *View, finder *Finder) []byte

const missingPart = "unknown"

// ParseTemplate reads text with ${tag}, ${tag[N]}, $TAG, $TAG[N], $field, $field['key'] and
// strftime codes in it. $$ and %% stand for those characters.
func ParseTemplate(text string) (Template, error) {
	t := Template{text: text, varies: strings.ContainsAny(text, "$%")}
	for rest := text; rest != ""; {
		var part templatePart
		var err error
		if rest[0] == '$' {
			part, rest, err = cutPlaceholder(rest)
		} else {
			plain, _, _ := strings.Cut(rest, "$")
			part, err = timePart(plain)
			rest = rest[len(plain):]
		}
		if err != nil {
			return Template{}, fmt.Errorf("template %q: %w", text, err)
		}
		t.parts = append(t.parts, part)
	}
	return t, nil
}

func cutPlaceholder(text string) (part templatePart, rest string, err error) {
	if rest, escaped := strings.CutPrefix(text, "$$"); escaped {
		return literalPart("$"), rest, nil
	}
	tagPlaceholder := regexp.MustCompile(`^\$(?:\{(?i:tag)(?:\[(-?\d{1,4})\])?\}|TAG(?:\[(-?\d{1,4})\]|\b))`)
	if match := tagPlaceholder.FindStringSubmatch(text); match != nil {
		rest = text[len(match[0]):]
		if n, err := strconv.Atoi(match[1] + match[2]); err == nil {
			return func(dst []byte, tag Tag, _ *View, _ *Finder) []byte { return append(dst, tag.part(n)...) }, rest, nil
		}
		if strings.HasPrefix(rest, "[") {
			return nil, "", errors.New("a part of the tag is chosen by number, as in $TAG[1] or $TAG[-1]")
		}
		return func(dst []byte, tag Tag, _ *View, _ *Finder) []byte { return append(dst, tag.Text...) }, rest, nil
	}
	if strings.HasPrefix(text, "${") {
		return nil, "", errors.New("braces hold only ${tag} and ${tag[N]}; write a field as $level or $kubernetes['host']")
	}
	path, rest, err := cutAccessor(text)
	return func(dst []byte, _ Tag, view *View, finder *Finder) []byte {
		return finder.Get(view, path).AppendText(dst)
	}, rest, err
}

func literalPart(text string) templatePart {
	return func(dst []byte, _ Tag, _ *View, _ *Finder) []byte { return append(dst, text...) }
}

func timePart(text string) (templatePart, error) {
	if !strings.Contains(text, "%") {
		return literalPart(text), nil
	}
	format, err := ParseTimeFormat(text)
	return func(dst []byte, _ Tag, view *View, _ *Finder) []byte { return format.FormatBuffer(dst, view.Time) }, err
}

// ParseTimeFormat reads text with strftime codes in it.
func ParseTimeFormat(text string) (*strftime.Strftime, error) {
	format, err := strftime.New(text, strftime.WithUnixSeconds('s'), strftime.WithMilliseconds('L'))
	if err != nil {
		return nil, fmt.Errorf("a %% starts a strftime code such as %%Y, and %%%% stands for itself: %w", err)
	}
	return format, nil
}

// UnmarshalText makes a Template usable as a setting.
func (t *Template) UnmarshalText(text []byte) (err error) {
	*t, err = ParseTemplate(string(text))
	return err
}

// IsZero reports whether the template is empty.
func (t Template) IsZero() bool { return t.text == "" }

// IsConstant reports whether the template is plain text, the same for every record.
func (t Template) IsConstant() bool { return !t.varies }

// String returns the template as it was written.
func (t Template) String() string { return t.text }

// Append appends the name for one record. What the record supplies is copied, never expanded.
func (t Template) Append(dst []byte, tag Tag, view *View, finder *Finder) []byte {
	for _, part := range t.parts {
		before := len(dst)
		if dst = part(dst, tag, view, finder); len(dst) == before {
			dst = append(dst, missingPart...)
		}
	}
	return dst
}
