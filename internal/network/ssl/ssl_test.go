package ssl_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/network/ssl"
	"sluice/internal/testenv/certtest"
)

func load(format string, args ...any) (*tls.Config, error) {
	var report config.Report
	var settings ssl.Settings
	at := report.YAML(config.Origin{}, "{"+fmt.Sprintf(format, args...)+"}")
	at.Decode(&settings)
	client := settings.TLS(at)
	return client, report.Err()
}

// serve starts a server that answers with the subject of the client's certificate. It returns a
// function that connects with the given settings and wants that text in the answer or the error.
func serve(t *testing.T, own certtest.Pair, clients *certtest.Authority) func(want, settings string, args ...any) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "hello ")
		if len(r.TLS.PeerCertificates) > 0 {
			fmt.Fprint(w, r.TLS.PeerCertificates[0].Subject.CommonName)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{own.TLS}, ClientCAs: clients.Pool(), ClientAuth: tls.VerifyClientCertIfGiven}
	server.StartTLS()
	t.Cleanup(server.Close)
	return func(want, settings string, args ...any) {
		t.Helper()
		client, err := load(settings, args...)
		var answer []byte
		if err == nil {
			answer, err = get(t, server.URL, client)
		}
		if got := fmt.Sprint(string(answer), err); !strings.Contains(got, want) || strings.Contains(got, "sesame") {
			t.Errorf("%s gave %q, want %q", settings, got, want)
		}
	}
}

func get(t *testing.T, url string, client *tls.Config) ([]byte, error) {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	response, err := (&http.Transport{TLSClientConfig: client, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "saved.pem")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestWhatTurnsTLSOn(t *testing.T) {
	for settings, want := range map[string]bool{"": false, "ssl: off, ssl_verify: on": false, "ssl: on": true, "ssl_verify: on": true} {
		if client, err := load("%s", settings); err != nil || (client != nil) != want {
			t.Errorf("%q: TLS is %v (%v), want %v", settings, client != nil, err, want)
		}
	}
}

func TestTheServerIsVerifiedUnlessTurnedOff(t *testing.T) {
	ca := certtest.NewAuthority(t)
	check := serve(t, ca.Server(), ca)
	check("hello", "ssl_ca_cert: %q", ca.File)
	check("hello", "ssl_ca_cert: %q", save(t, "\ufeff"+strings.ReplaceAll(read(t, ca.File), "\n", "\r\n")))
	check("hello", "ssl_verify: off")
	check("unknown authority", "ssl: on")
	check("unknown authority", "ssl_ca_cert: %q", certtest.NewAuthority(t).File)
	check("holds no PEM certificate", "ssl_ca_cert: %q", save(t, "text"))
	check("no such file", "ssl_ca_cert: absent.pem")
	serve(t, ca.Server("other.example"), ca)("cannot validate certificate for 127.0.0.1", "ssl_ca_cert: %q", ca.File)
}

func TestClientKeys(t *testing.T) {
	ca := certtest.NewAuthority(t)
	check, pair := serve(t, ca.Server(), ca), ca.Client("ada")
	const withKey = "ssl_verify: off, ssl_cert: %q, ssl_key: %q"
	check("hello ada", "ssl_verify: off, ssl_cert: %q", pair.CombinedFile)
	check("hello ada", withKey, pair.CertFile, pair.KeyFile)
	check("does not match", withKey, pair.CertFile, ca.Client("bob").KeyFile)
	check("found no PEM private key", "ssl_cert: %q", pair.CertFile)
	check("needs ssl_cert", "ssl_key: %q", pair.KeyFile)

	plain, _ := pem.Decode([]byte(read(t, pair.KeyFile)))
	traditional, err := x509.EncryptPEMBlock(rand.Reader, plain.Type, plain.Bytes, []byte("sesame"), x509.PEMCipherAES256) //nolint:staticcheck // what OpenSSL 1 wrote
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{pair.EncryptedKeyFile("sesame"), save(t, string(pem.EncodeToMemory(traditional)))} {
		check("hello ada", withKey+", ssl_key_pass_phrase: sesame", pair.CertFile, key)
		check("give ssl_key_pass_phrase", withKey, pair.CertFile, key)
	}
	check("does not open the key", withKey+", ssl_key_pass_phrase: sesame2", pair.CertFile, pair.EncryptedKeyFile("sesame"))
}

func TestARenewedCertificateIsUsed(t *testing.T) {
	ca := certtest.NewAuthority(t)
	path := save(t, read(t, ca.Client("old").CombinedFile))
	client, err := load("ssl_cert: %q", path)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(ca.Client("new").CombinedFile, path); err != nil {
		t.Fatal(err)
	}
	if certificate, err := client.GetClientCertificate(nil); err != nil || certificate.Leaf.Subject.CommonName != "new" {
		t.Errorf("the old certificate is still in use (%v)", err)
	}
}
