// Package shipped lays out copies of the configurations in conf/ and build/ for tests.
package shipped

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"sluice/internal/stage/process/geoip/geoiptest"
	"sluice/internal/testenv"
	"sluice/tests/agent"
)

// Copy returns a folder that holds conf, agent, aggregator and helm, each with the files that
// Fluent Bit would find in its working directory. Replacements are pairs of old and new text.
func Copy(t testing.TB, replacements ...string) string {
	t.Helper()
	const cityDatabase = "/var/lib/GeoIP/GeoLite2-City.mmdb"
	replacer := strings.NewReplacer(append(replacements, cityDatabase, geoiptest.File(t, geoiptest.City))...)
	root := t.TempDir()
	for folder, files := range map[string]map[string]string{
		"conf":       readFolder(t, "conf"),
		"agent":      readFolder(t, "build/kubernetes/agent"),
		"aggregator": readFolder(t, "build/kubernetes/aggregator"),
		"helm":       helmConfigMap(t),
	} {
		agent.Must(t, os.Mkdir(filepath.Join(root, folder), 0o700))
		for name, text := range files {
			agent.Must(t, os.WriteFile(filepath.Join(root, folder, name), []byte(replacer.Replace(text)), 0o600))
		}
	}
	return root
}

// Read returns the text of a file in the checkout.
func Read(t testing.TB, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), filepath.Join(path...)))
	agent.Must(t, err)
	return string(text)
}

func readFolder(t testing.TB, folder string) map[string]string {
	entries, err := os.ReadDir(filepath.Join(testenv.Root(), folder))
	agent.Must(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		files[entry.Name()] = Read(t, folder, entry.Name())
	}
	return files
}

// helmConfigMap joins the values as the chart does.
func helmConfigMap(t testing.TB) map[string]string {
	var values struct {
		Config struct {
			Service, Inputs, Filters, Outputs string
			ExtraFiles                        map[string]string `yaml:"extraFiles"`
		}
	}
	text := Read(t, "build/helm/values.yaml")
	if strings.Contains(text, "{{") {
		t.Fatal("the chart would take {{ in the values for a template")
	}
	agent.Must(t, yaml.Unmarshal([]byte(text), &values))
	c := values.Config
	c.ExtraFiles["fluent-bit.conf"] = c.Service + c.Inputs + c.Filters + c.Outputs
	return c.ExtraFiles
}
