package tests

import (
	"fmt"
	"maps"
	"testing"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

// Each agent alone stays under the quota, so only counting across the fleet can hold a tenant to it.
func TestQuotaHoldsAcrossTheFleet(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		const agents, tenants, quota, loud, quiet = 3, 8, 100, 80, 20
		store, metrics := forwardtest.Start(t), []string{testenv.FreeAddr(t), testenv.FreeAddr(t)}
		var servers []string
		for i := range metrics {
			aggregator := start(t, host, agent.Pipeline(fmt.Sprintf(`
metrics_listen: %s
throttle:
  default: {group_by: [kubernetes.namespace_name], bucket_size: %d, duration: %s, action: drop}
routes:
  - {name: all, tag: aggregator-%d, outputs: [store]}
outputs:
  - {name: store, type: forward, servers: ["%s"]}
`, metrics[i], quota, oneWindow, i, store.Addr), "Workers 2"))
			servers = append(servers, fmt.Sprintf("{name: aggregator-%d, host: 127.0.0.1, port: %d}", i, forwardPort(t, aggregator)))
		}

		sent, want := 0, map[string]int{}
		for node := range agents {
			// The order of the list must not matter.
			running := start(t, host, agent.Pipeline(fmt.Sprintf(`
outputs:
  - {name: aggregators, type: forward, hash_key: [kubernetes.namespace_name], servers: [%s, %s]}
`, servers[node%2], servers[1-node%2])))
			var logs []record
			for tenant := range tenants {
				name, count := fmt.Sprint("tenant-", tenant), []int{loud, quiet}[tenant%2]
				logs = append(logs, podLogs(name, sent+len(logs), count)...)
				want[name] = min(quota, want[name]+count)
			}
			send(t, running, fmt.Sprint("kube.node-", node), logs...)
			sent += len(logs)
		}

		testenv.Eventually(t, "the aggregators to settle every record", func() bool {
			settled := 0
			for _, addr := range metrics {
				reading := agent.MustScrape(t, addr)
				settled += reading.Sum("sluice_output_delivered_records_total") + reading.Sum("sluice_records_dropped_total")
			}
			return settled >= sent
		})
		got, home, used := map[string]int{}, map[string]string{}, map[string]bool{}
		for _, r := range store.Records() {
			tenant := namespaceOf(r)
			if earlier, seen := home[tenant]; seen && earlier != r.Tag {
				t.Fatalf("%s went through both aggregators", tenant)
			}
			got[tenant]++
			home[tenant], used[r.Tag] = r.Tag, true
		}
		if !maps.Equal(got, want) || len(used) != 2 {
			t.Errorf("records by tenant:\n got %v\nwant %v\nthrough %v", got, want, home)
		}
	})
}

// forwardPort returns the port of an agent's Forward input. The stand-in has none, so it gets a relay.
func forwardPort(t *testing.T, aggregator *agent.Agent) int {
	t.Helper()
	if aggregator.Host == agent.StandIn {
		relay := &forwardtest.Receiver{Addr: testenv.Loopback(aggregator.Port), Sink: func(message forwardtest.Message) {
			if err := aggregator.Send(message.Tag, message.Entries); err != nil {
				t.Error(err)
			}
		}}
		must(t, relay.Listen())
		t.Cleanup(relay.Stop)
	}
	return aggregator.Port
}
