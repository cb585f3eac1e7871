package convert

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"sluice/internal/fluentd"
)

// parsePattern reads a rule's pattern, with its regular expressions in RE2's syntax.
func parsePattern(arg fluentd.Value) (fluentd.Pattern, error) {
	if arg.Ruby || strings.ToValidUTF8(arg.Text, "") != arg.Text {
		return fluentd.Pattern{}, errors.New("its pattern has embedded Ruby, which is never run, or is not UTF-8")
	}
	pattern, err := fluentd.ParsePattern(arg.Text)
	if err != nil {
		return pattern, err
	}
	if len(pattern.Globs)+len(pattern.Regexps) == 0 {
		return pattern, errors.New("its pattern fits no tag")
	}
	for i, source := range pattern.Regexps {
		translated, err := toRE2(`\A` + source + `\z`)
		if err != nil {
			return pattern, err
		}
		pattern.Regexps[i] = translated.String()
	}
	return pattern, nil
}

func fitsTag(pattern fluentd.Pattern, tag string) bool {
	return slices.ContainsFunc(pattern.Globs, func(glob fluentd.Glob) bool { return glob.Covers(fluentd.Glob(tag)) }) ||
		slices.ContainsFunc(pattern.Regexps, func(source string) bool { return regexp.MustCompile(source).MatchString(tag) })
}

var starWriter = strings.NewReplacer(fluentd.AnyText, "*", fluentd.AnyInPart, "*")

// tagsSelector returns the entries of a tags selector that fits all that the pattern does. It is exact if it fits
// no more. That takes a pattern without a single *, since the selector's * also takes dots.
func tagsSelector(pattern fluentd.Pattern) (entries []string, exact bool) {
	if len(pattern.Regexps) > 0 {
		return nil, false
	}
	exact = true
	present := map[fluentd.Glob]bool{}
	for _, glob := range pattern.Globs {
		present[glob] = true
	}
	const below = "." + fluentd.AnyText
	for _, glob := range pattern.Globs {
		exact = exact && !strings.ContainsAny(string(glob), fluentd.AnyInPart+"*")
		parent, isBelow := strings.CutSuffix(string(glob), below)
		switch {
		case isBelow && present[fluentd.Glob(parent)]:
			entries = append(entries, starWriter.Replace(parent)+".**")
		case !present[glob+below]:
			entries = append(entries, starWriter.Replace(string(glob)))
		}
	}
	return entries, exact
}

// tagCondition returns a condition that holds for the tags that a pattern fits.
func tagCondition(pattern fluentd.Pattern) string {
	var tests, expressions []string
	for _, glob := range pattern.Globs {
		start, isOpen := strings.CutSuffix(string(glob), fluentd.AnyText)
		switch {
		case strings.ContainsAny(start, fluentd.AnyText+fluentd.AnyInPart):
			expressions = append(expressions, "^"+glob.Regexp()+"$")
		case isOpen:
			tests = append(tests, "$TAG startsWith "+quote(start))
		default:
			tests = append(tests, "$TAG == "+quote(start))
		}
	}
	expressions = append(expressions, pattern.Regexps...)
	if len(expressions) > 0 {
		tests = append(tests, "$TAG matches "+quoteRegexp(strings.Join(expressions, "|")))
	}
	return anyOf(tests...)
}
