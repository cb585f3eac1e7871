package sender

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/output"
	"sluice/internal/telemetry"
)

// senderMetrics are the series of one output's records.
type senderMetrics struct {
	addressed, delivered, setAside, diverted, retried prometheus.Counter
	invalid, overflowed, damaged, damagedFrames       prometheus.Counter
	deliveredBytes                                    prometheus.Counter
	pending, records, bytes, limit, age, full         prometheus.Gauge
}

func newSenderMetrics(all *telemetry.Metrics, name string) senderMetrics {
	return senderMetrics{
		addressed:      all.OutputRecords.WithLabelValues(name),
		delivered:      all.OutputDelivered.WithLabelValues(name),
		deliveredBytes: all.OutputBytes.WithLabelValues(name),
		setAside:       all.OutputSetAside.WithLabelValues(name),
		diverted:       all.OutputDiverted.WithLabelValues(name),
		retried:        all.OutputRetried.WithLabelValues(name),
		invalid:        all.OutputDropped.WithLabelValues(name, telemetry.DroppedAsInvalid),
		overflowed:     all.OutputDropped.WithLabelValues(name, telemetry.DroppedFromFullQueue),
		damaged:        all.OutputDropped.WithLabelValues(name, telemetry.DroppedAsDamaged),
		damagedFrames:  all.QueueDamaged.WithLabelValues(name),
		pending:        all.OutputPending.WithLabelValues(name),
		records:        all.QueueRecords.WithLabelValues(name),
		bytes:          all.QueueBytes.WithLabelValues(name),
		limit:          all.QueueLimit.WithLabelValues(name),
		age:            all.QueueAge.WithLabelValues(name),
		full:           all.QueueFull.WithLabelValues(name),
	}
}

// tally counts the events of one write by result.
type tally [output.Dropped + 1]int

func (t tally) settled() int { return t[output.Delivered] + t[output.SetAside] + t[output.Dropped] }

// count adds the results of a write, which delivered that many bytes.
func (m *senderMetrics) count(results tally, bytes int64, diverted bool) {
	m.pending.Sub(float64(results.settled()))
	m.invalid.Add(float64(results[output.Dropped]))
	if diverted {
		m.diverted.Add(float64(results[output.Delivered] + results[output.SetAside]))
		return
	}
	m.delivered.Add(float64(results[output.Delivered]))
	m.deliveredBytes.Add(float64(bytes))
	m.setAside.Add(float64(results[output.SetAside]))
}

// enter counts records that join the queue.
func (m *senderMetrics) enter(records int) {
	m.addressed.Add(float64(records))
	m.pending.Add(float64(records))
}

// drop counts records that leave the queue unsent, for the reason that the counter stands for.
func (m *senderMetrics) drop(reason prometheus.Counter, records int) {
	reason.Add(float64(records))
	m.pending.Sub(float64(records))
}

func (m *senderMetrics) show(status Status) {
	m.records.Set(float64(status.Records))
	m.bytes.Set(float64(status.Bytes))
	m.limit.Set(float64(status.Limit))
	var age, full float64
	if !status.Oldest.IsZero() {
		age = max(time.Since(status.Oldest).Seconds(), 0)
	}
	if status.Full {
		full = 1
	}
	m.age.Set(age)
	m.full.Set(full)
}
