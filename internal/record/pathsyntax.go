package record

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxPathKeys bounds the work on a dotted path, which keeps every run of its names.
const maxPathKeys = MaxDepth

var (
	tagSpelling = regexp.MustCompile(`^(?:\$TAG(?:\[(-?\d{1,4})\])?|\$\{(?i:tag)(?:\[(-?\d{1,4})\])?\}|\$\{tag_parts\[(-?\d{1,4})\]\})$`)
	// tagLookalike matches what is surely about the tag, though it is no spelling of it.
	tagLookalike = regexp.MustCompile(`^(?:\$TAG[\[.]|\$\{(?i:tag)[\[.]|\$\{?tag_(?:parts|prefix|suffix)\[|\$(?i:tag)(?:$|\[-?\d))`)
	// logstashSpelling leaves out a glob that starts with a class, such as [ab]*.
	logstashSpelling = regexp.MustCompile(`^(?:\[[^\[\]'"]+\])+$`)
	reference        = regexp.MustCompile(`^\$[A-Za-z_@][\w@.-]*$|(?:^|[\s./:_-])\$[a-z_@]|\$[\w@.]*\[['"]|\$\.[A-Za-z_@]|\$TAG\b|[$%#]\{.+\}|\{\{.+\}\}|^(?:\[[\w@./-]+\]){2,}$`)
	listIndex        = regexp.MustCompile(`^\[-?\d+\]`)
	// expressionLookalike matches a regular expression or a negation, which some tools take in place of a name.
	expressionLookalike = regexp.MustCompile(`^[!^]|\w\$$|^/[^/]+/i?$|^\.\*.+\.\*$|\.\+|\\[dws]|\(.*\|.*\)`)
	quotedInBrackets    = regexp.MustCompile(`\[['"]`)
)

var (
	errListIndex = errors.New("a path cannot go into a list; if the number is a key, quote it, as in $a['0']")
	errEmptyKey  = errors.New("a key is empty")
)

// ParsePath reads a path in any of the spellings that users bring from other tools:
//
//	a.b.c  .a.b.c  a."b c".d       dotted; a dot may also be part of a key
//	$a['b']['c']  $['a b']         Fluent Bit's, with exactly these keys
//	$.a.b  $a.b  a.b['c']          Fluentd's, and mixtures
//	[a][b][c]                      Logstash's, with exactly these keys
//	${a.b}  ${$.a.b}  %{[a][b]}    any of them as a placeholder
//	$TAG  $TAG[1]  ${tag[-1]}      the tag, or one of its dot-separated parts
//
// What could be read in two ways is refused. A setting that writes or removes what the path names
// uses ParseWritablePath.
func ParsePath(text string) (Path, error) {
	path, err := parsePath(text)
	if errors.Is(err, errEmptyKey) {
		return Path{}, fmt.Errorf("field path %q has an empty key; write it like kubernetes.labels.app", text)
	}
	if err != nil {
		return Path{}, fmt.Errorf("field path %q: %w", text, err)
	}
	return path, nil
}

// ParseWritablePath is ParsePath, but it refuses the tag.
func ParseWritablePath(text string) (Path, error) {
	path, err := ParsePath(text)
	if err != nil {
		return Path{}, err
	}
	return path, path.CheckWritable()
}

// HasPathSyntax reports whether text is meant as a path although it has characters that are special in a
// glob. A setting that takes both asks this first, and gives such text to ParsePath.
func HasPathSyntax(text string) bool {
	return strings.HasPrefix(text, "$") || strings.HasPrefix(text, "%{") || strings.HasPrefix(text, "{{") ||
		logstashSpelling.MatchString(text) || quotedInBrackets.MatchString(text)
}

// LooksLikeReference reports whether a value that is meant as plain text is spelled like a path or a
// placeholder, so that its writer will have expected a field's value. Prices such as $5 are not.
func LooksLikeReference(text string) bool { return reference.MatchString(text) }

// CheckNotAnExpression refuses a path or glob that is spelled like a regular expression or a negation.
func CheckNotAnExpression(text string) error {
	if !expressionLookalike.MatchString(text) || strings.ContainsAny(text, `'"`) {
		return nil
	}
	return errors.New("a regular expression or a ! cannot name fields; lists of fields take globs such as *password* and {a,b}, and $['^a'] is a key with such a mark in it")
}

func parsePath(text string) (Path, error) {
	if match := tagSpelling.FindStringSubmatch(text); match != nil {
		return tagPath(match[1] + match[2] + match[3]), nil
	}
	if tagLookalike.MatchString(text) {
		return Path{}, errors.New("write $TAG for the tag, $TAG[1] or $TAG[-1] for a part of it, or $['tag'] for a field called tag")
	}
	if err := CheckNotAnExpression(text); err != nil {
		return Path{}, err
	}
	if isPlaceholder(text) {
		text = strings.TrimSpace(text[2 : len(text)-1])
	}
	var steps []step
	var err error
	switch {
	case strings.HasPrefix(text, "{{"), strings.Contains(text, "${"), strings.Contains(text, "%{"), strings.Contains(text, "#{"):
		return Path{}, errors.New("a path is no template; write it like kubernetes.labels.app")
	case strings.HasPrefix(text, "record["), strings.HasPrefix(text, "record.dig("):
		return Path{}, errors.New("leave out the word record, as in $kubernetes['labels']['app']; $record['a'] is inside a field called record")
	case logstashSpelling.MatchString(text):
		steps, err = logstashSteps(text)
	default:
		steps, err = accessorSteps(text)
	}
	return fieldPath(steps), err
}

