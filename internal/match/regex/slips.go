package regex

import (
	"errors"
	"regexp"
	"strings"
)

// ErrSlashes is for an expression that has the delimiters of Ruby, JavaScript or Groovy around it.
var ErrSlashes = errors.New("write the expression without the slashes around it, and a flag like (?i) in front; [/] matches a slash")

// delimited finds slashes that cannot be meant as those of a path: before ^, after $, or before the flag i.
var delimited = regexp.MustCompile(`(?s)^/(?:\^.*|.*[^\\]\$)/[imx]*$|^/[^/]+/i$`)

// CheckSlips refuses the slips in a user's expression that would compile and then never match.
func CheckSlips(expression string) error {
	switch {
	case strings.Contains(expression, "\b"):
		return errors.New(`in double quotes \b is a backspace; write \\b there, or in YAML use single quotes`)
	case delimited.MatchString(expression):
		return ErrSlashes
	}
	return nil
}
