package faults

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/testenv"
	"sluice/tests/agent"
)

// shipped runs a pipeline with all that the shipped configuration says to Fluent Bit itself.
// Only the retries come sooner than by default, so that a scenario ends within minutes.
func (s *scenario) shipped(pipeline string, keys ...string) agent.Config {
	s.Helper()
	content, err := os.ReadFile(filepath.Join(testenv.Root(), "conf", "fluent-bit.conf"))
	must(s, err)
	var section string
	var service []string
	storage := false
	for line := range strings.Lines(string(content)) {
		words := strings.Fields(line)
		switch {
		case len(words) == 0 || strings.HasPrefix(words[0], "#"):
		case strings.HasPrefix(words[0], "["):
			section = words[0]
		case section == "[SERVICE]" && words[0] != "storage.path" && !strings.HasPrefix(words[0], "scheduler."):
			service = append(service, strings.Join(words, " "))
		case section == "[INPUT]" && slices.Equal(words, []string{"storage.type", "filesystem"}):
			storage = true
		case section == "[OUTPUT]" && slices.Contains([]string{"Workers", "storage.total_limit_size"}, words[0]):
			keys = append(keys, strings.Join(words, " "))
		}
	}
	config := agent.Pipeline(pipeline, keys...)
	config.Service, config.Storage = append(service, length("Grace 2", "Grace 5")), storage
	return config
}
