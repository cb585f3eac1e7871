package route

import (
	"fmt"
	"testing"
	"time"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

// podChunk returns records that go round the pods, run at a time. A pod's namespace and app label
// are both its tenant.
func podChunk(t testing.TB, pods, records, run int, tenant func(pod int) string) []byte {
	bodies := make([]string, records)
	for i := range bodies {
		pod := i / run % pods
		bodies[i] = fmt.Sprintf(`{"log":"line %d","stream":"stdout","kubernetes":{"pod_name":"web-7d9c5b6f4-%05d","namespace_name":%q,`+
			`"pod_id":"0f3a1c52-9d1e-4b7a-8c33-%012[2]d","labels":{"app":%[3]q,"app.kubernetes.io/name":"store","pod-template-hash":"7d9c5b6f4"},`+
			`"annotations":{"prometheus.io/scrape":"true"},"host":"node-1","container_name":"web","container_image":"example/web:1.2.3"}}`,
			i, pod, tenant(pod))
	}
	return recordtest.Chunk(t, bodies...)
}

// BenchmarkRoutes times a chunk's whole routing, ForChunk included, with 10 and with 1,000 routes.
// The pods are spread over all of them, and each record takes one.
func BenchmarkRoutes(b *testing.B) {
	selectors := []struct{ name, format string }{
		{"namespaces", `{namespaces: [team-%d]}`},
		{"labels", `{hosts: [node-1], labels: {app: team-%d}}`},
		{"regex", `{namespaces_regex: "^team-%d$"}`},
	}
	chunks := []struct {
		name               string
		pods, records, run int
	}{{"runs", 100, 3000, 30}, {"interleaved", 100, 3000, 1}, {"small", 1, 10, 1}}
	for _, s := range selectors {
		for _, c := range chunks {
			for _, routes := range []int{10, 1000} {
				b.Run(fmt.Sprintf("%s/%s/routes=%d", s.name, c.name, routes), func(b *testing.B) {
					matches := make([]string, routes)
					for i := range matches {
						matches[i] = fmt.Sprintf(s.format, i)
					}
					chunk := podChunk(b, c.pods, c.records, c.run, func(pod int) string { return fmt.Sprint("team-", pod*37%routes) })
					benchmarkChunk(b, build(b, false, matches...), chunk)
				})
			}
		}
	}
}

func benchmarkChunk(b *testing.B, router *Router, chunk []byte) {
	var batch record.Batch
	batch.Read(chunk, time.Time{})
	b.ReportAllocs()
	for b.Loop() {
		m := router.ForChunk("kube.var.log.containers.web")
		for _, r := range batch.Records {
			if len(m.Routes(r)) != 1 {
				b.Fatal("a record did not take one route")
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(batch.Records)), "ns/record")
}
