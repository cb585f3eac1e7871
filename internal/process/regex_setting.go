package process

import (
	"errors"
	"regexp"
	"strings"
)

// delimited finds the slashes that Fluentd and LogHub put around a regular expression, where they
// cannot be meant as text: before ^, after $, or around something that is no part of a URL.
var delimited = regexp.MustCompile(`(?s)^/(?:\^.*|.*[^\\]\$|[^/]*[ =][^/]*)/[imx]*$`)

// expressionIn returns a setting's regular expression without the line break that ends a YAML block.
// It refuses the slips that would compile and then never match.
func expressionIn(setting string) (string, error) {
	text := strings.TrimRight(setting, "\r\n")
	switch {
	case strings.Contains(text, "\b"):
		return "", errors.New(`in double quotes YAML reads \b as a backspace; put the expression in single quotes`)
	case delimited.MatchString(text):
		return "", errors.New("write the expression without the slashes around it; [/] matches a slash")
	case text == "":
		return setting, nil
	}
	return text, nil
}
