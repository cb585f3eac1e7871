// Package route decides which routes a record takes, from its Kubernetes metadata, tag and fields.
package route

import (
	"slices"
	"strings"

	"sluice/internal/config"
	"sluice/internal/match/condition"
	"sluice/internal/match/regex"
	"sluice/internal/record"
)

// Statement is one entry of a route's match list. It fits a record when all its selectors hold.
type Statement struct {
	At config.Node

	Labels          config.Pairs        `key:"labels" doc:"Pod labels that must all be present with these values, in which * stands for any text."`
	NamespaceLabels config.Pairs        `key:"namespace_labels" doc:"Labels of the pod's namespace that must all be present with these values."`
	Namespaces      []string            `key:"namespaces" doc:"Namespaces, of which the record's must be one. * stands for any text."`
	NamespacesRegex []string            `key:"namespaces_regex,whole" doc:"Regular expressions in Ruby's syntax, of which one must be found in the namespace. They are not anchored."`
	Hosts           []string            `key:"hosts" doc:"Node names, of which the pod's must be one. * stands for any text."`
	ContainerNames  []string            `key:"container_names" doc:"Container names, of which the record's must be one. * stands for any text."`
	Tags            []string            `key:"tags" doc:"Patterns, of which one must match the whole tag. As in Fluent Bit's Match, * stands for any text."`
	If              condition.Condition `key:"if" doc:"A condition on the record's fields that must hold."`
	Negate          bool                `key:"negate" doc:"Keep a record that fits out of the route, instead of taking it."`
}

// Paths returns the fields that the statement reads. A zero Path among them stands for the whole body.
func (s *Statement) Paths() []record.Path {
	paths := slices.Clone(s.If.Paths())
	if len(s.Namespaces) > 0 || len(s.NamespacesRegex) > 0 {
		paths = append(paths, namespacePath)
	}
	if len(s.Hosts) > 0 {
		paths = append(paths, hostPath)
	}
	if len(s.ContainerNames) > 0 {
		paths = append(paths, containerPath)
	}
	for _, pair := range s.Labels {
		paths = append(paths, labelsPath.Join(record.KeyPath(pair.Key)))
	}
	for _, pair := range s.NamespaceLabels {
		paths = append(paths, namespaceLabelsPath.Join(record.KeyPath(pair.Key)))
	}
	return paths
}

// TakesEverything reports whether a route with these statements takes every record.
func TakesEverything(statements []Statement) bool {
	for i := range statements {
		if statements[i].Negate {
			return false
		}
		if statements[i].fitsEverything() {
			return true
		}
	}
	return len(statements) == 0
}

func (s *Statement) fitsEverything() bool {
	selectors := len(s.Labels) + len(s.NamespaceLabels) + len(s.Namespaces) + len(s.Hosts) + len(s.ContainerNames) +
		len(splitExpressions(strings.Join(s.NamespacesRegex, ",")))
	return selectors == 0 && s.takesAnyTag() && s.If.IsZero()
}

func (s *Statement) takesAnyTag() bool {
	return len(s.Tags) == 0 || slices.ContainsFunc(s.Tags, func(glob string) bool { return glob != "" && strings.Trim(glob, "*") == "" })
}

// rule is a statement made ready for matching.
type rule struct {
	Statement
	route  int
	number int // from 1; 0 for the empty rule that ends a route without a positive statement

	namespaces, hosts, containers, tags nameSet
	expressions                         []*regex.Regex
}

// compileRoute returns a route's rules, in order. Where none of them fits, a record is out.
func compileRoute(route int, statements []Statement) []*rule {
	var rules []*rule
	for i, s := range statements {
		r := &rule{
			Statement: s, route: route, number: i + 1,
			namespaces: newNameSet(s.Namespaces), hosts: newNameSet(s.Hosts), containers: newNameSet(s.ContainerNames),
			tags: newTagSet(s.Tags),
		}
		r.validate()
		r.compileExpressions()
		rules = append(rules, r)
	}
	warnOfUselessStatements(rules)
	if !slices.ContainsFunc(statements, func(s Statement) bool { return !s.Negate }) {
		rules = append(rules, &rule{route: route})
	}
	return rules
}

func (r *rule) compileExpressions() {
	var texts []string
	for i, item := range r.NamespacesRegex {
		at := r.At.Key("namespaces_regex").Index(i)
		parts := splitExpressions(item)
		if len(parts) == 0 && at.Kind() == config.Scalar && r.At.Key("namespaces_regex").Kind() == config.List {
			at.Errorf("is empty; write . for any namespace")
		}
		for _, text := range parts {
			expression, err := regex.Compile(text, regex.Ruby)
			if err != nil {
				at.Errorf("%q is not a regular expression: %v", text, err)
				continue
			}
			validateExpression(at, text)
			r.expressions = append(r.expressions, expression)
		}
		texts = append(texts, parts...)
	}
	r.NamespacesRegex = texts
}

// splitExpressions splits a list written as text. Commas in brackets, as in a{1,3}, do not separate.
func splitExpressions(text string) []string {
	var parts []string
	start, depth := 0, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth = max(depth-1, 0)
		case ',':
			if depth == 0 {
				parts = append(parts, strings.TrimSpace(text[start:i]))
				start = i + 1
			}
		}
	}
	parts = append(parts, strings.TrimSpace(text[start:]))
	return slices.DeleteFunc(parts, func(part string) bool { return part == "" })
}
