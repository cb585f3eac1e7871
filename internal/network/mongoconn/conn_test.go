package mongoconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"sluice/internal/config"
	"sluice/internal/telemetry"
	"sluice/internal/testenv"
	"sluice/internal/testenv/certtest"
)

// lookUps counts DNS queries, all of which fail without leaving the process.
var lookUps atomic.Int64

func TestMain(m *testing.M) {
	net.DefaultResolver.PreferGo = true
	net.DefaultResolver.Dial = func(context.Context, string, string) (net.Conn, error) {
		lookUps.Add(1)
		return nil, errors.New("no DNS in this test")
	}
	goleak.VerifyTestMain(m)
}

func load(settings, database string) (*Conn, error) {
	var report config.Report
	var s Settings
	at := report.YAML(config.Origin{}, "{"+settings+"}")
	at.Decode(&s)
	return s.Conn(at, database, telemetry.Discard()), report.Err()
}

func mustLoad(t *testing.T, settings, database string) *Conn {
	t.Helper()
	conn, err := load(settings, database)
	if err != nil {
		t.Fatalf("%s: %v", settings, err)
	}
	return conn
}

func TestSettingsOverConnectionString(t *testing.T) {
	for settings, want := range map[string]string{
		`host: a`:                           "mongodb://a:27017/logs",
		`host: "::1", port: 1`:              "mongodb://[::1]:1/logs",
		`nodes: "a:1, b, [::1]:2", port: 3`: "mongodb://a:1,b:3,[::1]:2/logs",
		`nodes: a, user: "u@", password: "p:/ +%", auth_mech: scram256`:                       "mongodb://u%40:p%3A%2F%20%2B%25@a:27017/logs?authMechanism=SCRAM-SHA-256",
		`url: " mongodb://a?w=1\n"`:                                                           "mongodb://a/?w=1",
		`url: "mongodb://u:p@a/d?appName=@x@"`:                                                "mongodb://u:p@a/d?appName=@x@",
		`url: "mongodb://u@a/d", password: q`:                                                 "mongodb://u:q@a/d",
		`url: "mongodb://u:p@a:1,b/d", port: 2, user: v`:                                      "mongodb://v:p@a:2,b:2/d",
		`url: "mongodb://u:p@a/d?AUTHSOURCE=x", auth_source: y`:                               "mongodb://u:p@a/d?authSource=y",
		`url: "mongodb://a/?replicaSet=x", replica_set: y, read: secondaryPreferred`:          "mongodb://a/?replicaSet=y&readPreference=secondarypreferred",
		`url: "mongodb+srv://c.example.test/d?srvMaxHosts=1"`:                                 "mongodb+srv://c.example.test/d?srvMaxHosts=1",
		`connection_string: "mongodb+srv://u:p@c.example.test/d?srvMaxHosts=1", nodes: "a:1"`: "mongodb://u:p@a:1/d?tls=true",
	} {
		if got := mustLoad(t, settings, "logs").address.reveal(); got != want {
			t.Errorf("%s\n got %s\nwant %s", settings, got, want)
		}
	}
}

func TestWhereUsersSignIn(t *testing.T) {
	for _, c := range []struct{ settings, fixed, source, database string }{
		{`url: "mongodb://u:p@a/admin"`, "logs", "admin", "admin"},
		{`url: "mongodb://a/d%C3%A9", user: u, password: p`, "logs", "dé", "dé"},
		{`url: "mongodb://u:p@a"`, "logs", "admin", ""},
		{`nodes: a, user: u, password: p`, "logs", "logs", ""},
		{`nodes: a, user: u, password: p`, "", "admin", ""},
		{`nodes: a, auth_mech: mongodb_x509`, "logs", "$external", ""},
	} {
		conn := mustLoad(t, c.settings, c.fixed)
		if source := conn.clientOptions(conn.address).Auth.AuthSource; source != c.source || conn.Database() != c.database {
			t.Errorf("%s: signs in on %q, and names the database %q", c.settings, source, conn.Database())
		}
	}
}

func TestErrorsNameTheCauseAndHideThePassword(t *testing.T) {
	for settings, want := range map[string]string{
		`user: u`:                                          "connection_string: is required",
		`url: "u:hunter2@a"`:                               "must start with mongodb://",
		`url: "mongodb://u:x@hunter2@a"`:                   "must be written %40",
		`url: "mongodb://u:x@hunter2/y@a/d"`:               "must be written %40",
		`url: "mongodb://u:x@hunter2?y@a/d?w=1"`:           "must be written %40",
		`url: "mongodb://u:hunter2/@a"`:                    "unescaped slash",
		`url: "mongodb://u:hunter2%@a"`:                    "percent-encoding",
		`url: "mongodb://u:hunter2/d"`:                     "port must be an integer",
		`url: "mongodb+srv://u:hunter2/d"`:                 "one name and no port",
		`url: "mongodb+srv://a.b.test", port: 1`:           "port: cannot be given with mongodb+srv",
		`url: "mongodb://a/?maxPoolSize=hunter2"`:          "invalid option",
		`url: "mongodb://u@a"`:                             "password: is required",
		`nodes: "mongodb://u:hunter2@a"`:                   "nodes: takes host or host:port",
		`nodes: "a:hunter2"`:                               "port must be an integer",
		`nodes: a, ssl_verify: false`:                      "ssl_verify: needs ssl: true",
		`url: "mongodb://a/?tls=false", ssl_verify: false`: "ssl_verify: needs ssl: true",
		`nodes: a, host: b`:                                "host: cannot be given with nodes",
		`nodes: a, password: hunter2`:                      "password: needs user",
		`nodes: a, user: u, auth_mech: SCRAM-SHA-1`:        "password required",
		`nodes: a, ssl_ca_cert: /no/such/file.pem`:         "ssl_ca_cert",
		`url: "mongodb://a/?tlsCAFile=/no/such.pem"`:       "connection_string",
	} {
		if _, err := load(settings, ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v; want %s", settings, err, want)
		}
	}
}

