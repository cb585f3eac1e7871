package route

import (
	"fmt"
	"slices"
	"strings"

	"sluice/internal/config"
	"sluice/internal/match/regex"
	"sluice/internal/record"
)

// Decision says why a record takes one route, or does not.
type Decision struct {
	Taken bool
	// Statement counts from 1. It is 0, and Origin is empty, where no statement decided.
	Statement int
	Origin    config.Origin
	// Reason is one line that tells of each statement tried, the deciding one last.
	Reason string
}

// Explain returns a Decision for each route. With sticky_tags it honours what Routes has decided
// for the tag, but decides nothing for later records itself.
func (router *Router) Explain(r *record.Record, tag string) []Decision {
	pod := podOf(r)
	decisions := make([]Decision, router.routeCount)
	reasons := make([][]string, router.routeCount)
	decided := -1
	for _, rule := range router.rules {
		if rule.route == decided {
			continue
		}
		reason, fits := rule.explain(r, &pod, tag)
		reasons[rule.route] = append(reasons[rule.route], reason)
		if fits {
			decided = rule.route
			decisions[decided] = Decision{Taken: !rule.Negate, Statement: rule.number, Origin: rule.At.Origin()}
		}
	}
	for route := range decisions {
		decisions[route].Reason = strings.Join(reasons[route], "; ")
	}
	if router.stickyRoutes != nil {
		router.explainSticky(decisions, tag)
	}
	return decisions
}

func (router *Router) explainSticky(decisions []Decision, tag string) {
	routes, sticky := router.stickyRoutes.Peek(digestOf(tag))
	for route, own := range decisions {
		if taken := slices.Contains(routes, route); sticky && taken != own.Taken {
			decisions[route] = Decision{Taken: taken, Reason: "sticky_tags repeats the decision for an earlier record of the tag, although " + own.Reason}
		}
	}
}

func (r *rule) explain(rec *record.Record, p *pod, tag string) (reason string, fits bool) {
	switch failed := r.failedSelector(p, tag, new(regex.Matcher)); {
	case r.number == 0:
		return "the route takes whatever no statement excludes", true
	case failed != noSelector:
		return fmt.Sprintf("statement %d does not fit: %s %s", r.number, failed, r.difference(failed, p, tag)), false
	case !r.If.IsZero() && !r.If.Holds(rec, tag):
		return fmt.Sprintf("statement %d does not fit: if %q does not hold", r.number, r.If.String()), false
	case r.Negate:
		return fmt.Sprintf("statement %d fits and is negated", r.number), true
	}
	return fmt.Sprintf("statement %d fits", r.number), true
}

// difference sets what a failed selector wants against what the record has.
func (r *rule) difference(failed selector, p *pod, tag string) string {
	switch failed {
	case byLabels:
		return labelDifference(r.Labels, p.labels)
	case byNamespaceLabels:
		return labelDifference(r.NamespaceLabels, p.namespaceLabels)
	case byHosts:
		return nameDifference(r.Hosts, "host", p.host)
	case byContainerNames:
		return nameDifference(r.ContainerNames, "container", p.container)
	case byTags:
		return nameDifference(r.Tags, "tag", tag)
	case byNamespacesRegex:
		return nameDifference(r.NamespacesRegex, "namespace", p.namespace)
	}
	return nameDifference(r.Namespaces, "namespace", p.namespace)
}

func labelDifference(wanted config.Pairs, labels record.Value) string {
	pair := firstAbsent(wanted, labels)
	if text, ok := scalarText(labels.Key([]byte(pair.Key))); ok {
		return fmt.Sprintf("wants %s=%q, and the record has %s=%.200q", pair.Key, pair.Value, pair.Key, text)
	}
	return fmt.Sprintf("wants %s=%q, and the record has no such label", pair.Key, pair.Value)
}

func nameDifference(wanted []string, what, found string) string {
	if found == "" {
		return fmt.Sprintf("wants one of %q, and the record has no %s", wanted, what)
	}
	return fmt.Sprintf("wants one of %q, and the record's %s is %.200q", wanted, what, found)
}
