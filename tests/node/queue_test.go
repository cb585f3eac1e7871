package node

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

func TestARefusedChunkLeavesNoPieceBehind(t *testing.T) {
	n, receiver := newNode(t), forwardtest.New(t)
	pod, metrics := n.run("web", nil, nil), testenv.FreeAddr(t)
	pipeline := strings.Replace(n.pipeline(receiver, "path_key: file"), "type: forward", "type: forward, queue_limit: 1m", 1)
	config := agent.Pipeline(pipeline+"flush_timeout: 200ms\nmetrics_listen: "+metrics, "Workers 1")
	config.Storage, config.Service = true, []string{"storage.sync full"}
	a := builder.New(t, agent.BestHost(), builder.Plugin, config).Start(t)
	noise := make([]byte, 1<<20) // it does not compress
	rand.Read(noise)
	n.send(a, pod, fmt.Sprintf("F %x", noise))
	testenv.Eventually(t, "a full queue", func() bool { return agent.MustScrape(t, metrics).Sum("sluice_queue_full") == 1 })

	n.send(a, pod, "P refused ", "F once", "P and no end")
	agent.Must(t, a.AwaitLog(agent.ChunkRetried))
	if waiting := agent.MustScrape(t, metrics).Sum("sluice_kubernetes_waiting_bytes"); waiting != 0 || stored(a, "pieces") != "" {
		t.Errorf("%d bytes wait, and the file holds %q", waiting, stored(a, "pieces"))
	}
	agent.Must(t, receiver.Listen())
	records := receiver.Await(t, 3)
	if records[1].Body["log"] != "refused once" || records[2].Body["log"] != "and no end" {
		t.Errorf("got %v", records[1:])
	}
	agent.Expect(t, metrics, map[string]int{"sluice_records_in_total": 3, "sluice_output_delivered_records_total": 3})
}
