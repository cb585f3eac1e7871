package inspect

import (
	"fmt"
	"strings"
	"testing"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/internal/testenv/mongotest"
	"sluice/tests/agent"
)

func TestSampledRecordsCountForTheirNamespace(t *testing.T) {
	addr := testenv.FreeAddr(t)
	g := startAgent(t, stored("processors: [{type: sample, rate: 4, if: 'log == \"many\"'}]\noutputs: [{type: file, path: out.jsonl}]\nmetrics_listen: "+addr))
	tap := g.startTap(from("probe", "x"))
	g.send("app", 2, from("a", "many"), from("b", "few"))
	const kept = " queued [default_route] [default] []"
	tap.expect("many"+kept, "few"+kept, "many dropped [] [] [{sample  processors[0]}]", "few"+kept)
	agent.Expect(t, addr, map[string]int{
		dropped: 1, dropped + " namespace=a reason=sample": 1, delivered + " namespace=a": 1, delivered + " namespace=b": 2,
	})
}

func TestInvalidRecordsCountForTheirNamespace(t *testing.T) {
	addr := testenv.FreeAddr(t)
	server := mongotest.Start(t)
	g := startAgent(t, stored(fmt.Sprintf("outputs: [{type: mongo, connection_string: %q, collection: c, ignore_invalid_record: true}]\nmetrics_listen: %s",
		server.URI("logs"), addr)))
	invalid := from("a", "x")
	invalid["no\x00key"] = 1
	g.send("app", 3, from("a", "x"), invalid, from("b", "x"))
	agent.Expect(t, addr, map[string]int{
		dropped: 3, dropped + " namespace=a reason=invalid": 3, delivered + " namespace=a": 3, delivered + " namespace=b": 3,
	})
}

func TestRecordsInALoopCountForTheirNamespace(t *testing.T) {
	t.Parallel()
	addr, socket := testenv.FreeAddr(t), forwardtest.SocketPath(t)
	config := stored(fmt.Sprintf("outputs: [{type: forward, servers: 'unix://%s'}]\nmetrics_listen: %s", socket, addr))
	config.Sections = "[INPUT]\n    Name forward\n    Unix_Path " + socket + "\n"
	g := &rig{t, builder.New(t, agent.FluentBit, builder.Plugin, config).Start(t)}
	var bodies []body
	for n := range 50 {
		line := fmt.Sprint(n, strings.Repeat(" text", 10))
		bodies = append(bodies, from("a", line), from("b", line), from("b", line+"!"))
	}
	g.send("app", 1, bodies...)
	agent.Expect(t, addr, map[string]int{dropped + " namespace=a reason=loop": 50, dropped + " namespace=b reason=loop": 100})
}
