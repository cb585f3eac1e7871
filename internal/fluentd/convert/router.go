package convert

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"sluice/internal/config"
	"sluice/internal/fluentd"
)

// router is a label_router.
type router struct {
	config.Origin
	routes       []routerRoute
	defaultRoute *routerRoute
}

type routerRoute struct {
	selection selection
	scope     *scope // nil if the route is left out
	tag, name string
}

// selection is a route's statements. The first that fits decides, and without one the record is out.
type selection []statement

type statement struct {
	config.Origin
	negate bool
	names  map[string][]string     // by selector
	labels map[string]config.Pairs // by selector
}

type selector struct {
	key   string
	reads field
}

var (
	nameSelectors = []selector{
		{"namespaces", field{"kubernetes", "namespace_name"}},
		{"namespaces_regex", field{"kubernetes", "namespace_name"}},
		{"container_names", field{"kubernetes", "container_name"}},
		{"hosts", field{"kubernetes", "host"}},
	}
	labelSelectors = []selector{
		{"labels", field{"kubernetes", "labels"}},
		{"namespace_labels", field{"kubernetes_namespace", "labels"}},
	}
)

// routerKeys are the settings that each label_router has for itself, and a pipeline only once.
type routerKeys struct {
	routers, sticky int
	byRecord        bool
}

func (k routerKeys) putInto(document *yaml.Node) {
	if k.sticky > 0 && k.sticky == k.routers {
		put(document, "sticky_tags", boolean(true))
	}
	if k.byRecord {
		put(document, "emit_mode", text("record"))
	}
}

const metricsAdvice = "sluice always counts, and metrics_listen serves the counts"

func (c *converter) router(b *block, own *scope) *router {
	own = c.labelOf(b, "@label", own)
	r := &router{Origin: b.Origin}
	c.routerKeys.routers++
	c.routerKeys.byRecord = c.routerKeys.byRecord || b.text("emit_mode") == "record"
	if b.flag("sticky_tags", false) {
		c.routerKeys.sticky++
		c.notef(b.Param("sticky_tags").Origin, "sticky_tags is kept only if every label_router asks for it; it is safe only where no two tenants share a tag")
	} else if !b.has("sticky_tags") {
		c.notef(b.Origin, "sticky_tags is off, unlike label_router's default, which sends one tenant's logs to another where they share a tag")
	}
	b.noteKeys(metricsAdvice, "metrics", "default_metrics_labels")
	for _, section := range b.sections("route") {
		r.routes = append(r.routes, c.routerRoute(section, own))
	}
	if b.text("default_route") != "" || b.text("default_tag") != "" {
		r.defaultRoute = &routerRoute{scope: c.labelOf(b, "default_route", own), tag: b.text("default_tag")}
	} else {
		c.notef(b.Origin, "records that no route takes are dropped, as label_router does; default_route can keep them")
	}
	return r
}

func (c *converter) routerRoute(b *block, own *scope) routerRoute {
	route := routerRoute{scope: c.labelOf(b, "@label", own), tag: b.text("tag")}
	// The logging operator's labels are hashes, and this is where it names the flow.
	if param := b.Param("metrics_labels"); param != nil {
		labels, _ := fluentd.Pairs(param.Text)
		if at := slices.IndexFunc(labels, func(pair config.Pair) bool { return pair.Key == "id" }); at >= 0 {
			route.name = labels[at].Value
		}
	}
	b.noteKeys("routes are counted under their name", "metrics_labels")
	for _, section := range b.sections("match") {
		route.selection = append(route.selection, readStatement(section))
	}
	b.close()
	for len(route.selection) > 0 && route.selection[len(route.selection)-1].negate {
		route.selection = route.selection[:len(route.selection)-1]
	}
	switch {
	case b.incomplete:
		c.errorf(b.Origin, "the <route> is left out, since a part of it would take the wrong records")
		return routerRoute{}
	case len(route.selection) == 0:
		c.notef(b.Origin, "the <route> is left out: without a <match> that is not negated, it takes no records")
		return routerRoute{}
	}
	return route
}

