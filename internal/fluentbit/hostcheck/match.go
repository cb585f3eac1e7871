package hostcheck

import (
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// matches reports whether an output's Match or Match_Regex takes a tag.
func (s section) matches(tag string) bool {
	if pattern := s.text("match_regex"); pattern != "" {
		// Fluent Bit matches from the start of the tag, with an engine that has look-ahead.
		expression, err := regexp2.Compile(`\A(?:` + pattern + `)`)
		if err == nil {
			expression.MatchTimeout = time.Second
			if found, _ := expression.MatchString(tag); found {
				return true
			}
		}
	}
	match := strings.ToValidUTF8(s.text("match"), "?")
	wildcards := `\A` + strings.ReplaceAll(regexp.QuoteMeta(match), `\*`, `.*`) + `\z`
	return match != "" && regexp.MustCompile(wildcards).MatchString(tag)
}

// exampleTag returns a tag that a Tag or Match with wildcards stands for.
func exampleTag(pattern string) string { return strings.ReplaceAll(pattern, "*", "example") }

// feeds reports whether an input's records may reach an output. Without Tag, theirs can be anything.
func (s section) feeds(output section) bool {
	isMetrics := strings.Contains(s.plugin(), "metrics") || strings.HasPrefix(s.plugin(), "prometheus")
	return !isMetrics && (s.text("tag") == "" || output.matches(exampleTag(s.text("tag"))))
}
