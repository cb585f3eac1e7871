package forward

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/internal/output"
	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
)

const fluentdSource = `<source>
  @type forward
  bind 127.0.0.1
  port %d
  %s
</source>
`

// Fluentd passes everything on to an in-process receiver, over one connection to keep the order.
const fluentdMatch = `<match **>
  @type forward
  heartbeat_type none
  keepalive true
  <server>
    host 127.0.0.1
    port %s
  </server>
  <buffer tag>
    flush_mode immediate
    flush_thread_interval 0.05
    flush_thread_burst_interval 0.01
    %s
  </buffer>
</match>
`

const fluentdSecurity = `<security>
    self_hostname aggregator
    shared_key s3cret
    user_auth true
    <user>
      username ann
      password pw
    </user>
  </security>
`

// startFluentd runs a real Fluentd with one forward source for each text, and returns their addresses.
// buffer is further lines for its output's buffer.
func startFluentd(t *testing.T, into *forwardtest.Receiver, buffer string, sources ...string) (addresses []string) {
	program := testenv.Program(t, "fluentd")
	_, receiverPort, _ := strings.Cut(into.Addr, ":")
	text := fmt.Sprintf(fluentdMatch, receiverPort, buffer) + "<label @FLUENT_LOG>\n<match **>\n@type null\n</match>\n</label>\n"
	for _, source := range sources {
		port := testenv.FreePort(t)
		text, addresses = text+fmt.Sprintf(fluentdSource, port, source), append(addresses, testenv.Loopback(port))
	}
	file := filepath.Join(t.TempDir(), "fluent.conf")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	process, err := testenv.StartProcess(exec.Command(program, "--no-supervisor", "-c", file))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if process.Kill(); t.Failed() {
			t.Log(process.LogTail(30))
		}
	})
	if err := process.AwaitLog("fluentd worker is now running"); err != nil {
		t.Fatal(err)
	}
	return addresses
}

func TestFluentd(t *testing.T) {
	t.Parallel()
	received := forwardtest.Start(t)
	addresses := startFluentd(t, received, "", "skip_invalid_event true", fluentdSecurity, fluentdSecurity+"deny_keepalive true", "chunk_size_limit 200k")
	plain, secured, oneShot, limited := named(addresses[0]), named(addresses[1]), named(addresses[2]), named(addresses[3])
	const login = ", connect_timeout: 1m, shared_key: s3cret, username: ann, password: pw"

	// arrivals returns what the receiver got from a Write, which must be in order.
	arrivals := func(r *rig, events []output.Event) []forwardtest.Record {
		r.t.Helper()
		before := received.Count()
		r.send(events)
		r.send(tagged(t, "app", `{"n":-1}`))
		testenv.Eventually(r.t, "the last record arrives", func() bool { return slices.Contains(numbers(received.Records()[before:]), -1) })
		got := received.Records()[before:]
		return got[:len(got)-1]
	}
	for name, settings := range map[string]string{
		"defaults": plain, "gzip": plain + ", compress: gzip", "zstd": plain + ", compress: zstd", "integer time": plain + ", time_as_integer: true",
		"handshake": secured + login, "zstd and deny_keepalive": oneShot + login + ", compress: zstd", "deny_keepalive": oneShot + login,
	} {
		t.Run(name, func(t *testing.T) {
			events := padded(t, slices.Repeat([]int{700}, 1000)...)
			got := arrivals(start(t, "%s", settings), events)
			if n := numbers(got); len(n) != len(events) || !slices.IsSorted(n) || !got[0].Time.Equal(events[0].Record.Time) {
				t.Errorf("got %d records of %d, or out of order", len(n), len(events))
			}
		})
	}
	t.Run("a UDP heartbeat and the probe restore it, and make no record", func(t *testing.T) {
		r := start(t, "%s, %s, heartbeat_type: udp", plain, quickRecovery)
		before := received.Count()
		r.peerList.Load().peers[0].fail(errLostAck, "app")
		r.awaitPeer("a", 1)
		if arrivals(r, nil); received.Count() != before+1 {
			t.Errorf("got %v", received.Records()[before:])
		}
	})
	t.Run("parts go on over one connection each", func(t *testing.T) {
		events := padded(t, 5000)
		wantInParts(t, arrivals(start(t, "%s, max_message_size: 2k", oneShot+login), events), events[0])
	})
	t.Run("a record over chunk_size_limit", func(t *testing.T) {
		events := padded(t, 240<<10)
		got := arrivals(start(t, "%s, ack_response_timeout: 1500ms, connect_timeout: 1m", limited), events)
		wantInParts(t, got, events[0])
	})
	t.Run("refusals", func(t *testing.T) {
		before := received.Count()
		start(t, "%s, shared_key: wrong", secured).refused("shared_key mismatch")
		start(t, "%s, shared_key: s3cret, username: ann, password: wrong", secured).refused("username/password mismatch")
		start(t, "%s", secured).refused("set shared_key")
		if received.Count() != before {
			t.Errorf("got %v", received.Records()[before:])
		}
	})
}

func TestAFullFluentdGetsEveryRecordUnchanged(t *testing.T) {
	t.Parallel()
	received := forwardtest.New(t)
	const buffer = "chunk_limit_size 20k\ntotal_limit_size 40k\nretry_type periodic\nretry_wait 0.2\nretry_forever true"
	r := start(t, "%s, %s, connect_timeout: 1m", named(startFluentd(t, received, buffer, "")...), quickRecovery)
	all := padded(t, slices.Repeat([]int{700}, 600)...)
	counts := map[output.Result]int{}
	var waiting []output.Event
	writes := 0
	testenv.Eventually(t, "every record is settled", func() bool {
		writes++
		if writes == 15 { // by now its buffer is full, and from now on it keeps filling and emptying
			if err := received.Listen(); err != nil {
				t.Fatal(err)
			}
		}
		fresh := all[:min(10, len(all))]
		all = all[len(fresh):]
		fresh, _ = r.tryCounting(fresh, counts)
		waiting, _ = r.tryCounting(waiting, counts)
		waiting = append(waiting, fresh...)
		return len(all)+len(waiting) == 0
	})
	if counts[output.Delivered] != 600 {
		t.Errorf("got %v", counts)
	}
	// Fluentd may store a message and then fail on it, so repeats are allowed.
	testenv.Eventually(t, "every record arrives", func() bool {
		return len(slices.Compact(slices.Sorted(slices.Values(numbers(received.Records()))))) == 600
	})
	if got := received.Records(); len(numbers(got)) != len(got) {
		t.Error("a record was changed")
	}
}
