package forward

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
)

var someTime = time.Date(2026, 3, 4, 5, 6, 7, 890_123_456, time.UTC)

func chunkEvents(records ...forwardtest.Record) []output.Event {
	return eventsOf("app", recordtest.Read(forwardtest.Encode(records...)))
}

// groupedChunk has count records in a group, and then one outside it.
func groupedChunk(count int) []forwardtest.Record {
	none := map[string]any{}
	chunk := []forwardtest.Record{{
		Time: time.Unix(forwardtest.GroupStart, 0), Metadata: map[string]any{"schema": "otlp"},
		Body: map[string]any{"resource": map[string]any{"service": "shop"}},
	}}
	for n := range count {
		chunk = append(chunk, forwardtest.Record{Time: someTime, Metadata: map[string]any{"trace": "t1"}, Body: map[string]any{"n": int64(n)}})
	}
	return append(chunk,
		forwardtest.Record{Time: time.Unix(forwardtest.GroupEnd, 0), Metadata: none, Body: none},
		forwardtest.Record{Time: someTime, Metadata: none, Body: map[string]any{"n": int64(count)}})
}

func wantSameEntries(t *testing.T, got, want []forwardtest.Record) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(g, w forwardtest.Record) bool {
		return g.Time.Equal(w.Time) && reflect.DeepEqual(g.Metadata, w.Metadata) && reflect.DeepEqual(g.Body, w.Body)
	}) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

// joinParts returns the bytes of the one record that was cut up, which must have all its parts once.
func joinParts(t *testing.T, records []forwardtest.Record, of output.Event) (whole []byte) {
	t.Helper()
	parts := slices.DeleteFunc(records, func(r forwardtest.Record) bool { return r.Body[record.BrokenKey] == nil })
	slices.SortFunc(parts, func(a, b forwardtest.Record) int {
		return int(a.Body["__broken_part"].(int64) - b.Body["__broken_part"].(int64))
	})
	for i, r := range parts {
		if r.Body["__broken_id"] != hex.EncodeToString(of.ID[:]) || r.Body["__broken_part"] != int64(i+1) ||
			r.Body["__broken_parts"] != int64(len(parts)) || r.Tag != of.Tag.Text || !r.Time.Equal(of.Record.Time) {
			t.Fatalf("part %d of %d is %v of %v", i+1, len(parts), r.Body["__broken_part"], r.Body["__broken_parts"])
		}
		whole = append(whole, r.Body[record.BrokenKey].([]byte)...)
	}
	return whole
}

func wantInParts(t *testing.T, records []forwardtest.Record, of output.Event) {
	t.Helper()
	if got, want := joinParts(t, records, of), of.Record.AppendBody(nil); !bytes.Equal(got, want) {
		t.Errorf("the parts join to %d bytes that are not the record's %d", len(got), len(want))
	}
}

func TestAMessageIsPackedForwardWithTheRecordsOwnBytes(t *testing.T) {
	all, servers := peers(t, 1)
	wideBody := []byte("\xdf\x00\x00\x00\x01\xa1n\x07")
	start(t, "%s", servers).send(chunkEvents(forwardtest.Record{Time: someTime, Metadata: map[string]any{"a": 1}, RawBody: wideBody}))
	m := all[0].Messages()[0]
	want := slices.Concat([]byte{0x92}, forwardtest.Pack(forwardtest.EventTime(someTime)), wideBody)
	if m.Tag != "app" || !bytes.Equal(m.Entries, want) || m.Options["size"] != int64(1) || len(m.Options["chunk"].(string)) != 24 {
		t.Errorf("got %+v", m)
	}
}

func TestADateFromAnEditGoesAsText(t *testing.T) {
	all, servers := peers(t, 1)
	records := recordtest.Records(t, `{"at":"?"}`)
	records[0].Root().Set([]byte("at"), records[0].Batch().NewDate(someTime))
	start(t, "%s", servers).send(eventsOf("app", records))
	if got := all[0].Records()[0].Body["at"]; got != "2026-03-04T05:06:07.890123456Z" {
		t.Errorf("got %v", got)
	}
}

