package grok

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/match/regex"
	"sluice/internal/record"
)

// Type is what a capture is converted to.
type Type uint8

// The types of a capture.
const (
	String Type = iota
	Int
	Float
)

// Pattern is a compiled pattern. Goroutines may share it.
type Pattern struct {
	regex  *regex.Regex
	fields []Field
	groups []group // by field, then from left to right
	// clashes are the pairs of fields, like a and a.b, of which the first would have to hold the second.
	clashes [][2]int
}

// Field is a place that captures go to.
type Field struct {
	Keys     []string // one for each level of nesting; none for ".", the matched field itself
	FromRoot bool     // its name starts with a dot
}

// String returns the keys with dots between them.
func (f Field) String() string { return strings.Join(f.Keys, ".") }

type group struct {
	number, field int
	kind          Type
}

// Capture is the value of one group. Of Text, Int and Float, the one that Type names counts.
type Capture struct {
	Field int // an index into Fields
	Type  Type
	Text  []byte // part of the matched text
	Int   int64
	Float float64
}

// Compile expands and compiles a pattern.
func (l *Library) Compile(pattern string) (*Pattern, error) {
	if err := l.checkSpelling(pattern); err != nil {
		return nil, err
	}
	expanded := expansion{library: l}
	if err := expanded.pattern(pattern); err != nil {
		return nil, err
	}
	compiled, err := regex.Compile(expanded.String(), regex.Ruby)
	if err != nil {
		return nil, fmt.Errorf("not a valid regular expression: %w", err)
	}
	p := &Pattern{regex: compiled}
	for number, name := range compiled.Names() {
		if name == "" || name == "UNWANTED" { // LogHub's name for a group that is not stored
			continue
		}
		field, kind, err := parseCapture(name)
		if err != nil {
			return nil, err
		}
		p.groups = append(p.groups, group{number: number, field: p.fieldIndex(field), kind: kind})
	}
	slices.SortStableFunc(p.groups, func(a, b group) int { return a.field - b.field })
	for i, outer := range p.fields {
		for j, inner := range p.fields {
			if outer.holds(inner) {
				p.clashes = append(p.clashes, [2]int{i, j})
			}
		}
	}
	return p, nil
}

func (f Field) holds(inner Field) bool {
	depth := len(f.Keys)
	return f.FromRoot == inner.FromRoot && 0 < depth && depth < len(inner.Keys) && slices.Equal(f.Keys, inner.Keys[:depth])
}

func (p *Pattern) fieldIndex(field Field) int {
	for i, known := range p.fields {
		if known.FromRoot == field.FromRoot && slices.Equal(known.Keys, field.Keys) {
			return i
		}
	}
	p.fields = append(p.fields, field)
	return len(p.fields) - 1
}

// parseCapture reads a field path, and then :int or :float if there is one. LogHub also takes ;int.
func parseCapture(capture string) (field Field, kind Type, err error) {
	name, typeName := capture, ""
	afterBrackets := strings.LastIndexByte(capture, ']') + 1
	if i := strings.IndexAny(capture[afterBrackets:], ":;"); i >= 0 {
		name, typeName = capture[:afterBrackets+i], capture[afterBrackets+i+1:]
	}
	switch strings.ToLower(typeName) {
	case "", "string":
	case "int", "integer", "long", "short", "byte":
		kind = Int
	case "float", "double":
		kind = Float
	default:
		return field, kind, fmt.Errorf("capture %s has the unknown type %q; use int or float, or a convert or date_parser step", name, typeName)
	}

	if name == "." {
		return Field{}, kind, nil
	}
	if strings.TrimSpace(name) != name {
		return field, kind, fmt.Errorf("remove the blank from the capture's name %q", name)
	}
	text, fromRoot := strings.CutPrefix(name, ".")
	path, err := record.ParseWritablePath(text)
	return Field{Keys: path.Keys(), FromRoot: fromRoot}, kind, err
}

// Fields returns the places that the pattern's captures go to.
func (p *Pattern) Fields() []Field { return p.fields }

// Match searches text, and returns a capture for each named group that took part in the match.
// One with a type is left out if its text is no such number, like the - that nginx writes for none.
// Captures for the same field are next to each other. They reuse the memory of captures.
func (p *Pattern) Match(matcher *regex.Matcher, text []byte, captures []Capture) (_ []Capture, matched bool, err error) {
	captures = captures[:0]
	match, err := matcher.Find(p.regex, text)
	if match == nil {
		return captures, false, err
	}
	for _, g := range p.groups {
		captured, tookPart := match.Group(text, g.number)
		if !tookPart {
			continue
		}
		// Filling it in place is several times as fast as copying a finished one.
		captures = append(captures, Capture{})
		capture := &captures[len(captures)-1]
		capture.Field, capture.Type, capture.Text = g.field, g.kind, unquoted(captured)
		fits := true
		switch g.kind {
		case Int:
			capture.Int, fits = parseInt(capture.Text)
		case Float:
			capture.Float, fits = parseFloat(capture.Text)
		}
		if !fits {
			captures = captures[:len(captures)-1]
		}
	}
	return captures, true, p.clash(captures)
}

func (p *Pattern) clash(captures []Capture) error {
	captured := func(field int) bool {
		return slices.ContainsFunc(captures, func(c Capture) bool { return c.Field == field })
	}
	for _, pair := range p.clashes {
		if captured(pair[0]) && captured(pair[1]) {
			return fmt.Errorf("%s cannot both be captured and hold %s", p.fields[pair[0]], p.fields[pair[1]])
		}
	}
	return nil
}

func parseFloat(text []byte) (float64, bool) {
	x, err := strconv.ParseFloat(string(text), 64)
	return x, err == nil && !math.IsInf(x, 0) && !math.IsNaN(x)
}

// parseInt drops a fraction, as Logstash does for the common %{NUMBER:n:int}.
func parseInt(text []byte) (int64, bool) {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	n, err := strconv.ParseInt(string(whole), 10, 64)
	if err == nil && len(bytes.TrimLeft(fraction, "0123456789")) == 0 {
		return n, true
	}
	x, ok := parseFloat(text) // such as .5 or 1e3
	return int64(x), ok && math.Abs(x) < 1<<63
}

// unquoted removes the quotes around text that is one quoted string, unlike "a" and "b".
func unquoted(text []byte) []byte {
	if len(text) < 2 || text[0] != '"' && text[0] != '\'' || text[0] != text[len(text)-1] {
		return text
	}
	quote, inner := text[0], text[1:len(text)-1]
	if bytes.IndexByte(inner, quote) < 0 {
		return inner
	}
	for i := 0; i < len(inner); i++ {
		switch inner[i] {
		case '\\':
			i++
		case quote:
			return text
		}
	}
	return inner
}
