package main

import (
	"regexp"
	"strings"
	"testing"

	"sluice/internal/testenv"
	"sluice/tests/agent"
)

func TestDemoShowsWhereRecordsWent(t *testing.T) {
	plugin, err := agent.NewBuilder(t.TempDir()).Plugin()
	agent.Must(t, err)
	for host, named := range map[agent.Host]string{agent.StandIn: "in the stand-in host", agent.FluentBit: "in Fluent Bit"} {
		t.Run(string(host), func(t *testing.T) {
			if host == agent.FluentBit {
				testenv.Program(t, "fluent-bit")
			}
			var out strings.Builder
			agent.Must(t, run(&out, host, plugin))
			for _, want := range []string{
				named,
				`shop +nginx +300 +web +(300 +0|0 +300) +0\n`,
				`batch +chatterbox +2000 +apps +(500 +0|0 +500) +1500\n`,
				`kube-system +coredns +80 +none +0 +0 +80\n`,
				`(web|apps) +0 +[1-9]`, `(web|apps) +[1-9]\d* +0`, // Both peers are used.
				`2850 in = 1270 delivered \+ 1500 over quota \+ 80 on no route`,
				`arrived parsed +\{"method":"GET","path":"/items/1","status":200\}`,
			} {
				if !regexp.MustCompile(want).MatchString(out.String()) {
					t.Errorf("nothing matches %s in:\n%s", want, &out)
				}
			}
		})
	}
}
