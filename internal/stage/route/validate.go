package route

import (
	"regexp"
	"strings"

	"sluice/internal/config"
)

// These admit what Kubernetes does, with * for any text.
var (
	dnsLabel     = regexp.MustCompile(`^[a-z0-9*](?:[a-z0-9*-]{0,61}[a-z0-9*])?$`)
	dnsSubdomain = regexp.MustCompile(`^[a-z0-9*](?:[a-z0-9*.-]{0,251}[a-z0-9*])?$`)
	labelKey     = regexp.MustCompile(`^[\w./-]+$`)
	labelValue   = regexp.MustCompile(`^[\w.*-]*$`)
)

// brokenLabel finds a dot where no host's name can have one, as in the regular expression node-.*.
var brokenLabel = regexp.MustCompile(`[-.]\.|\.-`)

// foreignTagPattern matches Fluentd's {a,b} and lists with spaces, regular expressions, and !a.
var foreignTagPattern = regexp.MustCompile(`[{}|\\\s]|^[!^]|\$$|^/.*/$|\.\+|\[.*\]`)

// validate refuses the values that no record of a Kubernetes node can have. Such a value takes nothing
// or, worse, excludes nothing, and is nearly always another tool's syntax.
func (s *Statement) validate() {
	const labelRule = "at most 63 lower-case letters, digits and -"
	validateNames(s.At.Key("namespaces"), s.Namespaces, dnsLabel, "a namespace", labelRule)
	validateNames(s.At.Key("container_names"), s.ContainerNames, dnsLabel, "a container", labelRule)
	validateNames(s.At.Key("hosts"), s.Hosts, dnsSubdomain, "a node", "lower-case letters, digits, - and dots")
	validateLabels(s.At.Key("labels"), s.Labels)
	validateLabels(s.At.Key("namespace_labels"), s.NamespaceLabels)
	for i, pattern := range s.Tags {
		at := s.At.Key("tags").Index(i)
		switch {
		case pattern == "":
			at.Errorf("is empty; write * for any tag")
		case foreignTagPattern.MatchString(pattern):
			at.Errorf(`only * is special in %q; list each pattern, as in [app.*, web.*], exclude with negate: true, `+
				`or write if: $TAG matches "^app"`, pattern)
		case strings.Contains(pattern, "?"):
			at.Warnf("the ? in %q stands for itself; only * is special", pattern)
		}
	}
}

func validateNames(at config.Node, names []string, valid *regexp.Regexp, what, rule string) {
	for i, name := range names {
		if !valid.MatchString(name) || brokenLabel.MatchString(name) {
			at.Index(i).Errorf("%q can never be the name of %s, which has %s; %s", name, what, rule, adviceOnName(name))
		}
	}
}

func adviceOnName(name string) string {
	switch {
	case name == "":
		return "write * for any name"
	case dnsLabel.MatchString(strings.ToLower(name)):
		return "write " + strings.ToLower(name)
	case strings.HasPrefix(name, "!"), strings.HasPrefix(name, "-"):
		return "to exclude, write a statement with negate: true"
	}
	return "list names as [a, b], write * for any text, and put a regular expression in namespaces_regex or if"
}

func validateLabels(at config.Node, pairs config.Pairs) {
	const advice = "a selector takes pairs such as env=prod, with * for any text in a value; " +
		"to exclude, write a statement with negate: true, and for a choice of values, a statement for each"
	for _, pair := range pairs {
		switch {
		case !labelKey.MatchString(pair.Key):
			at.Errorf("%q can never be a label's key; %s", pair.Key, advice)
		case !labelValue.MatchString(pair.Value):
			at.Errorf("%q can never be the value of the label %s; %s", pair.Value, pair.Key, advice)
		}
	}
}

var (
	slashedExpression = regexp.MustCompile(`^/.*/[imx]*$`)
	globLikeEnd       = regexp.MustCompile(`^[a-z0-9-]+\*$`)
)

// validateExpression reports an entry of namespaces_regex that compiles, but was meant otherwise.
func validateExpression(at config.Node, text string) {
	switch {
	case slashedExpression.MatchString(text):
		at.Errorf("%q matches no namespace; leave out the slashes, and write (?i) for the flag i", text)
	case globLikeEnd.MatchString(text):
		at.Warnf("in %q, * repeats the character before it, and the rest is found anywhere in a name; for a glob, write namespaces: [%s]", text, text)
	}
}
