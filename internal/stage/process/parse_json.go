package process

import (
	"bytes"
	"errors"

	"sluice/internal/record"
)

type parseJSONSettings struct {
	Common
	Source
	Target
	Parsing
	Merge     bool   `key:"merge" doc:"Put an object's keys beside the field instead of the object in it. A key that is taken gets the field's name in front, as in log_time."`
	Overwrite bool   `key:"overwrite" doc:"Let merged keys replace existing ones. Kubernetes metadata is never replaced."`
	AtPrefix  string `key:"at_prefix" default:"@" doc:"With merge, what takes the place of the @ that a key starts with."`
}

func (s *parseJSONSettings) build(*Shared) func() worker {
	makes := oneValue
	if s.Merge {
		makes = manyKeys
	} else if s.Overwrite {
		s.At.Key("overwrite").Warnf("has no effect without merge")
	}
	if !s.Merge && s.At.Has("at_prefix") {
		s.At.Key("at_prefix").Errorf("needs merge: true")
	}
	return fieldWorkers(&s.Common, &s.Source, &s.Target, makes, func() fieldWorker { return &jsonParser{settings: s} })
}

var (
	errNotJSON   = errors.New("not JSON")
	errNotObject = errors.New("not a JSON object")
)

var byteOrderMark = []byte("\ufeff")

type jsonParser struct {
	settings *parseJSONSettings
	reader   record.JSONReader
	parsed   []byte
	fields   []record.Field
}

func (p *jsonParser) apply(f *field) error {
	text, err := f.text()
	if err != nil {
		return err
	}
	text = bytes.TrimSpace(bytes.TrimPrefix(text, byteOrderMark))
	if p.settings.Merge && !bytes.HasPrefix(text, []byte("{")) {
		return errNotObject
	}
	if !couldBeJSON(text) {
		return errNotJSON
	}
	p.parsed, err = p.reader.Append(p.parsed[:0], text)
	if err != nil {
		return err
	}
	value := record.Value(f.batch.Keep(p.parsed))
	if !p.settings.Merge {
		f.set(value)
		return nil
	}
	p.fields = p.reader.AppendFields(p.fields[:0], value)
	if p.settings.AtPrefix != "@" {
		p.replaceAtSigns(f.batch)
	}
	f.merge(p.fields, p.settings.Overwrite)
	return nil
}

// replaceAtSigns leaves a key as it is if the object has its new name too.
func (p *jsonParser) replaceAtSigns(batch *record.Batch) {
	var taken map[string]bool
	for i := range p.fields {
		rest, found := bytes.CutPrefix(p.fields[i].Key, []byte("@"))
		if !found {
			continue
		}
		if taken == nil {
			taken = map[string]bool{}
			for _, pair := range p.fields {
				taken[view(pair.Key)] = true
			}
		}
		key := batch.Keep(append([]byte(p.settings.AtPrefix), rest...))
		if !taken[view(key)] {
			p.fields[i].Key = key
		}
	}
}

// couldBeJSON judges by the ends alone. It spares plain lines, often most of a log, the cost of a full error.
func couldBeJSON(text []byte) bool {
	if len(text) == 0 {
		return false
	}
	switch last := text[len(text)-1]; text[0] {
	case '{':
		return last == '}'
	case '[':
		return last == ']'
	case '"':
		return last == '"'
	case 't', 'f', 'n':
		return len(text) <= len("false")
	}
	return isDecimal(view(text))
}
