package forward

import (
	"crypto/tls"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/internal/testenv"
	"sluice/internal/testenv/certtest"
	"sluice/internal/testenv/dnstest"
	"sluice/internal/testenv/forwardtest"
)

// onOnePort starts receivers on 127.0.0.1, 127.0.0.2 and so on.
func onOnePort(t *testing.T, count int, secure *tls.Config) (receivers []*forwardtest.Receiver, port int) {
	port = testenv.FreePort(t)
	for i := range count {
		r := forwardtest.New(t)
		r.Addr, r.TLS = fmt.Sprintf("127.0.0.%d:%d", i+1, port), secure
		if err := r.Listen(); err != nil {
			t.Fatal(err)
		}
		receivers = append(receivers, r)
	}
	return receivers, port
}

func wantAllUsed(t *testing.T, r *rig, receivers []*forwardtest.Receiver) {
	t.Helper()
	var before []int
	for _, receiver := range receivers {
		before = append(before, receiver.Count())
	}
	r.send(numbered(t, 0, 200, 200))
	for i, receiver := range receivers {
		if receiver.Count() == before[i] {
			t.Errorf("%s got nothing", receiver.Addr)
		}
	}
}

func (r *rig) awaitFleet(size int) {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprint(size, " peers are listed"), func() bool { return len(r.peerList.Load().peers) == size })
}

func TestAddressesComeAndGoAndOutliveTheResolver(t *testing.T) {
	dns := dnstest.Start(t)
	all, port := onOnePort(t, 3, nil)
	dns.SetAddresses("agg.test", "127.0.0.1")
	r := start(t, "connect_timeout: 1m, heartbeat_type: none, discovery: {dns: 'agg.test:%d', resolver: %q, interval: 20ms}", port, dns.Addr())
	wantAllUsed(t, r, all[:1]) // the first Write waits for the first look-up

	dns.SetAddresses("agg.test", "127.0.0.3", "127.0.0.1", "127.0.0.2")
	r.awaitFleet(3)
	wantAllUsed(t, r, all)
	if accepted, _ := all[0].Connections(); accepted != 1 {
		t.Errorf("a peer that stayed was connected to %d times", accepted)
	}

	for _, fail := range []func(){func() { dns.SetMode(dnstest.Failing) }, func() { dns.SetAddresses("agg.test"); dns.SetMode(dnstest.Answering) }} {
		fail()
		for range 2 {
			last := r.lookupErr.Load()
			testenv.Eventually(t, "a look-up fails", func() bool { return r.lookupErr.Load() != last })
		}
		wantAllUsed(t, r, all)
	}

	dns.SetAddresses("agg.test", "127.0.0.2")
	r.awaitFleet(1)
	testenv.Eventually(t, "a peer that left is let go", func() bool { _, open := all[0].Connections(); return open == 0 })
	if got := r.gauges(); !maps.Equal(got, map[string]float64{all[1].Addr: 1}) {
		t.Errorf("the metric has %v", got)
	}
}

func TestANameThatDoesNotResolveYet(t *testing.T) {
	dns := dnstest.Start(t)
	all, port := onOnePort(t, 1, nil)
	r := start(t, "connect_timeout: 1m, discovery: {dns: 'agg.test:%d', resolver: %q, interval: 1h}", port, dns.Addr())
	r.refused("none found yet in the addresses of agg.test", "on "+dns.Addr()+": no such host")
	dns.SetAddresses("agg.test", "127.0.0.1")
	r.awaitFleet(1) // long before the interval
	wantAllUsed(t, r, all)
}

func TestASilentResolverHoldsUpNeitherAWriteNorTheExit(t *testing.T) {
	dns := dnstest.Start(t)
	dns.SetMode(dnstest.Silent)
	r := start(t, "connect_timeout: 50ms, discovery: {srv: agg.test, resolver: %q}", dns.Addr())
	r.refused("none found yet")
	if r.Close(); r.lookupErr.Load() != nil {
		t.Error("the look-up ran to its time-out")
	}
}

func TestACertificateMustNameTheService(t *testing.T) {
	dns, authority := dnstest.Start(t), certtest.NewAuthority(t)
	all, port := onOnePort(t, 2, &tls.Config{Certificates: []tls.Certificate{authority.Server("agg.test").TLS}})
	dns.SetAddresses("agg.test", "127.0.0.1", "127.0.0.2")
	wantAllUsed(t, start(t, "connect_timeout: 1m, ssl_ca_cert: %s, discovery: {dns: 'agg.test:%d', resolver: %q}", authority.File, port, dns.Addr()), all)
}

