// Package node tests the kubernetes setting in the built plugin, against a real API server.
package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/internal/testenv/kubetest"
	"sluice/tests/agent"
)

var (
	builder *agent.Builder
	shared  kubetest.Shared
)

func TestMain(m *testing.M) {
	defer shared.Close()
	agent.Main(m, &builder, 4)
}

// node has a name, a namespace of that name, and a folder of logs.
type node struct {
	t                           *testing.T
	api                         *kubetest.Cluster
	relay                       *kubetest.Relay
	name, dir, logs, kubeconfig string
}

func newNode(t *testing.T) *node {
	t.Parallel()
	n := &node{t: t, api: shared.Get(t), name: fmt.Sprint("node-", testenv.FreePort(t)), dir: t.TempDir()}
	n.logs = filepath.Join(n.dir, "containers")
	n.relay = n.api.NewRelay(t)
	n.relay.Open()
	var err error
	n.kubeconfig, err = n.api.WriteKubeconfig(n.dir, n.relay.Addr, kubetest.AdminToken)
	agent.Must(t, err)
	agent.Must(t, os.Mkdir(n.logs, 0o700))
	agent.Must(t, n.api.CreateNamespace(n.name, map[string]string{"team": "a"}))
	return n
}

func (n *node) run(name string, labels, annotations map[string]string) kubetest.Pod {
	pod := kubetest.Pod{Node: n.name, Namespace: n.name, Name: name, Container: "app", Labels: labels, Annotations: annotations}
	agent.Must(n.t, n.api.RunPod(pod))
	return pod
}

// pipeline returns one that forwards to the receiver, with more settings for kubernetes.
func (n *node) pipeline(receiver *forwardtest.Receiver, settings string) string {
	return fmt.Sprintf("kubernetes: {node_name: %s, kubeconfig: %q, %s}\noutputs: [{type: forward, servers: [%q]}]\n", n.name, n.kubeconfig, settings, receiver.Addr)
}

// send gives the agent lines of a pod's log as tail would, each written as a flag, a space and the text.
func (n *node) send(a *agent.Agent, pod kubetest.Pod, lines ...string) {
	var records []forwardtest.Record
	for _, line := range lines {
		flag, text, _ := strings.Cut(line, " ")
		body := map[string]any{"file": filepath.Join(n.logs, pod.FileName()), "log": kubetest.CRILine(time.Now(), "stdout", flag, text)}
		records = append(records, forwardtest.Record{Time: time.Now(), Body: body})
	}
	agent.Must(n.t, a.Send("kube", forwardtest.Encode(records...)))
}

func labelsOf(r forwardtest.Record) map[string]any {
	metadata, _ := r.Body["kubernetes"].(map[string]any)
	labels, _ := metadata["labels"].(map[string]any)
	return labels
}
