package process

import (
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/config"
	"sluice/internal/match/condition"
	"sluice/internal/record"
)

type modifySettings struct {
	Common
	Editing
	Rename  config.Pairs `key:"rename" doc:"Fields, each with its new name. What has that name is replaced. Done first."`
	Set     config.Node  `key:"set" of:"values" doc:"Fields, each with the value that it gets: any YAML value. Done second."`
	Compute config.Node  `key:"compute" of:"values" doc:"Fields, each with an expression in the language of conditions. A plain path copies a field, and nil sets nothing. Done third."`
	Keep    []string     `key:"keep" doc:"Fields and globs to keep; all others are removed. Done fourth."`
	Remove  []string     `key:"remove" doc:"Fields and globs to remove. Done last."`
}

func (s *modifySettings) build(*Shared) func() worker {
	if !slices.ContainsFunc([]string{"rename", "set", "compute", "keep", "remove"}, s.At.Has) {
		s.At.Errorf("needs set, rename, compute, keep or remove")
	}
	template := modifier{
		assignments:  s.assignments(),
		computations: s.computations(),
		kept:         s.kept(),
		keepIn:       s.Path,
		note:         s.failureNote(s.At),
	}
	for _, pair := range s.Rename {
		template.renamings = append(template.renamings, renaming{s.name("rename", pair.Key), s.name("rename", pair.Value)})
	}
	for _, pattern := range parseFieldPatterns(s.At.Key("remove"), s.Path, s.Remove) {
		if pattern.descends() {
			template.deepRemovals = append(template.deepRemovals, pattern.rest())
		} else {
			template.removals = append(template.removals, pattern.choices()...)
		}
	}
	return func() worker { return new(template) }
}

func (s *modifySettings) name(setting, text string) name {
	n, err := parseWritableName(s.Path, text)
	if err != nil {
		s.At.Key(setting).Errorf("%v", err)
	}
	return n
}

// assignments keeps the types of a YAML map's values. In the a:1,b:2 spelling they are text.
func (s *modifySettings) assignments() []assignment {
	var all []assignment
	for _, entry := range s.Set.Entries() {
		refuseReferences(entry.Key, entry.Value)
		all = append(all, assignment{s.name("set", entry.Key), entry.Value.AppendMsgpack(nil)})
	}
	if kind := s.Set.Kind(); kind == config.Scalar || kind == config.List {
		for _, pair := range s.Set.Pairs() {
			refuseReference(s.Set, pair.Key, pair.Value)
			all = append(all, assignment{s.name("set", pair.Key), msgp.AppendString(nil, pair.Value)})
		}
	}
	return all
}

// refuseReferences reports each text in a value of set whose writer will have expected a field's value.
func refuseReferences(key string, value config.Node) {
	switch value.Kind() {
	case config.Map:
		for _, entry := range value.Entries() {
			refuseReferences(key+"."+entry.Key, entry.Value)
		}
	case config.List:
		for _, item := range value.Items() {
			refuseReferences(key, item)
		}
	default:
		refuseReference(value, key, value.Text())
	}
}

// refuseReference does not quote the text, which may have come from the environment.
func refuseReference(at config.Node, key, text string) {
	if record.LooksLikeReference(text) {
		at.Errorf("the value of %s looks like a field, but set stores text as it is; to copy a field, write compute: {%[1]s: kubernetes.labels.app}; "+
			"to store such text, quote it as an expression: compute: {%[1]s: '\"$text\"'}", key)
	}
}

func (s *modifySettings) computations() []computation {
	var all []computation
	if kind := s.Compute.Kind(); kind == config.Scalar || kind == config.List {
		s.Compute.Errorf("expected a map of fields to expressions, such as {app: kubernetes.labels.app}")
	}
	for _, entry := range s.Compute.Entries() {
		expression := new(condition.Expression)
		err := expression.UnmarshalText([]byte(entry.Value.Text()))
		switch {
		case entry.Value.Kind() != config.Scalar || err == nil && expression.IsZero():
			entry.Value.Errorf("expected an expression; put one that starts with [ or { in quotes")
		case err != nil:
			entry.Value.Errorf("%v", err)
		case expression.Warning() != "":
			entry.Value.Warnf("%s", expression.Warning())
		}
		all = append(all, computation{s.name("compute", entry.Key), expression})
	}
	return all
}

// kept returns the set of keep, which starts at the step's path. It is nil without keep.
func (s *modifySettings) kept() fieldSet {
	at := s.At.Key("keep")
	if s.At.Has("keep") && len(s.Keep) == 0 {
		at.Errorf("is empty, and would remove every field")
	}
	for i, text := range s.Keep {
		if !s.Path.IsZero() && strings.HasPrefix(text, ".") {
			at.Index(i).Errorf("with path, keep removes only fields of that map, so a name cannot start at the root")
		}
	}
	set := newFieldSet(parseFieldPatterns(at, record.Path{}, s.Keep))
	for _, rest := range set {
		rest.sparesMetadata = false // to pass over it here would be to remove it
	}
	return set
}
