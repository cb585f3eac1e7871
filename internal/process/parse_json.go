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
	Merge     bool `key:"merge" doc:"Put an object's keys beside the field, which stays, instead of the object in it."`
	Overwrite bool `key:"overwrite" doc:"Let merged keys replace existing ones. Kubernetes metadata is never replaced."`
}

func (s *parseJSONSettings) build(*Shared) func() worker {
	makes := oneValue
	if s.Merge {
		makes = manyKeys
	} else if s.Overwrite {
		s.At.Key("overwrite").Warnf("has no effect without merge")
	}
	return fieldWorkers(&s.Common, &s.Source, &s.Target, makes, func() fieldWorker { return &jsonParser{settings: s} })
}

var (
	errNotJSON   = errors.New("not JSON")
	errNotObject = errors.New("not a JSON object")
)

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
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if p.settings.Merge && !bytes.HasPrefix(text, []byte("{")) {
		return errNotObject
	}
	if !couldBeJSON(text) {
		return errNotJSON
	}
	if p.parsed, err = p.reader.Append(p.parsed[:0], text); err != nil {
		return err
	}
	value := record.Value(f.batch.Keep(p.parsed))
	if !p.settings.Merge {
		f.set(value)
		return nil
	}
	p.fields = value.AppendFields(p.fields[:0])
	for _, pair := range p.fields {
		f.offer(pair.Key, pair.Value, p.settings.Overwrite)
	}
	return nil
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
