//go:build !faultinject

package reference

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/testenv"
)

func TestFilesAreCurrent(t *testing.T) {
	files, err := Files()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, _ := os.ReadFile(filepath.Join(testenv.Root(), "docs", name)); !bytes.Equal(got, want) {
			t.Errorf("docs/%s is stale: run make generate", name)
		}
	}
}

func allSections() []section {
	m := newModel()
	sections := slices.Concat(m.pipeline, m.input)
	for _, u := range m.unions {
		for _, variant := range u.variants {
			sections = append(sections, variant...)
		}
	}
	return sections
}

// Sections, unions and kinds share the schema's definitions.
func TestNamesAreDistinct(t *testing.T) {
	var names []string
	for _, s := range allSections() {
		names = append(names, s.name)
	}
	for _, k := range kinds() {
		names = append(names, identifier(k.name))
	}
	for _, u := range newModel().unions {
		names = append(names, u.name)
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			t.Errorf("two definitions are called %s", name)
		}
	}
}

func TestEverySettingHasASentenceAndItsOwnKey(t *testing.T) {
	for _, section := range allSections() {
		var earlier []string
		for _, s := range section.settings {
			if !strings.HasSuffix(s.Doc, ".") {
				t.Errorf("%s.%s: the doc tag %q is no sentence", section.name, s.Key, s.Doc)
			}
			for _, key := range s.Keys() {
				if _, taken := config.Lookup(key, earlier); taken {
					t.Errorf("%s has two settings spelt %s", section.name, key)
				}
			}
			earlier = append(earlier, s.Keys()...)
		}
	}
}

// A bound that does not decode counts as 0, and a default would be reported as the user's mistake.
func TestTagsDecode(t *testing.T) {
	for _, section := range allSections() {
		for _, s := range section.settings {
			for tag, text := range map[string]string{"default": s.Default, "min": s.Min, "max": s.Max} {
				if text == "" {
					continue
				}
				if err := decode(s, text); err != nil {
					t.Errorf("%s.%s: the %s tag: %v", section.name, s.Key, tag, err)
				}
			}
		}
	}
}

// decode reads text as the setting's value, within its bounds.
func decode(s config.Setting, text string) error {
	key := "value"
	if s.Positive {
		key += ",positive"
	}
	tag := fmt.Sprintf("key:%q enum:%q min:%q max:%q", key, strings.Join(s.Enum, ","), s.Min, s.Max)
	holder := reflect.StructOf([]reflect.StructField{{Name: "Value", Type: s.Type, Tag: reflect.StructTag(tag)}})
	var report config.Report
	report.Map(config.Origin{}, config.Entry{Key: "value", Value: report.Scalar(config.Origin{}, text)}).Decode(reflect.New(holder).Interface())
	return report.Err()
}
