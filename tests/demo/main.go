// Command demo sends made-up Kubernetes logs through the plugin to two local Forward peers,
// and prints where they went.
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

//go:embed pipeline.yaml
var pipeline string

func main() {
	plugin := flag.String("plugin", "", "the plugin to load (default: build it)")
	flag.Parse()
	if err := run(os.Stdout, agent.BestHost(), *plugin); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, host agent.Host, plugin string) error {
	dir, err := os.MkdirTemp("", "sluice-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var ports [4]int
	for i := range ports {
		var release func()
		ports[i], release, err = testenv.ReservePort()
		if err != nil {
			return err
		}
		defer release()
	}
	var peers [2]*forwardtest.Receiver
	for i := range peers {
		peers[i] = &forwardtest.Receiver{Addr: testenv.Loopback(ports[i])}
		if err := peers[i].Listen(); err != nil {
			return err
		}
		defer peers[i].Stop()
	}
	metricsAddr := testenv.Loopback(ports[2])
	node := &agent.Agent{Host: host, Dir: dir, Port: ports[3], Env: []string{
		fmt.Sprint("PEER_A_PORT=", ports[0]), fmt.Sprint("PEER_B_PORT=", ports[1]), "METRICS_ADDR=" + metricsAddr,
	}}
	if err := prepare(node, plugin); err != nil {
		return err
	}

	printIntroduction(out, host)
	metrics, err := sendLogs(node, metricsAddr)
	if err != nil {
		return err
	}
	return printArrivals(out, [2][]forwardtest.Record{peers[0].Records(), peers[1].Records()}, metrics)
}

func prepare(node *agent.Agent, plugin string) (err error) {
	builder := agent.NewBuilder(node.Dir)
	node.Program, err = builder.Program(node.Host)
	if err != nil {
		return err
	}
	if plugin == "" {
		node.Plugin, err = builder.Plugin()
	} else {
		node.Plugin, err = filepath.Abs(plugin)
	}
	if err != nil {
		return err
	}
	return node.Configure(agent.Pipeline(pipeline))
}

// sendLogs runs the agent until every record is delivered or dropped, and returns its last metrics.
func sendLogs(node *agent.Agent, metricsAddr string) (metrics agent.Metrics, err error) {
	if err := node.Launch(); err != nil {
		return nil, err
	}
	defer node.Kill()
	if err := node.AwaitStart(); err != nil {
		return nil, err
	}
	for _, p := range pods {
		if err := node.Send(p.tag(), forwardtest.Encode(p.logs()...)); err != nil {
			return nil, err
		}
	}
	if err := node.Await("every record to be settled", func() bool {
		metrics, _ = agent.Scrape(metricsAddr) // A failed reading counts nothing, and is tried again.
		return metrics.Sum("sluice_output_delivered_records_total")+metrics.Sum("sluice_records_dropped_total") >= totalLines()
	}); err != nil {
		return nil, err
	}
	return metrics, node.Stop()
}
