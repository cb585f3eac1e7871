package inspect

import (
	"fmt"
	"strings"
	"testing"

	"sluice/internal/testenv"
	"sluice/tests/agent"
)

const (
	received  = "sluice_namespace_records_in_total"
	dropped   = "sluice_namespace_records_dropped_total"
	delivered = "sluice_namespace_delivered_records_total"
)

func TestNamespacesAddUpThroughAChange(t *testing.T) {
	addr := testenv.FreeAddr(t)
	pipeline := tenants + "metrics_listen: " + addr
	g := startAgent(t, stored(pipeline))
	send := func() {
		g.send("app", 10, from("shop", "plain"), from("shop", "debug"), from("noisy", "loud"), from("lost", "stray"), body{"log": "bare"},
			body{"log": "lifted", "kubernetes.namespace_name": "shop"})
		g.send("kube.var.log.containers.web_shop_app-"+strings.Repeat("0", 64)+".log", 5, body{"log": "by tag"})
	}
	send()
	agent.Expect(t, addr, map[string]int{delivered: 25})
	g.edit(strings.ReplaceAll(pipeline, "main", "renamed"), "applied the changed")
	send()
	agent.Expect(t, addr, map[string]int{
		received + " namespace=shop": 70, delivered + " namespace=shop": 50, dropped + " namespace=shop reason=processor": 20,
		received + " namespace=noisy": 20, dropped + " namespace=noisy reason=quota": 20,
		dropped + " namespace=lost reason=default_route": 20, dropped + " namespace=(none) reason=default_route": 20,
		"sluice_namespace_bytes_in_total namespace=noisy": 20 * 43,
		received: 130, "sluice_records_in_total": 130, dropped: 80, "sluice_records_dropped_total": 80, delivered: 50,
	})
}

func TestNamespacesAddUpPastTheBound(t *testing.T) {
	addr := testenv.FreeAddr(t)
	g := startAgent(t, stored("outputs: [{type: file, path: out.jsonl}]\nmetrics_listen: "+addr))
	var bodies []body
	for n := range 3000 {
		bodies = append(bodies, from(fmt.Sprint("team-", n), "x"))
	}
	g.send("app", 2, bodies...)
	agent.Expect(t, addr, map[string]int{received: 6000, delivered: 6000, received + " namespace=(other)": 4000, delivered + " namespace=(other)": 4000})
	if series := len(agent.MustScrape(t, addr)[received].GetMetric()); series != 1001 {
		t.Errorf("%d series", series)
	}
}

// A full queue has each chunk tried first, which must neither count nor show.
func TestAFullQueueCountsAndShowsEachRecordOnce(t *testing.T) {
	addr := testenv.FreeAddr(t)
	g := startAgent(t, stored(fmt.Sprintf(`
metrics_listen: %s
routes:
  - {name: stuck, match: {namespaces: stuck}, outputs: [waits]}
  - {name: shed, match: {namespaces: [a, b]}, outputs: [sheds]}
default_route: drop
outputs:
  - {name: waits, type: forward, servers: %[2]q, queue_limit: 1}
  - {name: sheds, type: forward, servers: %[2]q, queue_limit: 1, when_full: drop_oldest}`, addr, testenv.FreeAddr(t))))
	tap := g.startTap(from("probe", "x"), "--if", `log != "shed"`)
	g.send("stuck", 1, from("stuck", "first"))
	tap.expect("first queued [stuck] [waits] []")
	g.send("stuck", 1, from("stuck", "refused"))
	testenv.Eventually(t, "a refusal", func() bool { return g.agent.Logged(agent.ChunkRetried) > 0 })
	testenv.Eventually(t, "records to be shed", func() bool {
		g.send("shed", 1, from("a", "shed"), from("b", "shed"), from("b", "shed"))
		return agent.MustScrape(t, addr).Sum(dropped, "reason=queue_full") > 0
	})
	testenv.Eventually(t, "the shed records to add up", func() bool {
		m := agent.MustScrape(t, addr)
		a, b := m.Sum(dropped, "namespace=a"), m.Sum(dropped, "namespace=b")
		return b == 2*a && a+b == m.Sum("sluice_output_dropped_records_total")
	})
	g.send("app", 1, from("lost", "last"))
	tap.expect("first queued [stuck] [waits] []", "last dropped [] [] [{default_route  }]")
	agent.Expect(t, addr, map[string]int{received + " namespace=stuck": 1, received + " namespace=lost": 1, dropped + " namespace=lost": 1})
}