func isPlaceholder(text string) bool {
	return (strings.HasPrefix(text, "${") || strings.HasPrefix(text, "%{")) && strings.Index(text, "}") == len(text)-1
}

func tagPath(part string) Path {
	number, err := strconv.Atoi(part)
	if err != nil {
		return Path{steps: exactSteps("$TAG"), kind: toTag}
	}
	return Path{steps: exactSteps(fmt.Sprintf("$TAG[%d]", number)), kind: toTagPart, tagPart: int16(number)}
}

func logstashSteps(text string) ([]step, error) {
	keys := strings.Split(text[1:len(text)-1], "][")
	for _, key := range keys {
		if listIndex.MatchString("[" + key + "]") {
			return nil, errListIndex
		}
		if err := checkBareKey(key); err != nil {
			return nil, err
		}
	}
	return exactSteps(keys...), nil
}

// accessorSteps reads names with dots between them and quoted keys, after an optional $ or dot.
func accessorSteps(text string) ([]step, error) {
	rest := strings.TrimPrefix(text, "$")
	if !strings.HasPrefix(rest, ".") && !strings.HasPrefix(rest, "[") {
		rest = "." + rest
	}
	var steps []step
	var names []string // the unquoted names since the last quoted key
	for rest != "" {
		key, quoted, after, err := cutKey(rest)
		if err != nil {
			return nil, err
		}
		if len(steps)+len(names) == maxPathKeys {
			return nil, fmt.Errorf("it has more than %d keys", maxPathKeys)
		}
		rest = after
		if !quoted {
			names = append(names, key)
			continue
		}
		steps = append(steps, dottedSteps(names)...)
		steps = append(steps, exactSteps(key)...)
		names = nil
	}
	return append(steps, dottedSteps(names)...), nil
}

// cutKey reads the .name, ."key" or ['key'] that text starts with.
func cutKey(text string) (key string, quoted bool, rest string, err error) {
	if strings.HasPrefix(text, ".[") {
		text = text[1:]
	}
	switch {
	case text[0] == '[':
		key, rest, err = cutBracketedKey(text)
		return key, true, rest, err
	case text[0] != '.':
		return "", false, "", fmt.Errorf("unexpected %q; write it like $kubernetes['labels']['app']", text)
	case strings.HasPrefix(text, `."`), strings.HasPrefix(text, ".'"):
		key, rest, closed := strings.Cut(text[2:], text[1:2])
		if !closed {
			return "", false, "", errors.New("a quote is not closed")
		}
		return key, true, rest, nil
	}
	key = text[1:]
	if end := strings.IndexAny(key, ".["); end >= 0 {
		key, rest = key[:end], key[end:]
	}
	return key, false, rest, checkBareKey(key)
}

// cutBracketedKey reads the ['key'] or ["key"] that text starts with.
func cutBracketedKey(text string) (key, rest string, err error) {
	if listIndex.MatchString(text) {
		return "", "", errListIndex
	}
	if !strings.HasPrefix(text, "['") && !strings.HasPrefix(text, `["`) {
		return "", "", errors.New("a key in brackets needs quotes, as in $a['b']; $['a[b]'] is one key with brackets in it")
	}
	key, rest, closed := strings.Cut(text[2:], text[1:2]+"]")
	if !closed {
		return "", "", errors.New("a bracket is not closed; write it like $kubernetes['labels']['app']")
	}
	return key, rest, nil
}

// checkBareKey refuses a key without quotes that other tools would not take literally.
func checkBareKey(key string) error {
	switch {
	case key == "":
		return errEmptyKey
	case strings.Contains(key, "*"):
		return fmt.Errorf("this setting takes one name; a glob goes in fields or remove of a processor, and $['%s'] is a key with a star in it", key)
	case strings.HasSuffix(key, `\`):
		return errors.New("a backslash escapes nothing; quote a key with dots, as in $labels['app.kubernetes.io/name']")
	}
	return nil
}

// ParseKey reads a setting that names one top-level key. Plain text is that key, dots and all. The other
// spellings of a path are read too, and refused if they lead further in or name the tag.
func ParseKey(text string) (string, error) {
	if !HasPathSyntax(text) {
		return text, nil
	}
	path, err := ParseWritablePath(text)
	if err != nil {
		return "", err
	}
	keys := path.Keys()
	if len(keys) > 1 {
		return "", fmt.Errorf("field path %q is nested, and this setting takes a top-level key, such as %s", text, keys[len(keys)-1])
	}
	return keys[0], nil
}
