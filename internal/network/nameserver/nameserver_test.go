package nameserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	"sluice/internal/testenv/dnstest"
)

func TestSpellings(t *testing.T) {
	for written, want := range map[string]string{
		"":                 "",
		"192.0.2.1":        "192.0.2.1:53",
		" dns.test:5353 ":  "dns.test:5353",
		"2001:db8::1":      "[2001:db8::1]:53",
		"[2001:db8::1]":    "[2001:db8::1]:53",
		"[2001:db8::1]:54": "[2001:db8::1]:54",
	} {
		var address Address
		if err := address.UnmarshalText([]byte(written)); err != nil || address.String() != want {
			t.Errorf("%q: got %q, %v; want %q", written, address, err, want)
		}
	}
	for _, written := range []string{":53", "dns.test:", "dns.test:0", "dns.test:70000", "udp://dns.test:53", "a.test, b.test"} {
		if err := new(Address).UnmarshalText([]byte(written)); err == nil {
			t.Errorf("%q was accepted", written)
		}
	}
}

func start(t *testing.T) (*dnstest.Server, *net.Resolver) {
	server := dnstest.Start(t)
	return server, Address{server.Addr()}.Resolver()
}

func TestResolverAsksItsServer(t *testing.T) {
	server, resolver := start(t)
	addresses := []string{"::1"}
	for i := range 200 { // more than a datagram holds
		addresses = append(addresses, fmt.Sprintf("127.0.1.%d", i))
	}
	server.SetAddresses("peers.test", addresses...)
	server.SetSRV("_forward._tcp.peers.test", dnstest.SRV{Target: "a.test", Port: 24224, Weight: 5})
	server.SetPTR("2001:db8::1", "six.test")

	if got, err := resolver.LookupHost(t.Context(), "peers.test."); err != nil || len(got) != len(addresses) {
		t.Errorf("got %d addresses, %v", len(got), err)
	}
	_, services, err := resolver.LookupSRV(t.Context(), "", "", "_forward._tcp.peers.test.")
	if err != nil || *services[0] != (net.SRV{Target: "a.test.", Port: 24224, Weight: 5}) {
		t.Errorf("got %v, %v", services, err)
	}
	if got, err := resolver.LookupAddr(t.Context(), "2001:db8::1"); err != nil || !slices.Equal(got, []string{"six.test."}) {
		t.Errorf("got %v, %v", got, err)
	}

	server.SetAddresses("peers.test")
	for mode, wantNotFound := range map[dnstest.Mode]bool{dnstest.Answering: true, dnstest.Failing: false} {
		server.SetMode(mode)
		_, err := resolver.LookupHost(t.Context(), "peers.test.")
		if failure, ok := errors.AsType[*net.DNSError](err); !ok || failure.IsNotFound != wantNotFound {
			t.Errorf("mode %d: got %v", mode, err)
		}
	}
}

func TestCancellingEndsAWait(t *testing.T) {
	server, resolver := start(t)
	server.SetMode(dnstest.Silent)
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	began := time.Now()
	if _, err := resolver.LookupAddr(ctx, "192.0.2.1"); err == nil || time.Since(began) > 4*time.Second {
		t.Errorf("got %v after %v", err, time.Since(began))
	}
}
