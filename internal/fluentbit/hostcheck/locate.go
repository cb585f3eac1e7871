package hostcheck

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"sluice/internal/config"
	"sluice/internal/fluentbit/hostconf"
	"sluice/internal/pipeline"
	"sluice/internal/storage/state"
)

// Locate returns the location of each instance in the file at path, with the default state_dir filled in.
// It passes over mistakes, and does not load the pipelines.
func Locate(path string) ([]pipeline.Location, error) {
	text, err := config.ReadText(path)
	if err != nil {
		return nil, err
	}
	if !hostconf.Recognize(text) {
		keys := func(name string) (string, config.Origin, bool) { return path, config.Origin{}, name == "config_file" }
		return []pipeline.Location{pipeline.Locate(keys)}, nil
	}
	var report config.Report
	var a agent
	file := hostconf.Parse(&report, path, text)
	for _, raw := range file.SectionsOf("service") {
		a.services = append(a.services, newSection(&report, file, raw))
	}
	var locations []pipeline.Location
	for _, raw := range file.SectionsOf("output") {
		s := newSection(&report, file, raw)
		if s.plugin() != "sluice" {
			continue
		}
		location := pipeline.Locate(func(name string) (string, config.Origin, bool) {
			value, origin, ok := s.lookUp(name)
			if ok && name == "config_file" {
				value = asTheAgentFinds(value, path)
			}
			return value, origin, ok
		})
		storage := a.serviceText("storage.path")
		location.StateDir = string(state.RootFor(asTheAgentFinds(location.StateDir, path), asTheAgentFinds(storage, path)))
		locations = append(locations, location)
	}
	if locations == nil {
		return nil, errors.Join(report.Err(), fmt.Errorf("%s has no output named sluice", path))
	}
	return locations, nil
}

// asTheAgentFinds guesses the agent's working directory, from which relative paths start: this
// process's, or else the configuration's folder.
func asTheAgentFinds(path, configuration string) string {
	if _, err := os.Stat(path); err == nil || path == "" || filepath.IsAbs(path) {
		return path
	}
	beside := filepath.Join(filepath.Dir(configuration), path)
	if _, err := os.Stat(beside); err == nil {
		return beside
	}
	return path
}
