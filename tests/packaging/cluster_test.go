package packaging

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"sluice/internal/testenv"
	"sluice/internal/testenv/kubetest"
	"sluice/tests/agent"
)

var (
	sharedCluster  kubetest.Shared
	applyManifests sync.Once
)

// agentAccess returns a real API server with the manifests applied, and a kubeconfig of the agents' account.
func agentAccess(t *testing.T) (api *kubetest.Cluster, kubeconfig string) {
	api = sharedCluster.Get(t)
	testenv.Program(t, "kubectl")
	applyManifests.Do(func() {
		admin, err := api.WriteKubeconfig(t.TempDir(), api.Addr, kubetest.AdminToken)
		agent.Must(t, err)
		for _, namespace := range []string{"logging", "shop", "blog", "platform", "long", "longer"} {
			agent.Must(t, api.CreateNamespace(namespace, map[string]string{"team": namespace}))
		}
		output, err := kubectl(admin, "apply", "--validate=strict", "-k", filepath.Join(testenv.Root(), "build", "kubernetes"))
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	})
	token, err := api.Token("logging", "sluice-agent")
	agent.Must(t, err)
	kubeconfig, err = api.WriteKubeconfig(t.TempDir(), api.Addr, token)
	agent.Must(t, err)
	return api, kubeconfig
}

func kubectl(kubeconfig string, args ...string) (string, error) {
	args = append([]string{"--kubeconfig", kubeconfig, "--cache-dir", filepath.Dir(kubeconfig)}, args...)
	output, err := exec.Command("kubectl", args...).CombinedOutput()
	return string(output), err
}

func TestAgentsMayListAndWatchAndNoMore(t *testing.T) {
	t.Parallel()
	api, _ := agentAccess(t)
	for question, want := range map[string]bool{
		"list pods": true, "watch pods": true, "list namespaces": true, "watch namespaces": true,
		"get pods": false, "patch pods": false, "list secrets": false, "list nodes": false,
	} {
		verb, resource, _ := strings.Cut(question, " ")
		testenv.Eventually(t, "the answer on "+question, func() bool {
			answer, err := api.Request(http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", map[string]any{"spec": map[string]any{
				"user": "system:serviceaccount:logging:sluice-agent", "resourceAttributes": map[string]string{"verb": verb, "resource": resource},
			}})
			agent.Must(t, err)
			return strings.Contains(string(answer), `"allowed":true`) == want
		})
	}
}
