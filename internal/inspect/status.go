package inspect

import (
	"time"

	"sluice/internal/telemetry"
)

// Status is an instance at one moment, with its totals since it started. It is what sluice top --json prints.
type Status struct {
	ID       string    `json:"id"`
	Version  string    `json:"version"`
	Time     time.Time `json:"time"`
	Started  time.Time `json:"started"`
	ConfigOK bool      `json:"config_ok"`
	// RateSeconds is the time that the rates cover.
	RateSeconds float64 `json:"rate_seconds"`

	Namespaces []Namespace `json:"namespaces"`
	// Unrouted are the namespaces with records that no route took, whether the default route or nothing did.
	Unrouted  []Unrouted `json:"unrouted"`
	Routes    []Route    `json:"routes"`
	Outputs   []Output   `json:"outputs"`
	OverQuota []Offender `json:"over_quota"`
	// FailedSteps are the processors that have failed at some time.
	FailedSteps []Step `json:"failed_steps"`
}

// Flow is what has passed through something with a name.
type Flow struct {
	Name             string  `json:"name"`
	Records          int64   `json:"records"`
	Bytes            int64   `json:"bytes"`
	RecordsPerSecond float64 `json:"records_per_second"`
	BytesPerSecond   float64 `json:"bytes_per_second"`
}

// Namespace has the Flow of what was received.
type Namespace struct {
	Flow
	Delivered int64            `json:"delivered"`
	Dropped   map[string]int64 `json:"dropped"` // by reason
}

// Unrouted has the Flow of a namespace's records that no route took.
type Unrouted struct {
	Flow
	// Dropped are those that no default route took either.
	Dropped int64 `json:"dropped"`
}

// Route has the Flow of the records that took it.
type Route struct{ Flow }

// Output has the Flow of what was delivered.
type Output struct {
	Flow
	Up        bool                 `json:"up"`
	Diverted  int64                `json:"diverted"`
	Dropped   int64                `json:"dropped"`
	Queue     Queue                `json:"queue"`
	PeersDown []string             `json:"peers_down"`
	LastError *telemetry.LastError `json:"last_error,omitempty"`
}

// Queue is what waits for an output.
type Queue struct {
	Records    int64   `json:"records"`
	Bytes      int64   `json:"bytes"`
	AgeSeconds float64 `json:"age_seconds"`
	Full       bool    `json:"full"`
}

// Offender is a group that was over its quota in the last one to two minutes.
type Offender struct {
	Throttle string `json:"throttle"`
	Quota    string `json:"quota"`
	Group    string `json:"group"`
	Limit    string `json:"limit"`
	Action   string `json:"action"`
	Records  int    `json:"records"`
}

// Step is a processor.
type Step struct {
	Name      string               `json:"name"`
	Type      string               `json:"type"`
	Failures  int64                `json:"failures"`
	LastError *telemetry.LastError `json:"last_error,omitempty"`
}

// SetRates fills in the rates since an earlier Status, unless the agent has given its own.
// They stay 0 if the instance has started anew.
func (s *Status) SetRates(earlier *Status) {
	if s.RateSeconds == 0 && s.Started.Equal(earlier.Started) {
		s.setRatesBetween(earlier, s)
	}
}

func (s *Status) setRatesBetween(from, to *Status) {
	seconds := to.Time.Sub(from.Time).Seconds()
	if seconds <= 0 {
		return
	}
	s.RateSeconds = seconds
	before, after := from.flows(), to.flows()
	for key, flow := range s.flows() {
		var start, end Flow
		if before[key] != nil {
			start = *before[key]
		}
		if after[key] != nil {
			end = *after[key]
		}
		// A total falls when a route or an output is removed and comes back.
		flow.RecordsPerSecond = float64(max(end.Records-start.Records, 0)) / seconds
		flow.BytesPerSecond = float64(max(end.Bytes-start.Bytes, 0)) / seconds
	}
}

type flowKey struct{ table, name string }

func (s *Status) flows() map[flowKey]*Flow {
	flows := map[flowKey]*Flow{}
	add := func(table string, flow *Flow) { flows[flowKey{table, flow.Name}] = flow }
	for i := range s.Namespaces {
		add("namespaces", &s.Namespaces[i].Flow)
	}
	for i := range s.Unrouted {
		add("unrouted", &s.Unrouted[i].Flow)
	}
	for i := range s.Routes {
		add("routes", &s.Routes[i].Flow)
	}
	for i := range s.Outputs {
		add("outputs", &s.Outputs[i].Flow)
	}
	return flows
}
