package forward

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sluice/internal/output"
	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
)

func TestOnlyAStoppedPeersKeysMoveAndTheyReturn(t *testing.T) {
	const keys, workers = 60, 3
	all, servers := peers(t, 3)
	a, b, c := all[0], all[1], all[2]
	r := start(t, "%s, %s", servers, quickRecovery)
	r.send(numbered(t, 0, keys, keys))
	ofA, ofB, ofC := tagsAt(a), tagsAt(b), tagsAt(c)

	var next atomic.Int64
	next.Store(keys)
	var stop atomic.Bool
	var load sync.WaitGroup
	defer load.Wait()
	defer stop.Store(true)
	for range workers {
		load.Go(func() {
			for ; !stop.Load(); time.Sleep(time.Millisecond) {
				if _, err := r.try(numbered(t, int(next.Add(keys)-keys), keys, keys)); err != nil {
					t.Errorf("a flush failed: %v", err)
				}
			}
		})
	}
	b.Await(t, 200)
	b.Stop()
	r.awaitPeer("b", 0)
	a.Await(t, a.Count()+200)
	if err := b.Listen(); err != nil {
		t.Fatal(err)
	}
	r.awaitPeer("b", 1)
	stop.Store(true)
	load.Wait()

	before := b.Count()
	r.send(numbered(t, int(next.Add(keys)-keys), keys, keys))
	if got := b.Count() - before; got != len(ofB) || !maps.Equal(tagsAt(b), ofB) {
		t.Errorf("b is back with %d keys, want its %d", got, len(ofB))
	}
	for receiver, own := range map[*forwardtest.Receiver]map[string]bool{a: ofA, c: ofC} {
		for tag := range tagsAt(receiver) {
			if !own[tag] && !ofB[tag] {
				t.Errorf("%s moved, though its peer never failed", tag)
			}
		}
	}
	// A reset can take an ack with it, so repeats are allowed here.
	got := numbers(slices.Concat(a.Records(), b.Records(), c.Records()))
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(got)))); distinct != int(next.Load()) {
		t.Errorf("%d of %d records arrived", distinct, next.Load())
	}
}

func TestRecordsOfAPeerThatGivesNoAckArriveElsewhere(t *testing.T) {
	for cause, behaviour := range map[string]forwardtest.Behaviour{
		"closed the connection without an ack": forwardtest.CloseWithoutAck,
		"no ack within 2s":                     forwardtest.Silent,
		"not the Forward protocol":             forwardtest.Garbage,
		"a message that it was not sent":       forwardtest.WrongAck,
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			all, servers := peers(t, 2)
			good, bad := all[0], all[1]
			bad.Set(behaviour)
			r := start(t, "%s, %s, ack_response_timeout: 2s", servers, quickRecovery)
			r.send(numbered(t, 0, 100, 20))
			wantEachOnce(t, 100, good)
			if !strings.Contains(r.logged(), cause) {
				t.Errorf("the log does not say %q", cause)
			}

			// It accepts connections all the while, which must not restore it.
			seen := bad.Seen()
			testenv.Eventually(t, "two more tries", func() bool { return bad.Seen() >= seen+2 })
			if r.gauges()["b"] != 0 {
				t.Error("the peer was restored without an ack")
			}
			bad.Set(forwardtest.Ack)
			r.awaitPeer("b", 1)
			wantEachOnce(t, 0, bad)
			r.send(numbered(t, 100, 100, 20))
			if wantEachOnce(t, 200, good, bad); bad.Count() == 0 {
				t.Error("its keys did not return")
			}
		})
	}
}

func TestAStandbyTakesOnlyTheKeysOfAPeerThatIsDown(t *testing.T) {
	for _, hash := range []string{"rendezvous", "bytesum"} {
		all, _ := peers(t, 3)
		a, b, standby := all[0], all[1], all[2]
		r := start(t, "hash: %s, servers: [%s, %s, %s]", hash,
			server("a", a.Addr, ""), server("b", b.Addr, ""), server("s", standby.Addr, "standby: true"))
		r.send(numbered(t, 0, 40, 40))
		wantEachOnce(t, 40, a, b)

		b.Stop()
		r.send(numbered(t, 40, 40, 40))
		if !maps.Equal(tagsAt(standby), tagsAt(b)) {
			t.Errorf("%s: the standby has %v, want %v", hash, tagsAt(standby), tagsAt(b))
		}
		standby.Stop()
		r.send(numbered(t, 80, 40, 40))
		wantEachOnce(t, 120, all...)
	}
}

func TestAcknowledgedMessagesAreNotRepeatedAfterAFailure(t *testing.T) {
	var taken atomic.Int64
	failing, other := forwardtest.New(t), forwardtest.Start(t)
	failing.Sink = func(m forwardtest.Message) {
		if taken.Add(int64(len(m.Records))) == 3 {
			failing.Set(forwardtest.CloseWithoutAck)
		}
	}
	if err := failing.Listen(); err != nil {
		t.Fatal(err)
	}
	r := start(t, "servers: [%s, %s]", server("a", failing.Addr, ""), server("s", other.Addr, "standby: true"))
	r.send(numbered(t, 0, 8, 8))
	if got := numbers(other.Records()); !slices.Equal(got, []int{3, 4, 5, 6, 7}) {
		t.Errorf("the standby got %v, want just what was not acknowledged", got)
	}
}

