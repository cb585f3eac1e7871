package kubernetes

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"sluice/internal/testenv/kubetest"
)

func TestAnUnlistedContainerGetsTheLabelsOfThePodThatItsFileLinksTo(t *testing.T) {
	const savedID, otherID = "738ab91e-0000-4000-8000-000000000001", "738ab91e-0000-4000-8000-000000000002"
	for name, c := range map[string]struct {
		containers []map[string]string
		linkedID   string
		wantLabel  string
	}{
		"restarted while the API is down":      {[]map[string]string{{"name": "app", "id": "earlier"}}, savedID, "web"},
		"of an earlier pod with the same name": {nil, otherID, ""},
	} {
		t.Run(name, func(t *testing.T) {
			folder, logs := t.TempDir(), filepath.Join(t.TempDir(), "containers")
			saved, err := json.Marshal(map[string]any{"version": 1, "pods": []any{map[string]any{
				"namespace": web.Namespace, "name": web.Name, "uid": savedID, "labels": map[string]string{"app": "web"}, "containers": c.containers,
			}}})
			must(t, err)
			must(t, os.WriteFile(filepath.Join(folder, podsFile), saved, 0o600))
			path := filepath.Join(logs, web.FileName())
			must(t, os.Mkdir(logs, 0o700))
			must(t, os.Symlink("/var/log/pods/"+web.Namespace+"_"+web.Name+"_"+c.linkedID+"/app/1.log", path))
			r := startRig(t, withoutCluster(t), folder)
			defer r.Close()
			results := r.flush(entry("file", path, "log", kubetest.CRILine(lineTime, "stdout", "F", "hello")))
			results = append(results, r.advance(podWait)...)
			r.expect(results, "hello")
			if results[0].Pod.Labels["app"] != c.wantLabel {
				t.Errorf("got %s", results[0].JSON)
			}
		})
	}
}
