package handback

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/internal/testenv"
	"sluice/internal/testenv/fluentbittest"
	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
	"sluice/tests/packaging/shipped"
)

func TestTheExampleSendsOneTenantToLoki(t *testing.T) {
	for _, name := range []string{"hand-back.conf", "hand-back.yaml"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var pushed atomic.Value
			// It stands in for Loki, and gives the kubernetes filter an empty answer.
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/loki/api/v1/push" {
					_, _ = io.WriteString(w, `{"metadata":{}}`)
					return
				}
				body, _ := io.ReadAll(r.Body)
				pushed.Store(string(body))
				w.WriteHeader(http.StatusNoContent)
			}))
			defer server.Close()
			peer := forwardtest.Start(t)
			dir := t.TempDir()
			agent.Must(t, os.WriteFile(filepath.Join(dir, "token"), []byte("example"), 0o600))
			for _, namespace := range []string{"shop", "blog"} {
				file := fmt.Sprintf("web_%s_main-%s.log", namespace, strings.Repeat("a", 64))
				line := fmt.Sprintf("%s stdout F from %s\n", time.Now().UTC().Format(time.RFC3339Nano), namespace)
				agent.Must(t, os.WriteFile(filepath.Join(dir, file), []byte(line), 0o600))
			}

			// Outside a pod, the kubernetes filter must be told of its token and of the logs' folder.
			tagPrefix := "kube" + strings.ReplaceAll(dir, "/", ".") + "."
			text := strings.NewReplacer(
				"Kube_URL", "Kube_Token_File "+dir+"/token\n    Kube_Tag_Prefix "+tagPrefix+"\n    Kube_URL",
				"kube_url", "kube_token_file: "+dir+"/token\n      kube_tag_prefix: "+tagPrefix+"\n      kube_url",
				"https://kubernetes.default.svc:443", server.URL,
				"/var/lib/sluice/back.sock", forwardtest.SocketPath(t),
				"/var/lib/sluice", dir+"/state",
				"/var/log/containers", dir,
				"127.0.0.1:24225,127.0.0.1:24226", peer.Addr,
				"3100", server.URL[strings.LastIndexByte(server.URL, ':')+1:],
			).Replace(shipped.Read(t, "conf", name))
			testenv.Program(t, "fluent-bit")
			plugin, err := builder.Plugin()
			agent.Must(t, err)
			fluentbittest.Start(t, fluentbittest.Options{Config: text, YAML: filepath.Ext(name) == ".yaml", Plugins: []string{plugin}})

			testenv.Eventually(t, "Loki gets a line", func() bool { return pushed.Load() != nil })
			if got := pushed.Load().(string); !strings.Contains(got, `"namespace":"shop"`) || !strings.Contains(got, "from shop") || strings.Contains(got, "blog") {
				t.Errorf("Loki got %s", got)
			}
			if got := peer.Await(t, 1); len(got) != 1 || got[0].Body["log"] != "from blog" {
				t.Errorf("the peer got %v", got)
			}
		})
	}
}
