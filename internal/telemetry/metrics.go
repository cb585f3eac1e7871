package telemetry

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// The reasons for which a rule drops a record, as values of Metrics.Dropped.
const (
	DroppedByQuota        = "quota"
	DroppedByProcessor    = "processor"
	DroppedBySample       = "sample"
	DroppedByDefaultRoute = "default_route"
	DroppedInLoop         = "loop"
)

// The reasons for which a record leaves a queue undelivered, as values of Metrics.OutputDropped.
const (
	DroppedAsInvalid     = "invalid"
	DroppedFromFullQueue = "queue_full"
	DroppedAsDamaged     = "damaged"
)

// Metrics are one instance's series. Label values come from the configuration or from discovery;
// only QuotaGroups and Namespaces have ones from records, and their number is bounded.
// Hot paths fetch their series once, and add to it once per chunk.
type Metrics struct {
	Registry *prometheus.Registry

	RecordsIn     prometheus.Counter
	BrokenRecords prometheus.Counter
	Dropped       *prometheus.CounterVec // reason
	Routed        *prometheus.CounterVec // route
	RoutedBytes   *prometheus.CounterVec // route
	Namespaces    *Namespaces

	QuotaRecords *prometheus.CounterVec // throttle, quota, result (passed, dropped, reemitted)
	QuotaGroups  *prometheus.GaugeVec   // throttle, quota, group
	QuotaFileOK  *prometheus.GaugeVec   // throttle

	ProcessorFailures *prometheus.CounterVec // processor, type, reason (failed, panic)
	Redactions        *prometheus.CounterVec // processor, kind

	OutputRecords   *prometheus.CounterVec // output
	OutputDelivered *prometheus.CounterVec // output
	OutputBytes     *prometheus.CounterVec // output
	OutputSetAside  *prometheus.CounterVec // output
	OutputDiverted  *prometheus.CounterVec // output
	OutputDropped   *prometheus.CounterVec // output, reason (invalid, queue_full, damaged, lost)
	OutputRetried   *prometheus.CounterVec // output
	OutputPending   *prometheus.GaugeVec   // output
	OutputUp        *prometheus.GaugeVec   // output
	PeerUp          *prometheus.GaugeVec   // output, peer

	QueueRecords *prometheus.GaugeVec   // output
	QueueBytes   *prometheus.GaugeVec   // output
	QueueLimit   *prometheus.GaugeVec   // output
	QueueAge     *prometheus.GaugeVec   // output
	QueueFull    *prometheus.GaugeVec   // output
	QueueDamaged *prometheus.CounterVec // output

	ConfigOK      prometheus.Gauge
	ConfigChanges prometheus.Counter
	OrphanedBytes prometheus.Gauge
	HeldBytes     prometheus.Gauge
	HoldLimit     prometheus.Gauge
	FlushDuration *prometheus.HistogramVec // result (ok, retry)
	Panics        prometheus.Counter

	// LastErrors are no series, but are shown beside them by sluice top.
	LastErrors LastErrors

	vectors []*prometheus.MetricVec
	refresh atomic.Pointer[func()]
}

// Forget removes the series whose label has that value, once what they describe is gone.
func (m *Metrics) Forget(label, value string) {
	for _, vector := range m.vectors {
		vector.DeletePartialMatch(prometheus.Labels{label: value})
	}
	m.LastErrors.errors.Delete(labelPair{label, value})
}

// LabelValues returns the values that a label has in any series.
func (m *Metrics) LabelValues(label string) map[string]bool {
	values := map[string]bool{}
	families, _ := m.Registry.Gather() // whatever it gathered is worth having
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, pair := range series.GetLabel() {
				if pair.GetName() == label {
					values[pair.GetValue()] = true
				}
			}
		}
	}
	return values
}

// SetRefresh names the function that brings gauges up to date before each Gather. It may be nil.
func (m *Metrics) SetRefresh(refresh func()) { m.refresh.Store(&refresh) }

// Gather implements prometheus.Gatherer.
func (m *Metrics) Gather() ([]*dto.MetricFamily, error) {
	if refresh := m.refresh.Load(); refresh != nil && *refresh != nil {
		(*refresh)()
	}
	return m.Registry.Gather()
}

