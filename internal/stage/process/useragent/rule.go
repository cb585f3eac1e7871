package useragent

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"sluice/internal/match/regex"
)

// deviceReplacement is the one template whose result ua-parser trims.
const deviceReplacement = "device_replacement"

type rule struct {
	regex *regex.Regex
	needs []int32 // the prefilter's sets of literals, without which the rule cannot match
	// templates give a Product's parts, in order. In them $1 to $9 stand for groups.
	templates []string
	trim      bool
}

// newRule compiles an entry of regexes.yaml. replacements are the keys of its templates.
func newRule(entry map[string]string, replacements []string, filter *prefilter) (rule, error) {
	expression := entry["regex"]
	if expression == "" {
		return rule{}, errors.New("regex is missing")
	}
	if flags := entry["regex_flag"]; flags != "" {
		expression = "(?" + flags + ")" + expression
	}
	compiled, literals, err := regex.CompileWithLiterals(expression, regex.Java)
	if err != nil {
		return rule{}, err
	}
	r := rule{regex: compiled, needs: filter.add(literals), trim: replacements[0] == deviceReplacement}
	for i, key := range replacements {
		r.templates = append(r.templates, cmp.Or(entry[key], fmt.Sprintf("$%d", i+1)))
	}
	return r, nil
}

func (r *rule) product(header []byte, match regex.Match) (product Product) {
	parts := [...]*string{&product.Family, &product.Major, &product.Minor, &product.Patch, &product.PatchMinor}
	for i, template := range r.templates {
		*parts[i] = expand(template, header, match)
	}
	if r.trim {
		product.Family = strings.TrimSpace(product.Family)
	}
	return product
}

func expand(template string, header []byte, match regex.Match) string {
	text := make([]byte, 0, 64)
	for i := 0; i < len(template); i++ {
		if template[i] != '$' || i+1 == len(template) || template[i+1] < '1' || template[i+1] > '9' {
			text = append(text, template[i])
			continue
		}
		i++
		group, _ := match.Group(header, int(template[i]-'0'))
		text = append(text, group...)
	}
	return string(text)
}
