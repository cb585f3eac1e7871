package forward

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/testenv/forwardtest"
)

// serveRefusing runs a peer that acknowledges probes, and hangs up on the messages that refuse picks.
func serveRefusing(t *testing.T, refuse func(tag string, entries []byte) bool) (address string) {
	return serveRaw(t, func(conn net.Conn) {
		for from := msgpack.NewDecoder(conn); ; {
			message, err := from.DecodeSlice()
			if err != nil {
				return
			}
			if entries, packed := message[1].([]byte); packed && refuse(message[0].(string), entries) {
				return
			}
			_, _ = conn.Write(forwardtest.Pack(map[string]any{"ack": message[2].(map[string]any)["chunk"]}))
		}
	})
}

// retry writes the unsettled events again, as a queue does, until at most left of them remain.
// After each try it writes the other events, whatever becomes of them.
func (r *rig) retry(events []output.Event, left int, others func() []output.Event) (counts map[output.Result]int, err error) {
	r.t.Helper()
	counts = map[output.Result]int{}
	for tries := 0; len(events) > left; tries++ {
		if tries == 500 {
			r.t.Fatalf("%d records are still unsettled: %v", len(events), err)
		}
		events, err = r.tryCounting(events, counts)
		_, _ = r.try(others())
	}
	return counts, err
}

func noEvents() []output.Event { return nil }

// tryCounting returns the events that are left, with the refused ones behind the pending ones.
func (r *rig) tryCounting(events []output.Event, counts map[output.Result]int) (left []output.Event, err error) {
	results, err := r.try(events)
	var refused []output.Event
	for i, event := range events {
		switch results[i] {
		case output.Pending:
			left = append(left, event)
		case output.Refused:
			event.Refusals++
			refused = append(refused, event)
		default:
			counts[results[i]]++
		}
	}
	return append(left, refused...), err
}

func TestOneWriteDeliversAllButTheRecordsThatAreRefused(t *testing.T) {
	var mu sync.Mutex
	var taken []forwardtest.Record
	address := serveRefusing(t, func(tag string, entries []byte) bool {
		if holdsPoison(tag, entries) {
			return true
		}
		mu.Lock()
		defer mu.Unlock()
		records, _ := forwardtest.Decode(tag, entries)
		taken = append(taken, records...)
		return false
	})
	r := start(t, "%s, heartbeat_interval: 1h, connect_timeout: 1m", named(address))
	results, err := r.try(poisoned(t, 3000, 700))
	for n, result := range results {
		if want := map[bool]output.Result{true: output.Refused, false: output.Delivered}[n%700 == 1]; result != want {
			t.Fatalf("record %d has the result %v, want %v", n, result, want)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	if got := numbers(taken); len(got) != 2995 || !slices.IsSorted(got) || !errors.Is(err, output.ErrRefused) {
		t.Errorf("the peer took %d records, or took them out of order; the error is %v", len(got), err)
	}
}

func TestGoodRecordsBehindALongRunOfBadOnesArrive(t *testing.T) {
	r := start(t, "%s, heartbeat_interval: 1h, connect_timeout: 1m", named(serveRefusing(t, holdsPoison)))
	events := slices.Concat(tagged(t, "app", slices.Repeat([]string{`{"log":"poison"}`}, 30)...), padded(t, make([]int, 100)...))
	if counts, _ := r.retry(events, 30, noEvents); counts[output.Delivered] != 100 {
		t.Errorf("got %v", counts)
	}
}

// New records win the little room that there is, so the waiting ones are refused time after time.
func TestRecordsThatWaitForAFullPeerAreNotSetAside(t *testing.T) {
	var room atomic.Int64
	address := serveRefusing(t, func(_ string, entries []byte) bool {
		return room.Add(-1) < 0 && !bytes.Contains(entries, []byte(record.BrokenKey))
	})
	r := start(t, "%s, heartbeat_interval: 1h, connect_timeout: 1m", named(address))
	waiting := padded(t, 1, 1, 1)
	counts := map[output.Result]int{}
	for range 3 * refusalsToSetAside {
		waiting, _ = r.tryCounting(waiting, counts)
		room.Store(1)
		r.send(padded(t, 1))
		_, _ = r.try(padded(t, 1))
	}
	room.Store(100)
	_, _ = r.tryCounting(waiting, counts)
	if counts[output.Delivered] != 3 {
		t.Errorf("got %v", counts)
	}
}

func TestRecordsThatEveryPeerRefusesAreSetAsideAndBlockNoOther(t *testing.T) {
	for name, c := range map[string]struct{ records, tags, every int }{
		"a few":                  {records: 300, tags: 1, every: 60},
		"one in each of 20 tags": {records: 80, tags: 20, every: 4},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "%s, heartbeat_interval: 1h, connect_timeout: 1m", named(serveRefusing(t, holdsPoison), serveRefusing(t, holdsPoison)))
			events := poisoned(t, c.records, c.every)
			for n := range events {
				events[n].Tag.Text = fmt.Sprint("k", n*c.tags/c.records)
			}
			counts, _ := r.retry(events, 0, func() []output.Event { return numbered(t, 0, c.tags, c.tags) })
			bad := c.records / c.every
			if up := r.gauges(); counts[output.Delivered] != c.records-bad || counts[output.SetAside] != bad || up["a"]+up["b"] != 2 {
				t.Errorf("got %v, and the peers are %v", counts, up)
			}
			if !strings.Contains(r.logged(), "set aside") {
				t.Errorf("logged %q", r.logged())
			}
		})
	}
}

