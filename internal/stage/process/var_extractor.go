package process

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/match/regex"
	"sluice/internal/record"
	"sluice/internal/stage/process/pairs"
)

type varExtractorSettings struct {
	Common
	Source
	Target
	Parsing
	Parser    string `key:"parser" doc:"A regular expression, as Java writes them, that matches one pair with the groups name and value. By default name=value and name:value are read, with spaces, semicolons or commas between them."`
	Collision string `key:"collision" enum:"keep_first,keep_last,as_list" doc:"What becomes of a pair whose name is taken. By default it stays in the field."`
	Overwrite bool   `key:"overwrite" doc:"The same as collision: keep_last. Kubernetes metadata is never replaced."`
}

// The values of the collision setting.
const (
	keepFirst = "keep_first"
	keepLast  = "keep_last"
	asList    = "as_list"
)

func (s *varExtractorSettings) build(*Shared) func() worker {
	var parser *pairParser
	if s.At.Has("parser") {
		var err error
		parser, err = newPairParser(s.Parser)
		if err != nil {
			s.At.Key("parser").Errorf("%v", err)
		}
	}
	if s.At.Has("overwrite") && s.At.Has("collision") {
		s.At.Errorf("takes either overwrite or collision")
	}
	if s.Overwrite {
		s.Collision = keepLast
	}
	return fieldWorkers(&s.Common, &s.Source, &s.Target, manyKeys, func() fieldWorker {
		return &varExtractor{parser: parser, collision: s.Collision}
	})
}

// pairParser is the parser setting, with the numbers of its groups.
type pairParser struct {
	*regex.Regex
	name   int
	values []int
}

func newPairParser(setting string) (*pairParser, error) {
	expression, err := expressionIn(setting)
	if err != nil {
		return nil, err
	}
	compiled, err := regex.Compile(expression, regex.Java)
	if err != nil {
		return nil, fmt.Errorf("not a valid regular expression: %w", err)
	}
	p := &pairParser{Regex: compiled}
	unused := ""
	for number, group := range compiled.Names() {
		switch {
		case group == "name" && p.name > 0:
			return nil, errors.New("has the group (?<name>...) twice; put the alternatives inside one")
		case group == "name":
			p.name = number
		case group == "value":
			p.values = append(p.values, number)
		case group != "" && !strings.Contains(expression, `\k<`+group+`>`):
			unused = group
		}
	}
	if p.name == 0 || len(p.values) == 0 {
		return nil, errors.New("needs the groups (?<name>...) and (?<value>...)")
	}
	if unused != "" && len(p.values) > 1 {
		return nil, fmt.Errorf("the group %s would not be stored; call it value, or write (?:...)", unused)
	}
	return p, nil
}

var errNoPairs = errors.New("the text holds no pair")

type varExtractor struct {
	parser    *pairParser // nil for the default
	collision string
	matcher   regex.Matcher

	// These are about the field in hand.
	text    []byte
	found   bool
	refused bool   // whether a pair had to stay in the text
	takenTo int    // the end of the last pair that was taken
	left    []byte // the text before that, which no pair has taken
	values  []record.Value
	lists   map[string][]record.Value // every value of each name, only for asList
}

func (v *varExtractor) begin(*pass) { v.matcher.Refill() }

func (v *varExtractor) apply(f *field) error {
	text, err := f.text()
	if err != nil {
		return err
	}
	v.text, v.found, v.refused = text, false, false
	v.takenTo, v.left, v.lists = 0, v.left[:0], nil
	if err := v.takePairs(f); err != nil {
		return err
	}
	if !v.found {
		return errNoPairs
	}
	for name, values := range v.lists {
		f.offer([]byte(name), oneOrList(values), true) // in the place that its first value has
	}
	v.left = append(v.left, text[v.takenTo:]...)
	nothingLeft := len(v.left) == 0 || v.parser == nil && len(bytes.TrimSpace(v.left)) == 0
	switch {
	case f.found.choice.name.path.IsTag(): // it can only be read
	case nothingLeft, f.removesSource && !v.refused:
		f.remove()
	default:
		f.replace(f.batch.NewText(v.left))
	}
	return nil
}

func (v *varExtractor) takePairs(f *field) error {
	if v.parser == nil {
		for pair := range pairs.All(v.text) {
			v.values = append(v.values[:0], f.batch.NewText(pair.Value))
			v.take(f, pair.Name, pair.Start, pair.End)
		}
		return nil
	}
	return v.matcher.FindAll(v.parser.Regex, v.text, func(match regex.Match) {
		v.values = v.values[:0]
		for _, number := range v.parser.values {
			if value, tookPart := match.Group(v.text, number); tookPart {
				v.values = append(v.values, f.batch.NewText(value))
			}
		}
		if name, _ := match.Group(v.text, v.parser.name); len(name) > 0 && len(v.values) > 0 {
			v.take(f, name, match[0], match[1])
		}
	})
}

// take stores v.values under a name, and cuts the pair out of the text, unless the name is refused.
func (v *varExtractor) take(f *field, name []byte, start, end int) {
	v.found = true
	// A pair named like the field would take the place of the text that is left.
	if f.isItself(name) || isMetadataKey(name) {
		v.refused = true
		return
	}
	switch v.collision {
	case keepFirst:
		f.offer(name, v.values[0], false)
	case keepLast:
		f.offer(name, v.values[len(v.values)-1], true)
	case asList:
		f.offer(name, v.values[0], false)
		v.addToList(f, name)
	default:
		stored := f.offer(name, oneOrList(v.values), false)
		if !stored {
			v.refused = true
			return
		}
	}
	v.left = append(v.left, v.text[v.takenTo:start]...)
	v.takenTo = end
}

func (v *varExtractor) addToList(f *field, name []byte) {
	if v.lists == nil {
		v.lists = map[string][]record.Value{}
	}
	list, started := v.lists[string(name)]
	if home := f.findHome().home; !started && home != nil && home.Kind(name) != record.Missing {
		list = slices.Collect(itemsOf(home.Get(name)))
	}
	v.lists[string(name)] = append(list, v.values...)
}

// oneOrList returns one value as it is, and several as a list.
func oneOrList(values []record.Value) record.Value {
	if len(values) == 1 {
		return values[0]
	}
	list := msgp.AppendArrayHeader(nil, uint32(len(values)))
	for _, value := range values {
		list = append(list, value...)
	}
	return list
}
