package telemetry

import (
	"strings"

	dto "github.com/prometheus/client_model/go"
)

// Reading is the counters and gauges at one moment. Metrics are named without the prefix sluice_.
type Reading map[seriesKey][]Series

type seriesKey struct {
	metric string
	labelPair
}

// Series is one value of a Reading.
type Series struct {
	Value  float64
	labels []*dto.LabelPair
}

// Read gathers the metrics.
func (m *Metrics) Read() Reading {
	families, _ := m.Gather() // whatever it gathered is worth having
	reading := Reading{}
	for _, family := range families {
		metric := strings.TrimPrefix(family.GetName(), "sluice_")
		for _, gathered := range family.GetMetric() {
			series := Series{gathered.GetCounter().GetValue() + gathered.GetGauge().GetValue(), gathered.GetLabel()}
			for _, pair := range series.labels {
				key := seriesKey{metric, labelPair{pair.GetName(), pair.GetValue()}}
				reading[key] = append(reading[key], series)
			}
		}
	}
	return reading
}

// Series returns those of a metric whose label has that value.
func (r Reading) Series(metric, label, value string) []Series {
	return r[seriesKey{metric, labelPair{label, value}}]
}

// Sum adds up those series.
func (r Reading) Sum(metric, label, value string) (sum float64) {
	for _, series := range r.Series(metric, label, value) {
		sum += series.Value
	}
	return sum
}

// Label returns the value of a label, or "".
func (s Series) Label(name string) string {
	for _, pair := range s.labels {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}
