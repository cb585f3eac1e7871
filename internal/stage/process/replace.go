package process

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"sluice/internal/match/regex"
)

type replaceSettings struct {
	Common
	Source
	Target
	Pattern string `key:"pattern,required" doc:"The regular expression to search for."`
	With    string `key:"with" doc:"What takes each match's place. $1 and $name stand for groups, and $$ for a dollar sign. Write \"\" to delete the matches."`
}

func (s *replaceSettings) build(*Shared) func() worker {
	if !s.At.Has("with") {
		s.At.Key("with").Errorf(`is required; write with: "" to delete the matches`)
	}
	var parts []replacementPart
	pattern, err := compilePattern(s.Pattern)
	if err == nil {
		parts, err = parseReplacement(s.With, pattern.Names())
		if err != nil {
			s.At.Key("with").Errorf("%v", err)
		}
	} else if s.At.Has("pattern") {
		s.At.Key("pattern").Errorf("%v", err)
	}
	return fieldWorkers(&s.Common, &s.Source, &s.Target, oneValue, func() fieldWorker { return &replacer{pattern: pattern, parts: parts} })
}

// replacementPart is plain text, and then the first of some groups that took part in the match.
type replacementPart struct {
	text   string
	groups []int
}

// groupReference has the spellings of Go and Java, of JavaScript, of Ruby and sed, and of Python. Its first group is an escaped sign.
var groupReference = regexp.MustCompile(`\$(\$)|\\([\\$])|\$(&|\d+|[A-Za-z_]\w*)|\$\{(\w+)\}|\\(\d)|\\[kg]<(\w+)>`)

func parseReplacement(with string, names []string) ([]replacementPart, error) {
	var parts []replacementPart
	done := 0
	for _, at := range groupReference.FindAllStringIndex(with, -1) {
		match := groupReference.FindStringSubmatch(with[at[0]:at[1]])
		part := replacementPart{text: with[done:at[0]] + match[1] + match[2]}
		wanted := strings.Replace(strings.Join(match[3:], ""), "&", "0", 1)
		for number, name := range names {
			if wanted != "" && (name == wanted || strconv.Itoa(number) == wanted) {
				part.groups = append(part.groups, number)
			}
		}
		if wanted != "" && part.groups == nil {
			return nil, fmt.Errorf(`the pattern has no group %s; write \k<name> before a letter, \1 before a digit, and $$ for a dollar sign`, wanted)
		}
		parts, done = append(parts, part), at[1]
	}
	return append(parts, replacementPart{text: with[done:]}), nil
}

// A text may grow to maxGrowth times its length, and growthAllowance bytes more.
const maxGrowth, growthAllowance = 16, 64 << 10

var errGrowsTooMuch = fmt.Errorf("the result would be more than %d times as large", maxGrowth)

type replacer struct {
	pattern  *regex.Regex
	parts    []replacementPart
	matcher  regex.Matcher
	replaced []byte
}

func (r *replacer) begin(*pass) { r.matcher.Refill() }

func (r *replacer) apply(f *field) error {
	text, err := f.text()
	if err != nil {
		return err
	}
	r.replaced = r.replaced[:0]
	found, done, limit := false, 0, maxGrowth*len(text)+growthAllowance
	err = r.matcher.FindAll(r.pattern, text, func(match regex.Match) {
		if len(r.replaced) <= limit {
			r.replaced = append(r.replaced, text[done:match[0]]...)
			r.appendReplacement(match, text)
			found, done = true, match[1]
		}
	})
	switch {
	case err != nil:
		return err
	case len(r.replaced) > limit:
		return errGrowsTooMuch
	case found:
		r.replaced = append(r.replaced, text[done:]...)
		f.set(f.batch.NewText(r.replaced))
	default:
		f.set(f.value)
	}
	return nil
}

func (r *replacer) appendReplacement(match regex.Match, text []byte) {
	for _, part := range r.parts {
		r.replaced = append(r.replaced, part.text...)
		for _, number := range part.groups {
			if group, tookPart := match.Group(text, number); tookPart {
				r.replaced = append(r.replaced, group...)
				break
			}
		}
	}
}
