// Package kubetest starts a real kube-apiserver and etcd on loopback. There is no kubelet, so a test
// writes the pods' status and their log files itself.
package kubetest

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"sluice/internal/testenv"
)

// AdminToken has every right.
const AdminToken = "admin-token"

// Cluster is an API server with its etcd. It authorises by RBAC.
type Cluster struct {
	Addr string // 127.0.0.1:port
	// CAFile holds the certificate that the server made for itself.
	CAFile string

	dir       string
	args      []string
	etcd, api *testenv.Process
	client    *http.Client
	releases  []func()
}

// Installed returns an error if either program is missing.
func Installed() error {
	_, noServer := exec.LookPath("kube-apiserver")
	_, noEtcd := exec.LookPath("etcd")
	return errors.Join(noServer, noEtcd)
}

// Launch starts a cluster, and waits until it is ready. Close must follow, even after an error.
func Launch() (*Cluster, error) {
	c := new(Cluster)
	var err error
	c.dir, err = os.MkdirTemp("", "sluice-kubetest")
	if err != nil {
		return c, err
	}
	var ports [3]int
	for i := range ports {
		port, release, err := testenv.ReservePort()
		if err != nil {
			return c, err
		}
		ports[i], c.releases = port, append(c.releases, release)
	}
	etcdURL, peerURL := "http://"+testenv.Loopback(ports[0]), "http://"+testenv.Loopback(ports[1])
	c.etcd, err = testenv.StartProcess(exec.Command("etcd", "--data-dir", c.path("etcd"),
		"--listen-client-urls", etcdURL, "--advertise-client-urls", etcdURL,
		"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL, "--initial-cluster", "default="+peerURL))
	if err != nil {
		return c, err
	}
	if err := errors.Join(c.writeCredentials(), c.etcd.AwaitListening(testenv.Loopback(ports[0]))); err != nil {
		return c, err
	}
	c.Addr, c.CAFile = testenv.Loopback(ports[2]), c.path("certificates/apiserver.crt")
	c.args = []string{
		"--etcd-servers", etcdURL, "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1",
		"--secure-port", strconv.Itoa(ports[2]), "--endpoint-reconciler-type=none", "--cert-dir", c.path("certificates"),
		"--token-auth-file", c.path("tokens.csv"), "--authorization-mode=RBAC", "--service-cluster-ip-range", "10.0.0.0/24",
		"--service-account-issuer", "https://" + c.Addr,
		"--service-account-key-file", c.path("accounts.key"), "--service-account-signing-key-file", c.path("accounts.key"),
		// No controller makes the service account that this plugin would give every pod.
		"--disable-admission-plugins=ServiceAccount",
	}
	return c, c.startServer()
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) writeCredentials() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	encoded, err := x509.MarshalECPrivateKey(key)
	return errors.Join(err,
		os.WriteFile(c.path("accounts.key"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded}), 0o600),
		os.WriteFile(c.path("tokens.csv"), []byte(AdminToken+",admin,1,system:masters\n"), 0o600))
}

func (c *Cluster) startServer() (err error) {
	c.api, err = testenv.StartProcess(exec.Command("kube-apiserver", c.args...))
	if err != nil {
		return err
	}
	if err := c.api.AwaitListening(c.Addr); err != nil {
		return err
	}
	return c.api.Await("being ready", func() bool {
		certificates, _ := os.ReadFile(c.CAFile)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(certificates)
		c.client = &http.Client{Timeout: testenv.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
		defer c.client.CloseIdleConnections()
		_, err := c.Request(http.MethodGet, "/readyz", nil)
		return err == nil
	})
}

// Restart kills the API server and starts it again, after which it has no history for a watch to resume from.
func (c *Cluster) Restart() error {
	c.api.Kill()
	return c.startServer()
}

// Close ends both programs, and removes their files.
func (c *Cluster) Close() {
	for _, process := range []*testenv.Process{c.api, c.etcd} {
		if process != nil {
			process.Kill()
		}
	}
	for _, release := range c.releases {
		release()
	}
	os.RemoveAll(c.dir)
}

// Request sends body as JSON, with every right. A PATCH is a merge patch. A status other than 2xx is an error.
func (c *Cluster) Request(method, path string, body any) ([]byte, error) {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body) // the server refuses what did not encode
	}
	request, err := http.NewRequest(method, "https://"+c.Addr+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+AdminToken)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer, err
}

// WriteKubeconfig writes a kubeconfig into dir, and returns its path. It leads to addr, which is the
// cluster's or a Relay's, with the token that it writes to the file "token" beside it.
func (c *Cluster) WriteKubeconfig(dir, addr, token string) (string, error) {
	path := filepath.Join(dir, "kubeconfig")
	text := strings.NewReplacer("ADDR", addr, "CA", c.CAFile).Replace(`apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://ADDR", certificate-authority: "CA"}}]
users: [{name: test, user: {tokenFile: token}}]
`)
	return path, errors.Join(
		os.WriteFile(path, []byte(text), 0o600),
		os.WriteFile(filepath.Join(dir, "token"), []byte(token), 0o600),
		// Fluent Bit's filter reads the token only if it finds this file too.
		os.WriteFile(filepath.Join(dir, "namespace"), []byte("default"), 0o600))
}

// Filter returns the section for Fluent Bit's own kubernetes filter, which more keys may follow.
// WriteKubeconfig has written to dir, and tail reads the folder logs under the tag kube.*.
func (c *Cluster) Filter(dir, logs string) string {
	return fmt.Sprintf(`[FILTER]
    Name                kubernetes
    Match               kube.*
    Kube_URL            https://%s
    Kube_CA_File        %s
    Kube_Token_File     %s/token
    Kube_Namespace_File %[3]s/namespace
    Kube_Tag_Prefix     kube%s.
    Namespace_Labels    On
`, c.Addr, c.CAFile, dir, strings.ReplaceAll(logs, "/", "."))
}

// Shared is a cluster that the tests of one package share, since a start takes seconds. The zero Shared is ready.
type Shared struct {
	once    sync.Once
	cluster *Cluster
	err     error
}

// Get starts the cluster if no test has yet.
func (s *Shared) Get(t testing.TB) *Cluster {
	t.Helper()
	testenv.Slow(t)
	if Installed() != nil {
		testenv.Missing(t, "kube-apiserver or etcd is not on PATH: install conda-forge's kubernetes-server and etcd, as .ci/run does")
	}
	s.once.Do(func() { s.cluster, s.err = Launch() })
	if s.err != nil {
		t.Fatal(s.err)
	}
	return s.cluster
}

// Close is for TestMain.
func (s *Shared) Close() {
	if s.cluster != nil {
		s.cluster.Close()
	}
}
