package route

import (
	"crypto/sha256"
	"slices"
	"unsafe"

	"sluice/internal/process/regex"
	"sluice/internal/record"
)

// Matcher routes the records of one chunk. It serves one goroutine, and must not be used once
// their batch is reset, since it knows pods by the address of their metadata.
type Matcher struct {
	router   *Router
	tag      string
	tagRules []int // the rules filed under a glob that the tag matches

	stuck  bool // routes holds for every record
	routes []int

	lastPod    podAddress
	lastPlan   plan
	plans      map[podAddress]plan
	planMemory []int
	candidates []int
	search     regex.Matcher
}

// podAddress stands for a pod's metadata: a batch gives equal maps one address, and never changes
// the bytes there.
type podAddress struct{ kubernetes, namespace *byte }

// plan is what is left to do for each record of a pod.
type plan struct {
	// numbers are the routes taken, or if conditional, the positions of the rules still in question.
	numbers     []int
	conditional bool
}

// maxPlans bounds a Matcher's memory on a chunk in which no two records share their metadata.
const maxPlans = 2048

// Routes returns the routes that r takes, ascending. The slice must not be changed, and is valid
// until the next call.
func (m *Matcher) Routes(r *record.Record) []int {
	if m.stuck {
		return m.routes
	}
	p := m.planFor(r)
	routes := p.numbers
	if p.conditional {
		m.routes = m.appendTaken(m.routes[:0], p.numbers, r)
		routes = m.routes
	}
	if m.router.sticky != nil {
		return m.stick(routes)
	}
	return routes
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

func (m *Matcher) planFor(r *record.Record) plan {
	address := podAddress{kubernetes: unsafe.SliceData(r.Get(m.router.paths.kubernetes))}
	if address.kubernetes == nil {
		// Such a plan is not kept, so the next one may have its memory.
		kept := len(m.planMemory)
		p := m.makePlan(r)
		m.planMemory = m.planMemory[:kept]
		return p
	}
	if m.router.readsNamespaceLabels {
		address.namespace = unsafe.SliceData(r.Get(m.router.paths.kubernetesNamespace))
	}
	if address == m.lastPod {
		return m.lastPlan
	}
	p, known := m.plans[address]
	if !known {
		if len(m.plans) == maxPlans {
			clear(m.plans)
			m.planMemory = m.planMemory[:0]
		}
		p = m.makePlan(r)
		m.plans[address] = p
	}
	m.lastPod, m.lastPlan = address, p
	return p
}

func (m *Matcher) makePlan(r *record.Record) plan {
	rules, index := m.router.rules, m.router.index
	pod := m.router.paths.read(r)
	candidates := index.appendExact(append(m.candidates[:0], m.tagRules...), &pod)
	candidates = append(candidates, index.expressions.matching(pod.namespace, func(position int) bool {
		return rules[position].findsInNamespace(pod.namespace, &m.search)
	})...)
	slices.Sort(candidates)
	m.candidates = candidates

	fitting, decided, conditional := candidates[:0], -1, false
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
	return plan{numbers: slices.Clip(m.planMemory[start:]), conditional: conditional}
}
