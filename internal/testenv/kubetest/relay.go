package kubetest

import (
	"context"
	"io"
	"net"
	"testing"

	"sluice/internal/testenv"
)

// Relay passes connections on to a cluster, so that one test can lose the API server while others keep it.
type Relay struct {
	Addr string

	t      testing.TB
	target string
	cut    func()
}

// NewRelay returns a relay that is cut.
func (c *Cluster) NewRelay(t testing.TB) *Relay {
	r := &Relay{Addr: testenv.FreeAddr(t), t: t, target: c.Addr, cut: func() {}}
	t.Cleanup(r.Cut)
	return r
}

// Open accepts connections until Cut.
func (r *Relay) Open() {
	r.t.Helper()
	listener, err := net.Listen("tcp", r.Addr)
	if err != nil {
		r.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	r.cut = func() {
		listener.Close()
		cancel()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.pass(ctx, client)
		}
	}()
}

func (r *Relay) pass(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", r.target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { server.Close() })
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}

// Cut ends the connections, and refuses new ones.
func (r *Relay) Cut() { r.cut() }
