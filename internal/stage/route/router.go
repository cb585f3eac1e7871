package route

import (
	"slices"

	"sluice/internal/record"
)

// Router holds all routes' statements. It is safe for concurrent use.
type Router struct {
	rules        []*rule // by route, then in the order written
	routeCount   int
	index        *index
	stickyRoutes *textCache // by tag; nil without sticky_tags

	// metadata are the fields of the Kubernetes metadata that some statement reads, each once.
	metadata                        []record.Path
	readsPods, readsNamespaceLabels bool
}

// New returns the router for routes, each given by its statements and known by its place in the
// list. Errors and warnings are reported on the statements' nodes.
func New(routes [][]Statement, stickyTags bool) *Router {
	router := &Router{routeCount: len(routes)}
	for route, statements := range routes {
		router.rules = append(router.rules, compileRoute(route, statements)...)
	}
	router.index = newIndex(router.rules)
	router.metadata = metadataReadBy(router.rules)
	router.readsPods = len(router.metadata) > 0
	router.readsNamespaceLabels = slices.ContainsFunc(router.rules, func(r *rule) bool { return len(r.NamespaceLabels) > 0 })
	if stickyTags {
		router.stickyRoutes = newTextCache()
	}
	return router
}

// metadataReadBy stops at the map of labels, since a pod may rightly lack any one of them.
func metadataReadBy(rules []*rule) (metadata []record.Path) {
	seen := map[string]bool{}
	for _, r := range rules {
		for _, path := range r.Paths() {
			if !path.InMetadata() {
				continue
			}
			keys := path.Keys()
			field := record.DottedPath(keys[:min(2, len(keys))]...)
			if !seen[field.String()] {
				seen[field.String()] = true
				metadata = append(metadata, field)
			}
		}
	}
	return metadata
}

// hasMetadata reports whether r has all the metadata that statements read. Only such a record may decide
// for its tag: the first lines of a pod are the likeliest to come before its labels are known.
func (router *Router) hasMetadata(r *record.Record) bool {
	return !slices.ContainsFunc(router.metadata, func(path record.Path) bool { return r.Get(path).Kind() <= record.Nil })
}

// ForChunk returns a Matcher for records that have this tag.
func (router *Router) ForChunk(tag string) *Matcher {
	m := &Matcher{router: router, tag: tag, tagRules: router.index.tagPatterns.matching(tag, nil)}
	if router.stickyRoutes != nil {
		m.routes, m.sticky = router.stickyRoutes.Get(digestOf(tag))
	}
	return m
}

// ForTrial is ForChunk, but its Matcher decides nothing for later chunks under sticky_tags.
func (router *Router) ForTrial(tag string) *Matcher {
	m := router.ForChunk(tag)
	m.trial = true
	return m
}
