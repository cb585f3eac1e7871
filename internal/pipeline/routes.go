package pipeline

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/config"
	"sluice/internal/record"
	"sluice/internal/stage/route"
)

const defaultRouteName = "default_route"

// branch is a built route.
type branch struct {
	stage
	at                config.Node
	name              string
	tag               record.Template
	outputs           []int
	taken, takenBytes prometheus.Counter
}

func (p *Pipeline) buildRoutes() {
	var matches [][]route.Statement
	names := map[string]bool{}
	add := func(actions RouteActions, defaultName string) {
		name := cmp.Or(actions.Name, defaultName)
		if names[name] {
			actions.At.Key("name").Errorf("another route is called %q too", name)
		}
		names[name] = true
		p.routes = append(p.routes, p.buildBranch(actions, name))
	}
	for i, settings := range p.settings.Routes {
		matches = append(matches, settings.Match)
		add(settings.RouteActions, "route_"+strconv.Itoa(i))
	}
	p.router = route.New(matches, p.settings.StickyTags)

	p.defaultRoute = -1
	if actions := p.defaultActions(slices.ContainsFunc(matches, route.TakesEverything)); actions != nil {
		p.defaultRoute = len(p.routes)
		add(*actions, defaultRouteName)
	}
	// Only now is it known which outputs some reemit_to reserves.
	p.implyOutputs(len(matches) == 0)
}

// defaultActions returns the default route, or nil if there is none or it drops.
func (p *Pipeline) defaultActions(someRouteTakesEverything bool) *RouteActions {
	s := &p.settings
	at := s.At.Key("default_route")
	var actions *RouteActions
	switch {
	case len(s.Routes) == 0 && s.DefaultRoute == nil:
		actions = &RouteActions{At: at}
	case s.DefaultRoute == nil && !someRouteTakesEverything && !s.DefaultTag.IsZero():
		actions = &RouteActions{At: at}
	case s.DefaultRoute == nil && !someRouteTakesEverything:
		at.Errorf("is required, since a record may match no route; write {outputs: [name]} to keep such records, or drop")
		return nil
	case s.DefaultRoute == nil:
	case s.DefaultRoute.drop:
	case someRouteTakesEverything:
		at.Warnf("never applies, since a route takes everything")
		fallthrough
	default:
		actions = &s.DefaultRoute.RouteActions
	}
	switch {
	case s.DefaultTag.IsZero():
	case actions == nil:
		s.At.Key("default_tag").Warnf("has no effect without a default route")
	case !actions.Tag.IsZero():
		s.At.Key("default_tag").Errorf("default_route has a tag too; keep one of the two")
	default:
		actions.Tag = s.DefaultTag
	}
	return actions
}

func (p *Pipeline) buildBranch(actions RouteActions, name string) *branch {
	outputs := actions.At.Key("outputs")
	if outputs.Kind() != config.Missing && len(actions.Outputs) == 0 {
		outputs.Errorf("is empty; to discard records, use a drop processor or default_route: drop")
	}
	return &branch{
		stage:      p.buildStage(actions.Throttle, actions.Processors, "routes."+name, "routes."+name+".processors"),
		at:         actions.At,
		name:       name,
		tag:        actions.Tag,
		outputs:    p.outputNumbers(actions.Outputs, outputs),
		taken:      p.scope.Metrics.Routed.WithLabelValues(name),
		takenBytes: p.scope.Metrics.RoutedBytes.WithLabelValues(name),
	}
}

// RetiredKeys gives advice on the keys that a route has in fluent-plugin-label-router.
func (*RouteActions) RetiredKeys() map[string]string {
	const noLabels = "there are no labels to emit to; name the destinations in outputs"
	return map[string]string{
		"@label":         noLabels,
		"label":          noLabels,
		"metrics_labels": "give the route a name, which labels its count",
	}
}
