package route

import (
	"crypto/sha256"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"sluice/internal/config"
	"sluice/internal/match/regex"
	"sluice/internal/record"
)

// index finds the few rules that may fit a pod. Each rule, known by its position among all rules,
// is indexed under just one of its selectors: the one it shares with the fewest other rules.
type index struct {
	namespaces, hosts, containers byValue
	labels, namespaceLabels       map[string]byValue

	namespacePatterns, hostPatterns, containerPatterns, tagPatterns patternRules

	unindexed []int // rules with nothing but a condition, or labels with a glob for their value
}

type byValue map[string][]int

// term is one value or pattern that a selector accepts. The key is a label's.
type term struct {
	selector   selector
	key, value string
}

// indexChoices lists the ways to index a rule. In each, a pod that fits the rule has one of the terms.
func (r *rule) indexChoices() (choices [][]term) {
	addNames := func(s selector, values []string) {
		var terms []term
		for _, value := range values {
			terms = append(terms, term{selector: s, value: value})
		}
		if terms != nil {
			choices = append(choices, terms)
		}
	}
	addLabels := func(s selector, pairs config.Pairs) {
		for _, pair := range pairs {
			if !isGlob(pair.Value) {
				choices = append(choices, []term{{s, pair.Key, pair.Value}})
			}
		}
	}
	addNames(byNamespaces, r.Namespaces)
	addNames(byContainerNames, r.ContainerNames)
	addLabels(byLabels, r.Labels)
	addLabels(byNamespaceLabels, r.NamespaceLabels)
	addNames(byHosts, r.Hosts)
	addNames(byNamespacesRegex, r.NamespacesRegex)
	addNames(byTags, r.Tags)
	return choices
}

func newIndex(rules []*rule) *index {
	rulesWith := map[term]int{}
	for _, r := range rules {
		for _, t := range slices.Concat(r.indexChoices()...) {
			rulesWith[t]++
		}
	}
	sharedBy := func(terms []term) (most int) {
		for _, t := range terms {
			most = max(most, rulesWith[t])
		}
		return most
	}
	x := &index{
		namespaces: byValue{}, hosts: byValue{}, containers: byValue{},
		labels: map[string]byValue{}, namespaceLabels: map[string]byValue{},
	}
	for position, r := range rules {
		choices := r.indexChoices()
		if choices == nil {
			x.unindexed = append(x.unindexed, position)
			continue
		}
		rarest := slices.MinFunc(choices, func(a, b []term) int { return sharedBy(a) - sharedBy(b) })
		x.add(position, r, rarest[0])
	}
	return x
}

// add indexes a rule under the selector that t comes from.
func (x *index) add(position int, r *rule, t term) {
	switch t.selector {
	case byNamespaces:
		addNameSet(x.namespaces, &x.namespacePatterns, position, &r.namespaces)
	case byHosts:
		addNameSet(x.hosts, &x.hostPatterns, position, &r.hosts)
	case byContainerNames:
		addNameSet(x.containers, &x.containerPatterns, position, &r.containers)
	case byLabels:
		addLabel(x.labels, position, t)
	case byNamespaceLabels:
		addLabel(x.namespaceLabels, position, t)
	case byNamespacesRegex:
		x.namespacePatterns.add(position, r.findsInNamespace)
	case byTags:
		x.tagPatterns.add(position, func(tag string, _ *regex.Matcher) bool { return r.admitsTag(tag) })
	}
}

func addNameSet(table byValue, patterns *patternRules, position int, names *nameSet) {
	for name := range names.exact {
		table[name] = append(table[name], position)
	}
	if len(names.globs) > 0 {
		patterns.add(position, func(name string, _ *regex.Matcher) bool { return names.admits(name) })
	}
}

func addLabel(tables map[string]byValue, position int, t term) {
	if tables[t.key] == nil {
		tables[t.key] = byValue{}
	}
	tables[t.key][t.value] = append(tables[t.key][t.value], position)
}

// appendCandidates appends, in no order and perhaps twice, the rules that may fit the pod.
// It leaves out those that are indexed under the tag.
func (x *index) appendCandidates(positions []int, p *pod, search *regex.Matcher) []int {
	positions = append(positions, x.unindexed...)
	positions = append(positions, x.namespaces[p.namespace]...)
	positions = append(positions, x.hosts[p.host]...)
	positions = append(positions, x.containers[p.container]...)
	positions = append(positions, x.namespacePatterns.matching(p.namespace, search)...)
	positions = append(positions, x.hostPatterns.matching(p.host, search)...)
	positions = append(positions, x.containerPatterns.matching(p.container, search)...)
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

// patternRules are indexed under patterns, which no table can look up. So all are tried on a
// name or tag when it is first seen, and the outcome is kept across chunks.
type patternRules struct {
	rules    []patternRule
	outcomes *textCache
}

type patternRule struct {
	position int
	matches  func(text string, search *regex.Matcher) bool
}

func (p *patternRules) add(position int, matches func(text string, search *regex.Matcher) bool) {
	if p.outcomes == nil {
		p.outcomes = newTextCache()
	}
	p.rules = append(p.rules, patternRule{position, matches})
}

func (p *patternRules) matching(text string, search *regex.Matcher) []int {
	if p.outcomes == nil {
		return nil
	}
	key := digestOf(text)
	outcome, known := p.outcomes.Get(key)
	if !known {
		for _, rule := range p.rules {
			if rule.matches(text, search) {
				outcome = append(outcome, rule.position)
			}
		}
		p.outcomes.Add(key, outcome)
	}
	return outcome
}

// textCache keeps numbers under the digest of a tag or name, so that an entry's size does not
// depend on what a sender wrote.
type textCache = lru.Cache[[sha256.Size]byte, []int]

const maxCachedTexts = 16384

func newTextCache() *textCache {
	cache, _ := lru.New[[sha256.Size]byte, []int](maxCachedTexts) // fails only for a size below 1
	return cache
}

func digestOf(text string) [sha256.Size]byte { return sha256.Sum256(bytesOf(text)) }
