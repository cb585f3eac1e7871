package pipeline_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/match/condition"
	"sluice/internal/output"
	"sluice/internal/pipeline"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/stage/process"
)

// The tests here put each spelling of a path through every setting that takes one. They find those
// settings by reflection: by their type, or if they hold text, by what their key and description say.

// nestedSpellings all mean user.name.
var nestedSpellings = []string{
	"$user['name']", `$user["name"]`, "$['user']['name']", "$.user.name", "$user.name", "user['name']", ".user.name",
	"[user][name]", "${$.user.name}", "%{[user][name]}",
}

// aboutFields matches the key or description of a text setting that seems to take a field.
var aboutFields = regexp.MustCompile(`(?i)(^|_)(key|field)s?$|^destination$|^(a|the|several)?( \S+)? ?fields?\b`)

// notPaths are the settings that aboutFields takes for paths by mistake.
// redact's keys are names at any depth, geoip2's is a name inside its result, and the default quota
// warns that it ignores match_by.
var notPaths = regexp.MustCompile(`^redact\.keys$|^geoip2\.iso_code_key$|\.default\.match_by$`)

// topLevelKeys are the settings that take only a top-level key, and may refuse a nested one.
var topLevelKeys = map[string]bool{"metadata_key": true, "meta_field": true, "tag_key": true, "time_key": true, "path_key": true, "offset_key": true}

type settings = map[string]any

// companions returns the other keys that a struct needs in order to load and to show an effect.
// A processor with `field` gets that by itself.
func companions(name string) settings {
	return map[string]settings{
		"convert":    {"to": "int"},
		"grok":       {"pattern": "%{WORD:word}"},
		"replace":    {"pattern": "a", "with": "b"},
		"sample":     {"rate": 2},
		"drop":       {"if": "true"},
		"modify":     {"set": settings{"seen": 1}},
		"file":       {"path": "out"},
		"forward":    {"servers": []string{"a:1", "b:1", "c:1", "d:1", "e:1"}},
		"mongo":      {"connection_string": "mongodb://127.0.0.1/logs"},
		"quotas":     {"name": "q", "bucket_size": 1, "duration": "1h", "action": "drop"},
		"default":    {"bucket_size": 1, "duration": "1h", "action": "drop"},
		"routes":     {"tag": "routed"},
		"kubernetes": {"node_name": "n"},
		"multiline":  {"start": "^x"},
	}[name]
}

// notRun are only loaded, since running them needs a server or a database.
var notRun = regexp.MustCompile(`^(name_resolver|geoip2|kubernetes)\.`)

// slowAndShared are left out: user_agent is slow to load, and other steps cover the settings that it shares.
var slowAndShared = regexp.MustCompile(`^user_agent\.(if|fields|path|failure_key|destination)$`)

// pathSetting is one place in a configuration where a path can stand.
type pathSetting struct {
	name, key string
	// dotted is how user.name is plainly written there.
	dotted string
	// isExpression says that the path is part of a longer text, where some spellings cannot work.
	isExpression bool
	configWith   func(path string) settings
}

// mayRefuse is true where the setting has a syntax of its own that the spelling would clash with.
func (s pathSetting) mayRefuse(spelling string) bool {
	return s.isExpression || topLevelKeys[s.key] || s.key == "keys" || s.key == "destination" && strings.Contains(spelling, "{")
}

