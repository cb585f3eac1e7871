package convert

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"sluice/internal/fluentd"
	"sluice/internal/record"
)

// assignment is one line of a <record>.
type assignment struct {
	*fluentd.Param
	computed
	json *yaml.Node // in place of computed, for a list or map
}

// recordTransformer computes all values from the record as it came, then keeps, and then removes.
func recordTransformer(b *block, tag string) []step {
	p := placeholders{tag: tag, isRuby: b.flag("enable_ruby", false), keepsTypes: b.flag("auto_typecast", true)}
	assignments := readersFirst(b, readAssignments(b, &p, true))
	steps := assignmentSteps(assignments)
	if kept := b.list("keep_keys"); b.flag("renew_record", false) {
		steps = addKeep(b, steps, kept, assignments)
	}
	if key := b.text("renew_time_key"); key != "" {
		settings := mapping("field", field{key}.path(), "pattern", "UNIX", "destination", "@timestamp")
		steps = append(steps, step{kind: "date_parser", settings: settings})
	}
	return addRemove(steps, b.fields("remove_keys"))
}

// recordModifier computes each value from the record as the line before left it, then removes or keeps, and then replaces.
func recordModifier(b *block, tag string) []step {
	p := placeholders{tag: tag, isRuby: true, keepsTypes: true}
	assignments := readAssignments(b, &p, false)
	steps := addRemove(assignmentSteps(assignments), b.fields("remove_keys"))
	if kept := b.list("whitelist_keys"); kept != nil {
		steps = addKeep(b, steps, kept, assignments)
	}
	for _, section := range b.sections("replace") {
		steps = append(steps, replaceStep(section)...)
	}
	if strings.EqualFold(b.text("char_encoding"), "utf-8") {
		b.c.notef(b.Param("char_encoding").Origin, "char_encoding: sluice takes all text for UTF-8")
	} else {
		delete(b.asked, "char_encoding")
	}
	return steps
}

func readAssignments(filter *block, p *placeholders, readsJSON bool) (assignments []assignment) {
	places := map[string]int{}
	for _, b := range filter.sections("record") {
		for _, written := range b.Params {
			param := b.get(written.Key)
			if param == nil {
				continue
			}
			a := assignment{Param: param}
			ok := !strings.Contains(param.Key, "${") && !fluentd.HasVariable(param.Key) && strings.ToValidUTF8(param.Key, "") == param.Key
			if readsJSON && strings.IndexAny(param.Text, "[{") == 0 && json.Valid([]byte(param.Text)) {
				a.json = fromJSON(param.Text)
				ok = ok && a.json != nil && !strings.Contains(param.Text, "${")
			} else if ok {
				a.computed, ok = p.value(param.Text)
			}
			if !ok {
				b.errorf(param.Origin, "%s: of placeholders, only fields, the tag and the host's name are converted; see modify's compute", keyName(param.Key))
			} else if place, repeated := places[param.Key]; repeated {
				assignments[place] = a
			} else {
				places[param.Key] = len(assignments)
				assignments = append(assignments, a)
			}
		}
	}
	if p.usesHostname {
		filter.c.notef(filter.Origin, "${hostname} is now the variable HOSTNAME, which the agent and sluice check need")
	}
	return assignments
}

// fromJSON returns a JSON value as YAML, or nil.
func fromJSON(source string) *yaml.Node {
	var document yaml.Node
	if yaml.Unmarshal([]byte(source), &document) != nil || strings.Contains(source, `\u0000`) {
		return nil
	}
	var unquote func(node *yaml.Node)
	unquote = func(node *yaml.Node) {
		node.Style = 0
		for _, child := range node.Content {
			unquote(child)
		}
	}
	unquote(&document)
	return document.Content[0]
}

// readersFirst orders assignments so that none reads a key that another has already written.
func readersFirst(b *block, assignments []assignment) (ordered []assignment) {
	readers := map[string][]int{}
	for i, a := range assignments {
		for _, key := range a.reads {
			readers[key] = append(readers[key], i)
		}
	}
	started := make([]bool, len(assignments))
	done := make([]bool, len(assignments))
	var add func(i int)
	add = func(i int) {
		started[i] = true
		for _, reader := range readers[assignments[i].Key] {
			if !started[reader] {
				add(reader)
			} else if !done[reader] && reader != i {
				b.errorf(assignments[i].Origin, "%s: values that read each other's keys need a spare key between them", keyName(assignments[i].Key))
				done[i] = true
				return
			}
		}
		done[i] = true
		ordered = append(ordered, assignments[i])
	}
	for i := range assignments {
		if !started[i] {
			add(i)
		}
	}
	return ordered
}