func TestWithAllPeersDownAWriteTouchesNoNetwork(t *testing.T) {
	all, servers := peers(t, 1)
	all[0].Set(forwardtest.CloseWithoutAck)
	r := start(t, "%s, heartbeat_interval: 1h", servers)
	r.refused("no peer is up", all[0].Addr, "without an ack")
	r.refused("no peer is up", all[0].Addr, "without an ack")
	if accepted, _ := all[0].Connections(); accepted != 2 {
		t.Errorf("%d connections, want only the first Write's message and probe", accepted)
	}
}

func TestAPeerThatIsDownAtTheStartIsTriedAgain(t *testing.T) {
	for _, heartbeat := range []string{"tcp", "none"} {
		receiver := forwardtest.New(t)
		// With no other peer, there is no reason to wait.
		r := start(t, "%s, heartbeat_type: %s, heartbeat_interval: 20ms, recover_wait: 1h", named(receiver.Addr), heartbeat)
		r.refused("connection refused")
		if err := receiver.Listen(); err != nil {
			t.Fatal(err)
		}
		r.awaitPeer("a", 1)
		r.send(numbered(t, 0, 5, 2))
		wantEachOnce(t, 5, receiver)
	}
}

func TestRecoverWaitHoldsAPeerOutWhileAnotherIsUp(t *testing.T) {
	all, servers := peers(t, 2)
	r := start(t, "%s, heartbeat_interval: 10ms, recover_wait: 1h", servers)
	all[1].Stop()
	r.awaitPeer("b", 0) // by a heartbeat: nothing was written
	if err := all[1].Listen(); err != nil {
		t.Fatal(err)
	}
	time.Sleep(200 * time.Millisecond)
	r.send(numbered(t, 0, 20, 20))
	wantEachOnce(t, 20, all[0])
}

func TestUDPHeartbeat(t *testing.T) {
	all, servers := peers(t, 1)
	r := start(t, "%s, %s, heartbeat_type: udp", servers, quickRecovery)
	r.awaitPeer("a", 0)
	r.refused("UDP heartbeat", "use heartbeat_type tcp")

	socket, err := net.ListenPacket("udp", all[0].Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	go func() {
		for beat := make([]byte, 8); ; {
			n, from, err := socket.ReadFrom(beat)
			if err != nil {
				return
			}
			_, _ = socket.WriteTo(beat[:n], from)
		}
	}()
	r.awaitPeer("a", 1)
	r.send(numbered(t, 0, 3, 1))
	wantEachOnce(t, 3, all[0])
}

func TestASilentPeerHoldsUpNoOtherAndExitEndsTheWait(t *testing.T) {
	all, servers := peers(t, 2)
	good, silent := all[0], all[1]
	silent.Set(forwardtest.Silent)
	r := start(t, "%s, ack_response_timeout: 1h", servers)

	ctx, exit := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- r.Write(ctx, numbered(t, 0, 20, 20), make([]output.Result, 20)) }()
	testenv.Eventually(t, "both peers read records", func() bool { return good.Count() > 0 && silent.Seen() > 0 })

	exit()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("the waiting Write ended with %v", err)
	}
	if r.gauges()["b"] != 1 {
		t.Error("the exit was held against the peer")
	}
}

func TestASlowOnlyPeerStillGetsEachRecordOnce(t *testing.T) {
	all, servers := peers(t, 1)
	all[0].SetDelay(200 * time.Millisecond)
	r := start(t, "%s", servers)
	var writes sync.WaitGroup
	for i := range 3 {
		writes.Go(func() {
			if _, err := r.try(numbered(t, i, 1, 1)); err != nil {
				t.Error(err)
			}
		})
		time.Sleep(20 * time.Millisecond)
	}
	writes.Wait()
	wantEachOnce(t, 3, all[0])
}

func TestAPeerThatStopsReadingMeetsTheSendTimeout(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0") // the kernel accepts, and nobody reads
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	r := start(t, "%s, send_timeout: 200ms, heartbeat_interval: 1h", named(listener.Addr().String()))
	events := slices.Repeat(padded(t, 200<<10), 300)
	if _, err := r.try(events); err == nil || !strings.Contains(err.Error(), "stopped reading") {
		t.Errorf("got %v", err)
	}
}

func TestAnAddressMayBeBothRegularAndStandby(t *testing.T) {
	all, _ := peers(t, 3)
	r := start(t, "hash: bytesum, servers: [%s, %s, %s, %s]", server("a", all[0].Addr, ""), server("b", all[1].Addr, ""),
		server("c", all[2].Addr, ""), server("c", all[2].Addr, "standby: true"))
	all[0].Stop()
	r.send(numbered(t, 0, 9, 9))
	wantEachOnce(t, 9, all...)
	if all[1].Count() != 3 || all[2].Count() != 6 || len(r.gauges()) != 3 {
		t.Errorf("b has %d records and c %d, and the peers are %v", all[1].Count(), all[2].Count(), r.gauges())
	}
}
