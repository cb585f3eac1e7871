package route

import (
	"crypto/sha256"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"sluice/internal/record"
)

// index finds the few rules that may fit a pod. Each rule, known by its position among all rules,
// is filed under just one of its selectors: the one it shares with the fewest other rules.
type index struct {
	namespaces, hosts, containers byValue
	labels, namespaceLabels       map[string]byValue
	expressions, globs            patternRules
	unfiled                       []int // rules with no selector but a condition
}

type byValue map[string][]int

// term is one value that a selector accepts. The key is a label's.
type term struct {
	selector   selector
	key, value string
}

// filings lists the ways to file a rule. In each, a pod that fits the rule has one of the terms.
func (r *rule) filings() (filings [][]term) {
	anyOf := func(s selector, values []string) {
		var terms []term
		for _, value := range values {
			terms = append(terms, term{selector: s, value: value})
		}
		if terms != nil {
			filings = append(filings, terms)
		}
	}
	anyOf(byNamespaces, r.Namespaces)
	anyOf(byContainerNames, r.ContainerNames)
	for _, pair := range r.Labels {
		filings = append(filings, []term{{byLabels, pair.Key, pair.Value}})
	}
	for _, pair := range r.NamespaceLabels {
		filings = append(filings, []term{{byNamespaceLabels, pair.Key, pair.Value}})
	}
	anyOf(byHosts, r.Hosts)
	anyOf(byNamespacesRegex, r.NamespacesRegex)
	anyOf(byTags, r.Tags)
	return filings
}

func newIndex(rules []*rule) *index {
	users := map[term]int{}
	for _, r := range rules {
		for _, t := range slices.Concat(r.filings()...) {
			users[t]++
		}
	}
	crowding := func(terms []term) (most int) {
		for _, t := range terms {
			most = max(most, users[t])
		}
		return most
	}
	x := &index{
		namespaces: byValue{}, hosts: byValue{}, containers: byValue{},
		labels: map[string]byValue{}, namespaceLabels: map[string]byValue{},
	}
	for position, r := range rules {
		if filings := r.filings(); filings != nil {
			x.file(position, slices.MinFunc(filings, func(a, b []term) int { return crowding(a) - crowding(b) }))
		} else {
			x.unfiled = append(x.unfiled, position)
		}
	}
	return x
}

func (x *index) file(position int, terms []term) {
	var table byValue
	switch first := terms[0]; first.selector {
	case byNamespacesRegex:
		x.expressions.add(position)
		return
	case byTags:
		x.globs.add(position)
		return
	case byNamespaces:
		table = x.namespaces
	case byHosts:
		table = x.hosts
	case byContainerNames:
		table = x.containers
	case byLabels:
		table = tableOfLabel(x.labels, first.key)
	case byNamespaceLabels:
		table = tableOfLabel(x.namespaceLabels, first.key)
	}
	for _, t := range terms {
		table[t.value] = append(table[t.value], position)
	}
}

func tableOfLabel(tables map[string]byValue, key string) byValue {
	if tables[key] == nil {
		tables[key] = byValue{}
	}
	return tables[key]
}

// appendExact appends the rules that are filed under one of the pod's values, or under nothing.
func (x *index) appendExact(positions []int, p *pod) []int {
	positions = append(positions, x.unfiled...)
	positions = append(positions, x.namespaces[string(p.namespace)]...)
	positions = append(positions, x.hosts[string(p.host)]...)
	positions = append(positions, x.containers[string(p.container)]...)
	positions = appendLabelled(positions, x.labels, p.labels)
	return appendLabelled(positions, x.namespaceLabels, p.namespaceLabels)
}

func appendLabelled(positions []int, tables map[string]byValue, labels record.Value) []int {
	if len(tables) == 0 {
		return positions
	}
	for key, value := range labels.Pairs() {
		if table := tables[string(key)]; table != nil {
			positions = append(positions, table[string(value.AsText())]...)
		}
	}
	return positions
}

// patternRules are filed under patterns, which no table can look up. So all are tried on a
// namespace or tag when it is first seen, and the outcome is kept across chunks.
type patternRules struct {
	positions []int
	outcomes  *textCache
}

func (p *patternRules) add(position int) {
	if p.outcomes == nil {
		p.outcomes = newTextCache()
	}
	p.positions = append(p.positions, position)
}

func (p *patternRules) matching(text []byte, matches func(position int) bool) []int {
	if p.outcomes == nil {
		return nil
	}
	key := sha256.Sum256(text)
	outcome, known := p.outcomes.Get(key)
	if !known {
		for _, position := range p.positions {
			if matches(position) {
				outcome = append(outcome, position)
			}
		}
		p.outcomes.Add(key, outcome)
	}
	return outcome
}

// textCache keeps numbers under the digest of a tag or namespace, so that an entry's size does not
// depend on what a sender wrote.
type textCache = lru.Cache[[sha256.Size]byte, []int]

const maxCachedTexts = 16384

func newTextCache() *textCache {
	cache, _ := lru.New[[sha256.Size]byte, []int](maxCachedTexts) // fails only for a size below 1
	return cache
}
