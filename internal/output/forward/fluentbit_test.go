package forward

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/testenv"
	"sluice/internal/testenv/certtest"
	"sluice/internal/testenv/fluentbittest"
	"sluice/internal/testenv/forwardtest"
)

// awaitBytes waits until the peer, which may reorder chunks, has passed on all the events' bytes.
func awaitBytes(t *testing.T, peer *fluentbittest.Peer, events []output.Event) (got []forwardtest.Record) {
	t.Helper()
	testenv.Eventually(t, "all bytes arrive", func() bool {
		missing := 0
		for _, event := range events {
			missing += event.Record.Size()
		}
		got = peer.Records()
		for _, r := range got {
			if piece, isPart := r.Body[record.BrokenKey].([]byte); isPart {
				missing -= len(piece)
			} else {
				missing -= len(r.RawBody)
			}
		}
		return missing <= 0
	})
	return got
}

// verifyClients returns the input's keys that make it check a client's certificate. Before version 5,
// Fluent Bit has no key to demand one.
func verifyClients(t *testing.T, authorityFile string) []string {
	if !fluentbittest.IsAtLeast(t, 5, 0) {
		return []string{"tls.ca_file " + authorityFile}
	}
	return []string{"tls.verify_client_cert on", "tls.ca_file " + authorityFile}
}

func TestFluentBitTakesEveryOption(t *testing.T) {
	authority := certtest.NewAuthority(t)
	serverPair, client := authority.Server(), authority.Client("agent")
	tls := []string{"tls on", "tls.crt_file " + serverPair.CertFile, "tls.key_file " + serverPair.KeyFile}
	for name, c := range map[string]struct {
		settings string
		input    []string
	}{
		"defaults":         {},
		"gzip":             {settings: "compress: gzip"},
		"zstd":             {settings: "compress: zstd"},
		"small messages":   {settings: "max_message_size: 2k"},
		"no acks":          {settings: "require_ack_response: false"},
		"no keepalive":     {settings: "keepalive: false"},
		"neither":          {settings: "keepalive: false, require_ack_response: false"},
		"integer time":     {settings: "time_as_integer: true"},
		"integer metadata": {settings: "time_as_integer: true, retain_metadata: true"},
		"shared key":       {"shared_key: s3cret", []string{"Shared_Key s3cret"}},
		"user":             {"shared_key: s3cret, username: ann, password: pw", []string{"Shared_Key s3cret", "Security.Users ann pw"}},
		"user alone":       {"username: ann, password: pw", []string{"Empty_Shared_Key on", "Security.Users ann pw"}},
		"TLS":              {"ssl_ca_cert: " + authority.File, tls},
		"TLS without acks": {"require_ack_response: false, keepalive: false, ssl_verify: false", tls},
		"everything": {
			fmt.Sprintf("ssl_ca_cert: %s, ssl_cert: %s, ssl_key: %s, ssl_key_pass_phrase: open, shared_key: s3cret, compress: zstd",
				authority.File, client.CertFile, client.EncryptedKeyFile("open")),
			slices.Concat([]string{"Shared_Key s3cret"}, tls, verifyClients(t, authority.File)),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			peer := fluentbittest.StartPeer(t, c.input...)
			r := start(t, "servers: [%q], heartbeat_interval: 50ms, connect_timeout: 1m, %s", peer.Addr, c.settings)
			const count = 2000
			records := make([]forwardtest.Record, count)
			for n := range records {
				records[n] = forwardtest.Record{Time: someTime, Body: map[string]any{"n": n, "log": strings.Repeat("x", 700)}}
			}
			events := chunkEvents(records...)
			r.send(events[:count/2])
			time.Sleep(150 * time.Millisecond) // for some heartbeats
			r.send(events[count/2:])

			wantTime := someTime
			if r.settings.TimeAsInteger {
				wantTime = someTime.Truncate(time.Second)
			}
			got := peer.AwaitRecords(count)
			if wantEachOnce(t, count, peer.Received); !got[0].Time.Equal(wantTime) || got[0].Tag != "app" {
				t.Errorf("got %s at %v", got[0].Tag, got[0].Time)
			}
			if fallsBack := r.settings.Compress == "zstd" && !readsZstd(t); !fallsBack && (r.logged() != "" || strings.Contains(peer.Log(), "[error]")) {
				t.Errorf("something went wrong:\n%s", peer.Log())
			}
		})
	}
}

func TestFluentBitGetsMetadataAndGroups(t *testing.T) {
	t.Parallel()
	peer := fluentbittest.StartPeer(t)
	chunk := groupedChunk(3)
	start(t, "%s, retain_metadata: true", named(peer.Addr)).send(chunkEvents(chunk...))
	wantSameEntries(t, peer.AwaitRecords(len(chunk)), chunk)
}

func TestFluentBitAcksTheProbeAndMakesNoRecordOfIt(t *testing.T) {
	t.Parallel()
	peer := fluentbittest.StartPeer(t)
	r := start(t, "%s, %s, compress: gzip", named(peer.Addr), quickRecovery)
	r.peerList.Load().peers[0].fail(errLostAck, "app")
	r.awaitPeer("a", 1)
	r.send(tagged(t, "app", `{"n":0}`))
	if got := peer.AwaitRecords(1); len(got) != 1 || got[0].Body["n"] != int64(0) || strings.Contains(peer.Log(), "[error]") {
		t.Errorf("got %v\n%s", got, peer.Log())
	}
}

