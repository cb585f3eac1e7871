package fluentd

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"sluice/internal/config"
)

func (p *parser) value() (Value, error) {
	if p.rest()[0] == '[' || p.rest()[0] == '{' {
		return p.json()
	}
	return p.string(p.bareValue)
}

// string reads text in quotes, or else what bare reads.
func (p *parser) string(bare func() string) (Value, error) {
	origin := p.origin()
	switch {
	case p.skip(`"`):
		return p.doubleQuoted(origin)
	case p.skip(`'`):
		return p.singleQuoted(origin)
	}
	return Value{Text: bare()}, nil
}

func (p *parser) bareKey() string { return p.bare(" \t\n") }

func (p *parser) bareValue() string { return p.bare("\n") }

// bareArg takes a # for text, as Fluentd does where the > is on the same line.
func (p *parser) bareArg() string {
	length := strings.IndexAny(p.rest(), ">\n")
	if length < 0 || p.rest()[length] == '\n' {
		return p.bare("\n")
	}
	arg := strings.TrimRight(p.rest()[:length], " \t")
	p.pos += length
	return arg
}

// bare reads up to one of the ending characters, or to a comment. A # starts a comment only after a blank.
func (p *parser) bare(endings string) string {
	start := p.pos
	end := p.pos
	for ; p.pos < len(p.text) && strings.IndexByte(endings, p.text[p.pos]) < 0; p.pos++ {
		c := p.text[p.pos]
		if c == '#' && p.pos > end {
			break
		}
		if c != ' ' && c != '\t' {
			end = p.pos + 1
		}
	}
	return p.text[start:end]
}

func (p *parser) singleQuoted(origin config.Origin) (Value, error) {
	var text strings.Builder
	for !p.skip(`'`) {
		if p.rest() == "" || p.rest()[0] == '\n' {
			return Value{}, errorAt(origin, "the single quote is not closed on its line")
		}
		if strings.HasPrefix(p.rest(), `\'`) || strings.HasPrefix(p.rest(), `\\`) {
			p.pos++
		}
		text.WriteByte(p.text[p.pos])
		p.pos++
	}
	return Value{Text: text.String()}, nil
}

var (
	escapes       = map[byte]byte{'r': '\r', 'n': '\n', 't': '\t', 'f': '\f', 'b': '\b'}
	unknownEscape = regexp.MustCompile(`^\\[a-zA-Z0-9]`)
)

func (p *parser) doubleQuoted(origin config.Origin) (Value, error) {
	var value Value
	var text strings.Builder
	for !p.skip(`"`) {
		rest := p.rest()
		switch {
		case len(rest) < 2:
			return Value{}, errorAt(origin, "the double quote is not closed")
		case p.skip("\\\n"):
		case p.skip("#{"):
			code, closed := p.embeddedCode()
			if !closed {
				return Value{}, errorAt(origin, "#{ is not closed")
			}
			text.WriteString(value.embed(code))
		case rest[0] != '\\':
			text.WriteByte(rest[0])
			p.pos++
		case escapes[rest[1]] != 0:
			text.WriteByte(escapes[rest[1]])
			p.pos += 2
		case unknownEscape.MatchString(rest[:2]):
			return Value{}, errorAt(p.origin(), "a backslash in double quotes starts no known escape; use single quotes")
		default:
			text.WriteByte(rest[1])
			p.pos += 2
		}
	}
	value.Text = text.String()
	return value, nil
}

// embeddedCode reads Ruby up to the brace that closes #{.
func (p *parser) embeddedCode() (code string, closed bool) {
	start := p.pos
	open := []byte{'{'} // the braces and quotes that are open, the innermost last
	for ; p.pos < len(p.text) && len(open) > 0; p.pos++ {
		c := p.text[p.pos]
		inner := open[len(open)-1]
		switch {
		case c == '\\' && p.pos+1 < len(p.text):
			p.pos++
		case inner == '{' && c == '}', inner != '{' && c == inner:
			open = open[:len(open)-1]
		case inner == '{' && strings.IndexByte(`{"'`, c) >= 0, inner == '"' && c == '{' && p.text[p.pos-1] == '#':
			open = append(open, c)
		}
	}
	if len(open) > 0 {
		return "", false
	}
	return p.text[start : p.pos-1], true
}

const (
	rubyName     = `\s*(?:'([A-Za-z_]\w*)'|"([A-Za-z_]\w*)")\s*`
	rubyConstant = `\s*('[^'\\]*'|"[^"\\#]*"|\d+|true|false)\s*`
)

var (
	envIndex = regexp.MustCompile(`^\s*ENV\[` + rubyName + `\]\s*(?:\|\|` + rubyConstant + `)?$`)
	envFetch = regexp.MustCompile(`^\s*ENV\.fetch\(` + rubyName + `(?:,` + rubyConstant + `)?\)\s*$`)
)

// embed returns the text that stands for a piece of Ruby, and notes in v what that text cannot say.
func (v *Value) embed(code string) string {
	found := envIndex.FindStringSubmatch(code)
	if found == nil {
		found = envFetch.FindStringSubmatch(code)
	}
	if found == nil {
		v.Ruby = true
		return ""
	}
	name := found[1] + found[2]
	if fallback := found[3]; fallback != "" {
		if fallback[0] == '"' || fallback[0] == '\'' {
			fallback = fallback[1 : len(fallback)-1]
		}
		v.Fallbacks = append(v.Fallbacks, config.Pair{Key: name, Value: fallback})
	}
	return Variable(name)
}

// json reads a list or a map, which may span lines and hold comments.
func (p *parser) json() (Value, error) {
	origin := p.origin()
	var text []byte
	depth := 0
	inString := false
	for p.rest() != "" && (depth > 0 || text == nil) {
		c := p.text[p.pos]
		switch {
		case inString && c == '\\' && len(p.rest()) > 1:
			// Ruby drops a backslash that JSON has no meaning for.
			if strings.IndexByte(`"\/bfnrtu`, p.rest()[1]) >= 0 {
				text = append(text, c)
			}
			p.pos++
		case c == '"':
			inString = !inString
		case inString:
		case c == '#':
			p.skipComment()
			continue
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
		text = append(text, p.text[p.pos])
		p.pos++
	}
	var compact bytes.Buffer
	if json.Compact(&compact, text) != nil {
		return Value{}, errorAt(origin, "a value that starts with [ or { must be JSON; put other text in quotes")
	}
	// Later versions of Fluentd run Ruby inside JSON's strings too.
	return Value{Text: compact.String(), Ruby: bytes.Contains(text, []byte("#{"))}, nil
}
