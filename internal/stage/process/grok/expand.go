package grok

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sluice/internal/config"
)

// A few definitions that each use the next one twice would otherwise fill the memory.
// Logstash's largest pattern expands to less than a tenth of maxExpansion.
const (
	maxExpansion = 512 << 10
	maxDepth     = 100
)

// expansion writes out a pattern's references. A reference that names a field becomes a group
// called "field" or "field:type".
type expansion struct {
	strings.Builder
	library *Library
	open    []string // the names being expanded, outermost first
}

func (e *expansion) pattern(text string) error {
	for {
		before, after, found := strings.Cut(text, "%{")
		e.WriteString(before)
		if e.Len() > maxExpansion {
			return fmt.Errorf("the pattern expands to more than %d KiB", maxExpansion>>10)
		}
		if !found {
			return nil
		}
		reference, rest, closed := strings.Cut(after, "}")
		if !closed {
			return e.errorf(`%%{ is not closed; for the characters themselves write %%\{`)
		}
		if err := e.reference(reference); err != nil {
			return err
		}
		text = rest
	}
}

func (e *expansion) reference(reference string) error {
	name, field, named := strings.Cut(reference, ":")
	definition, defined := e.library.definitions[name]
	switch {
	case !defined && strings.Contains(name, "="):
		return e.errorf("a reference cannot hold a definition; use custom_patterns, or a group such as (?<field>...)")
	case !defined:
		return e.errorf("no pattern is called %q%s (patterns_dir loads the folders of Logstash and LogHub)", name, config.Hint(name, e.library.Names()))
	case named && (field == "" || strings.Contains(field, ">")):
		return e.errorf("%%{%s} has no valid field name after its colon", reference)
	case slices.Contains(e.open, name):
		return fmt.Errorf("pattern %s refers to itself: %s -> %[1]s", name, strings.Join(e.open, " -> "))
	case len(e.open) == maxDepth:
		return fmt.Errorf("patterns are nested more than %d deep", maxDepth)
	case named:
		// One of Logstash's own definitions has a stray question mark after a field.
		e.WriteString("(?<" + strings.TrimSuffix(field, "?") + ">")
	default:
		e.WriteString("(?:")
	}
	e.open = append(e.open, name)
	err := e.pattern(definition)
	e.open = e.open[:len(e.open)-1]
	e.WriteString(")")
	return err
}

func (e *expansion) errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if len(e.open) > 0 {
		return fmt.Errorf("in the definition of %s: %w", e.open[len(e.open)-1], err)
	}
	return err
}

// nearReference finds what may be a reference with a slip in it: {IP:ip}, ${IP:ip} or %(IP:ip).
var nearReference = regexp.MustCompile(`(?:(?:^|[^%\\pP])\{|%\()([A-Z][A-Z\d_]+)(:[^\s})]+)?[})]`)

// checkSpelling refuses a pattern that would compile, and then never match what its writer has in mind.
func (l *Library) checkSpelling(pattern string) error {
	for _, match := range nearReference.FindAllStringSubmatch(pattern, -1) {
		if _, defined := l.definitions[match[1]]; defined {
			return fmt.Errorf(`write %%{%s%s} to use a definition, or \{ and \( for the characters themselves`, match[1], match[2])
		}
	}
	return nil
}
