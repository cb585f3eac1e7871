package condition

import "regexp"

// foreignSyntaxes are the habits of other tools that expr refuses, each with what to write instead.
var foreignSyntaxes = []struct {
	habit  *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`[$%]\{|\{\{|[=!]~|(?:^|[\s(])[.@]\w`), `write fields like kubernetes.labels.app, $['@type'] or $TAG[1], and a pattern like log matches "^GET"`},
	{regexp.MustCompile(`[^=!<>]=[^=]|===|!==|<>|\s(?:eq|neq?)\s`), `compare with == and !=`},
	{regexp.MustCompile(`\b(?:AND|OR|NOT|IN)\b`), `write and, or, not and in with small letters`},
	{regexp.MustCompile(`(?i)\b(?:exists|has|is_null|defined)\(|\sis\s+(?:not\s+)?(?:null|nil|none)\b`), `to ask whether a field is there, write trace_id != nil`},
	{regexp.MustCompile(`(?i)\si?like\s|\b(?:contains|starts_?with|ends_?with|match(?:es)?)\(`), `write log contains "x", or use startsWith, endsWith or matches in the same way`},
	{regexp.MustCompile(`(?:\bnot\s+|!\s*)[\w.$]+\s*[=<>]`), `not binds tighter than a comparison, so write not (level == "debug")`},
}

// quotedText is left out when habits are looked for, since it may hold anything.
var quotedText = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`)

// adviceOn returns what to add to the error of a source, or nothing.
func adviceOn(source string) string {
	code := quotedText.ReplaceAllLiteralString(source, `""`)
	for _, syntax := range foreignSyntaxes {
		if syntax.habit.MatchString(code) {
			return "; " + syntax.advice
		}
	}
	return ""
}
