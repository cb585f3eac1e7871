package route

import (
	"slices"

	"sluice/internal/config"
	"sluice/internal/match/regex"
)

// warnOfUselessStatements warns of a route's statements that can never change a record's fate.
// It warns only where that is certain.
func warnOfUselessStatements(rules []*rule) {
	lastPositive := -1
	for i, r := range rules {
		if !r.Negate {
			lastPositive = i
		}
	}
	for i, r := range rules {
		shadow := slices.IndexFunc(rules[:i], r.isCoveredBy)
		switch conflict := r.conflict(); {
		case conflict != "":
			r.At.Warnf("can never apply: %s", conflict)
		case shadow >= 0:
			r.At.Warnf("can never apply: statement %d comes first and fits every record that this one fits", shadow+1)
		case r.Negate && lastPositive >= 0 && i > lastPositive:
			r.At.Warnf("excludes nothing, since the first statement that fits decides; move it before the ones that take records")
		case r.Negate && r.fitsEverything() && (i == 0 || lastPositive < 0):
			r.At.Warnf("is negated and fits every record, so the route takes none")
		}
	}
}

// conflict says why no record can fit the rule, if that is so.
func (r *rule) conflict() string {
	for _, pairs := range []config.Pairs{r.Labels, r.NamespaceLabels} {
		values := map[string]string{}
		for _, pair := range pairs {
			if earlier, seen := values[pair.Key]; seen && earlier != pair.Value && !isGlob(earlier+pair.Value) {
				return "it asks for two values of the label " + pair.Key + "; write a statement for each"
			}
			values[pair.Key] = pair.Value
		}
	}
	if r.listsExactNamespaces() && len(r.expressions) > 0 && !slices.ContainsFunc(r.Namespaces, r.findsInName) {
		return "namespaces_regex matches none of its namespaces, and both must hold"
	}
	return ""
}

func (r *rule) findsInName(namespace string) bool {
	return r.findsInNamespace(namespace, new(regex.Matcher))
}

// isCoveredBy reports whether wider is sure to fit every record that r fits.
func (r *rule) isCoveredBy(wider *rule) bool {
	inWiderExpressions := func(text string) bool { return slices.Contains(wider.NamespacesRegex, text) }
	return (wider.namespaces.isEmpty() || anyAndAll(r.Namespaces, wider.namespaces.has)) &&
		(wider.hosts.isEmpty() || anyAndAll(r.Hosts, wider.hosts.has)) &&
		(wider.containers.isEmpty() || anyAndAll(r.ContainerNames, wider.containers.has)) &&
		hasAll(r.Labels, wider.Labels) && hasAll(r.NamespaceLabels, wider.NamespaceLabels) &&
		(wider.takesAnyTag() || anyAndAll(r.tags.names(), wider.admitsTag)) &&
		(len(wider.NamespacesRegex) == 0 || anyAndAll(r.NamespacesRegex, inWiderExpressions) ||
			r.listsExactNamespaces() && anyAndAll(r.Namespaces, wider.findsInName)) &&
		(wider.If.IsZero() || wider.If.String() == r.If.String())
}

func (r *rule) listsExactNamespaces() bool {
	return len(r.Namespaces) > 0 && len(r.namespaces.globs) == 0
}

// anyAndAll reports whether there are items, and all pass the test.
func anyAndAll(items []string, test func(string) bool) bool {
	return len(items) > 0 && !slices.ContainsFunc(items, func(item string) bool { return !test(item) })
}

func hasAll(pairs, wanted config.Pairs) bool {
	return !slices.ContainsFunc(wanted, func(pair config.Pair) bool { return !slices.Contains(pairs, pair) })
}
