package record

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/lestrrat-go/strftime"
)

// Template makes a tag, database or collection name from a record's tag, fields and time.
type Template struct {
	text   string
	parts  []templatePart
	paths  []Path
	varies bool
}

// templatePart appends its share of a name.
type templatePart func(dst []byte, tag Tag, view *View, finder *Finder) []byte

// missingPart stands for a value that is missing or empty, or is a map or a list.
const missingPart = "unknown"

var (
	// plainText runs up to the next $ or %{.
	plainText = regexp.MustCompile(`^(?s:[^$%]|%[^{$]|%$)+`)
	// foreignPlaceholder matches what other tools would fill in, and what would stay as it is here.
	foreignPlaceholder = regexp.MustCompile(`\{\{.*\}\}|#\{.*\}|(?:\[[\w@.-]+\]){2,}|\w+\[['"].*['"]\]`)
)

// ParseTemplate reads text with strftime codes and placeholders in it. A placeholder is a path that starts
// with $, or any path inside ${} or %{}. $$ and %% stand for those characters.
func ParseTemplate(text string) (Template, error) {
	t := Template{text: text, varies: strings.ContainsAny(text, "$%")}
	for rest := text; rest != ""; {
		var err error
		rest, err = t.addPart(rest)
		if err != nil {
			return Template{}, fmt.Errorf("template %q: %w", text, err)
		}
	}
	return t, nil
}

// addPart adds the part that text starts with, and returns the text after it.
func (t *Template) addPart(text string) (rest string, err error) {
	if plain := plainText.FindString(text); plain != "" {
		return text[len(plain):], t.addPlainText(plain)
	}
	switch {
	case strings.HasPrefix(text, "$$"):
		return text[2:], t.addPlainText("$")
	case strings.HasPrefix(text, "%$"):
		return "", t.addPlainText("%")
	}
	p, rest, err := cutPlaceholder(text)
	if err != nil {
		return "", err
	}
	t.parts = append(t.parts, p.append)
	t.paths = append(t.paths, p.shortest.path)
	return rest, nil
}

func (t *Template) addPlainText(text string) error {
	if foreign := foreignPlaceholder.FindString(text); foreign != "" {
		return fmt.Errorf("%s would not be filled in; write a field like $level or $kubernetes['namespace_name']", foreign)
	}
	if !strings.Contains(text, "%") {
		t.parts = append(t.parts, func(dst []byte, _ Tag, _ *View, _ *Finder) []byte { return append(dst, text...) })
		return nil
	}
	format, err := ParseTimeFormat(text)
	if err != nil {
		return err
	}
	t.parts = append(t.parts, func(dst []byte, _ Tag, view *View, _ *Finder) []byte { return format.FormatBuffer(dst, view.Time) })
	return nil
}

var errJodaDate = errors.New("write a date with strftime codes, as in %Y.%m.%d")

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
func (t *Template) IsZero() bool { return t.text == "" }

// IsConstant reports whether the template is plain text, the same for every record.
func (t *Template) IsConstant() bool { return !t.varies }

// String returns the template as it was written.
func (t *Template) String() string { return t.text }

// Paths returns what the template reads. It may read inside them: $a.b gives a, since only a record
// tells whether .b is a key or text. The slice must not be changed.
func (t *Template) Paths() []Path { return t.paths }

// Warning returns what is valid and yet hardly meant, or "".
func (t *Template) Warning() string {
	for _, path := range t.paths {
		if isMetadataMap(path.Keys()) {
			return fmt.Sprintf("%s is a map, and so always reads %q; name a field in it, as in $kubernetes.namespace_name", path, missingPart)
		}
	}
	return ""
}

// Append appends the name for one record. What the record supplies is copied, never expanded.
func (t *Template) Append(dst []byte, tag Tag, view *View, finder *Finder) []byte {
	for _, part := range t.parts {
		dst = part(dst, tag, view, finder)
	}
	return dst
}
