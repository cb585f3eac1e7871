package pipeline

import (
	"context"
	"fmt"
	"log/slog"
	"testing"

	"sluice/internal/config"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

// BenchmarkNamespaces compares counting a chunk by namespace with reading it.
func BenchmarkNamespaces(b *testing.B) {
	var report config.Report
	p := Load(report.YAML(config.Origin{}, "outputs: [{type: file, path: '-'}]"), Options{Log: func(string) *slog.Logger { return slog.New(slog.DiscardHandler) }})
	defer p.Close()
	const records = 2000
	for _, pods := range []int{1, 100} {
		var bodies []string
		for n := range records {
			bodies = append(bodies, fmt.Sprintf(`{"stream":"stdout","log":"line %d","kubernetes":{"pod_name":"web-%[2]d-6d4cf56db6-x7k2p",`+
				`"namespace_name":"team-%[2]d","labels":{"app":"web","tier":"front"},"host":"node-1","container_name":"app"}}`, n, n%pods))
		}
		chunk := recordtest.Chunk(b, bodies...)
		read := func() *pass { return p.read(context.Background(), record.Tag{Text: "kube"}, chunk) }
		measure := func(name string, work func()) {
			b.Run(fmt.Sprint(name, "/pods=", pods), func(b *testing.B) {
				for b.Loop() {
					work()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*records), "ns/record")
			})
		}
		measure("read", func() { read().Release() })
		w := read()
		measure("count", func() {
			w.noteArrivals()
			w.countNamespaces()
		})
		w.Release()
	}
}
