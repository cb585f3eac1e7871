package reference

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"sluice/internal/config"
	"sluice/internal/pipeline"
)

// Patterns of text that may stand for any value, and for any map or list.
const (
	variable   = `\$\{`
	inlineYAML = `^\s*[\[{]`
)

type object = map[string]any

// schema describes a pipeline file, in draft 7, which editors know best. A pattern binds only text
// and a minimum only numbers, so most shorthand needs no more than a list of types.
func (m *model) schema() ([]byte, error) {
	definitions := object{}
	define := func(sections []section) {
		for _, s := range sections {
			definitions[s.name] = m.mapSchema(s.settings)
		}
	}
	for _, k := range kinds() {
		definitions[identifier(k.name)] = k.schema()
	}
	define(m.pipeline[1:])
	for _, u := range m.unions {
		definitions[u.name] = u.schema()
		for _, sections := range u.variants {
			define(sections)
		}
	}
	root := m.mapSchema(m.pipeline[0].settings)
	root["$schema"] = "http://json-schema.org/draft-07/schema#"
	root["$comment"] = "Made from the settings structs by make generate."
	root["title"], root["type"], root["definitions"] = "sluice pipeline", "object", definitions
	text, err := json.MarshalIndent(root, "", "\t")
	return append(text, '\n'), err
}

func (k kind) schema() object {
	if k.types == nil {
		return object{}
	}
	// A key without a value counts as absent.
	schema := object{"type": append(k.types, "string", "null")}
	if k.pattern != "" {
		schema["pattern"] = k.pattern + "|" + variable
	}
	return schema
}

func (u union) schema() object {
	var names []string
	rules := []object{requires("type")}
	for _, variant := range u.variants {
		names = append(names, variant.typeName())
		rules = append(rules, object{
			"if": object{
				"type": "object", "required": []string{"type"},
				"properties": object{"type": object{"pattern": spellings(variant.typeName())}},
			},
			"then": ref(variant.typeName()),
		})
	}
	return object{
		"type": []string{"object", "string"}, "pattern": inlineYAML + "|" + variable,
		"properties": object{"type": oneOfNames(names)}, "allOf": rules,
	}
}

// mapSchema admits a key in any spelling, but checks its value only under the proper one.
func (m *model) mapSchema(settings []config.Setting) object {
	properties := object{}
	var keys []string
	var rules []object
	for _, s := range settings {
		for _, key := range s.Keys() {
			properties[key] = m.settingSchema(s)
		}
		keys = append(keys, s.Keys()...)
		if s.Required {
			rules = append(rules, requires(s.Keys()...))
		}
	}
	schema := object{
		"type": []string{"object", "string", "null"}, "pattern": inlineYAML + "|" + variable,
		"properties": properties, "patternProperties": object{spellings(keys...): true}, "additionalProperties": false,
	}
	if rules != nil {
		schema["allOf"] = rules
	}
	return schema
}

func (m *model) settingSchema(s config.Setting) object {
	item, isList := itemType(s)
	forms := m.itemForms(s, item)
	if isList {
		forms = append([]object{{"type": "array", "items": object{"anyOf": forms}}}, forms...)
		forms = append(forms, object{"type": []string{"string", "null"}, "pattern": ",|" + inlineYAML})
	}
	schema := object{"description": s.Doc, "anyOf": forms}
	if s.Default != "" {
		schema["default"] = typedDefault(s.Default, item)
	}
	if kindName(item) == "integer" {
		for keyword, bound := range map[string]string{"minimum": s.Min, "maximum": s.Max} {
			if number, err := strconv.Atoi(bound); err == nil {
				schema[keyword] = number
			}
		}
	}
	if s.Positive {
		schema["exclusiveMinimum"] = 0
	}
	return schema
}

func (m *model) itemForms(s config.Setting, item reflect.Type) []object {
	switch {
	case s.Enum != nil:
		return []object{oneOfNames(s.Enum)}
	case m.isUnion(s):
		return []object{ref(s.Of)}
	case item == reflect.TypeFor[pipeline.DefaultRoute]():
		return []object{ref(m.names[item]), oneOfNames([]string{"drop"})}
	case hasSettings(item) && readsText(item):
		return []object{ref(m.names[item]), ref("text")}
	case hasSettings(item):
		return []object{ref(m.names[item])}
	}
	return []object{ref(kindName(item))}
}

func typedDefault(text string, item reflect.Type) any {
	if slices.Contains([]string{"boolean", "integer"}, kindName(item)) && json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return text
}

func ref(name string) object { return object{"$ref": "#/definitions/" + identifier(name)} }

func identifier(name string) string { return strings.ReplaceAll(name, " ", "_") }

// oneOfNames offers the names for completion, and admits their other spellings.
func oneOfNames(names []string) object {
	return object{"anyOf": []object{
		{"enum": names},
		{"type": []string{"string", "null"}, "pattern": spellings(names...) + "|" + variable},
	}}
}

// requires asks for one of the keys, in any spelling. Its first form gives editors a readable message.
func requires(keys ...string) object {
	lacksAll := object{"propertyNames": object{"not": object{"pattern": spellings(keys...)}}}
	return object{"anyOf": []object{{"required": keys[:1]}, {"not": lacksAll}}}
}

// spellings returns a pattern for the names in any letter case, with any _ and -.
// JSON Schema's patterns have no flag for letter case.
func spellings(names ...string) string {
	var alternatives []string
	for _, name := range names {
		var letters []string
		for _, c := range config.Fold(name) {
			if unicode.IsLetter(c) {
				letters = append(letters, "["+string(c)+string(unicode.ToUpper(c))+"]")
			} else {
				letters = append(letters, regexp.QuoteMeta(string(c)))
			}
		}
		alternatives = append(alternatives, strings.Join(letters, "[_-]*"))
	}
	return "^(" + strings.Join(alternatives, "|") + ")$"
}
