package process

import (
	"errors"
	"slices"

	"sluice/internal/regex"
)

type varExtractorSettings struct {
	Common
	Source
	Target
	Parser    string `key:"parser" default:"(?<name>\\p{Alnum}+)\\p{Space}?[=:]\\p{Space}?(?<value>[^;,:]+)[;,:]?" doc:"A regular expression, as Java writes them, that matches one pair with the groups name and value."`
	Overwrite bool   `key:"overwrite" doc:"Let pairs replace existing keys. Kubernetes metadata is never replaced."`
}

func (s *varExtractorSettings) build(*Shared) func() worker {
	parser, err := regex.Compile(s.Parser, regex.Java)
	if err != nil {
		s.At.Key("parser").Errorf("not a valid regular expression: %v", err)
	} else if !slices.Contains(parser.Names(), "name") || !slices.Contains(parser.Names(), "value") {
		s.At.Key("parser").Errorf("needs the groups (?<name>...) and (?<value>...)")
	}
	return fieldWorkers(&s.Common, &s.Source, &s.Target, manyKeys, func() fieldWorker {
		return &varExtractor{parser: parser, overwrite: s.Overwrite}
	})
}

var errNoPairs = errors.New("the text holds no pair")

type varExtractor struct {
	parser    *regex.Regex
	overwrite bool
	matcher   regex.Matcher
	left      []byte // the text that no pair has taken
}

func (v *varExtractor) begin(*pass) { v.matcher.Refill() }

func (v *varExtractor) apply(f *field) error {
	text, err := f.text()
	if err != nil {
		return err
	}
	v.left = v.left[:0]
	found, takenTo := false, 0
	err = v.matcher.FindAll(v.parser, text, func(match regex.Match) {
		name, _ := v.group(match, text, "name")
		value, hasValue := v.group(match, text, "value")
		if len(name) == 0 || !hasValue {
			return
		}
		found = true
		// A pair named like the field would take the place of the text that is left.
		if !f.isItself(name) && f.offer(name, f.batch.NewText(value), v.overwrite) {
			v.left = append(v.left, text[takenTo:match[0]]...)
			takenTo = match[1]
		}
	})
	if err != nil {
		return err
	}
	if !found {
		return errNoPairs
	}
	if v.left = append(v.left, text[takenTo:]...); len(v.left) == 0 {
		f.remove()
	} else if takenTo > 0 {
		f.replace(f.batch.NewText(v.left))
	}
	return nil
}

// group returns the first group of a name that took part. Each alternative may have its own.
func (v *varExtractor) group(match regex.Match, text []byte, name string) ([]byte, bool) {
	for number, candidate := range v.parser.Names() {
		if group, tookPart := match.Group(text, number); tookPart && candidate == name {
			return group, true
		}
	}
	return nil, false
}
