package hostconf

import (
	"strings"
	"testing"

	"sluice/internal/config"
)

func FuzzSections(f *testing.F) {
	f.Add("@SET a=b\n[OUTPUT]\n  Name ${a}-${b:-c} {x}\n  [group]\n")
	f.Add("env: {a: b}\npipeline:\n  outputs:\n  - name: ${a}\n    camelCase: [1, {x: y}]\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "include") {
			t.Skip("would read other files")
		}
		file := &File{report: new(config.Report), variables: map[string]string{}}
		file.readClassic("f", text)
		file.readYAML("f", []byte(text))
		for _, section := range file.Sections {
			for _, key := range section.Keys {
				if value := file.Expand(key); !strings.Contains(key.Value, "${") && value != key.Value {
					t.Fatalf("%q became %q", key.Value, value)
				}
			}
		}
	})
}
