package inspect

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sluice/internal/testenv"
	"sluice/internal/testenv/kubetest"
	"sluice/tests/agent"
)

func TestContainerLinesAreShownJoinedAndMasked(t *testing.T) {
	var shared kubetest.Shared
	t.Cleanup(shared.Close)
	api := shared.Get(t)
	kubeconfig, err := api.WriteKubeconfig(t.TempDir(), api.Addr, kubetest.AdminToken)
	agent.Must(t, err)
	agent.Must(t, api.CreateNamespace("shop", nil))
	web := kubetest.Pod{Node: "n", Namespace: "shop", Name: "web", Container: "app"}
	quiet := kubetest.Pod{Node: "n", Namespace: "shop", Name: "quiet", Container: "app", Annotations: map[string]string{"fluentbit.io/exclude": "true"}}
	agent.Must(t, api.RunPod(web))
	agent.Must(t, api.RunPod(quiet))
	line := func(pod kubetest.Pod, flag, text string) body {
		return body{"file": "/var/log/containers/" + pod.FileName(), "log": kubetest.CRILine(time.Now(), "stdout", flag, text)}
	}

	g := startAgent(t, stored(fmt.Sprintf(`
kubernetes: {node_name: n, kubeconfig: %q, path_key: file, allow_exclude: true}
routes: [{name: shop, match: {namespaces: shop}, processors: [{type: redact}], outputs: [main]}]
default_route: drop
outputs: [{name: main, type: file, path: main.jsonl}]`, kubeconfig)))
	tap := g.startTap(from("probe", "x"))
	g.send("kube", 1, line(web, "P", "password=hun"), line(quiet, "F", "left out"))
	g.send("kube", 1, line(web, "F", "ter2hunter2 done"))
	tap.expect("password=[REDACTED] done queued [shop] [main] []")
	testenv.Eventually(t, "the namespace to add up", func() bool {
		for _, namespace := range g.statuses()[0].Namespaces {
			if namespace.Name == "shop" {
				return namespace.Records == 2 && namespace.Delivered == 1 && namespace.Dropped["annotation"] == 1
			}
		}
		return false
	})
	if strings.Contains(tap.text(), "hunter2") {
		t.Errorf("the tap shows the secret:\n%s", tap.text())
	}
}
