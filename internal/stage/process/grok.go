package process

import (
	"errors"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/config"
	"sluice/internal/match/regex"
	"sluice/internal/record"
	"sluice/internal/stage/process/grok"
)

type grokSettings struct {
	Common
	Source
	Target
	Parsing
	Pattern        string        `key:"pattern" alias:"grok" doc:"The pattern to search the field for, such as %{IP:client} %{INT:took:int}."`
	Patterns       []string      `key:"patterns,whole" doc:"Several patterns, of which the first that matches counts."`
	CustomPatterns config.Pairs  `key:"custom_patterns" doc:"Definitions by name. They replace those of patterns_dir and the built-in ones."`
	PatternsDir    []config.File `key:"patterns_dir" doc:"Folders of pattern files in Logstash's format. Their definitions replace the built-in ones."`
	ECS            bool          `key:"ecs" doc:"Give the captures of built-in patterns the names of the Elastic Common Schema."`
}

// grokPattern is a pattern with the keys of its fields in the form that edits take.
type grokPattern struct {
	*grok.Pattern
	keys [][][]byte
	// flat says that each field is one plain key beside the matched field, so that all can go in at once.
	flat bool
}

func (s *grokSettings) build(*Shared) func() worker {
	var patterns []grokPattern
	if library, ok := s.library(); ok {
		patterns = s.compile(library)
	}
	return fieldWorkers(&s.Common, &s.Source, &s.Target, manyKeys, func() fieldWorker { return &grokker{patterns: patterns} })
}

// library returns the definitions, and whether all of them could be read.
func (s *grokSettings) library() (library *grok.Library, ok bool) {
	library, ok = grok.NewLibrary(s.ECS), true
	for i, dir := range s.PatternsDir {
		if err := library.AddDir(string(dir)); err != nil {
			s.At.Key("patterns_dir").Index(i).Errorf("%v", err)
			ok = false
		}
	}
	if skipped := library.Skipped(); len(skipped) > 0 {
		s.At.Key("patterns_dir").Warnf("passed over the lines that start with %s, which is no pattern's name", strings.Join(skipped, " and "))
	}
	for _, pair := range s.CustomPatterns {
		definition, err := expressionIn(pair.Value)
		if err == nil {
			err = library.Define(pair.Key, definition)
		}
		if err != nil {
			s.At.Key("custom_patterns").Errorf("%v", err)
			ok = false
		}
	}
	return library, ok
}

func (s *grokSettings) compile(library *grok.Library) (patterns []grokPattern) {
	texts, at := s.Patterns, s.At.Key("patterns")
	switch {
	case (s.Pattern == "") == (len(s.Patterns) == 0):
		s.At.Errorf("needs either pattern or patterns")
		return nil
	case s.At.Has("grok"):
		texts, at = []string{s.Pattern}, s.At.Key("grok")
	case s.Pattern != "":
		texts, at = []string{s.Pattern}, s.At.Key("pattern")
	}
	for i, text := range texts {
		if text == "" {
			at.Index(i).Errorf("is empty, and would match everything")
		}
		compiled, err := compileGrok(library, text)
		if err != nil {
			at.Index(i).Errorf("%v", err)
			continue
		}
		pattern := grokPattern{Pattern: compiled, flat: true}
		for _, field := range compiled.Fields() {
			keys := keysOf(record.KeyPath(field.Keys...))
			pattern.keys = append(pattern.keys, keys)
			pattern.flat = pattern.flat && len(keys) == 1 && !field.FromRoot && !isMetadataKey(keys[0])
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

func compileGrok(library *grok.Library, setting string) (*grok.Pattern, error) {
	text, err := expressionIn(setting)
	if err != nil {
		return nil, err
	}
	return library.Compile(text)
}

var errNoMatch = errors.New("no pattern matches")

type grokker struct {
	patterns []grokPattern
	matcher  regex.Matcher
	captures []grok.Capture
	pairs    []record.Field
	atRoot   []rootCapture
	array    []byte
}

// rootCapture is a capture whose name starts with a dot.
type rootCapture struct {
	at    place
	value record.Value
}

func (g *grokker) begin(*pass) { g.matcher.Refill() }

func (g *grokker) apply(f *field) error { return f.eachItem(g.match) }

func (g *grokker) match(f *field) error {
	text, err := f.text()
	if err != nil {
		return err
	}
	for i := range g.patterns {
		var matched bool
		g.captures, matched, err = g.patterns[i].Match(&g.matcher, text, g.captures)
		if err != nil {
			return err
		}
		if matched {
			return g.store(f, &g.patterns[i])
		}
	}
	return errNoMatch
}

func (g *grokker) store(f *field, pattern *grokPattern) error {
	g.pairs, g.atRoot = g.pairs[:0], g.atRoot[:0]
	// The items of a list may give a key twice, and a merge is not allowed into metadata.
	merges := pattern.flat && len(g.captures) > 0 && f.found.value.Kind() != record.Array && !f.findHome().inMetadata
	for rest := g.captures; len(rest) > 0; {
		index, count := rest[0].Field, 1
		for count < len(rest) && rest[count].Field == index {
			count++
		}
		switch keys, value := pattern.keys[index], g.value(f.batch, rest[:count]); {
		case merges:
			g.pairs = record.AppendField(g.pairs, keys[0], value)
		case len(keys) == 0:
			f.replace(value)
		case pattern.Fields()[index].FromRoot:
			g.atRoot = append(g.atRoot, rootCapture{placeOf(f.record.Root(), keys), value})
		default:
			f.setBeside(keys, value)
		}
		rest = rest[count:]
	}
	if merges {
		f.merge(g.pairs, true)
	}
	return g.storeAtRoot(f)
}

// storeAtRoot edits the record itself, since a field stages keys for one map only.
// So it comes last, when nothing else can fail.
func (g *grokker) storeAtRoot(f *field) error {
	for _, capture := range g.atRoot {
		if _, reachable := capture.at.kind(); !reachable {
			return errBlocked
		}
	}
	if f.err != nil {
		return f.err
	}
	for _, capture := range g.atRoot {
		capture.at.set(capture.value)
	}
	return nil
}

// value returns one capture as it is, and several as an array.
func (g *grokker) value(batch *record.Batch, captures []grok.Capture) record.Value {
	if len(captures) > 1 {
		g.array = msgp.AppendArrayHeader(g.array[:0], uint32(len(captures)))
		for i := range captures {
			g.array = append(g.array, g.value(batch, captures[i:i+1])...)
		}
		return batch.Keep(g.array)
	}
	switch capture := &captures[0]; capture.Type {
	case grok.Int:
		return batch.NewInt(capture.Int)
	case grok.Float:
		return batch.NewFloat(capture.Float)
	default:
		return batch.NewText(capture.Text)
	}
}
