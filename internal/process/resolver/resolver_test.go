package resolver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sluice/internal/nameserver"
	"sluice/internal/telemetry"
	"sluice/internal/testenv/dnstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patient is a time-out that an answering server never reaches, however busy the machine.
const patient = 30 * time.Second

func start(t testing.TB, timeout time.Duration, cacheSize int) (*dnstest.Server, *Resolver) {
	t.Helper()
	server := dnstest.Start(t)
	var address nameserver.Address
	if err := address.UnmarshalText([]byte(server.Addr())); err != nil {
		t.Fatal(err)
	}
	return server, New(address.Resolver(), Options{TTL: time.Minute, Timeout: timeout, CacheSize: cacheSize}, telemetry.Discard())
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
	if got := resolver.Resolve(t.Context(), []netip.Addr{address, address})[address]; got != want {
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
		now = now.Add(59 * time.Second)
	}
	if server.Queries() != 3 {
		t.Errorf("%d questions for 3 addresses", server.Queries())
	}

	server.SetPTR("192.0.2.2", "new.test")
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
	answers := resolver.Resolve(t.Context(), addresses)
	for i, address := range addresses {
		if answers[address].Name != fmt.Sprintf("host%d.test", i) {
			t.Fatalf("%s: got %v", address, answers[address])
		}
	}
	if resolver.cache.Len() != 10 {
		t.Errorf("the cache holds %d", resolver.cache.Len())
	}
}

func TestSilenceCostsOneTimeout(t *testing.T) {
	const timeout = time.Second
	server, resolver := start(t, timeout, 10000)
	server.SetMode(dnstest.Silent)
	var dials atomic.Int64
	dial := resolver.dns.Dial
	resolver.dns.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err == nil {
			dials.Add(1)
		}
		return conn, err
	}

	began := time.Now()
	var flushes sync.WaitGroup
	for i := range 2 {
		flushes.Go(func() {
			answers := resolver.Resolve(t.Context(), distinct(1+1000*i, 1000))
			for _, address := range distinct(1+1000*i, 1000) {
				if !errors.Is(answers[address].Err, ErrTimeout) {
					t.Errorf("%s: got %v", address, answers[address])
					return
				}
			}
		})
	}
	flushes.Wait()
	// Waiting once for each round of look-ups would take more than ten time-outs.
	if took := time.Since(began); took < timeout || took > 4*timeout {
		t.Errorf("took %v", took)
	}
	// The later flush may use the slots again in the moment by which it outlasts the other.
	opened := dials.Load()
	if opened > 2*maxInFlight {
		t.Errorf("%d sockets were opened", opened)
	}
	if resolver.Resolve(t.Context(), distinct(1, 2000)); dials.Load() != opened {
		t.Error("the failures were not cached")
	}
}

func TestAnAddressThatWasNeverAskedIsNotHeldToHaveFailed(t *testing.T) {
	server, resolver := start(t, time.Second, 10)
	server.SetPTR("192.0.2.1", "four.test")
	// Other callers hold every slot, and have a reply while this one waits.
	for range maxInFlight {
		resolver.slots <- struct{}{}
	}
	ctx, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	others.Go(func() {
		for ctx.Err() == nil {
			resolver.replies.Add(1)
			time.Sleep(time.Millisecond)
		}
	})
	expect(t, resolver, "192.0.2.1", Answer{Err: ErrTimeout})
	stop()
	others.Wait()

	<-resolver.slots
	resolver.options.Timeout = patient
	expect(t, resolver, "192.0.2.1", Answer{Name: "four.test"})
}

func TestCancellingEndsTheWaitAndCachesNothing(t *testing.T) {
	server, resolver := start(t, patient, 10)
	server.SetMode(dnstest.Silent)
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	began := time.Now()
	resolver.Resolve(ctx, distinct(1, 5))
	if took := time.Since(began); took > 4*time.Second || resolver.cache.Len() > 0 {
		t.Errorf("took %v and cached %d", took, resolver.cache.Len())
	}
}
