// Package config turns YAML and Fluent Bit keys into one tree, decodes that strictly into settings
// structs, and collects every finding with its place.
package config

import (
	"cmp"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
)

// Origin says where a piece of configuration was written.
type Origin struct {
	File string // a file's name, or what stands for one, such as "key Route.1"
	Line int    // from 1; 0 if not known
	Dir  string // where relative paths start; "" is the working directory
}

func (o Origin) String() string {
	if o.Line == 0 {
		return o.File
	}
	return fmt.Sprintf("%s:%d", o.File, o.Line)
}

// Finding is one error or warning.
type Finding struct {
	Origin
	Setting string // such as routes[0].match
	Message string
	Warning bool
	// HostOnly marks a warning that is an error to Fluent Bit, though sluice can tell what is meant.
	HostOnly bool
}

func (f Finding) String() string {
	parts := []string{f.Origin.String(), f.Setting, f.Message}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// Report collects the findings of one load. The zero Report is ready.
type Report struct {
	// Files, if set, stands in for the file system where the configuration's own files are read.
	Files Files

	findings []Finding
	known    map[Finding]bool
}

// Add records a finding, unless it is there already.
func (r *Report) Add(f Finding) {
	f.Message = WithoutCredentials(f.Message)
	if r.known[f] {
		return
	}
	if r.known == nil {
		r.known = map[Finding]bool{}
	}
	r.known[f] = true
	r.findings = append(r.findings, f)
}

// Findings returns the errors and warnings, by file and line.
func (r *Report) Findings() []Finding {
	return slices.SortedStableFunc(slices.Values(r.findings), func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
}

// Err returns the errors as one, a line each, or nil if there are none.
func (r *Report) Err() error {
	var lines []string
	for _, f := range r.Findings() {
		if !f.Warning {
			lines = append(lines, f.String())
		}
	}
	if lines == nil {
		return nil
	}
	return fmt.Errorf("%s", strings.Join(lines, "\n"))
}

// WithoutCredentials hides the user and password of any URL in text.
func WithoutCredentials(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return regexp.MustCompile(`://\S*@`).ReplaceAllLiteralString(text, "://***@")
}

// Log writes each finding as one line.
func (r *Report) Log(log *slog.Logger) {
	for _, f := range r.Findings() {
		if f.Warning {
			log.Warn(f.String())
		} else {
			log.Error(f.String())
		}
	}
}
