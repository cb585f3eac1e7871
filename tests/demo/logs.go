package main

import (
	"fmt"
	"time"

	"sluice/internal/testenv/forwardtest"
)

// pod is a source of made-up logs, alone in its namespace.
type pod struct {
	namespace, app string
	lines          int
}

var pods = []pod{
	{"shop", "nginx", 300},
	{"blog", "nginx", 120},
	{"payments", "ledger", 200},
	{"search", "indexer", 150},
	{"batch", "chatterbox", 2000},
	{"kube-system", "coredns", 80},
}

func (p pod) tag() string { return "kube." + p.namespace + "." + p.app }

func (p pod) logs() []forwardtest.Record {
	records := make([]forwardtest.Record, p.lines)
	for i := range records {
		records[i] = forwardtest.Record{Time: time.Now(), Body: map[string]any{
			"log": p.line(i),
			"kubernetes": map[string]any{
				"namespace_name": p.namespace,
				"pod_name":       p.app + "-0",
				"labels":         map[string]any{"app": p.app},
			},
		}}
	}
	return records
}

func (p pod) line(number int) string {
	if p.app == "nginx" {
		return fmt.Sprintf(`{"method":"GET","path":"/items/%d","status":200}`, number+1)
	}
	return fmt.Sprintf("%s finished job %d", p.app, number+1)
}

func totalLines() (total int) {
	for _, p := range pods {
		total += p.lines
	}
	return total
}