func TestAnSRVPeerKeepsItsKeysAtANewAddress(t *testing.T) {
	dns := dnstest.Start(t)
	all, port := onOnePort(t, 4, nil)
	first, second, restarted, standby := all[0], all[1], all[2], all[3]
	dns.SetSRV("_forward._tcp.agg.test", dnstest.SRV{Target: "agg-0.test", Port: port}, dnstest.SRV{Target: "agg-1.test", Port: port},
		dnstest.SRV{Target: "spare.test", Port: port, Priority: 10})
	dns.SetAddresses("agg-0.test", "127.0.0.1")
	dns.SetAddresses("agg-1.test", "127.0.0.2")
	dns.SetAddresses("spare.test", "127.0.0.4")
	r := start(t, "connect_timeout: 1m, heartbeat_type: none, discovery: {srv: _forward._tcp.agg.test, resolver: %q}", dns.Addr())
	wantAllUsed(t, r, all[:2])

	second.Stop()
	dns.SetAddresses("agg-1.test", "127.0.0.3")
	r.send(numbered(t, 0, 200, 200))
	if !maps.Equal(tagsAt(restarted), tagsAt(second)) || len(tagsAt(first))+len(tagsAt(second)) != 200 || standby.Count() != 0 {
		t.Errorf("the new address has %d keys of the old one's %d", len(tagsAt(restarted)), len(tagsAt(second)))
	}
	if got := r.gauges(); got["agg-1.test"] != 1 {
		t.Errorf("the metric has %v", got)
	}
}

func TestAFileIsFollowedAndABadOneChangesNothing(t *testing.T) {
	all, _ := peers(t, 3)
	path := filepath.Join(t.TempDir(), "peers.yaml")
	write := func(text string) {
		if err := os.WriteFile(path+".new", []byte(text), 0o600); err != nil || os.Rename(path+".new", path) != nil {
			t.Fatal("cannot replace the file: ", err)
		}
	}
	r := start(t, "servers: [%q], discovery: {file: %s, interval: 10ms}", all[0].Addr, path)
	wantAllUsed(t, r, all[:1])
	write(fmt.Sprintf("\ufeff# peers\r\n- %s\r\n\r\n- %s\r\n- %s", all[0].Addr, all[1].Addr, server("c", all[2].Addr, "Weight: 30")))
	r.awaitFleet(3)
	wantAllUsed(t, r, all)

	for text, cause := range map[string]string{"": "lists no peer", "- a:1\n- {hots: b}": "peers.yaml:2", "- [": "peers.yaml"} {
		write(text)
		testenv.Eventually(t, "a look-up fails with "+cause, func() bool {
			err := r.lookupErr.Load()
			return err != nil && strings.Contains((*err).Error(), cause)
		})
		wantAllUsed(t, r, all)
	}
	write("- a:b")
	if _, err := load(t, "discovery: {file: "+path+"}"); err == nil || !strings.Contains(err.Error(), "not an address") {
		t.Errorf("loading with a bad file gave %v", err)
	}
}

func TestLookupsBackOff(t *testing.T) {
	const s = time.Second
	for anyUp, want := range map[bool][]time.Duration{
		true:  {3 * s, 3 * s, 6 * s, 12 * s, 12 * s},
		false: {3 * s, s / 4, s / 2, s, 2 * s, 3 * s},
	} {
		for failures := range 100 {
			if got := nextLookup(3*s, failures, anyUp); got != want[min(failures, len(want)-1)] {
				t.Errorf("after %d failures, with a peer up %v: %v", failures, anyUp, got)
			}
		}
	}
}

func TestAClosedOutputLeavesOnlyTheGaugesThatItsReplacementHas(t *testing.T) {
	old := start(t, "heartbeat_type: none, servers: [{name: a, host: 127.0.0.1}, {name: b, host: 127.0.0.2}]")
	replacement := build(t, "heartbeat_type: none, servers: [{name: b, host: 127.0.0.2}]")
	replacement.scope = old.scope
	replacement.started()
	old.Close()
	if got := old.gauges(); len(got) != 1 || got["b"] != 1 {
		t.Errorf("got %v", got)
	}
}