func TestEachMessageClosesItsGroup(t *testing.T) {
	all, servers := peers(t, 1)
	r := start(t, "%s, retain_metadata: true, max_message_size: 1k", servers)
	r.send(chunkEvents(groupedChunk(100)...))
	if len(all[0].Messages()) < 3 || !r.CarriesMetadata() {
		t.Fatalf("%d messages", len(all[0].Messages()))
	}
	for _, m := range all[0].Messages() {
		open := false
		for _, entry := range m.Records {
			if entry.IsGroupMarker() {
				open = entry.Time.Unix() == forwardtest.GroupStart
			} else if open != (entry.Body["n"] != int64(100)) {
				t.Errorf("%v is on the wrong side of a marker", entry.Body)
			}
		}
		if open {
			t.Error("a message ends inside a group")
		}
	}
}

// serveRaw runs a peer that hands each connection to serve, in a goroutine of its own.
func serveRaw(t testing.TB, serve func(net.Conn)) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// readMessage returns a message's length and the ack that it asks for, which is nil after the last.
func readMessage(from *msgpack.Decoder) (length int, ack []byte) {
	var message []any
	raw, err := from.DecodeRaw()
	if err != nil || msgpack.Unmarshal(raw, &message) != nil {
		return 0, nil
	}
	return len(raw), forwardtest.Pack(map[string]any{"ack": message[2].(map[string]any)["chunk"]})
}

func TestMessagesDoNotWaitForAcksWhichMayComeInAnyOrder(t *testing.T) {
	const messages = 3000
	address := serveRaw(t, func(conn net.Conn) {
		var acks []byte
		for from := msgpack.NewDecoder(conn); ; {
			_, ack := readMessage(from)
			acks = append(ack, acks...)
			if ack == nil || len(acks) == messages*len(ack) {
				_, _ = conn.Write(acks)
				return
			}
		}
	})
	r := build(t, "%s", named(address))
	r.KeepOrder()
	results := r.started().send(numbered(t, 0, messages, 2))
	if !slices.Equal(results, slices.Repeat([]output.Result{output.Delivered}, messages)) {
		t.Errorf("got %v", results)
	}
}

func TestNoMessageExceedsTheLimit(t *testing.T) {
	address := serveRaw(t, func(conn net.Conn) {
		for from := msgpack.NewDecoder(conn); ; {
			length, ack := readMessage(from)
			if _, err := conn.Write(ack); ack == nil || err != nil {
				return
			}
			if length > 1024 {
				t.Errorf("a message of %d bytes", length)
			}
		}
	})
	r := start(t, "%s, max_message_size: 1k, retain_metadata: true", named(address))
	var sizes []int
	for size := range 1100 {
		sizes = append(sizes, size)
	}
	r.send(padded(t, append(sizes, 100_000)...))
	r.send(chunkEvents(groupedChunk(500)...))
	r.send(tagged(t, strings.Repeat("é", 3000), `{"n":1}`, fmt.Sprintf(`{"log":%q}`, strings.Repeat("x", 700))))
}

func TestAnOversizedRecordGoesInPartsAndKeepsItsPlace(t *testing.T) {
	for _, compress := range []string{"none", "gzip"} {
		all, servers := peers(t, 1)
		events := padded(t, 10, 50_000, 10)
		results := start(t, "%s, max_message_size: 4k, compress: %s", servers, compress).send(events)
		if !slices.Equal(results, []output.Result{output.Delivered, output.SetAside, output.Delivered}) {
			t.Errorf("got %v", results)
		}
		got := all[0].Records()
		if got[0].Body["n"] != int64(0) || got[len(got)-1].Body["n"] != int64(2) {
			t.Error("the parts are out of place")
		}
		wantInParts(t, got, events[1])
	}
}