func readStatement(b *block) statement {
	s := statement{Origin: b.Origin, negate: b.flag("negate", false), names: map[string][]string{}, labels: map[string]config.Pairs{}}
	if b.isRefused() {
		b.reportRefusal()
	}
	refuseStar := func(key, value string) {
		if strings.Contains(value, "*") && key != "namespaces_regex" {
			b.errorf(b.Param(key).Origin, "%s: * is a plain character to label_router, and any text to sluice", key)
		}
	}
	for _, selector := range nameSelectors {
		s.names[selector.key] = b.list(selector.key)
		refuseStar(selector.key, strings.Join(s.names[selector.key], ""))
	}
	for _, selector := range labelSelectors {
		s.labels[selector.key] = b.pairs(selector.key)
		for _, pair := range s.labels[selector.key] {
			refuseStar(selector.key, pair.Value)
		}
	}
	return s
}

// dispatch follows each route of a label_router.
func (c *converter) dispatch(r *router, f flow) {
	f.isShared = false
	for _, s := range f.steps {
		if slices.ContainsFunc(s.writes, func(key string) bool { return key == anyKey || strings.HasPrefix(key, "kubernetes") }) {
			c.errorf(s.origin, "this filter changes the metadata that the label_router of line %d reads, but here it runs after routing", r.Line)
		}
	}
	var selections []selection
	for _, route := range r.routes {
		if route.scope == nil {
			continue
		}
		branch := f
		branch.isLast = false
		branch.selected = extended(f.selected, route.selection)
		c.enter(route, branch)
		selections = append(selections, route.selection)
	}
	if r.defaultRoute == nil {
		c.irregular = true
		return
	}
	f.rejected = extended(f.rejected, selections...)
	c.enter(*r.defaultRoute, f)
}

func (c *converter) enter(route routerRoute, f flow) {
	f.tag = cmp.Or(route.tag, f.tag)
	if route.scope != nil {
		f.name = cmp.Or(route.name, route.scope.label, route.tag)
	}
	c.follow(route.scope, f)
}

// selectors writes a statement, without its negation.
func (c *converter) selectors(s statement) *yaml.Node {
	node := c.from(s.Origin, mapping())
	for _, selector := range nameSelectors {
		putFilled(node, selector.key, commaList(s.names[selector.key]))
	}
	for _, selector := range labelSelectors {
		labels := mapping()
		for _, pair := range s.labels[selector.key] {
			put(labels, pair.Key, text(pair.Value))
		}
		putFilled(node, selector.key, labels)
	}
	return node
}

func (s selection) hasNegation() bool {
	return slices.ContainsFunc(s, func(one statement) bool { return one.negate })
}

// condition says as an expression what the statements do, for where a route needs more than one list of them.
func (s selection) condition() string {
	condition := ""
	for _, one := range slices.Backward(s) {
		switch {
		case condition == "":
			condition = one.condition()
		case one.negate:
			condition = allOf("!("+one.condition()+")", condition)
		default:
			condition = anyOf(one.condition(), condition)
		}
	}
	return condition
}

func (s statement) condition() string {
	var tests []string
	for _, selector := range nameSelectors {
		var choices []string
		for _, name := range s.names[selector.key] {
			choices = append(choices, nameTest(selector, name))
		}
		tests = append(tests, anyOf(choices...))
	}
	for _, selector := range labelSelectors {
		for _, pair := range s.labels[selector.key] {
			tests = append(tests, field(extended(selector.reads, pair.Key)).expression()+" == "+quote(pair.Value))
		}
	}
	return cmp.Or(allOf(tests...), "true")
}

func nameTest(of selector, name string) string {
	subject := of.reads.expression()
	switch {
	case of.key != "namespaces_regex" && fluentd.HasVariable(name):
		return subject + " in split(" + quote(name) + `, ",")`
	case of.key != "namespaces_regex":
		return subject + " == " + quote(name)
	}
	// An expression that RE2 lacks stays as it is, for verify to refuse.
	if translated, err := toRE2(name); err == nil {
		name = translated.String()
	}
	return subject + " matches " + quoteRegexp(name)
}
