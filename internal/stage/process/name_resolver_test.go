package process

import (
	"fmt"
	"testing"
	"time"

	"sluice/internal/record/recordtest"
	"sluice/internal/telemetry"
	"sluice/internal/testenv/dnstest"
)

func nameResolverStep(server *dnstest.Server, settings string) string {
	return fmt.Sprintf(`{type: name_resolver, resolver: %q, %s}`, server.Addr(), settings)
}

func thousandAddresses(server *dnstest.Server) (bodies []string) {
	for i := range 1000 {
		address := fmt.Sprintf("2001:db8::%x", i+1)
		server.SetPTR(address, fmt.Sprintf("host%d.test", i))
		bodies = append(bodies, `{"ip":"`+address+`"}`)
	}
	return bodies
}

func TestNameResolver(t *testing.T) {
	server := dnstest.Start(t)
	server.SetPTR("192.0.2.1", "four.test")
	server.SetPTR("2001:db8::1", "six.test")
	scope, now := telemetry.Discard(), time.Now()
	scope.Now = func() time.Time { return now }
	g := newRigWith(t, NewShared(scope, ""), nameResolverStep(server, `fields: ["*ip", hops], if: "!skip", timeout: 30s`))
	g.check(`{"skip":false,"hops":["192.0.2.1:80","-","[2001:db8::1]:80"]}`, `{"skip":false,"hops":["four.test","-","six.test"]}`)
	g.check(`{"skip":false,"ip":"192.0.2.1","peer_ip":"2001:DB8::1%eth0"}`, `{"skip":false,"ip":"four.test","peer_ip":"six.test"}`)
	g.check(`{"skip":false,"ip":"::ffff:192.0.2.1"}`, `{"skip":false,"ip":"four.test"}`)
	g.check(`{"skip":true,"ip":"192.0.2.3"}`, `{"skip":true,"ip":"192.0.2.3"}`)
	g.checkFails(`{"skip":false,"ip":"192.0.2.2"}`)
	g.checkFails(`{"skip":false,"ip":"192.0.2.2"}`)
	g.checkFails(`{"skip":false,"ip":"four.test"}`)
	if server.Queries() != 3 {
		t.Errorf("%d questions for 3 addresses", server.Queries())
	}
}

func TestNameResolverWithSeveralServers(t *testing.T) {
	failing, working := dnstest.Start(t), dnstest.Start(t)
	failing.SetMode(dnstest.Failing)
	working.SetPTR("192.0.2.1", "four.test")
	newRig(t, fmt.Sprintf(`{type: name_resolver, field: ip, timeout: 30s, resolvers: [%q, %q]}`, failing.Addr(), working.Addr())).
		check(`{"ip":"192.0.2.1"}`, `{"ip":"four.test"}`)
	checkLoadError(t, `{type: name_resolver, field: ip, resolvers: ["127.0.0.1:5x"]}`, "is not a DNS server")
}

func TestNameResolverWithoutACache(t *testing.T) {
	server := dnstest.Start(t)
	g := newRig(t, nameResolverStep(server, `field: ip, cache_size: 0, timeout: 30s`))
	for _, name := range []string{"old.test", "new.test"} {
		server.SetPTR("192.0.2.1", name)
		g.check(`{"ip":"192.0.2.1"}`, `{"ip":"`+name+`"}`)
	}
}

func TestNameResolverWaitsOnceForASilentServer(t *testing.T) {
	server := dnstest.Start(t)
	server.SetMode(dnstest.Silent)
	g, bodies := newRig(t, nameResolverStep(server, `field: ip`)), thousandAddresses(server)
	began := time.Now()
	records := g.run(bodies...)
	if took := time.Since(began); took < time.Second || took > 30*time.Second || g.failures() != len(bodies) {
		t.Errorf("took %v, with %d failures", took, g.failures())
	}
	for i, body := range bodies {
		if got := recordtest.JSON(records[i]); got != body {
			t.Fatalf("%s became %s", body, got)
		}
	}
}

func BenchmarkNameResolver(b *testing.B) {
	server := dnstest.Start(b)
	bodies := thousandAddresses(server)
	b.Run("cached", func(b *testing.B) { benchmark(b, nameResolverStep(server, `field: ip`), bodies...) })
	// The server runs in this process, so its work is counted too.
	b.Run("cache_miss", func(b *testing.B) { benchmark(b, nameResolverStep(server, `field: ip, ttl: 0`), bodies...) })
}