func TestPartsHoldRetainedMetadata(t *testing.T) {
	all, servers := peers(t, 1)
	metadata := map[string]any{"stack": strings.Repeat("x", 5000)}
	events := chunkEvents(forwardtest.Record{Time: someTime, Metadata: metadata, Body: map[string]any{"a": "b"}})
	start(t, "%s, max_message_size: 1k, retain_metadata: true", servers).send(events)
	var got map[string]any
	if err := msgpack.Unmarshal(joinParts(t, all[0].Records(), events[0]), &got); err != nil ||
		!reflect.DeepEqual(got, map[string]any{"a": "b", "_metadata": metadata}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAStandbyGetsAllPartsOfARecordThatWasHalfSent(t *testing.T) {
	failing, other := forwardtest.New(t), forwardtest.Start(t)
	failing.Sink = func(forwardtest.Message) { failing.Set(forwardtest.Garbage) }
	if err := failing.Listen(); err != nil {
		t.Fatal(err)
	}
	events := padded(t, 10_000)
	start(t, "max_message_size: 4k, servers: [%s, %s]", server("a", failing.Addr, ""), server("s", other.Addr, "standby: true")).send(events)
	wantInParts(t, other.Records(), events[0])
}

func TestThousandsOfMessagesArriveInOrder(t *testing.T) {
	const count = 5000
	all, servers := peers(t, 1)
	r := build(t, "%s", servers)
	r.KeepOrder()
	r.started().send(numbered(t, 0, count, 2))
	if wantEachOnce(t, count, all[0]); !slices.IsSorted(numbers(all[0].Records())) {
		t.Error("the records are out of order")
	}
}

func TestKeepalive(t *testing.T) {
	for settings, want := range map[string]int{"": 1, "keepalive: false": 3, "keepalive_time: 1ms": 3, "keepalive_time: 1h": 1} {
		all, servers := peers(t, 1)
		r := start(t, "%s, heartbeat_type: none, %s", servers, settings)
		for n := range 3 {
			r.send(numbered(t, n, 1, 1))
			time.Sleep(2 * time.Millisecond)
		}
		if accepted, _ := all[0].Connections(); accepted != want {
			t.Errorf("{%s}: %d connections, want %d", settings, accepted, want)
		}
	}
}

func TestAnIdleConnectionIsClosedAtItsAgeAndAtExit(t *testing.T) {
	all, servers := peers(t, 1)
	allClosed := func() bool { _, open := all[0].Connections(); return open == 0 }
	start(t, "%s, %s, heartbeat_type: none, keepalive_time: 100ms", servers, quickRecovery).send(numbered(t, 0, 1, 1))
	testenv.Eventually(t, "the connection expires", allClosed)

	r := start(t, "%s", servers)
	r.send(numbered(t, 0, 1, 1))
	r.Close()
	testenv.Eventually(t, "the connection is closed", allClosed)
}

func TestAConnectionClosedWhileIdleCostsNothing(t *testing.T) {
	for _, acks := range []bool{true, false} {
		all, servers := peers(t, 1)
		r := start(t, "%s, heartbeat_interval: 1h, require_ack_response: %v", servers, acks)
		for n := range 3 {
			r.send(numbered(t, n, 1, 1))
			all[0].Await(t, n+1)
			all[0].Stop()
			if err := all[0].Listen(); err != nil {
				t.Fatal(err)
			}
		}
		wantEachOnce(t, 3, all[0])
		if _, asked := all[0].Messages()[0].Options["chunk"]; asked != acks || r.logged() != "" {
			t.Errorf("acks %v: asked for one: %v; logged %q", acks, asked, r.logged())
		}
	}
}

func TestAConnectionDroppedUnseenCostsNothing(t *testing.T) {
	address := serveRaw(t, func(conn net.Conn) {
		from := msgpack.NewDecoder(conn)
		_, ack := readMessage(from)
		_, _ = conn.Write(ack)
		readMessage(from) // as a firewall that has forgotten the connection
	})
	r := start(t, "%s, heartbeat_interval: 1h", named(address))
	for n := range 3 {
		r.send(numbered(t, n, 1, 1))
	}
	if r.gauges()["a"] != 1 {
		t.Error("the peer was taken for down")
	}
}

func TestAnEndlessAnswerIsCutOff(t *testing.T) {
	address := serveRaw(t, func(conn net.Conn) {
		_, err := conn.Write([]byte("\x81\xa3ack\xdb\xff\xff\xff\xff"))
		for filler := make([]byte, 4096); err == nil; {
			_, err = conn.Write(filler)
		}
	})
	r := start(t, "%s, heartbeat_interval: 1h", named(address))
	if r.refused("longer than 64 KiB"); r.gauges()["a"] != 0 {
		t.Error("the peer is not marked down")
	}
}
