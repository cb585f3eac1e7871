package route

import (
	"sluice/internal/config"
	"sluice/internal/match/regex"
	"sluice/internal/record"
)

// selector names a part of a statement by its key.
type selector string

const (
	noSelector        selector = ""
	byNamespaces      selector = "namespaces"
	byHosts           selector = "hosts"
	byContainerNames  selector = "container_names"
	byLabels          selector = "labels"
	byNamespaceLabels selector = "namespace_labels"
	byTags            selector = "tags"
	byNamespacesRegex selector = "namespaces_regex"
)

// failedSelector returns a selector that does not hold, or noSelector. It leaves out the rule's condition,
// so its answer is the same for all of a pod's records in a chunk.
func (r *rule) failedSelector(p *pod, tag string, search *regex.Matcher) selector {
	switch {
	case !r.namespaces.admits(p.namespace):
		return byNamespaces
	case !r.hosts.admits(p.host):
		return byHosts
	case !r.containers.admits(p.container):
		return byContainerNames
	case firstAbsent(r.Labels, p.labels) != nil:
		return byLabels
	case firstAbsent(r.NamespaceLabels, p.namespaceLabels) != nil:
		return byNamespaceLabels
	case !r.admitsTag(tag):
		return byTags
	case !r.findsInNamespace(p.namespace, search):
		return byNamespacesRegex
	}
	return noSelector
}

// firstAbsent returns the first wanted pair that labels lack, or nil.
func firstAbsent(wanted config.Pairs, labels record.Value) *config.Pair {
	for i, pair := range wanted {
		if text, ok := scalarText(labels.Key([]byte(pair.Key))); !ok || !globMatches(pair.Value, text) {
			return &wanted[i]
		}
	}
	return nil
}

func (r *rule) admitsTag(tag string) bool {
	return r.tags.isEmpty() || r.tags.has(tag)
}

// findsInNamespace counts a search that is given up as too costly as one that found nothing.
func (r *rule) findsInNamespace(namespace string, search *regex.Matcher) bool {
	if namespace != "" {
		for _, expression := range r.expressions {
			search.Refill() // a namespace's route must not depend on what else its chunk holds
			match, _ := search.Find(expression, bytesOf(namespace))
			if match != nil {
				return true
			}
		}
	}
	return len(r.NamespacesRegex) == 0
}
