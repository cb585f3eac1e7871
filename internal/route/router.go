package route

import (
	"crypto/sha256"
	"slices"
)

// Router holds all routes' statements. It is safe for concurrent use.
type Router struct {
	rules      []*rule // by route, then in the order written
	routeCount int
	index      *index
	paths      podPaths
	sticky     *textCache // routes by tag; nil without sticky_tags

	readsNamespaceLabels bool
}

// New returns the router for routes, each given by its statements and known by its place in the
// list. Errors and warnings are reported on the statements' nodes.
func New(routes [][]Statement, stickyTags bool) *Router {
	router := &Router{routeCount: len(routes), paths: newPodPaths()}
	for route, statements := range routes {
		router.rules = append(router.rules, compileRoute(route, statements)...)
	}
	router.index = newIndex(router.rules)
	router.readsNamespaceLabels = slices.ContainsFunc(router.rules, func(r *rule) bool { return len(r.NamespaceLabels) > 0 })
	if stickyTags {
		router.sticky = newTextCache()
	}
	return router
}

// ForChunk returns a Matcher for records that have this tag.
func (router *Router) ForChunk(tag string) *Matcher {
	m := &Matcher{router: router, tag: tag}
	if router.sticky != nil {
		m.routes, m.stuck = router.sticky.Get(sha256.Sum256([]byte(tag)))
	}
	m.tagRules = router.index.globs.matching([]byte(tag), func(position int) bool { return router.rules[position].admitsTag(tag) })
	return m
}
