// Package dnstest runs a DNS server on loopback whose answers a test can change.
package dnstest

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"testing"

	"github.com/miekg/dns"
)

// Mode is how the server treats every question.
type Mode int

const (
	// Answering gives the records that were set, and "no such name" for a name without any.
	Answering Mode = iota
	// Failing answers "server failure".
	Failing
	// Silent reads questions and answers none.
	Silent
)

// SRV is one service record.
type SRV struct {
	Target           string
	Port             int
	Priority, Weight int
}

// Server is safe for concurrent use, and stops when its test ends.
type Server struct {
	addr string

	mu      sync.Mutex
	mode    Mode
	records map[string][]dns.RR
	queries int
}

// Start listens on one free port for UDP and, for answers too long for that, TCP.
func Start(t testing.TB) *Server {
	t.Helper()
	packets, streams := listen(t)
	s := &Server{addr: packets.LocalAddr().String(), records: map[string][]dns.RR{}}
	for _, server := range []*dns.Server{{PacketConn: packets}, {Listener: streams}} {
		started, stopped := make(chan struct{}), make(chan error, 1)
		server.Handler = dns.HandlerFunc(s.answer)
		server.NotifyStartedFunc = func() { close(started) }
		go func() { stopped <- server.ActivateAndServe() }()
		select {
		case <-started:
		case err := <-stopped:
			t.Fatalf("starting the DNS server: %v", err)
		}
		t.Cleanup(func() {
			if err := errors.Join(server.Shutdown(), <-stopped); err != nil {
				t.Errorf("stopping the DNS server: %v", err)
			}
		})
	}
	return s
}

func listen(t testing.TB) (net.PacketConn, net.Listener) {
	t.Helper()
	for tries := 1; ; tries++ {
		packets, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			t.Fatal(err)
		}
		// A burst of questions must wait, not be dropped, while the machine is busy.
		_ = packets.SetReadBuffer(4 << 20)
		streams, err := net.Listen("tcp", packets.LocalAddr().String())
		if err == nil {
			return packets, streams
		}
		_ = packets.Close()
		if tries == 10 {
			t.Fatalf("no port is free for both UDP and TCP: %v", err)
		}
	}
}

// Addr returns the server's host:port, as the "resolver" setting takes it.
func (s *Server) Addr() string { return s.addr }

// SetMode applies to questions that arrive from now on.
func (s *Server) SetMode(mode Mode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mode = mode
}

// Queries returns how many questions have arrived, answered or not.
func (s *Server) Queries() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queries
}

// SetAddresses replaces a name's records with A and AAAA records. With none, the name no longer exists.
func (s *Server) SetAddresses(name string, addresses ...string) {
	var records []dns.RR
	for _, text := range addresses {
		if address := netip.MustParseAddr(text); address.Is4() {
			records = append(records, &dns.A{Hdr: header(name, dns.TypeA), A: address.AsSlice()})
		} else {
			records = append(records, &dns.AAAA{Hdr: header(name, dns.TypeAAAA), AAAA: address.AsSlice()})
		}
	}
	s.set(name, records)
}

// SetSRV replaces a name's records with service records. With none, the name no longer exists.
func (s *Server) SetSRV(name string, services ...SRV) {
	var records []dns.RR
	for _, service := range services {
		records = append(records, &dns.SRV{
			Hdr: header(name, dns.TypeSRV), Target: dns.Fqdn(service.Target), Port: uint16(service.Port),
			Priority: uint16(service.Priority), Weight: uint16(service.Weight),
		})
	}
	s.set(name, records)
}

// SetPTR replaces the names of an address. With none, it has no name.
func (s *Server) SetPTR(address string, names ...string) {
	reversed, err := dns.ReverseAddr(address)
	if err != nil {
		panic(err)
	}
	var records []dns.RR
	for _, name := range names {
		records = append(records, &dns.PTR{Hdr: header(reversed, dns.TypePTR), Ptr: dns.Fqdn(name)})
	}
	s.set(reversed, records)
}

func header(name string, recordType uint16) dns.RR_Header {
	return dns.RR_Header{Name: dns.Fqdn(name), Rrtype: recordType, Class: dns.ClassINET, Ttl: 1}
}

func (s *Server) set(name string, records []dns.RR) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[dns.CanonicalName(name)] = records
}

func (s *Server) answer(w dns.ResponseWriter, request *dns.Msg) {
	question := request.Question[0]
	s.mu.Lock()
	s.queries++
	mode, records := s.mode, s.records[dns.CanonicalName(question.Name)]
	s.mu.Unlock()

	reply := new(dns.Msg).SetReply(request)
	reply.Authoritative, reply.RecursionAvailable = true, true
	switch {
	case mode == Silent:
		return
	case mode == Failing:
		reply.Rcode = dns.RcodeServerFailure
	case len(records) == 0:
		reply.Rcode = dns.RcodeNameError
	default:
		for _, record := range records {
			if record.Header().Rrtype == question.Qtype {
				reply.Answer = append(reply.Answer, record)
			}
		}
	}
	if w.LocalAddr().Network() == "udp" {
		reply.Truncate(dns.MinMsgSize)
	}
	_ = w.WriteMsg(reply)
}
