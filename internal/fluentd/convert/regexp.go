package convert

import (
	"errors"
	"regexp"
	"strings"
)

var (
	errNotRE2 = errors.New("conditions take RE2's syntax, which has no look-around, back-references, nested classes or possessive repetition")

	// rubyToken matches the next piece of an expression that RE2 may read differently, or else one character.
	rubyToken = regexp.MustCompile(`^(?s:\\.|\[\^?\]?|\(\?[imx-]+[:)]|\{,\d+\}|&&|.)`)
	posixName = regexp.MustCompile(`^\[:\^?[a-z]+:\]`)
)

// toRE2 translates an expression of Ruby's, for use in a condition.
func toRE2(source string) (*regexp.Regexp, error) {
	var out strings.Builder
	inClass := false
	hasAnchor := false
	for source != "" {
		token := rubyToken.FindString(source)
		if name := posixName.FindString(source); inClass && name != "" {
			token = name
		}
		source = source[len(token):]
		switch {
		case inClass && (token == "&&" || token[0] == '[' && !posixName.MatchString(token)):
			return nil, errNotRE2
		case inClass && token == `\h`:
			token = "[:xdigit:]"
		case token == `\e`:
			token = `\x1b`
		case token == `\/`:
			token = "/"
		case inClass:
			inClass = token != "]"
		case token[0] == '[':
			inClass = true
		case token == `\h`:
			token = "[[:xdigit:]]"
		case token == `\Z`:
			token = `\n?\z`
		case token == "^" || token == "$":
			hasAnchor = true
		case strings.HasPrefix(token, "(?"):
			token = strings.ReplaceAll(token, "m", "s")
		case strings.HasPrefix(token, "{,"):
			token = "{0" + token[1:]
		}
		out.WriteString(token)
	}
	flags := ""
	if hasAnchor {
		flags = "(?m)" // In Ruby, ^ and $ fit at every line.
	}
	translated, err := regexp.Compile(flags + out.String())
	if err != nil {
		return nil, errNotRE2
	}
	return translated, nil
}

// regexpTest asks whether an expression is found in a field, of which a missing one is empty text.
type regexpTest struct {
	subject, pattern string
}

func newRegexpTest(of field, source string) (regexpTest, error) {
	translated, err := toRE2(source)
	if err != nil {
		return regexpTest{}, err
	}
	test := regexpTest{subject: of.expression(), pattern: quoteRegexp(translated.String())}
	switch {
	case !translated.MatchString(""):
	case strings.HasPrefix(translated.String(), "(?m)"):
		// RE2 sees an empty line after a last newline, and Ruby does not. With ^$ that would be every container line.
		test.subject = `trimSuffix(string(` + test.subject + ` ?? ""), "\n")`
	default:
		test.subject = "(" + test.subject + ` ?? "")`
	}
	return test, nil
}

func (t regexpTest) found() string { return t.subject + " matches " + t.pattern }

func (t regexpTest) notFound() string { return t.subject + " not matches " + t.pattern }