func newMetrics(id string) *Metrics {
	registry := prometheus.NewRegistry()
	register := prometheus.WrapRegistererWithPrefix("sluice_", prometheus.WrapRegistererWith(prometheus.Labels{"id": id}, registry)).MustRegister
	var vectors []*prometheus.MetricVec
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		register(vector)
		vectors = append(vectors, vector.MetricVec)
		return vector
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		vector := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
		register(vector)
		vectors = append(vectors, vector.MetricVec)
		return vector
	}
	flushDuration := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "flush_duration_seconds", Help: "Time that Fluent Bit waited for a flush, by its answer.",
		Buckets: []float64{.001, .005, .025, .1, .25, .5, 1, 2.5, 5, 10},
	}, []string{"result"})
	namespaces := newNamespaces()
	register(flushDuration, namespaces)

	m := &Metrics{
		Registry: registry,

		RecordsIn:     counter("records_in_total", "Records received from Fluent Bit, once however often their chunk is retried.").WithLabelValues(),
		BrokenRecords: counter("records_broken_total", "Records made of unreadable or too deeply nested input.").WithLabelValues(),
		Dropped:       counter("records_dropped_total", "Records, or a route's copies, that a rule dropped.", "reason"),
		Routed:        counter("route_records_total", "Records that took a route.", "route"),
		RoutedBytes:   counter("route_bytes_total", "Size of the records that took a route, as they were received.", "route"),
		Namespaces:    namespaces,

		QuotaRecords: counter("quota_records_total", "Records judged by a quota, by verdict.", "throttle", "quota", "result"),
		QuotaGroups:  gauge("quota_group_throttled_records", "Records recently over quota, for the most throttled groups only.", "throttle", "quota", "group"),
		QuotaFileOK:  gauge("quota_file_ok", "Whether the quota file's latest content is the one in force.", "throttle"),

		ProcessorFailures: counter("processor_failures_total", "Failures of a processor, which left the record as it was.", "processor", "type", "reason"),
		Redactions:        counter("redactions_total", "Secrets that a redact step replaced.", "processor", "kind"),

		OutputRecords:   counter("output_records_total", "Records addressed to an output, and those that its queue held at the start.", "output"),
		OutputDelivered: counter("output_delivered_records_total", "Records that an output's destination acknowledged.", "output"),
		OutputBytes:     counter("output_delivered_bytes_total", "Size of an output's delivered records, as MessagePack.", "output"),
		OutputSetAside:  counter("output_set_aside_records_total", "Records that an output delivered as __broken_data.", "output"),
		OutputDiverted:  counter("output_diverted_records_total", "Records that an output's secondary took in its place.", "output"),
		OutputDropped:   counter("output_dropped_records_total", "Records that left an output's queue undelivered.", "output", "reason"),
		OutputRetried:   counter("output_retried_records_total", "Records that their first write did not settle, once each.", "output"),
		OutputPending:   gauge("output_pending_records", "Records addressed to an output and not yet settled.", "output"),
		OutputUp:        gauge("output_up", "Whether an output is believed to work.", "output"),
		PeerUp:          gauge("forward_peer_up", "Whether a Forward peer is believed to work.", "output", "peer"),

		QueueRecords: gauge("queue_records", "Records in an output's queue.", "output"),
		QueueBytes:   gauge("queue_bytes", "Size of the records in an output's queue, as stored.", "output"),
		QueueLimit:   gauge("queue_limit_bytes", "An output's queue_limit, or hold_limit for a queue in memory.", "output"),
		QueueAge:     gauge("queue_oldest_age_seconds", "How long the oldest record in an output's queue has waited.", "output"),
		QueueFull:    gauge("queue_full", "Whether an output's queue is full.", "output"),
		QueueDamaged: counter("queue_damaged_frames_total", "Frames of a queue that could not be read, and were kept aside.", "output"),

		ConfigOK:      gauge("config_ok", "Whether the pipeline's files as they are on disk are the ones in force.").WithLabelValues(),
		ConfigChanges: counter("config_changes_total", "Changes of the pipeline that were applied while it ran.").WithLabelValues(),
		OrphanedBytes: gauge("orphaned_queue_bytes", "Size of the stored queues that no output owns.").WithLabelValues(),
		HeldBytes:     gauge("held_bytes", "Memory that the queues and their writes use.").WithLabelValues(),
		HoldLimit:     gauge("hold_limit_bytes", "The hold_limit setting.").WithLabelValues(),
		FlushDuration: flushDuration,
		Panics:        counter("panics_total", "Panics that were recovered.").WithLabelValues(),
	}
	m.vectors = vectors
	m.ConfigOK.Set(1)
	return m
}
