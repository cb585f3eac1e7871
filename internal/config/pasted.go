package config

import (
	"bytes"
	"regexp"
)

// pasteMistakes are what copying from a web page or a chat leaves in YAML. The parser's own errors
// for them point elsewhere.
var pasteMistakes = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile("(?m)^```"), "this line is a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^ *(- )?([\w.-]+:|-)?\x{a0}`), "this line has a no-break space (U+00A0) where YAML needs a plain one"},
}

// FindPasteMistake returns the line, from 1, and the description of a mistake of that kind in text.
// The line is 0 if there is none.
func FindPasteMistake(text []byte) (line int, message string) {
	for _, mistake := range pasteMistakes {
		if place := mistake.pattern.FindIndex(text); place != nil {
			return 1 + bytes.Count(text[:place[0]], []byte("\n")), mistake.message
		}
	}
	return 0, ""
}