func pathSettings() (found []pathSetting) {
	withOutput := func(top settings) settings {
		return merged(settings{"outputs": []any{settings{"type": "file", "path": "out"}}, "default_route": settings{}}, top)
	}
	found = findPathSettings("", "", reflect.TypeFor[pipeline.Settings](), withOutput)
	for name, newSettings := range process.Types() {
		found = append(found, findPathSettings(name+".", name, reflect.TypeOf(newSettings()).Elem(), func(step settings) settings {
			return withOutput(settings{"processors": []any{merged(step, settings{"type": name})}})
		})...)
	}
	found = slices.DeleteFunc(found, func(s pathSetting) bool { return slowAndShared.MatchString(s.name) })
	for name, newSettings := range pipeline.OutputTypes() {
		for _, structType := range []reflect.Type{reflect.TypeOf(newSettings()).Elem(), reflect.TypeFor[pipeline.OutputSettings]()} {
			found = append(found, findPathSettings(name+".", name, structType, func(out settings) settings {
				return settings{"outputs": []any{merged(out, settings{"type": name})}}
			})...)
		}
	}
	return found
}

// findPathSettings goes through a struct and those inside it. wrap makes a whole configuration of its keys.
func findPathSettings(prefix, structName string, structType reflect.Type, wrap func(settings) settings) (found []pathSetting) {
	_, hasField := structType.FieldByName("Field")
	for _, s := range config.Describe(structType) {
		itemType, isList := s.Type, s.Type.Kind() == reflect.Slice && s.Type != reflect.TypeFor[config.Pairs]()
		if isList || s.Type.Kind() == reflect.Pointer {
			itemType = s.Type.Elem()
		}
		configWith := func(value any) settings {
			if isList {
				value = []any{value}
			}
			own := merged(companions(structName), settings{s.Key: value})
			if hasField && s.Key != "field" && s.Key != "fields" {
				own["field"] = "name"
			}
			return wrap(own)
		}
		if itemType.Kind() == reflect.Struct && len(config.Describe(itemType)) > 0 {
			found = append(found, findPathSettings(prefix+s.Key+".", s.Key, itemType, func(inner settings) settings { return configWith(inner) })...)
		} else if !notPaths.MatchString(prefix + s.Key) {
			found = append(found, placesIn(prefix+s.Key, s, itemType, configWith)...)
		}
	}
	return found
}

// placesIn returns the places for a path in one setting's value.
func placesIn(name string, s config.Setting, itemType reflect.Type, configWith func(value any) settings) []pathSetting {
	place := func(suffix string, value func(path string) any) pathSetting {
		return pathSetting{name: name + suffix, key: s.Key, dotted: "user.name", configWith: func(path string) settings { return configWith(value(path)) }}
	}
	whole := place("", func(path string) any { return path })
	switch itemType {
	case reflect.TypeFor[record.Path](), reflect.TypeFor[condition.Expression]():
		return []pathSetting{whole}
	case reflect.TypeFor[record.Template]():
		whole.dotted, whole.isExpression = "$user['name']", true
		return []pathSetting{whole}
	case reflect.TypeFor[condition.Condition]():
		comparison := place("", func(path string) any { return path + ` == "13"` })
		comparison.isExpression = true
		return []pathSetting{comparison}
	}
	switch {
	case !aboutFields.MatchString(s.Key) && !aboutFields.MatchString(s.Doc):
		return nil
	case itemType == reflect.TypeFor[string]():
		return []pathSetting{whole}
	case itemType != reflect.TypeFor[config.Pairs]() && itemType != reflect.TypeFor[config.Node]():
		return nil
	}
	var value any = "13"
	if s.Key == "keys" {
		value = 1 // an index's direction
	}
	places := []pathSetting{place(" as a key", func(path string) any { return settings{path: value} })}
	if s.Key == "rename" || s.Key == "compute" {
		places = append(places, place(" as a value", func(path string) any { return settings{"other": path} }))
	}
	return places
}

func merged(first, second settings) settings {
	both := settings{}
	maps.Copy(both, first)
	maps.Copy(both, second)
	return both
}

// sampleValues give each processor something to work on. Each also serves as a tag.
var sampleValues = []string{"13", "13", `{"a":1}`, "a=1 b=2", "a%20b", "2024-03-01T10:00:00Z", "curl/8.5.0", "ann@example.com"}

