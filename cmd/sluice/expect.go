package main

import (
	"fmt"
	"slices"
	"time"

	"sluice/internal/config"
	"sluice/internal/record"
)

// expectation describes one record, or several in a row, that an output should get.
type expectation struct {
	Tag      *string     `key:"tag"`
	Time     *time.Time  `key:"time"`
	Record   config.Node `key:"record"`
	Contains config.Node `key:"contains"`
	Count    int         `key:"count,positive" default:"1" max:"1000000"`
}

// outcome is a record that an output would get.
type outcome struct {
	tag  string
	time time.Time
	body record.Value
}

func isNone(n config.Node) bool {
	return n.Kind() == config.Missing || n.Kind() == config.Scalar && config.Fold(n.Text()) == "none"
}

// readExpectations returns, for each output named, one expectation a record.
func readExpectations(at config.Node, outputs []string) map[string][]expectation {
	if at.Kind() != config.Map && !isNone(at) {
		at.Errorf("expected the word none, or a map from outputs to their records")
	}
	expected := map[string][]expectation{}
	for _, entry := range at.Entries() {
		if !slices.Contains(outputs, entry.Key) {
			entry.Value.Errorf("no output is called %q%s", entry.Key, config.Hint(entry.Key, outputs))
		}
		items := entry.Value.Items()
		if entry.Value.Kind() != config.List && !isNone(entry.Value) {
			items = []config.Node{entry.Value}
		}
		for _, item := range items {
			var e expectation
			item.Decode(&e)
			expected[entry.Key] = append(expected[entry.Key], slices.Repeat([]expectation{e}, e.Count)...)
		}
	}
	return expected
}

func compare(output string, expected []expectation, got []outcome) (complaints []string) {
	if len(got) != len(expected) {
		complaints = append(complaints, fmt.Sprintf("%s: expected %s, got %d", output, counted(len(expected), "record"), len(got)))
	}
	for i, actual := range got {
		prefix := fmt.Sprintf("%s, record %d: ", output, i+1)
		if i >= len(expected) {
			complaints = append(complaints, fmt.Sprintf("%snot expected: tag %s, %s", prefix, actual.tag, shown(actual.body)))
			continue
		}
		for _, complaint := range expected[i].compare(actual) {
			complaints = append(complaints, prefix+complaint)
		}
	}
	return complaints
}

func (e expectation) compare(actual outcome) (complaints []string) {
	if e.Tag != nil && *e.Tag != actual.tag {
		complaints = append(complaints, fmt.Sprintf("the tag: expected %q, got %q", *e.Tag, actual.tag))
	}
	if e.Time != nil && !e.Time.Equal(actual.time) {
		complaints = append(complaints, fmt.Sprintf("the time: expected %s, got %s", e.Time.Format(time.RFC3339Nano), actual.time.Format(time.RFC3339Nano)))
	}
	var found []difference
	if e.Record.Kind() != config.Missing {
		found = differences(e.Record.AppendMsgpack(nil), actual.body)
	}
	if e.Contains.Kind() != config.Missing {
		// Other keys may be there, and null asks for a key to be absent.
		found = append(found, slices.DeleteFunc(differences(e.Contains.AppendMsgpack(nil), actual.body), func(d difference) bool {
			return d.before == nil || d.before.Kind() == record.Nil && d.after == nil
		})...)
	}
	for _, d := range found {
		complaints = append(complaints, fmt.Sprintf("%s: expected %s, got %s", d.path, shown(d.before), shown(d.after)))
	}
	return complaints
}
