package route

import (
	"crypto/sha256"
	"slices"
	"unsafe"

	"sluice/internal/record"
	"sluice/internal/regex"
)

// Matcher routes the records of one chunk. It serves one goroutine, and must not be used once
// their batch is reset, since it knows pods by the address of their metadata.
type Matcher struct {
	router   *Router
	tag      string
	tagRules []int // the rules filed under a glob that the tag matches

	stuck  bool // routes holds for every record
	routes []int

	plans      planTable
	planMemory []int
	candidates []int
	search     regex.Matcher
}

// Routes returns the routes that r takes, ascending. The slice must not be changed, and is valid
// until the next call.
func (m *Matcher) Routes(r *record.Record) []int {
	if m.stuck {
		return m.routes
	}
	numbers, conditional := m.planFor(r)
	if conditional {
		m.routes = m.appendTaken(m.routes[:0], numbers, r)
		numbers = m.routes
	}
	if m.router.sticky != nil {
		return m.stick(numbers)
	}
	return numbers
}

// stick makes routes the decision for the tag, unless a concurrent chunk has just made one.
func (m *Matcher) stick(routes []int) []int {
	m.routes, m.stuck = slices.Clone(routes), true
	if earlier, found, _ := m.router.sticky.PeekOrAdd(sha256.Sum256([]byte(m.tag)), m.routes); found {
		m.routes = earlier
	}
	return m.routes
}

// appendTaken lets the first of each route's rules whose condition holds decide.
func (m *Matcher) appendTaken(routes, positions []int, r *record.Record) []int {
	decided := -1
	for _, position := range positions {
		rule := m.router.rules[position]
		if rule.route != decided && (rule.If.IsZero() || rule.If.Holds(r, m.tag)) {
			if decided = rule.route; !rule.Negate {
				routes = append(routes, rule.route)
			}
		}
	}
	return routes
}

func (m *Matcher) planFor(r *record.Record) (numbers []int, conditional bool) {
	paths := &m.router.paths
	pod := podAddress{kubernetes: unsafe.SliceData(r.Get(paths.kubernetes))}
	if pod.kubernetes == nil {
		// Such a plan is not kept, so the next one may have its memory.
		kept := len(m.planMemory)
		numbers, conditional = m.makePlan(r)
		m.planMemory = m.planMemory[:kept]
		return numbers, conditional
	}
	if m.router.readsNamespaceLabels {
		pod.namespace = unsafe.SliceData(r.Get(paths.kubernetesNamespace))
	}
	if p := m.plans.find(pod); p != nil {
		return p.numbers, p.conditional
	}
	if m.plans.count == maxPlans {
		m.plans.empty()
		m.planMemory = m.planMemory[:0]
	}
	numbers, conditional = m.makePlan(r)
	m.plans.add(plan{pod, numbers, conditional})
	return numbers, conditional
}

func (m *Matcher) makePlan(r *record.Record) (numbers []int, conditional bool) {
	rules, index := m.router.rules, m.router.index
	pod := m.router.paths.read(r)
	candidates := index.appendExact(append(m.candidates[:0], m.tagRules...), &pod)
	candidates = append(candidates, index.expressions.matching(pod.namespace, func(position int) bool {
		return rules[position].findsInNamespace(pod.namespace, &m.search)
	})...)
	slices.Sort(candidates)
	m.candidates = candidates

	fitting, decided := candidates[:0], -1
	for _, position := range slices.Compact(candidates) {
		rule := rules[position]
		if rule.route == decided || rule.misfit(&pod, m.tag, &m.search) != noSelector {
			continue
		}
		fitting = append(fitting, position)
		if rule.If.IsZero() {
			decided = rule.route
		} else {
			conditional = true
		}
	}
	start := len(m.planMemory)
	if conditional {
		m.planMemory = append(m.planMemory, fitting...)
	} else {
		m.planMemory = m.appendTaken(m.planMemory, fitting, r)
	}
	return slices.Clip(m.planMemory[start:]), conditional
}