// outcome returns a configuration's errors, and what it does with the sample records.
func (s pathSetting) outcome(t *testing.T, path string) (errors []string, effect string) {
	t.Helper()
	text, err := json.Marshal(s.configWith(path))
	if err != nil {
		t.Fatal(err)
	}
	p, report := loadReporting(string(text))
	defer p.Close()
	for _, finding := range report.Findings() {
		if !finding.Warning {
			errors = append(errors, finding.String())
		}
	}
	if errors != nil || notRun.MatchString(s.name) {
		return errors, ""
	}
	for _, value := range sampleValues {
		// The key un is one that [user][name] would match as a glob.
		chunk := recordtest.Chunk(t, fmt.Sprintf(`{"name":%q,"user":{"name":%[1]q},"un":1,"other":2}`, value))
		p.Preview(record.Tag{Text: value}, chunk, func(_ string, event output.Event) {
			effect += fmt.Sprintln(event.Tag.Text, string(record.Value(event.Record.AppendBody(nil)).AppendJSON(nil)))
		})
		for _, delivery := range p.Explain(record.Tag{Text: value}, chunk).Deliveries {
			effect += delivery.Place + "\n"
		}
	}
	return nil, effect
}

func TestHeavyEverySettingReadsEverySpellingOfAPath(t *testing.T) {
	all, withEffect := pathSettings(), 0
	for _, s := range all {
		t.Run(s.name, func(t *testing.T) {
			usualErrors, want := s.outcome(t, s.dotted)
			if usualErrors != nil && !notRun.MatchString(s.name) && !topLevelKeys[s.key] {
				t.Fatalf("%s; add what it needs to companions", usualErrors)
			}
			if _, elsewhere := s.outcome(t, strings.Replace(s.dotted, "user", "nobody", 1)); elsewhere != want {
				withEffect++
			}
			if errors, _ := s.outcome(t, "$user['name"); len(errors) == 0 || reflect.DeepEqual(errors, usualErrors) {
				t.Fatal("a broken path loads; use record.ParsePath, or add the setting to notPaths")
			}
			for _, spelling := range nestedSpellings {
				if s.dotted[0] == '$' && (spelling[0] == '.' || s.key == "path") {
					continue // in a template, this is plain text
				}
				errors, got := s.outcome(t, spelling)
				switch refused := len(errors) > len(usualErrors); {
				case refused && !s.mayRefuse(spelling):
					t.Errorf("%s is refused: %s", spelling, errors)
				case errors == nil && got != want:
					t.Errorf("%s gives\n%s\nwhere %s gives\n%s", spelling, got, s.dotted, want)
				}
			}
		})
	}
	if withEffect < len(all)/2 || len(all) < 60 {
		t.Errorf("only %d of %d settings show an effect, so little was compared", withEffect, len(all))
	}
}

// The sample records' tag equals their field `name`, so a setting that only reads gives the same for both.
func TestHeavyEverySettingReadsTheTagOrRefusesIt(t *testing.T) {
	mustRead := map[string]bool{"group_by": true, "match_by": true, "hash_key": true, "id_key": true, "if": true, "tag": true, "collection": true}
	mustRefuse := map[string]bool{"date_keys": true, "object_id_keys": true, "exclude_broken_fields": true, "keys": true}
	for _, s := range pathSettings() {
		t.Run(s.name, func(t *testing.T) {
			usualErrors, want := s.outcome(t, "$name")
			errors, got := s.outcome(t, "$TAG")
			switch refused := len(errors) > len(usualErrors); {
			case refused && mustRead[s.key]:
				t.Errorf("$TAG is refused: %s", errors)
			case !refused && (mustRefuse[s.key] || topLevelKeys[s.key]):
				t.Error("$TAG loads, though this setting changes the field")
			case !refused && got != want:
				t.Errorf("$TAG gives\n%s\nwhere a field with the same text gives\n%s", got, want)
			}
		})
	}
}
