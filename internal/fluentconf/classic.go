package fluentconf

import (
	"slices"
	"strings"

	"sluice/internal/config"
)

const blanks = " \t"

func (f *File) readClassic(path, text string) {
	current := -1
	var layout layout
	for number, raw := range strings.Split(text, "\n") {
		at, line := config.Origin{File: path, Line: number + 1}, strings.TrimSpace(raw)
		name, value, _ := strings.Cut(line, " ")
		name, value = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value)
		indented := !strings.HasPrefix(raw, line)
		if flaw := layout.flaw(strings.TrimSuffix(raw, "\r"), name); flaw != "" {
			f.hostWillFail(at, flaw)
		}
		switch {
		case line == "" || line[0] == '#':
		case name == "@include":
			f.include(value, at, f.mainDir)
		case name == "@set":
			variable, content, _ := strings.Cut(value, "=")
			f.variables[variable] = content // spaces around the = count, as in Fluent Bit
		case line[0] == '[' && indented && current >= 0 && !isSectionName(name): // a group inside the section
		case line[0] == '[':
			kind, _, closed := strings.Cut(line[1:], "]")
			if !closed {
				f.errorf(at, "the section's name lacks its ]")
			}
			current = len(f.Sections)
			f.Sections = append(f.Sections, Section{Kind: strings.ToLower(kind), Origin: at, Classic: true})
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

func isSectionName(name string) bool {
	return slices.Contains([]string{"[service]", "[input]", "[filter]", "[output]"}, name)
}

// layout follows Fluent Bit's rules for the white space of one file. Their breach leaves no doubt
// about what is meant, so commands other than check can still use the file.
type layout struct {
	indent string // of the first indented line, even a blank one or a comment
}

// flaw says what Fluent Bit has against a line, whose first word is name, or returns "".
func (l *layout) flaw(raw, name string) string {
	indent := raw[:len(raw)-len(strings.TrimLeft(raw, blanks))]
	switch {
	case indent == "" && name == "@include" && strings.TrimRight(raw, blanks) != raw:
		return "Fluent Bit takes the spaces at the end of this line for part of the file's name; remove them"
	case indent == "":
	case isSectionName(name) || strings.HasPrefix(name, "@"):
		return "Fluent Bit knows a section or @ command only at the start of a line; remove the indentation"
	case l.indent == "":
		l.indent = indent
	case strings.HasPrefix(indent, l.indent) && (indent == l.indent || len(indent) == 2*len(l.indent)):
	case name == "":
		return "Fluent Bit will not start: this blank line holds spaces or tabs unlike the file's first indented line; empty it"
	default:
		return "Fluent Bit will not start: this line is indented unlike the file's first indented line, counting blank lines and comments"
	}
	return ""
}
