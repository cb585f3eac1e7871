package main

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"sluice/internal/record"
)

// difference is one place where two values are not the same. A value that is absent there is nil.
type difference struct {
	path          string
	before, after record.Value
}

// differences compares two values, going into maps. Key order and the width of encodings do not count.
func differences(path string, before, after record.Value) (found []difference) {
	if before.Kind() != record.Map || after.Kind() != record.Map {
		if !same(before, after) {
			found = append(found, difference{path, before, after})
		}
		return found
	}
	below := func(key []byte) string { return strings.TrimPrefix(path+"."+string(key), ".") }
	added := map[string]record.Value{}
	afterFields := after.AppendFields(nil)
	for _, field := range afterFields {
		added[string(field.Key)] = field.Value
	}
	for _, field := range before.AppendFields(nil) {
		found = append(found, differences(below(field.Key), field.Value, added[string(field.Key)])...)
		delete(added, string(field.Key))
	}
	for _, field := range afterFields {
		if added[string(field.Key)] != nil {
			found = append(found, difference{below(field.Key), nil, field.Value})
		}
	}
	return found
}

func same(a, b record.Value) bool {
	switch {
	case a == nil || b == nil:
		return a == nil && b == nil
	case a.Kind() == record.Array && b.Kind() == record.Array:
		return slices.EqualFunc(slices.Collect(a.Items()), slices.Collect(b.Items()), func(x, y record.Value) bool { return differences("", x, y) == nil })
	}
	return bytes.Equal(a.AppendJSON(nil), b.AppendJSON(nil))
}

const longestShown = 160

// shown writes a value as JSON, cut to fit a line or two.
func shown(value record.Value) string {
	if value == nil {
		return "nothing"
	}
	text := []rune(string(value.AppendJSON(nil)))
	if len(text) > longestShown {
		return printable(fmt.Sprintf("%s... (%d more characters)", string(text[:longestShown]), len(text)-longestShown))
	}
	return printable(string(text))
}

// printable keeps text from a record from steering the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsPrint(c) }) {
		return strconv.Quote(text)
	}
	return text
}
