package convert

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"sluice/internal/fluentd"
)

// computed is a value with placeholders, as an expression.
type computed struct {
	expression string
	reads      []string // top-level keys
	mayBeNil   bool
	// fixed is the value's text, if that is the same for all records.
	fixed   string
	isFixed bool
}

// placeholders translates ${...} in the values of a <record>. Of Ruby it knows fields, the tag, text and ||.
type placeholders struct {
	tag        string // the one that a label_router has given, or ""
	isRuby     bool
	keepsTypes bool // a value that is one placeholder has the type of its result
	// usesHostname is set once a value has needed the variable HOSTNAME.
	usesHostname bool
}

const rubyKey = `\s*(?:"[^"\\#]*"|'[^'\\]*')\s*`

var (
	plainField  = regexp.MustCompile(`^record\["[^"]*"\]$`)
	rubyField   = regexp.MustCompile(`^record(?:(?:\[` + rubyKey + `\])+|\.dig\(` + rubyKey + `(?:,` + rubyKey + `)*\))$`)
	rubyText    = regexp.MustCompile(`^` + rubyKey + `$`)
	rubyEnv     = regexp.MustCompile(`^ENV\[["'][A-Za-z_]\w*["']\]$`)
	pieceOfTags = regexp.MustCompile(`^tag_(parts|prefix|suffix)\[(-?\d{1,3})\]$`)
)

func fixedText(text string) computed {
	return computed{expression: quote(text), fixed: text, isFixed: true}
}

func (p *placeholders) value(text string) (result computed, ok bool) {
	places := chunkPlaceholder.FindAllStringIndex(text, -1)
	if p.isRuby && (strings.Count(text, "${") != len(places) || len(places) > 0 && strings.ContainsAny(chunkPlaceholder.ReplaceAllString(text, ""), `\#`)) {
		return computed{}, false
	}
	var pieces []computed
	end := 0
	for _, place := range places {
		piece, ok := p.alternatives(text[place[0]+2 : place[1]-1])
		if !ok {
			return computed{}, false
		}
		if p.keepsTypes && place[1]-place[0] == len(text) {
			return piece, true
		}
		pieces = append(pieces, fixedText(text[end:place[0]]), piece)
		end = place[1]
	}
	return joined(append(pieces, fixedText(text[end:]))), true
}

func joined(pieces []computed) computed {
	result := computed{isFixed: true}
	var terms []string
	for _, piece := range pieces {
		result.isFixed = result.isFixed && piece.isFixed
		result.fixed += piece.fixed
		result.reads = append(result.reads, piece.reads...)
		switch {
		case piece.isFixed && piece.fixed == "":
		case piece.mayBeNil:
			terms = append(terms, "string("+piece.expression+` ?? "")`)
		case piece.reads != nil:
			terms = append(terms, "string("+piece.expression+")")
		default:
			terms = append(terms, piece.expression)
		}
	}
	if result.isFixed {
		return fixedText(result.fixed)
	}
	result.expression = strings.Join(terms, " + ")
	return result
}

// alternatives reads a || b.
func (p *placeholders) alternatives(code string) (result computed, ok bool) {
	if !p.isRuby {
		return p.term(code)
	}
	choices := strings.Split(code, "||")
	var expressions []string
	for _, choice := range choices {
		term, ok := p.term(strings.TrimSpace(choice))
		if len(choices) == 1 || !ok || rubyEnv.MatchString(strings.TrimSpace(choice)) {
			return term, ok && len(choices) == 1
		}
		expressions = append(expressions, term.expression)
		result.reads = append(result.reads, term.reads...)
		result.mayBeNil = term.mayBeNil
	}
	result.expression = strings.Join(expressions, " ?? ")
	return result, true
}

func (p *placeholders) term(code string) (result computed, ok bool) {
	switch {
	case code == "tag" && p.tag != "":
		return fixedText(p.tag), true
	case code == "tag":
		return computed{expression: "$TAG"}, true
	case code == "hostname":
		p.usesHostname = true
		return fixedText(fluentd.Variable("HOSTNAME")), true
	case pieceOfTags.MatchString(code):
		found := pieceOfTags.FindStringSubmatch(code)
		return p.tagPiece(found[1], found[2])
	case plainField.MatchString(code) || p.isRuby && rubyField.MatchString(code):
		keys := fluentd.QuotedKeys(code)
		return computed{expression: field(keys).expression(), reads: keys[:1], mayBeNil: true}, true
	case p.isRuby && rubyText.MatchString(code):
		return fixedText(fluentd.QuotedKeys(code)[0]), true
	case p.isRuby && rubyEnv.MatchString(code):
		return fixedText(fluentd.Variable(fluentd.QuotedKeys(code)[0])), true
	}
	return computed{}, false
}

// tagPiece reads tag_parts[n], tag_prefix[n] or tag_suffix[n].
func (p *placeholders) tagPiece(kind, index string) (result computed, ok bool) {
	number, _ := strconv.Atoi(index) // It has three digits at most.
	if p.tag != "" {
		return fixedTagPiece(p.tag, kind, number)
	}
	const parts = `split($TAG, ".")`
	expression := fmt.Sprintf(`join(%s[%d:], ".")`, parts, number)
	switch {
	case kind == "parts":
		return computed{expression: fmt.Sprintf("$TAG[%d]", number), mayBeNil: true}, true
	case kind == "prefix" && number == -1:
		return p.term("tag")
	case kind == "prefix":
		expression = fmt.Sprintf(`join(%s[:%d], ".")`, parts, number+1)
	}
	return computed{expression: fmt.Sprintf("($TAG[%d] != nil ? %s : nil)", number, expression), mayBeNil: true}, true
}

func fixedTagPiece(tag, kind string, number int) (result computed, ok bool) {
	parts := strings.Split(tag, ".")
	if number < 0 {
		number += len(parts)
	}
	switch {
	case number < 0 || number >= len(parts) || fluentd.HasVariable(tag):
		return computed{}, false
	case kind == "prefix":
		return fixedText(strings.Join(parts[:number+1], ".")), true
	case kind == "suffix":
		return fixedText(strings.Join(parts[number:], ".")), true
	}
	return fixedText(parts[number]), true
}
