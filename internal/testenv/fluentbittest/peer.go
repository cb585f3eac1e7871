package fluentbittest

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
)

const peerConfig = `[SERVICE]
    Flush 0.1
    Grace 1
[INPUT]
    Name   forward
    Listen 127.0.0.1
    Port   %d
    %s
[OUTPUT]
    Name                 forward
    Match                *
    Host                 127.0.0.1
    Port                 %s
    Require_Ack_Response On
    Retry_Limit          no_limits
    Retain_Metadata_In_Forward_Mode On
`

// Peer is a real Fluent Bit with a forward input. It passes what it takes on to an in-process
// receiver, which keeps tags, nanoseconds, metadata and types as none of its text outputs would.
// Records therefore show up some 100 ms after their ack.
type Peer struct {
	// FluentBit is the current run; Restart replaces it.
	*FluentBit
	Addr     string
	Port     int
	Received *forwardtest.Receiver

	config string
}

// StartPeer starts a peer and waits until it listens. inputKeys are further lines
// for its [INPUT] section, such as "Shared_Key secret" or "tls on".
func StartPeer(t testing.TB, inputKeys ...string) *Peer {
	t.Helper()
	return StartPeerInto(t, forwardtest.Start(t), inputKeys...)
}

// StartPeerInto is StartPeer with a receiver of the caller's.
func StartPeerInto(t testing.TB, received *forwardtest.Receiver, inputKeys ...string) *Peer {
	t.Helper()
	port := testenv.FreePort(t)
	_, receiverPort, err := net.SplitHostPort(received.Addr)
	check(t, err)
	p := &Peer{Addr: testenv.Loopback(port), Port: port, Received: received}
	p.config = fmt.Sprintf(peerConfig, port, strings.Join(append([]string{"Alias peer"}, inputKeys...), "\n    "), receiverPort)
	p.run(t)
	return p
}

func (p *Peer) run(t testing.TB) {
	t.Helper()
	p.FluentBit = Start(t, Options{Config: p.config})
	check(t, p.AwaitLog("worker #0 started"))
}

// Restart starts the peer again on its port, stopping it first if it runs. Its records stay.
func (p *Peer) Restart() {
	p.t.Helper()
	p.Stop()
	p.run(p.t)
}

// Records returns the entries that the peer has passed on so far.
func (p *Peer) Records() []forwardtest.Record { return p.Received.Records() }

// AwaitRecords waits until the peer has passed on count entries, and returns all there are.
func (p *Peer) AwaitRecords(count int) []forwardtest.Record {
	p.t.Helper()
	return p.Received.Await(p.t, count)
}
