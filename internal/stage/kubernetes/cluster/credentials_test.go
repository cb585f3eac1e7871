package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestErrorsOfAKubeconfigShowNoSecret(t *testing.T) {
	const context = "current-context: a\ncontexts: [{name: a, context: {cluster: a}}]\n"
	for text, want := range map[string]string{
		"users: [{name: a, user: {token: hunter2}}, {name: a, user: {token: hunter2}}]":                               "repeats a name",
		"users: [{name: a, user: {token: *hunter2}}]":                                                                 "malformed",
		"clusters: [{name: a, cluster: {server: 'http://127.0.0.1:1', proxy-url: 'ftp://bob:hunter2@127.0.0.1'}}]":    "unsupported scheme",
		"clusters: [{name: a, cluster: {server: 'http://127.0.0.1:1', proxy-url: 'http://bob:hunter2@127.0.0.1:x'}}]": "proxy-url",
	} {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		if err := os.WriteFile(path, []byte(context+text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := loadConfig(path)
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