func TestALoneBadRecordIsSetAsideUnlessThePeerIsFull(t *testing.T) {
	var full atomic.Bool
	full.Store(true)
	address := serveRefusing(t, func(tag string, entries []byte) bool { return full.Load() || holdsPoison(tag, entries) })
	r := start(t, "%s, heartbeat_interval: 1h, connect_timeout: 1m", named(address))
	lone := tagged(t, "app", `{"log":"poison"}`)
	counts := map[output.Result]int{}
	for range refusalsToOfferAlone + 2 {
		lone, _ = r.tryCounting(lone, counts)
	}
	if len(lone) != 1 {
		t.Fatalf("with a full peer: %v", counts)
	}
	full.Store(false)
	counts, _ = r.retry(lone, 0, noEvents)
	if counts[output.SetAside] != 1 {
		t.Errorf("got %v", counts)
	}
}

func TestGoodRecordsAmongManyBadOnesArrive(t *testing.T) {
	r := start(t, "%s, heartbeat_interval: 1h, connect_timeout: 1m", named(serveRefusing(t, holdsPoison)))
	if counts, _ := r.retry(poisoned(t, 300, 3), 100, noEvents); counts[output.Delivered] != 200 {
		t.Errorf("got %v", counts)
	}
}

func holdsPoison(_ string, entries []byte) bool {
	return bytes.Contains(entries, []byte("poison")) && !bytes.Contains(entries, []byte(record.BrokenKey))
}

func poisoned(t *testing.T, count, every int) []output.Event {
	bodies := make([]string, count)
	for n := range bodies {
		if bodies[n] = fmt.Sprintf(`{"n":%d}`, n); n%every == 1 {
			bodies[n] = `{"log":"poison"}`
		}
	}
	return tagged(t, "app", bodies...)
}

func TestARefusedTagWaitsAndLeavesTheOutputUp(t *testing.T) {
	var refusals atomic.Int64
	address := serveRefusing(t, func(tag string, _ []byte) bool { return tag == "k0" && refusals.Add(1) > 0 })
	r := start(t, "%s, heartbeat_interval: 1h, connect_timeout: 1m", named(address))
	counts, err := r.retry(numbered(t, 0, 300, 3), 100, noEvents)
	if counts[output.Delivered] != 200 || !errors.Is(err, output.ErrRefused) || r.gauges()["a"] != 1 {
		t.Errorf("got %v and %v, and the peer is %v", counts, err, r.gauges())
	}
	if got := refusals.Load(); got > mostRefusedMessages {
		t.Errorf("the peer had to refuse %d messages", got)
	}
}