func TestFluentBitRestarted(t *testing.T) {
	t.Parallel()
	peer := fluentbittest.StartPeer(t)
	r := start(t, "%s, heartbeat_type: none", named(peer.Addr))
	r.send(numbered(t, 0, 5, 1))
	peer.AwaitRecords(5)
	peer.Restart()
	r.send(numbered(t, 5, 5, 1))
	peer.AwaitRecords(10)
	wantEachOnce(t, 10, peer.Received)
}

func TestARecordTooLargeForFluentBitBlocksNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		size  int
		input []string
	}{
		"over max_message_size":     {7 << 20, nil},
		"over the peer's own limit": {1 << 20, []string{"Buffer_Chunk_Size 32k", "Buffer_Max_Size 100k"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			peer := fluentbittest.StartPeer(t, c.input...)
			r := start(t, "%s, connect_timeout: 1m", named(peer.Addr))
			sizes := slices.Repeat([]int{1000}, 600)
			sizes[1], sizes[300], sizes[500] = 80_000, c.size, 80_000
			events := padded(t, sizes...)
			for i, result := range r.send(events) {
				if (result == output.SetAside) != (i == 300) {
					t.Errorf("record %d has the result %v", i, result)
				}
			}
			got := awaitBytes(t, peer, events)
			if n := len(numbers(got)); n != len(sizes)-1 {
				t.Errorf("%d whole records, want %d", n, len(sizes)-1)
			}
			wantInParts(t, got, events[300])
		})
	}
}

func TestARecordTooDeepForFluentBitLosesNoOther(t *testing.T) {
	t.Parallel()
	peer := fluentbittest.StartPeer(t)
	r := start(t, "%s", named(peer.Addr))
	events := tagged(t, "app", nested(0, 31), nested(1, 32), `{"n":2}`)
	if got := r.send(events); !slices.Equal(got, []output.Result{output.Delivered, output.SetAside, output.Delivered}) {
		t.Errorf("got %v", got)
	}
	got := awaitBytes(t, peer, events)
	if !slices.Equal(numbers(got), []int{0, 2}) {
		t.Errorf("got %v", numbers(got))
	}
	wantInParts(t, got, events[1])
}

func TestFluentBitTakesOddTagsAndTimes(t *testing.T) {
	t.Parallel()
	peer := fluentbittest.StartPeer(t)
	r := start(t, "%s", named(peer.Addr))
	tags := []string{"", strings.Repeat("t", 100_000), "a b/\n\xff", "a\x00b", "\x00", "app", "app", "app"}
	events := numbered(t, 0, len(tags), 1)
	for i, tag := range tags {
		events[i].Tag.Text = tag
	}
	events[5].Record.Time, events[6].Record.Time = time.Unix(-5, 0), time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)
	r.send(events)
	peer.AwaitRecords(len(tags))
	wantEachOnce(t, len(tags), peer.Received)
}

func TestFluentBitRefusalsNameTheirCause(t *testing.T) {
	t.Parallel()
	authority := certtest.NewAuthority(t)
	pair := authority.Server("agg.test")
	tls := []string{"tls on", "tls.crt_file " + pair.CertFile, "tls.key_file " + pair.KeyFile}
	keyed := fluentbittest.StartPeer(t, "Shared_Key s3cret", "Security.Users ann pw", "Self_Hostname agg")
	secured := fluentbittest.StartPeer(t, tls...)
	mutual := fluentbittest.StartPeer(t, slices.Concat(tls, verifyClients(t, authority.File))...)
	plain := fluentbittest.StartPeer(t)
	for _, c := range []struct {
		peer            *fluentbittest.Peer
		settings, cause string
	}{
		{keyed, "shared_key: wr0ng, username: ann, password: pw", "shared_key mismatch"},
		{keyed, "shared_key: s3cret, username: ann, password: wr0ng", "username/password mismatch"},
		{keyed, "shared_key: s3cret, username: ann, password: pw, self_hostname: agg", "change self_hostname"},
		{keyed, "", "set shared_key"},
		{plain, "shared_key: s3cret, connect_timeout: 300ms", "may have no shared_key"},
		{plain, "ssl: true, connect_timeout: 300ms", "TLS handshake"},
		{secured, "ssl_ca_cert: " + authority.File, "cannot validate certificate for 127.0.0.1"},
		{mutual, "ssl_verify: false", "certificate required"},
	} {
		if c.peer == mutual && !fluentbittest.IsAtLeast(t, 5, 0) {
			continue
		}
		r := start(t, "%s, heartbeat_interval: 1h, %s", named(c.peer.Addr), c.settings)
		if r.refused(c.cause); strings.Contains(r.logged(), "s3cret") || strings.Contains(r.logged(), "wr0ng") {
			t.Errorf("a secret was logged: %s", r.logged())
		}
	}
	for _, peer := range []*fluentbittest.Peer{keyed, secured, mutual, plain} {
		peer.Signal(syscall.SIGTERM)
	}
	for _, peer := range []*fluentbittest.Peer{keyed, secured, mutual, plain} {
		<-peer.Done()
		wantEachOnce(t, 0, peer.Received)
	}
}
