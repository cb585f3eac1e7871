package docs

import (
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/fluentbit/hostcheck"
	"sluice/internal/fluentbit/hostconf"
	"sluice/internal/pipeline"
	"sluice/internal/stage/process/geoip/geoiptest"
	"sluice/internal/testenv/certtest"
	"sluice/tests/agent"
)

func TestExamplesLoad(t *testing.T) {
	fileNames := map[string]string{"yaml": "pipeline.yaml", "ini": "fluent-bit.conf", "yaml fluent-bit": "fluent-bit.yaml"}
	loaded := 0
	for _, p := range readPages(t) {
		for _, b := range p.blocks {
			if fileNames[b.info] == "" {
				continue
			}
			loaded++
			t.Run(b.place, func(t *testing.T) {
				if hostconf.Recognize([]byte(b.text)) == (b.info == "yaml") {
					t.Fatalf("the block is not what ```%s stands for", b.info)
				}
				supplyVariables(t, b.text)
				if err := load(writeFile(t, fileNames[b.info], supplyFiles(t, b.text))).Err(); err != nil {
					t.Error(err)
				}
			})
		}
	}
	if loaded == 0 {
		t.Error("found no examples")
	}
}

func load(path string) *config.Report {
	report := new(config.Report)
	options := pipeline.Options{Log: func(string) *slog.Logger { return slog.New(slog.DiscardHandler) }}
	for _, p := range hostcheck.Load(report, path, options).Pipelines {
		p.Close()
	}
	return report
}

// supplyVariables sets each variable in text to a value that suits its name.
func supplyVariables(t *testing.T, text string) {
	for _, match := range regexp.MustCompile(`\$\{([A-Z][A-Z0-9_]*)\}`).FindAllStringSubmatch(text, -1) {
		value := "example"
		switch name := match[1]; {
		case strings.HasSuffix(name, "_URI"), strings.HasSuffix(name, "_URL"):
			value = "mongodb://127.0.0.1/logs"
		case strings.HasSuffix(name, "PORT"):
			value = "24224"
		}
		t.Setenv(match[1], value)
	}
}

// supplyFiles returns text with a real file in place of each that it names.
func supplyFiles(t *testing.T, text string) string {
	credentials := certtest.NewAuthority(t).Client("example").CombinedFile
	return regexp.MustCompile(`[\w./-]*(\.(yaml|yml|mmdb|pem|crt|key)\b|/patterns\b)`).ReplaceAllStringFunc(text, func(path string) string {
		switch name := filepath.Base(path); {
		case name == "patterns":
			return filepath.Dir(writeFile(t, "own", `ORDER [A-Z]{2}-\d+`))
		case name == "regexes.yaml":
			return writeFile(t, name, "user_agent_parsers: [{regex: (shop)}]")
		case strings.HasSuffix(name, ".mmdb"):
			return geoiptest.File(t, geoiptest.City)
		case !strings.HasSuffix(name, "ml"):
			return credentials
		case strings.Contains(name, "quota"):
			return writeFile(t, name, "quotas: []")
		case strings.Contains(name, "peers"):
			return writeFile(t, name, "- agg-0:24224")
		default:
			return writeFile(t, name, `outputs: [{type: file, path: "-"}]`)
		}
	})
}

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	agent.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
