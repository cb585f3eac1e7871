// Package nameserver is the "resolver" setting: which DNS server to ask.
package nameserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

const defaultPort = "53"

// Address is a DNS server, written host[:port]. The zero value stands for the system's servers.
type Address struct {
	hostPort string
}

// UnmarshalText reads host, host:port, an IPv6 address, or [address]:port. Empty text is the zero value.
func (a *Address) UnmarshalText(text []byte) error {
	written := strings.TrimSpace(string(text))
	if written == "" {
		*a = Address{}
		return nil
	}
	host, port, err := net.SplitHostPort(written)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(written, "["), "]"), defaultPort
	}
	if _, err := netip.ParseAddr(host); err != nil && (host == "" || strings.ContainsAny(host, ":/[]@, \t")) {
		return fmt.Errorf("%q is not a DNS server: write host or host:port", written)
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return fmt.Errorf("%q is not a DNS server: its port must be a number from 1 to 65535", written)
	}
	a.hostPort = net.JoinHostPort(host, port)
	return nil
}

// String returns host:port, or "" for the system's servers.
func (a Address) String() string { return a.hostPort }

// Resolver returns a resolver that asks this server, and touches no network itself.
//
// It is always Go's own: a look-up in the C library holds one of the host's threads and outlives its time-out.
func (a Address) Resolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: a.dial}
}

// NameIn returns a look-up's error with this server in it. Go names the system's, whichever was asked.
func (a Address) NameIn(err error) error {
	failure, ok := errors.AsType[*net.DNSError](err)
	if !ok || a.hostPort == "" {
		return err
	}
	named := *failure // look-ups that ran together share one
	named.Server = a.hostPort
	return &named
}

func (a Address) dial(ctx context.Context, network, server string) (net.Conn, error) {
	if a.hostPort != "" {
		server = a.hostPort
	}
	dialer := net.Dialer{Resolver: &net.Resolver{PreferGo: true}}
	conn, err := dialer.DialContext(ctx, network, server)
	if err != nil {
		return nil, err
	}
	// While it waits for an answer, net.Resolver heeds a deadline but not a cancellation.
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return conn, nil
}
