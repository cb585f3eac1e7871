package pipeline

import (
	"cmp"
	"regexp"

	"sluice/internal/config"
)

// Location is what a section's keys and its file say of where its instance keeps its state. Any part may be "".
type Location struct {
	ID, ConfigFile, StateDir string
}

var (
	idLine       = regexp.MustCompile(`(?im)^id *:.*`)
	stateDirLine = regexp.MustCompile(`(?im)^state[_-]?dir *:.*`)
)

// Locate reads only id and state_dir, so it needs neither a valid pipeline nor the variables of other settings.
func Locate(keys config.Keys) Location {
	var report config.Report
	var location Location
	root := FromKeys(&report, config.Origin{}, keys)
	for _, entry := range report.FromKeys(keys, []string{"config_file"}) {
		location.ConfigFile = entry.Value.Text()
		text, _ := config.ReadText(location.ConfigFile) // without it, the keys may still be enough
		location.ID = readLine(idLine, location.ConfigFile, string(text)).ID
		location.StateDir = string(readLine(stateDirLine, location.ConfigFile, string(text)).StateDir)
	}
	var settings Settings
	root.Decode(&settings)
	location.ID = cmp.Or(settings.ID, location.ID)
	location.StateDir = cmp.Or(string(settings.StateDir), location.StateDir)
	return location
}

// readLine decodes one line of a pipeline file by itself, since a mistake elsewhere can keep the file
// from being read at all.
func readLine(line *regexp.Regexp, path, text string) (settings Settings) {
	if found := line.FindString(text); found != "" {
		new(config.Report).FileText(path, []byte(found)).Decode(&settings)
	}
	return settings
}
