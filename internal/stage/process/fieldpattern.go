package process

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"sluice/internal/record"
)

// fieldPattern is one entry of a list of fields and globs, such as fields, remove or keep.
type fieldPattern struct {
	name  name     // the field; for a glob, only the step's path, which may be zero
	parts []string // a glob's text, split at its dots; nil for a plain name
}

var (
	// fluentdSpelling is $.a.b* or $a.b*, and bracketSpelling is [a][b*]. Both can be written with dots.
	fluentdSpelling = regexp.MustCompile(`^\$\.?([^'"{}]*\*[^'"]*)$`)
	bracketSpelling = regexp.MustCompile(`^(?:\[[^\[\]'"]+\])+$`)
	// everyItem is the a[*].b of JSONPath and the a[].b of jq.
	everyItem = regexp.MustCompile(`(\w)\[\*?\]\.`)
	// onlyRanges is a glob such as [a-z][0-9], although Logstash would read it as a path.
	onlyRanges = regexp.MustCompile(`^(?:\[!?.-.\])+$`)
	// keyInBrackets finds the likes of user[password] and items[0], which as globs would match one character.
	keyInBrackets = regexp.MustCompile(`\[(?:\d|[A-Za-z_@][\w@-]{3,}|[a-z_@][a-z_\d]+)\](?:$|[.\[])`)
)

// parseFieldPattern reads a field path in any spelling, or a glob.
// With a leading dot it starts at the root and not at prefix.
func parseFieldPattern(prefix record.Path, text string) (fieldPattern, error) {
	written, anchored := strings.CutPrefix(text, ".")
	dotted, isGlob := asGlob(written)
	if !isGlob {
		n, err := parseName(prefix, text)
		return fieldPattern{name: n}, err
	}
	if err := record.CheckNotAnExpression(text); err != nil {
		return fieldPattern{}, fmt.Errorf("glob %q: %w", text, err)
	}
	if anchored {
		prefix = record.Path{}
	}
	if keyInBrackets.MatchString(dotted) {
		return fieldPattern{}, fmt.Errorf("%q would be a glob, whose brackets match one character; write a.b or [a][b] for a nested field, and {a,b} for a choice; a path cannot go into a list", text)
	}
	if _, err := glob.Compile(dotted); err != nil {
		return fieldPattern{}, fmt.Errorf("glob %q: %w", text, err)
	}
	return fieldPattern{name: newName(prefix, record.Path{}), parts: splitGlob(dotted)}, nil
}

// asGlob returns text in the dotted spelling if it is a glob.
func asGlob(text string) (dotted string, isGlob bool) {
	if match := fluentdSpelling.FindStringSubmatch(text); match != nil {
		dotted = strings.ReplaceAll(match[1], "[*]", ".*")
		if strings.HasPrefix(dotted, ".") { // JSONPath's $..key is at any depth
			return "**" + dotted, true
		}
		return dotted, true
	}
	if rest, found := strings.CutPrefix(text, "$.."); found {
		return "**." + rest, true
	}
	if bracketSpelling.MatchString(text) && strings.Contains(text, "*") {
		return strings.ReplaceAll(text[1:len(text)-1], "][", "."), true
	}
	if record.HasPathSyntax(text) {
		return text, onlyRanges.MatchString(text)
	}
	return everyItem.ReplaceAllString(text, "$1.*."), glob.QuoteMeta(text) != text
}

// splitGlob splits at the dots that lie in no brackets or braces and are not escaped.
func splitGlob(text string) []string {
	var parts []string
	start, open := 0, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '[', '{':
			open++
		case ']', '}':
			open--
		case '.':
			if open <= 0 {
				parts = append(parts, text[start:i])
				start = i + 1
			}
		}
	}
	return append(parts, text[start:])
}

func isWild(part string) bool { return glob.QuoteMeta(part) != part }

// isAnyLevels reports whether a part stands for the maps on the way to a field, as in *.password.
func isAnyLevels(part string) bool { return part == "*" || part == "**" }

// descends reports whether the pattern looks into maps that it does not name.
func (p *fieldPattern) descends() bool {
	return len(p.parts) > 1 && slices.ContainsFunc(p.parts[:len(p.parts)-1], isAnyLevels)
}

// globFrom returns the glob of the parts from the nth on, or nil if they alone are none.
func (p *fieldPattern) globFrom(n int) *glob.Pattern {
	compiled, err := glob.Compile(strings.Join(p.parts[n:], "."))
	if err != nil {
		return nil
	}
	return compiled
}

// sparesMetadata reports whether the pattern passes over the Kubernetes metadata that routes rely on.
// A glob does, unless it spells out that it means it.
func (p *fieldPattern) sparesMetadata() bool {
	return p.parts != nil && p.name.path.IsZero() && !strings.HasPrefix(p.parts[0], "kubernetes")
}

// choices returns the readings of a pattern that does not descend. As in a field path, a dot
// before the first wildcard may lead into a map or be part of a key.
func (p *fieldPattern) choices() []fieldChoice {
	if p.parts == nil {
		return []fieldChoice{{name: p.name}}
	}
	var choices []fieldChoice
	for i, part := range p.parts {
		if compiled := p.globFrom(i); compiled != nil {
			in := newName(p.name.prefix, record.KeyPath(p.parts[:i]...))
			choices = append(choices, fieldChoice{name: in, glob: compiled, sparesMetadata: i == 0 && p.sparesMetadata()})
		}
		if isWild(part) {
			break
		}
	}
	return choices
}
