package process

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"sluice/internal/match/regex"
)

var (
	// slashedText is an expression between slashes that cannot be those of a URL's path: it holds
	// a space or an equals sign, or has flags after it.
	slashedText   = regexp.MustCompile(`^/[^/]*[ =][^/]*/[imx]*$|^/[^/]*[\\(\[][^/]*/[imx]+$`)
	grokReference = regexp.MustCompile(`%\{[A-Z][A-Z0-9_]*[:}]`)
)

// expressionIn returns a setting's regular expression without the line break that ends a YAML block.
// It refuses the slips that would compile and then never match.
func expressionIn(setting string) (string, error) {
	text := cmp.Or(strings.TrimRight(setting, "\r\n"), setting)
	if slashedText.MatchString(text) {
		return "", regex.ErrSlashes
	}
	return text, regex.CheckSlips(text)
}

// compilePattern compiles a regular expression of replace or redact. All its groups capture.
func compilePattern(setting string) (*regex.Regex, error) {
	text, err := expressionIn(setting)
	switch {
	case err != nil:
		return nil, err
	case text == "":
		return nil, errors.New("is empty")
	case grokReference.MatchString(text):
		return nil, errors.New("is a regular expression, in which grok's names mean nothing")
	}
	pattern, err := regex.Compile(text, regex.Java)
	if err != nil {
		return nil, fmt.Errorf("not a valid regular expression: %w", err)
	}
	return pattern, nil
}
