package kubernetes

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"sluice/internal/testenv"
	"sluice/internal/testenv/kubetest"
)

// node is a stage on a node and a namespace of its own, which reaches the real API server through a relay.
type node struct {
	*rig
	t     *testing.T
	api   *kubetest.Cluster
	relay *kubetest.Relay
	name  string
	dir   string
}

func newNode(t *testing.T) *node {
	n := &node{t: t, api: shared.Get(t), dir: t.TempDir()}
	n.name = fmt.Sprint("node-", testenv.FreePort(t))
	n.relay = n.api.NewRelay(t)
	must(t, n.api.CreateNamespace(n.name, map[string]string{"team": "a"}))
	return n
}

func (n *node) start(token string) {
	kubeconfig, err := n.api.WriteKubeconfig(n.dir, n.relay.Addr, token)
	must(n.t, err)
	n.rig = newRig(n.t, fmt.Sprintf("node_name: %s, kubeconfig: %q, path_key: file", n.name, kubeconfig))
}

func (n *node) pod(name, version string) kubetest.Pod {
	return kubetest.Pod{Node: n.name, Namespace: n.name, Name: name, Container: "app", Labels: map[string]string{"version": version}}
}

func (n *node) run(pod kubetest.Pod) kubetest.Pod {
	must(n.t, n.api.RunPod(pod))
	return pod
}

// startedNode has one running pod, of version 1, which the stage knows.
func startedNode(t *testing.T) (*node, kubetest.Pod) {
	n := newNode(t)
	pod := n.run(n.pod("web", "1"))
	n.relay.Open()
	n.start(kubetest.AdminToken)
	n.awaitVersion(pod, "1")
	return n, pod
}

// now prints a line, and fails unless its record leaves with the same flush.
func (n *node) now(pod kubetest.Pod) result {
	n.t.Helper()
	got := n.flush(printed(pod, "line"))
	n.expect(got, "line")
	return got[0]
}

func (n *node) await(pod kubetest.Pod, what string, holds func(result) bool) {
	n.t.Helper()
	testenv.Eventually(n.t, what, func() bool {
		got := n.flush(printed(pod, "line"))
		return len(got) > 0 && holds(got[len(got)-1])
	})
}

func (n *node) awaitVersion(pod kubetest.Pod, version string) {
	n.t.Helper()
	n.await(pod, "version "+version, func(r result) bool { return r.Pod.Labels["version"] == version && r.Namespace.Labels != nil })
}

func (n *node) awaitLog(text string) {
	n.t.Helper()
	testenv.Eventually(n.t, "a log line with "+text, func() bool { return strings.Contains(n.logged(), text) })
}

func (n *node) awaitUp(up float64) {
	n.t.Helper()
	testenv.Eventually(n.t, fmt.Sprint("watch_up to be ", up), func() bool {
		return testutil.ToFloat64(n.metrics.WatchUp.WithLabelValues("pods")) == up && testutil.ToFloat64(n.metrics.WatchUp.WithLabelValues("namespaces")) == up
	})
}

func TestLabelsFollowTheCluster(t *testing.T) {
	t.Parallel()
	n, pod := startedNode(t)
	got := n.now(pod)
	want := fmt.Sprintf(`{"stream":"stdout","log":"line","kubernetes":{"pod_name":"web","namespace_name":%[1]q,"pod_id":%[2]q,`+
		`"labels":{"version":"1"},"host":%[1]q,"pod_ip":"10.1.2.3","container_name":"app","docker_id":%[3]q,"container_hash":%[4]q,"container_image":%[5]q},`+
		`"kubernetes_namespace":{"name":%[1]q,"labels":{"kubernetes.io/metadata.name":%[1]q,"team":"a"}}}`,
		n.name, got.Pod.ID, pod.ContainerID(), kubetest.ImageID, kubetest.Image)
	if got.JSON != want {
		t.Errorf(" got %s\nwant %s", got.JSON, want)
	}
	inPodsFolder := fmt.Sprintf("/var/log/pods/%s_web_%s/app/0.log", n.name, got.Pod.ID)
	if other := n.flush(entry("file", inPodsFolder, "log", kubetest.CRILine(lineTime, "stdout", "F", "line"))); len(other) != 1 || other[0].JSON != want {
		t.Errorf("from /var/log/pods: %v", other)
	}
	must(t, n.api.LabelPod(pod, map[string]string{"version": "2"}))
	must(t, n.api.LabelNamespace(n.name, map[string]string{"team": "b"}))
	n.await(pod, "both changes", func(r result) bool { return r.Pod.Labels["version"] == "2" && r.Namespace.Labels["team"] == "b" })
}

func TestEachContainerKeepsThePodThatItRanIn(t *testing.T) {
	t.Parallel()
	n, first := startedNode(t)
	restarted := first
	restarted.Run = 1
	must(t, n.api.ReportContainer(restarted))
	must(t, n.api.DeletePod(first))
	again := n.pod("web", "2")
	again.Run = 2
	n.awaitVersion(n.run(again), "2")

	// Lines that are read only now, and after a restart without the API server.
	for range 2 {
		for pod, want := range map[*kubetest.Pod]string{&first: "1", &restarted: "1", &again: "2"} {
			if got := n.now(*pod); got.Pod.Labels["version"] != want || got.Namespace.Labels["team"] != "a" {
				t.Errorf("run %d: %s", pod.Run, got.JSON)
			}
		}
		n.relay.Cut()
		n.restart()
	}
}

