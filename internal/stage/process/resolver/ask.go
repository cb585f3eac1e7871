package resolver

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// minTTL keeps a name whose TTL is zero from being asked for by every chunk.
const minTTL = time.Second

// ask puts one question to one server. It returns the answer, and the lesser of maxTTL and the answer's TTL.
func ask(ctx context.Context, server *net.Resolver, address netip.Addr, maxTTL time.Duration) (Answer, time.Duration) {
	ttl := maxTTL
	watching := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := server.Dial(ctx, network, address)
		if udp, ok := conn.(*net.UDPConn); ok {
			return ttlReader{udp, &ttl}, err
		}
		return conn, err
	}}
	// Names that are not valid host names have been left out, so a name is plain text.
	names, err := watching.LookupAddr(ctx, address.String())
	failure, _ := errors.AsType[*net.DNSError](err)
	switch {
	case len(names) > 0 && names[0] != ".":
		return Answer{Name: strings.TrimSuffix(names[0], ".")}, ttl
	case ctx.Err() != nil || failure != nil && failure.IsTimeout:
		return Answer{Err: ErrTimeout}, ttl
	case failure == nil || failure.IsNotFound:
		return Answer{Err: ErrNoName}, ttl
	}
	return Answer{Err: ErrServer}, ttl
}

// ttlReader lowers ttl to that of each answer that it reads, since net.Resolver does not tell it.
type ttlReader struct {
	*net.UDPConn
	ttl *time.Duration
}

func (r ttlReader) Read(packet []byte) (int, error) {
	n, err := r.UDPConn.Read(packet)
	var reply dnsmessage.Message
	_ = reply.Unpack(packet[:n]) // net.Resolver judges a damaged reply
	for _, answer := range reply.Answers {
		*r.ttl = min(*r.ttl, max(minTTL, time.Duration(answer.Header.TTL)*time.Second))
	}
	return n, err
}
