package convert

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// field is the keys on the way to a value.
type field []string

var (
	simpleKey = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	keywords  = []string{"nil", "null", "true", "false", "and", "or", "not", "in", "matches", "contains", "startsWith", "endsWith", "let", "if", "else"}
)

func isSimple(key string) bool { return simpleKey.MatchString(key) && !slices.Contains(keywords, key) }

// path spells the field for a setting.
func (f field) path() string {
	if !slices.ContainsFunc(f, func(key string) bool { return !simpleKey.MatchString(key) }) {
		return strings.Join(f, ".")
	}
	path := "$"
	for _, key := range f {
		if strings.Contains(key, "'") {
			path += `["` + key + `"]`
		} else {
			path += "['" + key + "']"
		}
	}
	return path
}

// expression spells the field for a condition.
func (f field) expression() string {
	expression := "$"
	for _, key := range f {
		if isSimple(key) {
			expression += "." + key
		} else {
			expression += "[" + quote(key) + "]"
		}
	}
	return strings.TrimPrefix(expression, "$.")
}

func paths(fields []field) (spelled []string) {
	for _, f := range fields {
		spelled = append(spelled, f.path())
	}
	return spelled
}

// quote writes text as a literal of an expression. Variables stay as they are.
func quote(text string) string {
	pieces := strings.Split(text, "\x00")
	for i, piece := range pieces {
		quoted := strconv.Quote(piece)
		pieces[i] = quoted[1 : len(quoted)-1]
	}
	return `"` + strings.Join(pieces, "\x00") + `"`
}

// quoteRegexp spares backslashes their doubling.
func quoteRegexp(source string) string {
	if strings.ContainsAny(source, `\"`) && !strings.ContainsAny(source, "`\n\r") {
		return "`" + source + "`"
	}
	return quote(source)
}

// anyOf joins conditions with ||.
func anyOf(conditions ...string) string { return strings.Join(conditions, " || ") }

// allOf joins the conditions that are not empty with &&.
func allOf(conditions ...string) string {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(condition string) bool { return condition == "" })
	for i, condition := range conditions {
		if len(conditions) > 1 && strings.Contains(condition, " || ") {
			conditions[i] = "(" + condition + ")"
		}
	}
	return strings.Join(conditions, " && ")
}
