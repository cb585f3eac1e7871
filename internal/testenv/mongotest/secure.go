package mongotest

import (
	"crypto/tls"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/testenv/certtest"
)

// The account that StartSecure makes in the admin database, with the role root.
const (
	RootUser     = "root"
	RootPassword = "test-root-password"
)

// StartSecure starts a standalone mongod that demands TLS and a login. Its certificate comes from
// authority, whose client certificates it accepts but does not demand. Its Client is logged in as RootUser.
func StartSecure(t testing.TB, authority *certtest.Authority, extraArgs ...string) *Server {
	t.Helper()
	s := Start(t, append([]string{
		"--auth", "--tlsMode", "requireTLS", "--tlsAllowConnectionsWithoutCertificates",
		"--tlsCertificateKeyFile", authority.Server().CombinedFile, "--tlsCAFile", authority.File,
	}, extraArgs...)...)
	overTLS := func() *options.ClientOptions {
		return options.Client().SetHosts([]string{s.Addr}).SetDirect(true).
			SetTLSConfig(&tls.Config{RootCAs: authority.Pool()})
	}
	// MongoDB lets a loopback client make the first account without logging in.
	s.client = connect(t, overTLS())
	s.Admin(bson.D{
		{Key: "createUser", Value: RootUser},
		{Key: "pwd", Value: RootPassword},
		{Key: "roles", Value: bson.A{"root"}},
	})
	s.client = connect(t, overTLS().SetAuth(options.Credential{Username: RootUser, Password: RootPassword}))
	return s
}
