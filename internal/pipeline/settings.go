package pipeline

import (
	"errors"
	"time"

	"sluice/internal/config"
	"sluice/internal/output"
	"sluice/internal/output/file"
	"sluice/internal/output/forward"
	"sluice/internal/output/mongo"
	"sluice/internal/record"
	"sluice/internal/stage/kubernetes"
	"sluice/internal/stage/route"
	"sluice/internal/stage/throttle"
)

// OutputTypes is the table of outputs.
func OutputTypes() config.Types[output.Settings] {
	return config.Types[output.Settings]{
		"file":    func() output.Settings { return new(file.Settings) },
		"forward": func() output.Settings { return new(forward.Settings) },
		"mongo":   func() output.Settings { return new(mongo.Settings) },
	}
}

// Settings is the top level of a configuration.
type Settings struct {
	At config.Node

	ID            string               `key:"id" doc:"Names this instance in logs and metrics. By default sluice.0, sluice.1 and so on."`
	Include       []string             `key:"include" doc:"Files, or globs of them, that add routes, quotas and outputs."`
	Kubernetes    *kubernetes.Settings `key:"kubernetes" doc:"Read container lines from tail, and attach pod metadata, before the throttle."`
	Throttle      *throttle.Settings   `key:"throttle" doc:"Quotas for every record, before processors and routes."`
	Processors    []config.Node        `key:"processors" of:"processor" doc:"Steps for every record, before routes."`
	Routes        []RouteSettings      `key:"routes" doc:"A record takes every route that matches it. Without routes, it goes to every output that is not a secondary or a reemit_to target."`
	DefaultRoute  *DefaultRoute        `key:"default_route" doc:"Takes what no route took: a route without match, or the word drop. Required unless some route takes everything."`
	DefaultTag    record.Template      `key:"default_tag" doc:"The default route's tag. With only one output to choose, it makes a default route by itself."`
	Outputs       []config.Node        `key:"outputs" of:"output" doc:"The destinations."`
	StickyTags    bool                 `key:"sticky_tags" default:"false" doc:"Route all of a tag's records like the first that has metadata. Safe only if no two tenants share a tag."`
	EmitMode      string               `key:"emit_mode" enum:"batch,record" default:"batch" doc:"batch groups a chunk's records by route; record keeps their arrival order across routes."`
	GeoIPData     config.File          `key:"geoip2data" doc:"The MaxMind database for geoip2 steps that name none."`
	FlushTimeout  time.Duration        `key:"flush_timeout,positive" default:"5s" doc:"The longest that Fluent Bit waits for a flush. An output that has not answered a write within it counts as down; the write goes on."`
	HoldLimit     config.Size          `key:"hold_limit" min:"0" default:"128m" doc:"Memory for the queues and their writes."`
	StateDir      config.File          `key:"state_dir" doc:"The folder for queues and quota counts. By default .sluice inside Fluent Bit's storage.path; without that, they are in memory."`
	MetricsListen string               `key:"metrics_listen" default:"off" doc:"host:port on which to serve Prometheus metrics at /metrics, or off."`
}

// RetiredKeys gives advice on the keys of fluent-plugin-label-router.
func (*Settings) RetiredKeys() map[string]string {
	return map[string]string{
		"metrics":                "routes are always counted; metrics_listen serves the counts",
		"default_metrics_labels": "give default_route a name, which labels its count",
	}
}

// RouteActions is what happens to a record that takes a route.
type RouteActions struct {
	At config.Node

	Name       string             `key:"name" doc:"Names the route in metrics and explanations."`
	Tag        record.Template    `key:"tag" doc:"Template of the tag that records leave with, filled in after the route's processors."`
	Throttle   *throttle.Settings `key:"throttle" doc:"Quotas for this route alone."`
	Processors []config.Node      `key:"processors" of:"processor" doc:"Steps for this route alone."`
	Outputs    []string           `key:"outputs" doc:"Names of the outputs. It may be left out if there is only one to choose."`
}

// RouteSettings is one entry of routes.
type RouteSettings struct {
	Match []route.Statement `key:"match" doc:"Statements, tried in order. Without any, the route takes everything."`
	RouteActions
}

// DefaultRoute is a route without match, or the word drop.
type DefaultRoute struct {
	RouteActions
	drop bool
}

// UnmarshalText reads the word drop.
func (r *DefaultRoute) UnmarshalText(text []byte) error {
	r.drop = config.Fold(string(text)) == "drop"
	if !r.drop {
		return errors.New("expected the word drop, or a route such as {outputs: [name]}")
	}
	return nil
}

// OutputSettings are those that every output has.
type OutputSettings struct {
	Name           string        `key:"name" doc:"What routes call this output. A lone output is called default."`
	Type           string        `key:"type,required" doc:"The kind of destination."`
	Secondary      string        `key:"secondary" doc:"Another output, which takes this one's records when it fails."`
	SecondaryAfter time.Duration `key:"secondary_after" default:"1m" doc:"How long this output fails before the secondary takes over."`
	QueueLimit     config.Size   `key:"queue_limit,positive" default:"2g" doc:"The size of this output's queue on disk."`
	WhenFull       string        `key:"when_full" enum:"wait,drop_oldest" default:"wait" doc:"With a full queue, wait leaves new chunks with Fluent Bit, and drop_oldest makes room for them."`
	MetadataKey    string        `key:"metadata_key" default:"_metadata" doc:"The key under which a record's Fluent Bit metadata, if it has any, is copied into its body. Empty leaves metadata out. A secondary takes its output's."`
}
