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
func differences(before, after record.Value) []difference {
	return new(comparer).differences(before, after)
}

// comparer finds differences, reusing its memory. The zero comparer is ready.
type comparer struct {
	found  []difference
	fields []record.Field // of the maps that are being compared, outermost first
}

// differences returns what is valid until the next call.
func (c *comparer) differences(before, after record.Value) []difference {
	c.found = c.found[:0]
	c.compare("", before, after)
	return c.found
}

func (c *comparer) compare(path string, before, after record.Value) {
	switch {
	case bytes.Equal(before, after):
	case before.Kind() == record.Map && after.Kind() == record.Map:
		c.compareMaps(path, before, after)
	case !same(before, after):
		c.found = append(c.found, difference{path, before, after})
	}
}

func (c *comparer) compareMaps(path string, before, after record.Value) {
	outer := len(c.fields)
	c.fields = before.AppendFields(c.fields)
	middle := len(c.fields)
	c.fields = after.AppendFields(c.fields)
	beforeFields, afterFields := c.fields[outer:middle], c.fields[middle:]
	defer func() { c.fields = c.fields[:outer] }()

	below := func(key []byte) string { return strings.TrimPrefix(path+"."+string(key), ".") }
	// Steps keep the order of fields, so most pair up from the two ends.
	for len(beforeFields) > 0 && len(afterFields) > 0 && bytes.Equal(beforeFields[0].Key, afterFields[0].Key) {
		if !bytes.Equal(beforeFields[0].Value, afterFields[0].Value) {
			c.compare(below(beforeFields[0].Key), beforeFields[0].Value, afterFields[0].Value)
		}
		beforeFields, afterFields = beforeFields[1:], afterFields[1:]
	}
	for len(beforeFields) > 0 && len(afterFields) > 0 && sameBytes(&beforeFields[len(beforeFields)-1], &afterFields[len(afterFields)-1]) {
		beforeFields, afterFields = beforeFields[:len(beforeFields)-1], afterFields[:len(afterFields)-1]
	}
	places := map[string]int{}
	for i := 0; i < len(afterFields) && len(beforeFields) > 0; i++ {
		places[string(afterFields[i].Key)] = i
	}
	for _, field := range beforeFields {
		var now record.Value
		if i, kept := places[string(field.Key)]; kept {
			now = afterFields[i].Value
			afterFields[i].Value = nil
		}
		c.compare(below(field.Key), field.Value, now)
	}
	for _, field := range afterFields {
		if field.Value != nil {
			c.found = append(c.found, difference{below(field.Key), nil, field.Value})
		}
	}
}

func sameBytes(a, b *record.Field) bool {
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value)
}

func same(a, b record.Value) bool {
	switch {
	case a == nil || b == nil:
		return a == nil && b == nil
	case (a.Kind() == record.Map) != (b.Kind() == record.Map):
		return false
	case a.Kind() == record.Array && b.Kind() == record.Array:
		return slices.EqualFunc(slices.Collect(a.Items()), slices.Collect(b.Items()), func(x, y record.Value) bool { return differences(x, y) == nil })
	}
	return bytes.Equal(a.AppendJSON(nil), b.AppendJSON(nil))
}

const longestShown = 160

// shown writes a value as JSON, cut to fit a line or two.
func shown(value record.Value) string { return string(appendShown(nil, new(record.JSONWriter), value)) }

func appendShown(dst []byte, json *record.JSONWriter, value record.Value) []byte {
	if value == nil {
		return append(dst, "nothing"...)
	}
	start := len(dst)
	dst = json.AppendValue(dst, value)
	if len(dst)-start > longestShown {
		dst = cutShort(dst, start)
	}
	return quoteUnprintable(dst, start)
}

// cutShort keeps longestShown characters of the valid UTF-8 from start on, and says how many more there were.
func cutShort(text []byte, start int) []byte {
	end, characters := len(text), 0
	for i, c := range text[start:] {
		if !utf8.RuneStart(c) {
			continue
		}
		if characters == longestShown {
			end = start + i
		}
		characters++
	}
	if characters <= longestShown {
		return text
	}
	return fmt.Appendf(text[:end], "... (%d more characters)", characters-longestShown)
}