func TestAnUnknownPodIsWaitedForAlone(t *testing.T) {
	t.Parallel()
	n, known := startedNode(t)
	n.awaitUp(1)
	late, unreported, elsewhere, earlier := n.pod("late", "1"), n.pod("unreported", "1"), n.pod("elsewhere", "1"), known
	elsewhere.Node, earlier.Run = "another-node", 7
	n.run(elsewhere)
	must(t, n.api.CreatePod(unreported))
	n.expect(n.flush(printed(late, "1", "2"), printed(unreported, "3"), printed(elsewhere, "4"), printed(earlier, "5"), printed(known, "6")), "6")

	n.run(late)
	var got []result
	testenv.Eventually(t, "the late pod's records", func() bool {
		got = n.take()
		return len(got) > 0
	})
	n.expect(got, "1", "2")
	if got[0].Pod.Labels == nil {
		t.Errorf("got %s", got[0].JSON)
	}

	got = n.advance(podWait)
	for _, r := range got {
		if hasLabels := r.Pod.Labels != nil; hasLabels != (r.Log == "3") || r.Pod.Namespace != n.name {
			t.Errorf("got %s", r.JSON)
		}
	}
	if len(got) != 3 || testutil.ToFloat64(n.metrics.UnknownPod) != 2 {
		t.Errorf("got %v", got)
	}
	n.now(elsewhere)
}

func TestRecordsGoOnWhileTheAPIIsDown(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	pod := n.run(n.pod("web", "1"))
	n.start(kubetest.AdminToken)
	n.awaitLog("connection refused")
	if got := n.now(pod); got.Pod.Labels != nil || got.Pod.Name != "web" {
		t.Errorf("got %s", got.JSON)
	}
	n.relay.Open()
	n.awaitVersion(pod, "1")
	n.awaitUp(1)
	n.awaitLog("is watched again")

	n.relay.Cut()
	n.awaitUp(0)
	if strings.Count(n.logged(), "cannot watch") < 4 {
		t.Errorf("the second outage is not in the log:\n%s", n.logged())
	}
	added := n.run(n.pod("added", "1"))
	if n.now(pod).Pod.Labels == nil || n.now(added).Pod.Name != "added" {
		t.Error("a record lacks what was known")
	}
	n.relay.Open()
	n.awaitVersion(added, "1")
}

// It is not parallel, since it restarts the server that all share.
func TestAnExpiredWatchListsAgain(t *testing.T) {
	n, pod := startedNode(t)
	// A watch that ends without an event in its first second is not resumed.
	must(t, n.api.LabelPod(pod, map[string]string{"version": "2"}))
	n.awaitVersion(pod, "2")
	n.relay.Cut()
	must(t, n.api.LabelPod(pod, map[string]string{"version": "3"}))
	must(t, n.api.Restart())
	n.relay.Open()
	n.awaitVersion(pod, "3")
	n.awaitLog("has expired")
}

func TestMissingRightsAndARotatedTokenAreLoggedAndOutlived(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	pod := n.run(n.pod("web", "1"))
	must(t, n.api.CreateAccount(n.name, "agent"))
	must(t, n.api.Allow(n.name, "agent", "pods"))
	token, err := n.api.Token(n.name, "agent")
	must(t, err)
	n.relay.Open()
	n.start(token)
	n.awaitLog("allow list and watch of namespaces")
	n.await(pod, "the pod's labels alone", func(r result) bool { return r.Pod.Labels != nil && r.Namespace.Labels == nil })
	must(t, n.api.Allow(n.name, "agent", "namespaces"))
	n.awaitVersion(pod, "1")

	// An account that is made again takes none of its earlier tokens.
	_, err = n.api.Request(http.MethodDelete, "/api/v1/namespaces/"+n.name+"/serviceaccounts/agent", nil)
	must(t, err)
	must(t, n.api.CreateAccount(n.name, "agent"))
	testenv.Eventually(t, "the old token to be refused", func() bool {
		time.Sleep(time.Second) // the server remembers a good token for ten seconds
		n.restart()
		n.awaitAnswers()
		return n.watch.Pods.Failing()
	})
	n.awaitLog("does not accept the token")
	must(t, n.api.LabelPod(pod, map[string]string{"version": "2"}))
	fresh, err := n.api.Token(n.name, "agent")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(n.dir, "token"), []byte(fresh), 0o600))
	n.awaitVersion(pod, "2")
	if strings.Contains(n.logged(), token) || strings.Contains(n.logged(), fresh) {
		t.Error("a token was logged")
	}
}

func (n *node) awaitAnswers() {
	for _, resource := range n.watch.Resources() {
		<-resource.Answered()
	}
}

func TestWithoutAClusterTheCauseIsLogged(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	r := newRig(t, "node_name: a, path_key: file")
	r.expect(r.flush(printed(web, "line")), "line")
	if !strings.Contains(r.logged(), "outside a cluster, set kubeconfig") {
		t.Errorf("the log is:\n%s", r.logged())
	}
}
