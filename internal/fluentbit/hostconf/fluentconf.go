// Package hostconf reads Fluent Bit's own configuration files, classic and YAML, as Fluent Bit does.
package hostconf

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
	Kind   string // such as "output"; "" for one that Fluent Bit ignores
	Origin config.Origin
	Keys   []Key
	// Classic says that it is not from a YAML file.
	Classic bool
}

// Key is one line of a section.
type Key struct {
	Name   string // in lower case, with camelCase translated as Fluent Bit does for YAML
	Value  string // as written: see File.Expand
	Nested bool   // one of Fluent Bit's own YAML blocks, such as processors, which has no Value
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
	read      []os.FileInfo // the files so far
	mainDir   string
}

// SectionsOf returns the sections of one kind, such as "output".
func (f *File) SectionsOf(kind string) (sections []Section) {
	for _, section := range f.Sections {
		if section.Kind == kind {
			sections = append(sections, section)
		}
	}
	return sections
}

// Recognize reports whether text is a Fluent Bit configuration rather than a pipeline file.
func Recognize(text []byte) bool {
	if isClassic(text) {
		return true
	}
	documents, _ := yamlDocuments(text) // Either reader gives the same account of a syntax error.
	for _, document := range documents {
		for i := 0; i < len(document.Content); i += 2 {
			if slices.Contains([]string{"pipeline", "service", "includes"}, strings.ToLower(document.Content[i].Value)) {
				return true
			}
		}
	}
	return false
}

func isClassic(text []byte) bool {
	return regexp.MustCompile(`\A(\s*#.*\n)*\s*[\[@]`).Match(text)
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
	f := &File{report: report, variables: map[string]string{}, mainDir: filepath.Dir(path)}
	if info, err := os.Stat(path); err == nil {
		f.read = append(f.read, info)
	}
	// A classic file's includes start from the folder that it really is in.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		f.mainDir = filepath.Dir(target)
	}
	namedYAML := slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
	if isSaved(path) && isClassic(text) == namedYAML {
		f.hostWillFail(config.Origin{File: path, Line: 1}, "Fluent Bit will not start: it reads a file as YAML if, and only if, its name ends in .yaml or .yml")
	}
	f.parse(path, text, isClassic(text))
	return f
}

// isSaved reports whether path is a file, and not a pipe or the like.
func isSaved(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func (f *File) parse(path string, text []byte, classic bool) {
	if classic {
		f.readClassic(path, string(text))
	} else {
		f.readYAML(path, text)
	}
}

func (f *File) errorf(at config.Origin, format string, args ...any) {
	f.report.Add(config.Finding{Origin: at, Message: fmt.Sprintf(format, args...)})
}

// hostWillFail reports what Fluent Bit refuses or misreads, though sluice can tell what is meant.
func (f *File) hostWillFail(at config.Origin, message string) {
	f.report.Add(config.Finding{Origin: at, Message: message, Warning: true, HostOnly: true})
}

func unknown(what, name string, valid []string) string {
	return fmt.Sprintf("unknown %s %q%s", what, name, config.Hint(name, valid))
}
