package throttle

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

// podRecords returns a chunk's records that go round 100 pods, run at a time.
func podRecords(b *testing.B, run int) []*record.Record {
	bodies := make([]string, 3000)
	for i := range bodies {
		bodies[i] = fmt.Sprintf(`{"log":"line %d","stream":"stdout","kubernetes":{"pod_name":"web-7d9c5b6f4-%05d","namespace_name":"team-%[2]d",`+
			`"pod_id":"0f3a1c52-9d1e-4b7a-8c33-%012[2]d","labels":{"app":"web","app.kubernetes.io/name":"store","pod-template-hash":"7d9c5b6f4"},`+
			`"annotations":{"prometheus.io/scrape":"true"},"host":"node-1","container_name":"web","container_image":"example/web:1.2.3"}}`,
			i, i/run%100)
	}
	return recordtest.Records(b, bodies...)
}

func BenchmarkJudge(b *testing.B) {
	const roomy = "group_by: kubernetes.namespace_name, bucket_size: 1000000000000, duration: 1m"
	quotas := func(n int) string {
		var list strings.Builder
		for i := range n {
			fmt.Fprintf(&list, "- {match_by: {kubernetes.namespace_name: team-%d}, %s}\n", i, roomy)
		}
		return "default: {" + roomy + "}\nquotas:\n" + list.String()
	}
	for _, c := range []struct{ name, settings string }{
		{"passing", "default: {" + roomy + "}"},
		{"dropping", "default: {group_by: kubernetes.namespace_name, bucket_size: 1, duration: 1m}"},
		{"event", "default: {clock: event, " + roomy + "}"},
		{"quotas=100", quotas(100)},
		{"quotas=1000", quotas(1000)},
	} {
		for _, order := range []struct {
			name string
			run  int
		}{{"runs", 30}, {"interleaved", 1}} {
			b.Run(c.name+"/"+order.name, func(b *testing.B) {
				r, records := newRig(b, c.settings), podRecords(b, order.run)
				verdicts := make([]Verdict, len(records))
				r.Judge(records, verdicts)
				b.ReportAllocs()
				for b.Loop() {
					r.Judge(records, verdicts)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(records)), "ns/record")
			})
		}
	}
}

// BenchmarkGrowth reports the CPU time for each record, and for each quota that is loaded, with ten
// times the groups and quotas at each step.
func BenchmarkGrowth(b *testing.B) {
	for _, n := range []int{100, 1000, 10_000, 100_000} {
		b.Run(fmt.Sprint("groups=", n), func(b *testing.B) {
			bodies := make([]string, n)
			for i := range bodies {
				bodies[i] = fmt.Sprintf(`{"g":"group-%d"}`, i)
			}
			r, records := newRig(b, `default: {group_by: g, bucket_size: 1000000000, duration: 1h}`), recordtest.Records(b, bodies...)
			r.judge(records)
			reportCPU(b, "record", n, func() { r.judge(records) })
		})
	}
	for _, n := range []int{100, 1000, 10_000} {
		settings := "quotas:\n"
		for i := range n {
			settings += fmt.Sprintf("- {match_by: {kubernetes.namespace_name: team-%d, stream: stdout}, bucket_size: 1000000000, duration: 1h}\n", i)
		}
		b.Run(fmt.Sprint("quotas=", n), func(b *testing.B) {
			r, records := newRig(b, settings), podRecords(b, 1)
			reportCPU(b, "record", len(records), func() { r.judge(records) })
		})
		b.Run(fmt.Sprint("load/quotas=", n), func(b *testing.B) {
			reportCPU(b, "quota", n, func() { newRig(b, settings) })
		})
	}
}

func reportCPU(b *testing.B, item string, items int, work func()) {
	used := func() int64 {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	before := used()
	for b.Loop() {
		work()
	}
	b.ReportMetric(float64(used()-before)/float64(b.N*items), "cpu-ns/"+item)
}

// BenchmarkMillionGroups reports the memory that a million groups leave in use, each having sent
// one record, or two with one over its quota.
func BenchmarkMillionGroups(b *testing.B) {
	const groups = 1_000_000
	for _, copies := range []int{1, 2} {
		b.Run(fmt.Sprint("records=", copies), func(b *testing.B) {
			for b.Loop() {
				r, before := newRig(b, oneAnHour), liveMiB()
				passed := r.flood(groups, copies, "a-namespace/a-pod-with-a-long-name-", func() {})
				grown := liveMiB() - before
				if passed != groups || grown > 64 || r.state.counts.groups.count > maxGroups {
					b.Fatalf("%d records passed, and %d buckets take %.1f MiB", passed, r.state.counts.groups.count, grown)
				}
				b.ReportMetric(grown, "MiB")
			}
		})
	}
}
