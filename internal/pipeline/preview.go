package pipeline

import (
	"context"
	"slices"

	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/stage/process"
	"sluice/internal/stage/route"
	"sluice/internal/stage/throttle"
)

// Preview runs a chunk through every stage, charging quotas, and shows each output's events to visit
// in place of sending them. An event is valid only during the call. It needs no Start.
func (p *Pipeline) Preview(tag record.Tag, chunk []byte, visit func(outputName string, event output.Event)) {
	w := p.read(context.Background(), tag, chunk)
	defer w.Release()
	w.run()
	for number, events := range w.events {
		d := p.outputs[number]
		for _, event := range events {
			event.Record = event.Record.WithMetadataIn(d.metadataKey)
			visit(d.Name, event)
		}
	}
}

// Story is what happened to one record. In its parts, the route "" is the top level.
type Story struct {
	// Arrived is the body before any stage.
	Arrived record.Value
	Quotas  []QuotaStory
	Steps   []StepStory
	// Routes has every route, and the default route if it applied. It is empty if the record was
	// dropped before routing.
	Routes []RouteStory
	// Unrouted says that no route took the record and that default_route is drop.
	Unrouted   bool
	Deliveries []DeliveryStory
}

// QuotaStory is one throttle's part in a Story.
type QuotaStory struct {
	Route string
	throttle.Explanation
	Verdict throttle.Verdict
}

// StepStory is one processor's part in a Story.
type StepStory struct {
	Route string
	process.StepTrace
}

// RouteStory says whether a record took a route, and why.
type RouteStory struct {
	Name string
	route.Decision
}

// DeliveryStory is one copy's way out.
type DeliveryStory struct {
	Route, Output, Tag string
	// Place is the peer, collection or file.
	Place string

	outputNumber int
}

// Explain is Preview for a chunk of one record, and tells its story.
func (p *Pipeline) Explain(tag record.Tag, entry []byte) Story {
	w := p.read(context.Background(), tag, entry)
	defer w.Release()
	story := Story{
		Arrived: w.batch.Records[0].View().AppendBody(nil),
		Routes:  make([]RouteStory, 0, len(p.routes)),
	}
	w.story = &story
	w.run()
	slices.SortStableFunc(story.Deliveries, func(a, b DeliveryStory) int { return a.outputNumber - b.outputNumber })
	return story
}

// The methods below do nothing on a nil Story.

func (s *Story) quota(routeName string, t *throttle.Throttle, records []*record.Record, verdicts []throttle.Verdict) {
	for i := 0; s != nil && i < len(records); i++ {
		s.Quotas = append(s.Quotas, QuotaStory{routeName, t.Explain(records[i]), verdicts[i]})
	}
}

func (s *Story) delivery(p *Pipeline, routeNumber, outputNumber int, event output.Event) {
	if s == nil {
		return
	}
	d := p.outputs[outputNumber]
	event.Record = event.Record.WithMetadataIn(d.metadataKey)
	s.Deliveries = append(s.Deliveries, DeliveryStory{
		Route: p.routes[routeNumber].name, Output: d.Name, Tag: event.Tag.Text, Place: d.Output.Explain(event),
		outputNumber: outputNumber,
	})
}

func (s *Story) steps(routeName string) func(process.StepTrace) {
	if s == nil {
		return nil
	}
	return func(step process.StepTrace) { s.Steps = append(s.Steps, StepStory{routeName, step}) }
}

func (s *Story) routes(p *Pipeline, r *record.Record, tag string, taken []int) {
	if s == nil {
		return
	}
	for number, decision := range p.router.Explain(r, tag) {
		if took := slices.Contains(taken, number); took != decision.Taken {
			decision = route.Decision{Taken: took, Reason: "sticky_tags: as for this tag's first record"}
		}
		s.Routes = append(s.Routes, RouteStory{p.routes[number].name, decision})
	}
	s.Unrouted = len(taken) == 0 && p.defaultRoute < 0
	if len(taken) == 0 && !s.Unrouted {
		s.Routes = append(s.Routes, RouteStory{p.routes[p.defaultRoute].name, route.Decision{Taken: true, Reason: "no other route took it"}})
	}
}
