package telemetry

import "github.com/prometheus/client_golang/prometheus"

// DroppedByAnnotation is the reason for dropping the records of a pod that asked to be left out.
const DroppedByAnnotation = "annotation"

// KubernetesMetrics are the series that only an instance with the kubernetes setting has.
type KubernetesMetrics struct {
	UnknownPod   prometheus.Counter
	WaitingBytes prometheus.Gauge
	WatchUp      *prometheus.GaugeVec // resource
}

// NewKubernetesMetrics adds the series to those of the instance called id.
func NewKubernetesMetrics(metrics *Metrics, id string) KubernetesMetrics {
	labels := prometheus.Labels{"id": id}
	k := KubernetesMetrics{
		UnknownPod: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "sluice_kubernetes_unknown_pod_records_total", Help: "Container records that went on without their pod's labels.", ConstLabels: labels,
		}),
		WaitingBytes: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "sluice_kubernetes_waiting_bytes", Help: "Memory of the lines that wait for their end or their pod.", ConstLabels: labels,
		}),
		WatchUp: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "sluice_kubernetes_watch_up", Help: "Whether the API server is being watched.", ConstLabels: labels,
		}, []string{"resource"}),
	}
	metrics.Registry.MustRegister(k.UnknownPod, k.WaitingBytes, k.WatchUp)
	return k
}
