// Package fluentconf reads Fluent Bit's own configuration files, classic and YAML, as Fluent Bit does.
package fluentconf

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sluice/internal/config"
)

// Section is one [SERVICE], [INPUT], [OUTPUT] or other section.
type Section struct {
	Kind   string // in lower case
	Origin config.Origin
	Keys   []Key
	// Classic says that it is not from a YAML file.
	Classic bool
}

// Key is one line of a section.
type Key struct {
	Name   string // in lower case, with camelCase translated as Fluent Bit does for YAML
	Value  string // as written: see File.Expand
	Nested bool   // a YAML map, which has no Value
	Origin config.Origin
}

// Find returns the first key of that name, which is the one that a plugin sees.
func (s Section) Find(name string) (Key, bool) {
	for _, key := range s.Keys {
		if key.Name == name {
			return key, true
		}
	}
	return Key{}, false
}

// File is a configuration with all that it includes.
type File struct {
	Sections []Section

	report    *config.Report
	variables map[string]string
	read      map[string]bool
	mainDir   string
}

// Recognize reports whether text is a Fluent Bit configuration rather than a pipeline file.
func Recognize(text []byte) bool {
	return isClassic(text) || regexp.MustCompile(`(?mi)^(pipeline|service|includes)\s*:`).Match(text)
}

func isClassic(text []byte) bool {
	return regexp.MustCompile(`\A(\s*#.*\n)*\s*(\[\w+\]|@\w)`).Match(text)
}

// Read reads the configuration at path.
func Read(report *config.Report, path string) *File {
	text, err := config.ReadText(path)
	if err != nil {
		report.Add(config.Finding{Message: err.Error()})
		return &File{report: report}
	}
	return Parse(report, path, text)
}

// Parse is Read for a main file that config.ReadText has read already.
func Parse(report *config.Report, path string, text []byte) *File {
	identity, _ := filepath.Abs(path)
	f := &File{report: report, variables: map[string]string{}, read: map[string]bool{identity: true}, mainDir: filepath.Dir(path)}
	namedYAML := slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
	if _, saved := savedSize(path); saved && isClassic(text) == namedYAML {
		f.hostWillFail(config.Origin{File: path, Line: 1}, "Fluent Bit will not start: it reads a file as YAML if, and only if, its name ends in .yaml or .yml")
	}
	f.parse(path, text, isClassic(text))
	return f
}

// savedSize returns the size of a file that is not a pipe or the like.
func savedSize(path string) (size int, ok bool) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return 0, false
	}
	return int(info.Size()), true
}

func (f *File) errorf(at config.Origin, format string, args ...any) {
	f.report.Add(config.Finding{Origin: at, Message: fmt.Sprintf(format, args...)})
}

func (f *File) hostWillFail(at config.Origin, message string) {
	f.report.Add(config.Finding{Origin: at, Message: message, Warning: true, HostOnly: true})
}

// include reads a file named in another. Fluent Bit looks in the working directory first.
func (f *File) include(name string, at config.Origin, dirs ...string) {
	for _, dir := range append([]string{""}, dirs...) {
		if paths, _ := filepath.Glob(filepath.Join(dir, name)); len(paths) > 0 {
			for _, path := range paths {
				f.readIncluded(path, at)
			}
			return
		}
	}
	if !strings.Contains(name, "*") {
		f.errorf(at, "the included file %s does not exist", name)
	}
}

func (f *File) readIncluded(path string, at config.Origin) {
	identity, _ := filepath.Abs(path)
	if f.read[identity] {
		f.errorf(at, "%s is included twice", path)
		return
	}
	f.read[identity] = true
	text, err := config.ReadText(path)
	if err != nil {
		f.errorf(at, "%v", err)
		return
	}
	f.parse(path, text, isClassic(text) || filepath.Ext(path) == ".conf")
}

func (f *File) parse(path string, text []byte, classic bool) {
	if !classic {
		f.readYAML(path, text)
		return
	}
	// Only a byte order mark makes ReadText change anything.
	if size, saved := savedSize(path); saved && size != len(text) {
		f.hostWillFail(config.Origin{File: path, Line: 1}, "Fluent Bit will not start: the file has a byte order mark; save it as UTF-8 without one")
	}
	f.readClassic(path, string(text))
}

// Expand returns a key's value with its variables replaced as Fluent Bit will replace them,
// and reports what that would spoil.
func (f *File) Expand(key Key) string {
	var expanded strings.Builder
	for rest := key.Value; ; {
		start, end := strings.Index(rest, "${"), strings.Index(rest, "}")
		if start < 0 || end < 0 || end <= start+2 {
			if start >= 0 && end >= 0 && len(rest) < len(key.Value) {
				f.errorf(key.Origin, "%s: Fluent Bit garbles a value that has a closing brace between two variables; use Config_File", key.Name)
			}
			f.reportBlanked(key, rest)
			return expanded.String() + rest
		}
		expanded.WriteString(rest[:start] + f.variable(key, rest[start:end+1]))
		rest = rest[end+1:]
	}
}

func (f *File) variable(key Key, reference string) string {
	if f.reportBlanked(key, reference) {
		return "$TAG" // something valid, so that the one mistake is reported once
	}
	name, fallback, hasFallback := strings.Cut(reference[2:len(reference)-1], ":-")
	value, ok := f.variables[name]
	if !ok {
		value, ok = os.LookupEnv(name)
	}
	if !ok && name == "HOSTNAME" {
		value, _ = os.Hostname()
	} else if !ok && !hasFallback {
		f.errorf(key.Origin, "%s: the variable %s is not set, and Fluent Bit would leave it blank", key.Name, name)
	}
	if value == "" {
		return fallback
	}
	return value
}

func (f *File) reportBlanked(key Key, text string) bool {
	matches := regexp.MustCompile(`\$\{(tag(?:\[-?\d+\])?|field)\}`).FindAllStringSubmatch(text, -1)
	for _, match := range matches {
		f.errorf(key.Origin, "%s: Fluent Bit takes %s for a variable and blanks it; write $%s", key.Name, match[0], strings.ToUpper(match[1]))
	}
	return len(matches) > 0
}
