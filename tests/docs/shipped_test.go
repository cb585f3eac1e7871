package docs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/fluentconf"
	"sluice/internal/pipeline"
	"sluice/tests/agent"
	"sluice/tests/packaging/shipped"
)

// eachShipped runs check on every Fluent Bit configuration and pipeline file, in its own folder.
func eachShipped(t *testing.T, check func(t *testing.T, name string, text []byte)) {
	root := shipped.Copy(t)
	paths, err := filepath.Glob(filepath.Join(root, "*", "*"))
	agent.Must(t, err)
	for _, path := range paths {
		name := filepath.Base(path)
		if name == "quotas.yaml" || strings.HasSuffix(name, ".test.yaml") || strings.HasSuffix(name, ".jsonl") {
			continue
		}
		t.Run(strings.TrimPrefix(path, root+"/"), func(t *testing.T) {
			t.Chdir(filepath.Dir(path))
			supplyVariables(t, "${NAMESPACE} ${FORWARD_KEY} ${MONGO_URI}") // what the pods are given
			text, err := os.ReadFile(name)
			agent.Must(t, err)
			check(t, name, text)
		})
	}
}

func TestShippedLoadWithoutAWarning(t *testing.T) {
	eachShipped(t, func(t *testing.T, name string, _ []byte) {
		for _, finding := range load(name).Findings() {
			t.Error(finding)
		}
	})
}

// The promises of docs/delivery.md rest on these settings.
func TestShippedAreDurable(t *testing.T) {
	wanted := map[string]map[string]string{ // "" is any value
		"service": {"storage.path": "", "hot_reload.ensure_thread_safety": "off"},
		"input":   {"storage.type": "filesystem"},
		"output":  {"retry_limit": "no_limits", "workers": "", "storage.total_limit_size": ""},
	}
	eachShipped(t, func(t *testing.T, name string, text []byte) {
		if !fluentconf.Recognize(text) {
			return
		}
		var report config.Report
		file := fluentconf.Read(&report, name)
		if file.Sections[0].Kind != "service" {
			t.Error("the service section does not come first")
		}
		for _, section := range file.Sections {
			for name, want := range wanted[section.Kind] {
				if key, ok := section.Find(name); !ok || want != "" && !strings.EqualFold(key.Value, want) {
					t.Errorf("%s: needs %s %s", section.Origin, name, want)
				}
			}
			if section.Kind == "output" {
				checkSecondaries(t, pipeline.FromKeys(&report, section.Origin, func(name string) (string, config.Origin, bool) {
					key, ok := section.Find(name)
					if !ok {
						return "", key.Origin, false
					}
					return file.Expand(key), key.Origin, true
				}))
			}
		}
	})
}

func checkSecondaries(t *testing.T, root config.Node) {
	outputs := root.Key("outputs").Items()
	for _, output := range outputs {
		name := output.Key("name").Text()
		isSecondary := slices.ContainsFunc(outputs, func(other config.Node) bool { return other.Key("secondary").Text() == name })
		if len(outputs) > 1 && !isSecondary && !output.Has("secondary") {
			t.Errorf("an outage of %s would stall the other outputs: give it a secondary", name)
		}
	}
}
