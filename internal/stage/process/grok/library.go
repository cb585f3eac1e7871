// Package grok expands Logstash's %{NAME:field:type} patterns and matches them against text.
package grok

import (
	_ "embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/config"
)

var (
	//go:embed patterns/common
	commonDefinitions string
	//go:embed patterns/classic
	classicDefinitions string
	//go:embed patterns/ecs
	ecsDefinitions string
)

// Library holds the definitions that patterns refer to. Of two with one name, the later counts.
type Library struct {
	definitions map[string]string
	skipped     []string
}

// NewLibrary returns the built-in definitions, with classic field names or with those of ECS.
func NewLibrary(ecs bool) *Library {
	library := &Library{definitions: map[string]string{}}
	named := classicDefinitions
	if ecs {
		named = ecsDefinitions
	}
	_ = library.AddText(commonDefinitions + named) // a test holds these to be well-formed
	return library
}

// Define adds one definition.
func (l *Library) Define(name, definition string) error {
	if name == "" || nameLength(name) < len(name) {
		return fmt.Errorf("%q cannot be a pattern's name: use letters, digits and _", name)
	}
	if definition == "" {
		return fmt.Errorf("%s has no definition", name)
	}
	l.definitions[name] = definition
	return nil
}

// AddText adds the definitions of a pattern file: on each line a name, blanks, and the rest.
// Blanks that end a line are dropped, since editors leave them there unseen.
func (l *Library) AddText(text string) error {
	const blanks = " \t"
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimLeft(strings.TrimSuffix(line, "\r"), blanks)
		if line == "" || line[0] == '#' {
			continue
		}
		end := strings.IndexAny(line+" ", blanks)
		definition := strings.Trim(line[end:], blanks)
		if backslashes := len(definition) - len(strings.TrimRight(definition, `\`)); backslashes%2 == 1 && !strings.HasSuffix(line, `\`) {
			definition += " " // an escaped blank is meant
		}
		if nameLength(line) == 0 && definition != "" {
			l.skipped = append(l.skipped, line[:end])
			continue
		}
		if err := l.Define(line[:end], definition); err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return nil
}

// AddDir adds the pattern files in a folder, in the order of their names. It passes over folders
// and hidden files, such as those that Kubernetes keeps in a mounted ConfigMap.
func (l *Library) AddDir(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); strings.HasPrefix(entry.Name(), ".") || err == nil && !info.Mode().IsRegular() {
			continue
		}
		text, err := config.ReadText(path)
		if err != nil {
			return err
		}
		if err := l.AddText(string(text)); err != nil {
			return fmt.Errorf("%s, %w", path, err)
		}
	}
	return nil
}

// Skipped returns the first word of each line that was passed over, because no name starts it.
// LogHub's own folder has such lines.
func (l *Library) Skipped() []string { return l.skipped }

// Names returns the defined names in order, without the building blocks that start with _.
func (l *Library) Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.definitions)), func(name string) bool { return name[0] == '_' })
}

// nameLength returns the length of the pattern name that text starts with.
func nameLength(text string) int {
	return len(text) - len(strings.TrimLeftFunc(text, func(r rune) bool {
		return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	}))
}
