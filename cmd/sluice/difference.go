package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"sluice/internal/record"
)

// difference is one place where two values are not the same. A value that is absent there is nil.
type difference struct {
	path          string
	before, after record.Value
}

// differences compares two values, going into maps. Key order and the width of encodings do not count.
func differences(path string, before, after record.Value) (found []difference) {
	if bytes.Equal(before, after) {
		return nil
	}
	if before.Kind() != record.Map || after.Kind() != record.Map {
		if !same(before, after) {
			found = append(found, difference{path, before, after})
		}
		return found
	}
	below := func(key []byte) string { return strings.TrimPrefix(path+"."+string(key), ".") }
	beforeFields := before.AppendFields(make([]record.Field, 0, before.Len()))
	afterFields := after.AppendFields(make([]record.Field, 0, after.Len()))
	// Most steps leave the first fields as they are.
	for len(beforeFields) > 0 && len(afterFields) > 0 && sameBytes(&beforeFields[0], &afterFields[0]) {
		beforeFields, afterFields = beforeFields[1:], afterFields[1:]
	}
	added := make(map[string]record.Value, len(afterFields))
	for _, field := range afterFields {
		added[string(field.Key)] = field.Value
	}
	for _, field := range beforeFields {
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

func sameBytes(a, b *record.Field) bool {
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value)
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
	text := value.AppendJSON(make([]byte, 0, len(value)+len(value)/4+8))
	end := 0
	for range longestShown {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	if end < len(text) {
		text = fmt.Appendf(text[:end], "... (%d more characters)", utf8.RuneCount(text[end:]))
	}
	return printable(string(text))
}
