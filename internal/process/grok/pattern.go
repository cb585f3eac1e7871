package grok

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/regex"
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
	padded  []string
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
	expanded := expansion{library: l}
	if err := expanded.pattern(pattern); err != nil {
		return nil, err
	}
	compiled, err := regex.Compile(expanded.String(), regex.Ruby)
	if err != nil {
		return nil, fmt.Errorf("not a valid regular expression: %w", err)
	}
	p := &Pattern{regex: compiled, padded: expanded.padded}
	for number, name := range compiled.Names() {
		if name == "" {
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

// parseCapture reads a, a.b or [a][b], and then :int or :float if there is one.
func parseCapture(capture string) (field Field, kind Type, err error) {
	name, typeName, _ := strings.Cut(capture, ":")
	switch strings.ToLower(typeName) {
	case "", "string":
	case "int", "integer", "long":
		kind = Int
	case "float", "double":
		kind = Float
	default:
		return field, kind, fmt.Errorf("capture %s has the unknown type %q; use int or float", name, typeName)
	}

	if name == "." {
		return Field{}, kind, nil
	}
	path, fromRoot := strings.CutPrefix(name, ".")
	keys := strings.Split(path, ".")
	if strings.HasPrefix(path, "[") && strings.HasSuffix(path, "]") {
		keys = strings.Split(path[1:len(path)-1], "][")
	}
	if slices.ContainsFunc(keys, func(key string) bool { return key == "" || strings.ContainsAny(key, "[]") }) {
		return field, kind, fmt.Errorf("%q is no field name; write it like ip, src.ip or [src][ip]", name)
	}
	return Field{Keys: keys, FromRoot: fromRoot}, kind, nil
}

// Fields returns the places that the pattern's captures go to.
func (p *Pattern) Fields() []Field { return p.fields }

// Padded names the definitions in use whose line in a file ends in a blank, which is part of them.
func (p *Pattern) Padded() []string { return p.padded }

// Match searches text, and returns a capture for each named group that took part in the match.
// Captures for the same field are next to each other. They reuse the memory of captures.
func (p *Pattern) Match(matcher *regex.Matcher, text []byte, captures []Capture) (_ []Capture, matched bool, err error) {
	captures = captures[:0]
	match, err := matcher.Find(p.regex, text)
	if match == nil {
		return captures, false, err
	}
	for _, g := range p.groups {
		captured, tookPart := match.Group(text, g.number)
		captured = unquoted(captured)
		if !tookPart || g.kind != String && len(captured) == 0 {
			continue
		}
		captures = append(captures, Capture{Field: g.field, Type: g.kind, Text: captured})
		if g.kind != String && !captures[len(captures)-1].convert() {
			return captures, true, fmt.Errorf("the text captured for %s is not a number that fits its type", p.fields[g.field])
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

func (c *Capture) convert() (ok bool) {
	var err error
	if c.Type == Float {
		c.Float, err = strconv.ParseFloat(string(c.Text), 64)
		return err == nil && !math.IsInf(c.Float, 0) && !math.IsNaN(c.Float)
	}
	// %{NUMBER:n:int} is common, and Logstash drops the fraction.
	whole, fraction, _ := bytes.Cut(c.Text, []byte("."))
	if len(fraction) > 0 && len(bytes.TrimLeft(whole, "+-")) == 0 {
		whole = []byte("0")
	}
	c.Int, err = strconv.ParseInt(string(whole), 10, 64)
	return err == nil && len(bytes.TrimLeft(fraction, "0123456789")) == 0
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