func TestTLSSettingsOverConnectionString(t *testing.T) {
	authority := certtest.NewAuthority(t)
	for settings, want := range map[string]string{
		`url: "mongodb://a"`:                                                 "off",
		`url: "mongodb://a/?tls=true", ssl_verify: false`:                    "verify false, own authority false",
		`url: "mongodb://a/?tls=true", ssl: false`:                           "off",
		`url: "mongodb://a/?tls=false", ssl: true`:                           "verify true, own authority false",
		`url: "mongodb://a/?tls=true&tlsInsecure=true", ssl_ca_cert: FILE`:   "verify false, own authority true",
		`url: "mongodb://a/?tlsCAFile=FILE&tlsInsecure=true", ssl_verify: 1`: "verify true, own authority true",
	} {
		conn, got := mustLoad(t, strings.ReplaceAll(settings, "FILE", authority.File), ""), "off"
		if client := conn.clientOptions(conn.address).TLSConfig; client != nil {
			got = fmt.Sprintf("verify %v, own authority %v", !client.InsecureSkipVerify, client.RootCAs != nil)
		}
		if got != want {
			t.Errorf("%s: %s, want %s", settings, got, want)
		}
	}
}

func TestSRVIsResolvedOnlyOnUse(t *testing.T) {
	before := lookUps.Load()
	conn := mustLoad(t, `url: "mongodb+srv://u:hunter2@c.example.test/d"`, "")
	defer conn.Close()
	if lookUps.Load() != before {
		t.Error("loading asked DNS")
	}
	for range 2 {
		before = lookUps.Load()
		_, err := conn.Client(t.Context())
		if err == nil || lookUps.Load() == before || !strings.Contains(err.Error(), "c.example.test") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%d look-ups: %v", lookUps.Load()-before, err)
		}
	}
}

func TestClientNeedsNoServerAndEndsAtClose(t *testing.T) {
	conn := mustLoad(t, fmt.Sprintf("nodes: '%s'", testenv.FreeAddr(t)), "")
	first, err := conn.Client(t.Context())
	if second, _ := conn.Client(t.Context()); err != nil || first != second {
		t.Errorf("%p, %p, %v", first, second, err)
	}
	conn.Close()
	if _, err := conn.Client(t.Context()); err == nil {
		t.Error("a closed connection opened again")
	}
}

// FuzzURI holds that taking a connection string apart and putting it together changes nothing more.
func TestClientIsSharedOnlyWithTheSameLoginAndOptions(t *testing.T) {
	addr := testenv.FreeAddr(t)
	for _, c := range []struct {
		first, second string
		shared        bool
	}{
		{`url: "mongodb://ADDR/a"`, `nodes: ADDR`, true},
		{`url: "mongodb://u:p@ADDR/a?authSource=admin"`, `url: "mongodb://u:p@ADDR/b?authSource=admin"`, true},
		{`nodes: ADDR, ssl: true`, `nodes: ADDR, ssl: true`, true},
		{`url: "mongodb://u:p@ADDR/a"`, `url: "mongodb://u:p@ADDR/b"`, false},
		{`url: "mongodb://u:p@ADDR/a"`, `url: "mongodb://u:q@ADDR/a"`, false},
		{`nodes: ADDR, ssl: true`, `nodes: ADDR`, false},
		{`nodes: ADDR, ssl: true`, `nodes: ADDR, ssl: true, ssl_verify: false`, false},
		{`nodes: ADDR, read: secondary`, `nodes: ADDR`, false},
	} {
		open := func(settings string) (*Conn, any) {
			conn := mustLoad(t, strings.ReplaceAll(settings, "ADDR", addr), "")
			client, err := conn.Client(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			return conn, client
		}
		first, firstClient := open(c.first)
		second, secondClient := open(c.second)
		if (firstClient == secondClient) != c.shared {
			t.Errorf("%s and %s: want shared %v", c.first, c.second, c.shared)
		}
		first.Close()
		first.Close()
		if second.shared.closed {
			t.Errorf("%s was closed with %s", c.second, c.first)
		}
		second.Close()
	}
	if len(clients.byKey) > 0 {
		t.Errorf("%d clients are left", len(clients.byKey))
	}
}

func TestLimitDelaysButNeverBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := mustLoad(t, "nodes: 127.0.0.1", "")
		defer conn.Close()
		began := time.Now()
		for range slots {
			defer conn.Limit(t.Context(), true)()
		}
		for range 10 * slots {
			conn.Limit(t.Context(), false)()
		}
		for range slots {
			defer conn.Limit(t.Context(), false)()
		}
		if waited := time.Since(began); waited != 0 {
			t.Errorf("with slots free it waited %v", waited)
		}
		conn.Limit(t.Context(), false)()
		if waited := time.Since(began); waited != SlowWrite {
			t.Errorf("behind slow commands it waited %v", waited)
		}
	})
}

func FuzzURI(f *testing.F) {
	f.Add("mongodb://u:p%40@a:1,[::1]/d?w=1;appName=@x&")
	f.Add("MongoDB+SRV://u@a.b.c?x")
	f.Fuzz(func(t *testing.T, text string) {
		first, err := splitURI(text)
		if err != nil || first.user == "" && first.password == "" && strings.Count(text, "@") > 0 {
			return
		}
		if second, err := splitURI(first.reveal()); err != nil || second.reveal() != first.reveal() || strings.Contains(first.hosts, "@") {
			t.Errorf("%q became %q, then %q (%v)", text, first.reveal(), second.reveal(), err)
		}
	})
}
