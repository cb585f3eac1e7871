package docs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/fluentbit/hostconf"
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
			supplyVariables(t, "${NODE_NAME} ${NAMESPACE} ${FORWARD_KEY} ${MONGO_URI}") // what the pods are given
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
		"service": {"storage.path": ""},
		"input":   {"storage.type": "filesystem"},
		"output":  {"workers": "", "storage.total_limit_size": ""},
	}
	eachShipped(t, func(t *testing.T, name string, text []byte) {
		if !hostconf.Recognize(text) {
			return
		}
		var report config.Report
		file := hostconf.Read(&report, name)
		if file.Sections[0].Kind != "service" {
			t.Error("the service section does not come first")
		}
		for _, section := range file.Sections {
			for name, want := range wanted[section.Kind] {
				if key, ok := section.Find(name); !ok || want != "" && !strings.EqualFold(key.Value, want) {
					t.Errorf("%s: needs %s %s", section.Origin, name, want)
				}
			}
			input, _ := section.Find("name")
			pause, _ := section.Find("storage.pause_on_chunks_overlimit")
			if input.Value == "tail" && !strings.EqualFold(pause.Value, "on") {
				t.Errorf("%s: without storage.pause_on_chunks_overlimit, tail can outrun sluice until chunks are discarded", section.Origin)
			}
		}
	})
}
