package route

import (
	"slices"
	"unsafe"

	"sluice/internal/match/regex"
	"sluice/internal/record"
)

// Matcher routes the records of one chunk. It serves one goroutine, and must not be used once
// their batch is reset, since it knows pods by the address of their metadata.
type Matcher struct {
	router   *Router
	tag      string
	tagRules []int // the rules indexed under a tag pattern that the tag matches
	trial    bool

	sticky bool // routes holds for every record
	routes []int

	pods       podCache
	source     *record.Source // of the records that pods was filled from
	numbers    []int          // the memory of every podMatch
	candidates []int
	search     regex.Matcher
}

// Routes returns the routes that r takes, ascending. The slice must not be changed, and is valid
// until the next call.
func (m *Matcher) Routes(r *record.Record) []int {
	if m.sticky {
		return m.routes
	}
	match := m.matchPod(r)
	routes := match.numbers
	if match.conditional {
		m.routes = m.appendTaken(m.routes[:0], match.numbers, r)
		routes = m.routes
	}
	if m.router.stickyRoutes != nil && m.router.hasMetadata(r) {
		return m.makeSticky(routes)
	}
	return routes
}

// makeSticky makes routes the decision for the tag, unless a concurrent chunk has just made one.
func (m *Matcher) makeSticky(routes []int) []int {
	m.routes, m.sticky = slices.Clone(routes), true
	if m.trial {
		return m.routes
	}
	earlier, found, _ := m.router.stickyRoutes.PeekOrAdd(digestOf(m.tag), m.routes)
	if found {
		m.routes = earlier
	}
	return m.routes
}

// appendTaken lets the first of each route's rules whose condition holds decide.
func (m *Matcher) appendTaken(routes, positions []int, r *record.Record) []int {
	decided := -1
	for _, position := range positions {
		rule := m.router.rules[position]
		if rule.route == decided || !rule.If.Holds(r, m.tag) {
			continue
		}
		decided = rule.route
		if !rule.Negate {
			routes = append(routes, rule.route)
		}
	}
	return routes
}

// matchPod tries the selectors once for each pod of the chunk.
func (m *Matcher) matchPod(r *record.Record) podMatch {
	key := podKey{kubernetes: unsafe.SliceData(r.Get(kubernetesPath))}
	if key.kubernetes == nil && m.router.readsPods && hasLiftedKeys(r) {
		// No address stands for these keys. The match is not kept, so the next one may have its memory.
		kept := len(m.numbers)
		match := m.trySelectors(r)
		m.numbers = m.numbers[:kept]
		return match
	}
	if m.router.readsNamespaceLabels {
		key.namespace = unsafe.SliceData(r.Get(kubernetesNamespacePath))
	}
	if match := m.pods.get(key); match != nil && r.Source == m.source {
		return *match
	}
	if m.pods.count == maxCachedPods || r.Source != m.source {
		m.pods.clear()
		m.numbers, m.source = m.numbers[:0], r.Source
	}
	match := m.trySelectors(r)
	m.pods.add(key, match)
	return match
}

func (m *Matcher) trySelectors(r *record.Record) podMatch {
	pod := podOf(r)
	m.candidates = append(m.candidates[:0], m.tagRules...)
	m.candidates = m.router.index.appendCandidates(m.candidates, &pod, &m.search)
	slices.Sort(m.candidates)

	fitting, decided, conditional := m.candidates[:0], -1, false
	for _, position := range slices.Compact(m.candidates) {
		rule := m.router.rules[position]
		if rule.route == decided || rule.failedSelector(&pod, m.tag, &m.search) != noSelector {
			continue
		}
		fitting = append(fitting, position)
		if rule.If.IsZero() {
			decided = rule.route
		} else {
			conditional = true
		}
	}
	start := len(m.numbers)
	if conditional {
		m.numbers = append(m.numbers, fitting...)
	} else {
		m.numbers = m.appendTaken(m.numbers, fitting, r)
	}
	return podMatch{numbers: slices.Clip(m.numbers[start:]), conditional: conditional}
}
