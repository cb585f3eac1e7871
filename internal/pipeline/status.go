package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"sluice/internal/config"
	"sluice/internal/inspect"
	"sluice/internal/stage/process"
	"sluice/internal/storage/state"
	"sluice/internal/telemetry"
	"sluice/internal/version"
)

// shownOffenders is how many groups over quota a Status has for each throttle.
const shownOffenders = 20

// serveSocket lets sluice top and sluice tap in. Records matter more, so a failure stops nothing.
func (i *Instance) serveSocket() {
	identity := inspect.Identity{ID: i.id}
	if path := i.watcher.source.configFile; path != "" {
		identity.ConfigFile = state.Absolute(path)
	}
	started := time.Now()
	server, err := inspect.Serve(i.folder.Socket(), inspect.Instance{
		Identity: identity, Taps: &i.taps, Bursts: &i.bursts, CheckFilter: i.checkFilter, Reloading: i.host.Reloading,
		Status: func() *inspect.Status { return i.status(started) },
	}, i.scope)
	if err != nil {
		i.scope.Log.Warn("cannot make the socket, so sluice top and sluice tap will not work", "error", err)
	}
	i.socket = server
}

func (i *Instance) checkFilter(filter inspect.Filter) error {
	p := i.pipeline()
	routes := slices.Sorted(maps.Keys(p.routeDigests()))
	if filter.Route != "" && !slices.Contains(routes, filter.Route) {
		return fmt.Errorf("no route is called %q%s", filter.Route, config.Hint(filter.Route, routes))
	}
	if filter.Output != "" && p.output(filter.Output) == nil {
		return fmt.Errorf("no output is called %q%s", filter.Output, config.Hint(filter.Output, p.OutputNames()))
	}
	return nil
}

// status takes its numbers from the metrics, so that the two always agree.
func (i *Instance) status(started time.Time) *inspect.Status {
	p, reading := i.pipeline(), i.scope.Metrics.Read()
	s := &inspect.Status{
		ID: i.id, Version: version.String(), Time: time.Now(), Started: started, ConfigOK: reading.Sum("config_ok", "id", i.id) == 1,
		Routes: []inspect.Route{}, OverQuota: p.offenders(), FailedSteps: p.failedSteps(reading),
	}
	s.Namespaces, s.Unrouted = namespaceStatus(i.scope.Metrics.Namespaces.Totals())
	for _, b := range p.routes {
		s.Routes = append(s.Routes, inspect.Route{Flow: inspect.Flow{
			Name:    b.name,
			Records: int64(reading.Sum("route_records_total", "route", b.name)),
			Bytes:   int64(reading.Sum("route_bytes_total", "route", b.name)),
		}})
	}
	for _, d := range p.outputs {
		s.Outputs = append(s.Outputs, p.outputStatus(d.Name, reading))
	}
	return s
}

func namespaceStatus(totals []telemetry.NamespaceCounts) ([]inspect.Namespace, []inspect.Unrouted) {
	slices.SortFunc(totals, func(a, b telemetry.NamespaceCounts) int { return cmp.Compare(a.Name, b.Name) })
	namespaces, unrouted := []inspect.Namespace{}, []inspect.Unrouted{}
	for _, c := range totals {
		dropped := c.Dropped()
		namespaces = append(namespaces, inspect.Namespace{
			Flow: inspect.Flow{Name: c.Name, Records: c.Records, Bytes: c.Bytes}, Delivered: c.Delivered, Dropped: dropped,
		})
		if c.Unrouted > 0 {
			unrouted = append(unrouted, inspect.Unrouted{
				Flow: inspect.Flow{Name: c.Name, Records: c.Unrouted, Bytes: c.UnroutedBytes}, Dropped: dropped[telemetry.DroppedByDefaultRoute],
			})
		}
	}
	return namespaces, unrouted
}

func (p *Pipeline) outputStatus(name string, reading telemetry.Reading) inspect.Output {
	count := func(metric string) int64 { return int64(reading.Sum(metric, "output", name)) }
	o := inspect.Output{
		Flow: inspect.Flow{
			Name:    name,
			Records: count("output_delivered_records_total") + count("output_set_aside_records_total"),
			Bytes:   count("output_delivered_bytes_total"),
		},
		Up: count("output_up") == 1, Diverted: count("output_diverted_records_total"), Dropped: count("output_dropped_records_total"),
		Queue: inspect.Queue{
			Records: count("queue_records"), Bytes: count("queue_bytes"), Full: count("queue_full") == 1,
			AgeSeconds: reading.Sum("queue_oldest_age_seconds", "output", name),
		},
		PeersDown: []string{}, LastError: p.scope.Metrics.LastErrors.Get("output", name),
	}
	for _, peer := range reading.Series("forward_peer_up", "output", name) {
		if peer.Value == 0 {
			o.PeersDown = append(o.PeersDown, peer.Label("peer"))
		}
	}
	return o
}

func (p *Pipeline) offenders() []inspect.Offender {
	all := []inspect.Offender{}
	for _, name := range slices.Sorted(maps.Keys(p.throttles)) {
		for _, o := range p.throttles[name].OverQuota(shownOffenders) {
			all = append(all, inspect.Offender{Throttle: name, Quota: o.Quota, Group: o.Group, Limit: o.Limit, Action: o.Action, Records: o.Records})
		}
	}
	return all
}

func (p *Pipeline) failedSteps(reading telemetry.Reading) []inspect.Step {
	chains := []*process.Chain{p.top.processors}
	for _, b := range p.routes {
		chains = append(chains, b.processors)
	}
	failed := []inspect.Step{}
	for _, chain := range chains {
		for label, typeName := range chain.Steps() {
			step := inspect.Step{Name: label, Type: typeName, LastError: p.scope.Metrics.LastErrors.Get("processor", label)}
			for _, series := range reading.Series("processor_failures_total", "processor", label) {
				if series.Label("type") == typeName { // before a change, another step may have had this place
					step.Failures += int64(series.Value)
				}
			}
			if step.Failures > 0 {
				failed = append(failed, step)
			}
		}
	}
	return failed
}