// assignmentSteps makes the assignments in their order. A modify step sets before it computes, so a new step
// starts where a key is set that has been read.
func assignmentSteps(assignments []assignment) (steps []step) {
	set, compute := mapping(), mapping()
	read := map[string]bool{}
	var writes []string
	finish := func() {
		settings := mapping()
		putFilled(settings, "set", set)
		putFilled(settings, "compute", compute)
		if writes != nil {
			steps = append(steps, step{kind: "modify", settings: settings, writes: writes})
		}
		set, compute, writes = mapping(), mapping(), nil
		clear(read)
	}
	for _, a := range assignments {
		value := a.json
		if a.isFixed && !record.LooksLikeReference(a.fixed) {
			value = text(a.fixed)
		}
		// compute sets nothing where Fluentd stores nil.
		needsNull := a.mayBeNil && !slices.Contains(a.reads, a.Key)
		if (value != nil || needsNull) && read[a.Key] {
			finish()
		}
		path := field{a.Key}.path()
		if needsNull {
			put(set, path, null())
		}
		if value != nil {
			put(set, path, value)
		} else {
			put(compute, path, text(a.expression))
		}
		writes = append(writes, a.Key)
		for _, key := range a.reads {
			read[key] = true
		}
	}
	finish()
	return steps
}

// addToModify adds to the last step if that is a modify, which keeps and removes after all else.
func addToModify(steps []step, action string, fields []field, writes ...string) []step {
	last := len(steps) - 1
	if last < 0 || steps[last].kind != "modify" {
		return append(steps, modifyStep(action, texts(paths(fields)...), writes...))
	}
	put(steps[last].settings, action, texts(paths(fields)...))
	steps[last].writes = append(steps[last].writes, writes...)
	return steps
}

func addKeep(b *block, steps []step, keys []string, assignments []assignment) []step {
	for _, a := range assignments {
		keys = append(keys, a.Key)
	}
	var fields []field
	seen := map[string]bool{}
	for _, key := range keys {
		if !seen[key] {
			seen[key] = true
			fields = append(fields, field{key})
		}
	}
	if fields == nil || slices.ContainsFunc(keys, fluentd.HasVariable) {
		b.errorf(b.Origin, "the keys to keep are none, or come from a variable")
		return steps
	}
	return addToModify(steps, "keep", fields, anyKey)
}

func addRemove(steps []step, fields []field) []step {
	if fields == nil {
		return steps
	}
	var writes []string
	for _, f := range fields {
		writes = append(writes, f[0])
	}
	return addToModify(steps, "remove", fields, writes...)
}

var (
	replacementPiece = regexp.MustCompile(`\\k<\w+>|\\.|\$`)
	dialectPiece     = regexp.MustCompile(`\\.|\[\^|\(\?[imx-]+[:)]|[$^]`)
)

// replaceStep converts a <replace>, whose expression is Ruby's, where the step takes Java's.
func replaceStep(b *block) []step {
	key, expression, with := b.require("key"), b.require("expression"), b.require("replace")
	if key == nil || expression == nil || with == nil {
		return nil
	}
	source := expression.Text
	if len(source) > 1 && source[0] == '/' && strings.HasSuffix(source, "/") {
		source = source[1 : len(source)-1]
	}
	flags := ""
	source = dialectPiece.ReplaceAllStringFunc(source, func(piece string) string {
		switch {
		case piece == "^" || piece == "$":
			flags = "(?m)"
		case piece == `\h`:
			return `\p{XDigit}`
		case piece[0] == '(':
			return strings.ReplaceAll(piece, "m", "s")
		}
		return piece
	})
	replacement := replacementPiece.ReplaceAllStringFunc(with.Text, func(piece string) string {
		switch piece {
		case "$":
			return "$$"
		case `\&`:
			return `\0`
		case "\\`", `\'`, `\+`:
			b.errorf(with.Origin, "replace: only groups can be referred to")
		}
		return piece
	})
	settings := mapping("field", field{key.Text}.path())
	put(settings, "pattern", text(flags+source))
	put(settings, "with", text(replacement))
	return []step{{kind: "replace", settings: settings, writes: []string{key.Text}}}
}
