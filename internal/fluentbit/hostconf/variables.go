package hostconf

import (
	"os"
	"regexp"
	"strings"

	"sluice/internal/config"
)

// setVariable defines a variable of @SET or env. A value that starts with file:// stands for that file's text.
func (f *File) setVariable(at config.Origin, name, value string) {
	path, inFile := strings.CutPrefix(value, "file://")
	if inFile && path != "" {
		text, err := config.ReadText(path)
		if err != nil {
			f.errorf(at, "the variable %s: %v", name, err)
		}
		value = strings.TrimSuffix(string(text), "\n")
	}
	f.variables[name] = value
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

// ExpandQuietly is Expand without its findings.
func (f *File) ExpandQuietly(key Key) string {
	quiet := File{report: new(config.Report), variables: f.variables}
	return quiet.Expand(key)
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
		f.errorf(key.Origin, "%s: the variable %s is not set, and Fluent Bit would leave it blank%s", key.Name, name, config.FieldHint(name))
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