func TestAnOutputWhosePeersTakeOnlyProbesIsDown(t *testing.T) {
	r := start(t, "%s, connect_timeout: 1m", named(serveRefusing(t, func(string, []byte) bool { return true })))
	for range 2 {
		if got, err := r.try(numbered(t, 0, 2, 1)); errors.Is(err, output.ErrRefused) || !slices.Equal(got, []output.Result{output.Refused, output.Refused}) {
			t.Errorf("got %v and %v", got, err)
		}
	}
}

func TestAPeerThatRefusesWhatAnotherTakesIsDown(t *testing.T) {
	address, other := serveRefusing(t, func(string, []byte) bool { return true }), forwardtest.Start(t)
	r := start(t, "heartbeat_interval: 1h, servers: [%s, %s]", server("a", address, ""), server("s", other.Addr, "standby: true"))
	r.send(numbered(t, 0, 3, 1))
	if wantEachOnce(t, 3, other); r.gauges()["a"] != 0 {
		t.Error("the peer is still up")
	}
}

func TestAPeerThatIsOftenFullGetsEveryRecordUnchanged(t *testing.T) {
	for seed, fullTime := range []float64{0.5, 0.8, 0.95} {
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		r := start(t, "%s, heartbeat_interval: 1h, connect_timeout: 1m", named(serveRefusing(t, func(string, []byte) bool {
			mu.Lock()
			defer mu.Unlock()
			return random.Float64() < fullTime
		})))
		var chunks [][]output.Event
		for range 10 {
			chunks = append(chunks, padded(t, 10), padded(t, 20_000), padded(t, 10, 20_000, 10))
		}
		counts := map[output.Result]int{}
		for ; len(chunks) > 0; chunks = chunks[1:] {
			if pending, _ := r.tryCounting(chunks[0], counts); pending != nil {
				chunks = append(chunks, pending)
			}
		}
		if counts[output.Delivered] != 50 || r.logged() != "" {
			t.Errorf("full %v of the time: got %v, and logged %q", fullTime, counts, r.logged())
		}
	}
}

func TestARecordIsNotSetAsideWhileOnlyOtherTagsAreTaken(t *testing.T) {
	address := serveRefusing(t, func(tag string, entries []byte) bool {
		return tag == "full" && !bytes.Contains(entries, []byte(record.BrokenKey))
	})
	r := start(t, "%s, heartbeat_interval: 1h, connect_timeout: 1m", named(address))
	waiting := tagged(t, "full", `{"n":0}`)
	for range 3 * refusalsToSetAside {
		r.send(tagged(t, "other", `{}`))
		if got, err := r.try(waiting); got[0] != output.Refused || !errors.Is(err, output.ErrRefused) {
			t.Fatalf("got %v and %v", got, err)
		}
		waiting[0].Refusals++
	}
}

func TestASlowPeerIsNotTakenForDownOverABadRecord(t *testing.T) {
	address := serveRaw(t, func(conn net.Conn) {
		message, err := msgpack.NewDecoder(conn).DecodeSlice()
		if err != nil {
			return
		}
		if _, holdsRecords := message[1].([]byte); !holdsRecords {
			time.Sleep(1200 * time.Millisecond)
			_, _ = conn.Write(forwardtest.Pack(map[string]any{"ack": message[2].(map[string]any)["chunk"]}))
			_, _ = io.Copy(io.Discard, conn)
		}
	})
	r := start(t, "%s, heartbeat_interval: 1h, connect_timeout: 1s", named(address))
	events := padded(t, 1)
	events[0].Refusals = 1
	if got, _ := r.try(events); got[0] != output.Refused || r.gauges()["a"] != 1 {
		t.Errorf("got %v, and the peer is %v", got, r.gauges())
	}
}
