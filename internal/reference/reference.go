// Package reference makes the settings reference and the JSON Schema from the settings structs.
package reference

import (
	"encoding"
	"reflect"
	"slices"

	"sluice/internal/config"
	"sluice/internal/input/mongotail"
	"sluice/internal/pipeline"
	"sluice/internal/stage/process"
)

// Files returns the generated files, by their names in docs/.
func Files() (map[string][]byte, error) {
	m := newModel()
	schema, err := m.schema()
	return map[string][]byte{"reference.md": m.markdown(), "sluice.schema.json": schema}, err
}

// section is the part of the reference for one settings struct.
type section struct {
	name     string // where it is first met, such as routes.match
	settings []config.Setting
}

// union is the processors or the outputs: maps whose type key decides what other keys they have.
type union struct {
	name     string // as an `of` tag has it
	shared   []config.Setting
	variants []variant
}

// variant is one value of the type key. Its own section comes first, then those below it.
type variant []section

func (m variant) typeName() string { return m[0].name }

type model struct {
	pipeline, input []section
	unions          []union
	names           map[reflect.Type]string // of the sections
}

func newModel() *model {
	m := &model{names: map[reflect.Type]string{}}
	m.pipeline = m.walk("pipeline", "", reflect.TypeFor[pipeline.Settings]())
	m.unions = []union{
		newUnion(m, "processor", process.Types(), process.Common{}, process.Source{}, process.Target{}),
		newUnion(m, "output", pipeline.OutputTypes(), pipeline.OutputSettings{}),
	}
	m.input = m.walk("mongo_tail", "mongo_tail.", reflect.TypeFor[mongotail.Settings]())
	return m
}

// newUnion takes the structs of shared settings, of which the first is the one that every variant has.
func newUnion[S any](m *model, name string, types config.Types[S], shared ...any) union {
	u := union{name: name}
	for _, settings := range shared {
		u.shared = append(u.shared, config.Describe(reflect.TypeOf(settings))...)
	}
	for _, typeName := range types.Names() {
		sections := m.walk(typeName, typeName+".", reflect.TypeOf(types[typeName]()).Elem())
		// An output's struct, unlike a processor's, does not embed them.
		own := &sections[0].settings
		if universal := config.Describe(reflect.TypeOf(shared[0])); !has(*own, universal[0]) {
			*own = append(universal, *own...)
		}
		u.variants = append(u.variants, sections)
	}
	return u
}

func has(settings []config.Setting, wanted config.Setting) bool {
	return slices.ContainsFunc(settings, func(s config.Setting) bool { return s.Key == wanted.Key && s.Doc == wanted.Doc })
}

// walk returns a struct's section, followed by those that are first met below it.
func (m *model) walk(name, prefix string, structType reflect.Type) []section {
	m.names[structType] = name
	sections := []section{{name, config.Describe(structType)}}
	for _, setting := range sections[0].settings {
		if item, _ := itemType(setting); hasSettings(item) && m.names[item] == "" {
			sections = append(sections, m.walk(prefix+setting.Key, prefix+setting.Key+".", item)...)
		}
	}
	return sections
}

// itemType returns the type of a setting's value or, if that is a list, of each item.
func itemType(setting config.Setting) (item reflect.Type, isList bool) {
	item = setting.Type
	isList = item.Kind() == reflect.Slice && item != reflect.TypeFor[config.Pairs]() && !readsText(item)
	if isList {
		item = item.Elem()
	}
	if item.Kind() == reflect.Pointer {
		item = item.Elem()
	}
	return item, isList
}

func hasSettings(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && len(config.Describe(t)) > 0
}

func readsText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// isUnion reports whether a setting holds processors or outputs.
func (m *model) isUnion(setting config.Setting) bool {
	return slices.ContainsFunc(m.unions, func(u union) bool { return u.name == setting.Of })
}
