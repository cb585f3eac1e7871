// Package certtest makes throw-away certificates for TLS tests.
package certtest

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"testing"
	"time"

	"github.com/youmark/pkcs8"
)

// Authority is a certificate authority that lasts for one test.
type Authority struct {
	// File holds the authority's certificate as PEM.
	File string

	t           testing.TB
	dir         string
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// Pair is a certificate with its key.
type Pair struct {
	CertFile     string
	KeyFile      string
	CombinedFile string // certificate and key in one file, as mongod wants them
	Subject      string // in RFC 2253 form, which is a MONGODB-X509 user's name
	TLS          tls.Certificate

	authority *Authority
}

// NewAuthority makes an authority that no other trusts.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	a := &Authority{t: t, dir: t.TempDir()}
	a.certificate, a.key = a.sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "test authority " + rand.Text()},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	})
	a.File = a.write(encodePEM("CERTIFICATE", a.certificate.Raw))
	return a
}

// Pool returns a pool that trusts this authority alone.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.certificate)
	return pool
}

// Server issues a certificate for the given names and addresses; without any, for localhost and loopback.
func (a *Authority) Server(hosts ...string) Pair {
	a.t.Helper()
	if len(hosts) == 0 {
		hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: hosts[0], Organization: []string{"servers"}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return a.issue(template)
}

// Client issues a client certificate. Its organisation differs from a server's, or mongod
// would take its holder for a member of the cluster.
func (a *Authority) Client(name string) Pair {
	a.t.Helper()
	return a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: []string{"clients"}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

// EncryptedKeyFile writes the key as encrypted PKCS #8 and returns the file's path.
func (p Pair) EncryptedKeyFile(passPhrase string) string {
	p.authority.t.Helper()
	der, err := pkcs8.MarshalPrivateKey(p.TLS.PrivateKey, []byte(passPhrase), nil)
	p.authority.check(err)
	return p.authority.write(encodePEM("ENCRYPTED PRIVATE KEY", der))
}

func (a *Authority) issue(template *x509.Certificate) Pair {
	template.KeyUsage = x509.KeyUsageDigitalSignature
	certificate, key := a.sign(template)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	a.check(err)
	certPEM, keyPEM := encodePEM("CERTIFICATE", certificate.Raw), encodePEM("PRIVATE KEY", keyDER)
	return Pair{
		CertFile:     a.write(certPEM),
		KeyFile:      a.write(keyPEM),
		CombinedFile: a.write(certPEM, keyPEM),
		Subject:      certificate.Subject.String(),
		TLS:          tls.Certificate{Certificate: [][]byte{certificate.Raw}, PrivateKey: key, Leaf: certificate},
		authority:    a,
	}
}

func (a *Authority) sign(template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	a.check(err)
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().Add(24 * time.Hour)
	parent, signer := a.certificate, a.key
	if template.IsCA {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	a.check(err)
	certificate, err := x509.ParseCertificate(der)
	a.check(err)
	return certificate, key
}

func (a *Authority) write(blocks ...[]byte) string {
	file, err := os.CreateTemp(a.dir, "*.pem")
	a.check(err)
	defer file.Close()
	_, err = file.Write(bytes.Join(blocks, nil))
	a.check(err)
	return file.Name()
}

func (a *Authority) check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func encodePEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
