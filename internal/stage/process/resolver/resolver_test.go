package resolver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sluice/internal/network/nameserver"
	"sluice/internal/telemetry"
	"sluice/internal/testenv"
	"sluice/internal/testenv/dnstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patient is a time-out that an answering server never reaches, however busy the machine.
const patient = 30 * time.Second

func start(t testing.TB, timeout time.Duration, cacheSize int) (*dnstest.Server, *Resolver) {
	t.Helper()
	server := dnstest.Start(t)
	return server, open(t, Options{TTL: time.Minute, Timeout: timeout, CacheSize: cacheSize}, server)
}

func open(t testing.TB, options Options, servers ...*dnstest.Server) *Resolver {
	t.Helper()
	var resolvers []*net.Resolver
	for _, server := range servers {
		var address nameserver.Address
		if err := address.UnmarshalText([]byte(server.Addr())); err != nil {
			t.Fatal(err)
		}
		resolvers = append(resolvers, address.Resolver())
	}
	resolver := New(resolvers, options, telemetry.Discard())
	t.Cleanup(resolver.Close)
	return resolver
}

func resolve(ctx context.Context, resolver *Resolver, addresses ...netip.Addr) map[netip.Addr]Answer {
	answers := map[netip.Addr]Answer{}
	for _, address := range addresses {
		answers[address] = Answer{}
	}
	resolver.Resolve(ctx, answers)
	return answers
}

func distinct(first, count int) (addresses []netip.Addr) {
	for i := range count {
		addresses = append(addresses, netip.MustParseAddr(fmt.Sprintf("2001:db8::%x", first+i)))
	}
	return addresses
}

func expect(t *testing.T, resolver *Resolver, text string, want Answer) {
	t.Helper()
	address := netip.MustParseAddr(text)
	if got := resolve(t.Context(), resolver, address)[address]; got != want {
		t.Errorf("%s: got %v, want %v", text, got, want)
	}
}

func TestAnswersAreKeptForTheTTL(t *testing.T) {
	server, resolver := start(t, patient, 10)
	now := time.Now()
	resolver.scope.Now = func() time.Time { return now }
	server.SetPTR("192.0.2.1", "four.test")
	server.SetPTR("2001:db8::1", "six.test", "second.test")
	for range 2 {
		expect(t, resolver, "192.0.2.1", Answer{Name: "four.test"})
		expect(t, resolver, "2001:db8::1", Answer{Name: "six.test"})
		expect(t, resolver, "192.0.2.2", Answer{Err: ErrNoName})
		now = now.Add(900 * time.Millisecond)
	}
	if server.Queries() != 3 {
		t.Errorf("%d questions for 3 addresses", server.Queries())
	}

	// The server's answers have a TTL of one second, while a failure is kept for the whole ttl.
	server.SetPTR("192.0.2.1", "renamed.test")
	server.SetPTR("192.0.2.2", "new.test")
	expect(t, resolver, "192.0.2.1", Answer{Name: "renamed.test"})
	expect(t, resolver, "192.0.2.2", Answer{Err: ErrNoName})
	now = now.Add(time.Minute)
	expect(t, resolver, "192.0.2.2", Answer{Name: "new.test"})
	server.SetPTR("192.0.2.3", `two\010lines.test`)
	expect(t, resolver, "192.0.2.3", Answer{Err: ErrServer})
	server.SetMode(dnstest.Failing)
	expect(t, resolver, "192.0.2.1", Answer{Err: ErrServer})
}

func TestMoreAddressesThanTheCacheHolds(t *testing.T) {
	server, resolver := start(t, patient, 10)
	addresses := distinct(1, 1000)
	for i, address := range addresses {
		server.SetPTR(address.String(), fmt.Sprintf("host%d.test", i))
	}
	answers := resolve(t.Context(), resolver, addresses...)
	for i, address := range addresses {
		if answers[address].Name != fmt.Sprintf("host%d.test", i) {
			t.Fatalf("%s: got %v", address, answers[address])
		}
	}
	if resolver.cache.Len() != 10 {
		t.Errorf("the cache holds %d", resolver.cache.Len())
	}
}

func TestASilentServerHoldsFewCallersUp(t *testing.T) {
	const timeout, chunks = 300 * time.Millisecond, 100
	server, resolver := start(t, timeout, 10000)
	server.SetMode(dnstest.Silent)
	began := time.Now()
	for i := range chunks {
		for address, answer := range resolve(t.Context(), resolver, distinct(1+300*i, 300)...) {
			if !errors.Is(answer.Err, ErrTimeout) {
				t.Fatalf("%s: got %v", address, answer)
			}
		}
	}
	if took := time.Since(began); took < timeout || took > chunks*timeout/2 {
		t.Errorf("took %v", took)
	}

	server.SetMode(dnstest.Answering)
	next := 0
	testenv.Eventually(t, "a new address gets its name at once", func() bool {
		next++
		address := netip.AddrFrom4([4]byte{198, 18, byte(next >> 8), byte(next)})
		server.SetPTR(address.String(), "back.test")
		return resolve(t.Context(), resolver, address)[address].Name == "back.test"
	})
}

func TestWaitingInVainTakesATenthOfTheTime(t *testing.T) {
	budget, now := waitBudget{timeout: time.Second}, time.Now()
	var waited time.Duration
	for end := now.Add(1000 * time.Second); now.Before(end); now = now.Add(10 * time.Millisecond) {
		wait := max(0, budget.available(now))
		budget.spend(now, now.Add(wait))
		now, waited = now.Add(wait), waited+wait
	}
	if waited < 100*time.Second || waited > 103*time.Second || budget.available(now.Add(20*time.Second)) != time.Second {
		t.Errorf("waited %v of 1000 s", waited)
	}
}

func TestALookupOutlivesItsCaller(t *testing.T) {
	server, resolver := start(t, patient, 10)
	server.SetPTR("192.0.2.1", "four.test")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	address := netip.MustParseAddr("192.0.2.1")
	testenv.Eventually(t, "the name is in the cache", func() bool { return resolve(ended, resolver, address)[address].Name == "four.test" })
}

func TestCallersStopWaitingWhenTheirContextEnds(t *testing.T) {
	server, resolver := start(t, time.Hour, 10)
	server.SetMode(dnstest.Silent)
	var dials atomic.Int64
	dial := resolver.servers[0].Dial
	resolver.servers[0].Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		return dial(ctx, network, address)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	resolve(ctx, resolver, distinct(1, 10*maxInFlight)...)
	if opened := dials.Load(); opened > 3*maxInFlight { // the system's settings may allow further attempts
		t.Errorf("%d sockets were opened", opened)
	}
}

func TestTheNextServerStandsIn(t *testing.T) {
	failing, working := dnstest.Start(t), dnstest.Start(t)
	failing.SetMode(dnstest.Failing)
	working.SetPTR("192.0.2.1", "four.test")
	resolver := open(t, Options{Timeout: patient}, failing, working)
	expect(t, resolver, "192.0.2.1", Answer{Name: "four.test"})
	asked := failing.Queries()
	expect(t, resolver, "192.0.2.2", Answer{Err: ErrNoName})
	if asked == 0 || failing.Queries() != asked {
		t.Errorf("the failing server got %d questions, and then %d", asked, failing.Queries())
	}
}
