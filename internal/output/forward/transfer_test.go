package forward

import (
	"bufio"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"sluice/internal/output"
	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
)

// servePicky runs a peer that hangs up on the messages that refuse picks by their length.
func servePicky(t *testing.T, refuse func(length int) bool) (address string) {
	return serveRaw(t, func(conn net.Conn) {
		for from := msgpack.NewDecoder(conn); ; {
			length, ack := readMessage(from)
			if ack == nil || refuse(length) {
				return
			}
			_, _ = conn.Write(ack)
		}
	})
}

func TestOneHangUpDoesNotCutUpARecord(t *testing.T) {
	var once atomic.Bool
	address := servePicky(t, func(int) bool { return !once.Swap(true) })
	r := start(t, "%s, heartbeat_type: none, connect_timeout: 1m", named(address))
	if got, _ := r.retry(padded(t, 1<<20), 0, noEvents); got[output.Delivered] != 1 || r.logged() != "" {
		t.Errorf("got %v, and logged %q", got, r.logged())
	}
}

func TestAPeersOwnLimitIsFoundOnceAndCutsNoRecordThatFits(t *testing.T) {
	var refusals atomic.Int64
	address := servePicky(t, func(length int) bool { return length > 100_000 && refusals.Add(1) > 0 })
	r := start(t, "%s, heartbeat_type: none, connect_timeout: 1m", named(address))
	events := padded(t, slices.Repeat([]int{60_000}, 10)...)
	if got := r.send(events); slices.Contains(got, output.SetAside) || !strings.Contains(r.logged(), "lower max_message_size") {
		t.Errorf("got %v, and logged %q", got, r.logged())
	}
	before := refusals.Load()
	if r.send(events); refusals.Load() != before {
		t.Error("the second Write was refused again")
	}
}

func TestAPeerThatAcksOnlyProbesIsGivenUp(t *testing.T) {
	address, other := servePicky(t, func(length int) bool { return length > 100 }), forwardtest.Start(t)
	r := start(t, "heartbeat_interval: 1h, servers: [%s, %s]", server("a", address, ""), server("s", other.Addr, "standby: true"))
	r.send(padded(t, 1<<20, 200))
	wantEachOnce(t, 2, other) // whole
}

func TestASilentPeerThatWakesIsRestoredBeforeTheAckTimeout(t *testing.T) {
	all, servers := peers(t, 1)
	all[0].Set(forwardtest.Silent)
	r := start(t, "%s, %s, ack_response_timeout: 1h", servers, quickRecovery)
	r.peerList.Load().peers[0].fail(errLostAck, "app")
	testenv.Eventually(t, "a probe goes unanswered", func() bool { return all[0].Seen() > 0 })
	all[0].Set(forwardtest.Ack)
	r.awaitPeer("a", 1)
	wantEachOnce(t, 0, all[0])
}

func TestMaxDepthLetsDeeperRecordsGoWhole(t *testing.T) {
	_, servers := peers(t, 1)
	got := start(t, "%s, max_depth: 63", servers).send(tagged(t, "app", nested(0, 63), nested(1, 64), nested(2, 64), nested(3, 63)))
	if !slices.Equal(got, []output.Result{output.Delivered, output.SetAside, output.SetAside, output.Delivered}) {
		t.Errorf("got %v", got)
	}
}

// Fluentd answers only after all that it has read, so a full buffer costs the acks before it too.
func TestAPeerThatHangsUpWithAcksUnsentGetsTheRestOfTheChunk(t *testing.T) {
	const room = 3
	var stored atomic.Int64
	address := serveRaw(t, func(conn net.Conn) {
		buffered := bufio.NewReaderSize(conn, 1<<20)
		var acks []byte
		for from, taken := msgpack.NewDecoder(buffered), 0; taken < room; taken++ {
			_, ack := readMessage(from)
			if ack == nil {
				return
			}
			stored.Add(1)
			if acks = append(acks, ack...); buffered.Buffered() == 0 {
				_, _ = conn.Write(acks)
				acks = nil
			}
		}
	})
	r := start(t, "%s, heartbeat_interval: 1h, connect_timeout: 1m", named(address))
	const messages, probes = 20, 1
	if counts, _ := r.retry(numbered(t, 0, messages, messages), 0, noEvents); counts[output.Delivered] != messages || stored.Load() > messages+room+probes {
		t.Errorf("got %v, and the peer stored %d messages", counts, stored.Load())
	}
}
