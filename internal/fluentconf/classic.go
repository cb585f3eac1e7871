package fluentconf

import (
	"strings"

	"sluice/internal/config"
)

func (f *File) readClassic(path, text string) {
	current := -1
	for number, raw := range strings.Split(text, "\n") {
		at, line := config.Origin{File: path, Line: number + 1}, strings.TrimSpace(raw)
		name, value, _ := strings.Cut(line, " ")
		name, value = strings.ToLower(name), strings.TrimSpace(value)
		indented := !strings.HasPrefix(raw, line)
		switch {
		case line == "" || line[0] == '#':
		case name == "@include":
			f.include(value, at, f.mainDir)
		case name == "@set":
			variable, content, _ := strings.Cut(value, "=")
			f.variables[strings.TrimSpace(variable)] = strings.TrimSpace(content)
		case line[0] == '[' && indented && current >= 0: // a group inside the section
		case line[0] == '[':
			kind, _, closed := strings.Cut(line[1:], "]")
			if !closed {
				f.errorf(at, "the section's name lacks its ]")
			}
			current = len(f.Sections)
			f.Sections = append(f.Sections, Section{Kind: strings.ToLower(kind), Origin: at})
		case current < 0 || !indented:
			f.errorf(at, "a key must be indented, below a section such as [OUTPUT]")
		case strings.Contains(name, "\t"):
			f.errorf(at, "Fluent Bit needs a space, not a tab, between a key and its value")
		case value == "":
			f.errorf(at, "expected a key, a space and a value")
		default:
			f.Sections[current].Keys = append(f.Sections[current].Keys, Key{Name: name, Value: value, Origin: at})
		}
	}
}
