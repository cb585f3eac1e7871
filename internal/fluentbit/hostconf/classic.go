package hostconf

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"sluice/internal/config"
)

const (
	blanks     = " \t"
	whiteSpace = " \t\r\n"
)

// sectionKinds are the sections of a classic file. Fluent Bit takes any start of a name for that
// name, trying them in this order.
var sectionKinds = []string{
	"service", "parser", "multiline_parser", "stream_processor", "plugins", "upstream_servers",
	"customs", "inputs", "filters", "outputs",
}

// classicReader reads one file in the classic format.
type classicReader struct {
	*File
	at      config.Origin // of the current line
	section int           // the index of the current section, or -1
	indent  string        // of the first indented line, even a blank one or a comment
	inGroup bool          // whether the lines belong to a [group] inside the section
}

func (f *File) readClassic(path, text string) {
	r := classicReader{File: f, at: config.Origin{File: path, Line: 1}, section: -1}
	r.checkEncoding()
	for line := range strings.SplitSeq(text, "\n") {
		r.readLine(line)
		r.at.Line++
	}
}

// checkEncoding looks in the file as it was saved for what config.ReadText takes out and Fluent Bit does not.
func (r *classicReader) checkEncoding() {
	if !isSaved(r.at.File) {
		return
	}
	saved, _ := os.ReadFile(r.at.File) // It has just been read.
	if bytes.HasPrefix(saved, []byte("\ufeff")) || !utf8.Valid(saved[:min(len(saved), 1)]) {
		r.hostWillFail(r.at, "Fluent Bit will not start: the file has a byte order mark; save it as UTF-8 without one")
		return
	}
	// At the end of a line that has text, a stray CR is only white space to Fluent Bit.
	if place := regexp.MustCompile(`\r[^\r\n]|(?m:^)[ \t]*\r(\r|\z)`).FindIndex(saved); place != nil {
		at := config.Origin{File: r.at.File, Line: 1 + bytes.Count(saved[:place[0]], []byte("\n"))}
		r.hostWillFail(at, "this line ends in CR alone, which Fluent Bit does not take for a line end; save the file with LF or CRLF")
	}
}

func (r *classicReader) readLine(raw string) {
	line := strings.Trim(raw, blanks)
	indent := raw[:len(raw)-len(strings.TrimLeft(raw, blanks))]
	opensSection := strings.HasPrefix(line, "[") && (indent == "" || isMainKind(kindOf(line)))
	isCommand := strings.HasPrefix(line, "@")
	if indent != "" && (opensSection || isCommand) {
		r.hostWillFail(r.at, "Fluent Bit knows a section or @ command only at the start of a line; remove the indentation")
	} else if indent != "" {
		r.checkIndent(indent, line == "")
	}
	switch {
	case strings.Contains(line, "\x00"):
		r.errorf(r.at, "the line has a NUL byte; save the file as UTF-8")
	case line == "" || line[0] == '#':
	case isCommand:
		r.readCommand(raw[len(indent):])
	case opensSection:
		r.openSection(line)
	case indent == "" || r.section < 0:
		r.errorf(r.at, "a key must be indented, below a section such as [OUTPUT]")
	case line[0] == '[':
		r.openGroup(raw[len(indent):])
	default:
		r.readKey(raw[len(indent):])
	}
}

// checkIndent follows Fluent Bit's rules. Their breach leaves no doubt about what is meant, so
// commands other than check can still use the file.
func (r *classicReader) checkIndent(indent string, blank bool) {
	switch {
	case r.indent == "" || indent == r.indent:
		r.indent, r.inGroup = indent, false
	case strings.HasPrefix(indent, r.indent) && len(indent) == 2*len(r.indent):
	case blank:
		r.hostWillFail(r.at, "Fluent Bit will not start: this blank line holds spaces or tabs unlike the file's first indented line; empty it")
	default:
		r.hostWillFail(r.at, "Fluent Bit will not start: this line is indented unlike the file's first indented line, counting blank lines and comments")
	}
}

func (r *classicReader) readCommand(line string) {
	command, argument, _ := strings.Cut(line, " ")
	trimmed := strings.Trim(argument, blanks)
	switch {
	case trimmed == "" || strings.Contains(command, "\t"):
		r.errorf(r.at, "expected a command such as @INCLUDE, a space and its argument")
	case strings.EqualFold(command, "@include"):
		if trimmed != argument {
			r.hostWillFail(r.at, "Fluent Bit takes the spaces around the file's name for part of it; leave one before it and none after")
		}
		dir := r.mainDir
		if _, err := os.Stat(trimmed); err == nil {
			dir = "" // Fluent Bit looks in the working directory first, though not for a pattern.
		}
		r.include(r.at, dir, trimmed, true)
	case strings.EqualFold(command, "@set"):
		name, value, found := strings.Cut(trimmed, "=") // Spaces around the = count, as in Fluent Bit.
		if !found {
			r.errorf(r.at, "Fluent Bit ignores a @SET without =; write @SET name=value")
			return
		}
		r.setVariable(r.at, name, value)
	default:
		r.errorf(r.at, "Fluent Bit ignores an %s", unknown("command", command, []string{"@INCLUDE", "@SET"}))
	}
}

// kindOf returns the kind of section that a line such as [OUTPUT] opens, or "" if Fluent Bit knows none such.
func kindOf(heading string) string {
	name, _, _ := strings.Cut(strings.ToLower(heading[1:]), "]")
	for _, kind := range sectionKinds {
		if strings.HasPrefix(kind, name) {
			return strings.TrimSuffix(kind, "s")
		}
	}
	return ""
}

func isMainKind(kind string) bool {
	return slices.Contains([]string{"service", "input", "filter", "output"}, kind)
}

func (r *classicReader) openSection(line string) {
	name, _, closed := strings.Cut(line[1:], "]")
	kind := kindOf(line)
	switch {
	case !closed:
		r.errorf(r.at, "the section's name lacks its ]")
	case kind == "":
		r.hostWillFail(r.at, "Fluent Bit ignores an "+unknown("section", name, []string{"SERVICE", "INPUT", "FILTER", "OUTPUT"}))
	case strings.EqualFold(name, "parser") || strings.EqualFold(name, "multiline_parser"):
		r.hostWillFail(r.at, "Fluent Bit will not start: parsers belong in the file that Parsers_File names")
	}
	r.section, r.inGroup = len(r.Sections), false
	r.Sections = append(r.Sections, Section{Kind: kind, Origin: r.at, Classic: true})
}

func (r *classicReader) openGroup(line string) {
	if !strings.Contains(line, "]") || !strings.Contains(line, " ") {
		r.hostWillFail(r.at, "Fluent Bit will not start: it takes an indented [group] only with a space after its ]")
	}
	r.inGroup = true
}

func (r *classicReader) readKey(line string) {
	name, value, _ := strings.Cut(line, " ")
	name, value = strings.ToLower(strings.TrimRight(name, blanks)), strings.Trim(value, blanks)
	switch {
	case strings.Contains(name, "\t"):
		r.errorf(r.at, "Fluent Bit needs a space, not a tab, between a key and its value")
	case value == "":
		r.errorf(r.at, "expected a key, a space and a value")
	case !r.inGroup:
		section := &r.Sections[r.section]
		section.Keys = append(section.Keys, Key{Name: name, Value: value, Origin: r.at})
	}
}
