// Package handback tests, in real Fluent Bit, routes that hand their records back to it over a Unix socket.
package handback

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

var builder *agent.Builder

func TestMain(m *testing.M) { agent.Main(m, &builder, 4) }

// The native output is Fluent Bit's forward output, since a receiver keeps all that a record has.
const sections = `[INPUT]
    Name         forward
    Unix_Path    %s
    storage.type filesystem
[OUTPUT]
    Name                 forward
    Match                native.*
    Host                 127.0.0.1
    Port                 %s
    Require_Ack_Response On
    Retry_Limit          no_limits
    Retain_Metadata_In_Forward_Mode On
`

// setup is an agent whose sluice section has no Workers.
type setup struct {
	*agent.Agent
	t       *testing.T
	socket  string
	native  *forwardtest.Receiver
	metrics string
	sent    atomic.Int64
}

func newSetup(t *testing.T) *setup {
	t.Parallel()
	return &setup{t: t, socket: forwardtest.SocketPath(t), native: forwardtest.Start(t), metrics: testenv.FreeAddr(t)}
}

// config has the forward input listen on the given socket. keys go before those of the sluice section.
func (s *setup) config(listen string, keys ...string) agent.Config {
	_, port, _ := strings.Cut(s.native.Addr, ":")
	keys = append(keys, "Match app", "Type forward", "Servers unix://"+s.socket,
		"Default_Route {tag: native.app}", "Metrics_Listen "+s.metrics)
	return agent.Config{Outputs: [][]string{keys}, Sections: fmt.Sprintf(sections, listen, port), Storage: true}
}

func (s *setup) start(config agent.Config) {
	s.Agent = builder.New(s.t, agent.FluentBit, builder.Plugin, config).Start(s.t)
}

// send gives the agent one chunk of numbered records, each with some random text.
func (s *setup) send(count int) {
	s.t.Helper()
	records := make([]forwardtest.Record, count)
	for i := range records {
		records[i] = forwardtest.Record{Time: time.Now(), Body: map[string]any{"n": s.sent.Add(1), "log": rand.Text() + rand.Text()}}
	}
	agent.Must(s.t, s.Send("app", forwardtest.Encode(records...)))
}

// arrivals counts the native output's records by number.
func (s *setup) arrivals() map[int64]int {
	counts := map[int64]int{}
	for _, r := range s.native.Records() {
		counts[r.Body["n"].(int64)]++
	}
	return counts
}

// awaitAll waits for every record, and returns how many repeats there were.
func (s *setup) awaitAll() (repeats int) {
	s.t.Helper()
	testenv.Eventually(s.t, "every record arrives", func() bool { return len(s.arrivals()) == int(s.sent.Load()) })
	return s.native.Count() - int(s.sent.Load())
}

func TestRecordsReachANativeOutputUnchangedThroughReloadsAndAStop(t *testing.T) {
	s := newSetup(t)
	s.start(s.config(s.socket))
	for range 2 {
		s.send(2000)
		agent.Must(t, s.Reload())
	}
	s.send(2000)
	agent.Must(t, s.Stop())
	s.Start(t)
	if repeats := s.awaitAll(); repeats > 0 {
		t.Errorf("%d records were repeated", repeats)
	}
	for _, r := range s.native.Records() {
		if r.Tag != "native.app" || len(r.Metadata) > 0 || len(r.Body) != 2 {
			t.Fatalf("got %+v", r)
		}
	}
	if ports := s.ListeningPorts(t); len(ports) != 2 {
		t.Errorf("the open ports are %v, want only the test's input and the metrics", ports)
	}
}

func TestRecordsWaitForAnInputThatListensLater(t *testing.T) {
	s := newSetup(t)
	later := s.socket + "2"
	s.start(s.config(later))
	s.send(100)
	agent.Must(t, s.AwaitLog("a peer is down"))
	agent.Must(t, os.Rename(later, s.socket))
	if repeats := s.awaitAll(); repeats > 0 {
		t.Errorf("%d records were repeated", repeats)
	}
}

func TestAFullQueueHangsNeitherAReloadNorAStop(t *testing.T) {
	s := newSetup(t)
	unreachable := s.config(s.socket+"2", "Queue_Limit 1m")
	s.start(unreachable)
	fill := func() {
		testenv.Eventually(t, "a chunk is in retry", func() bool {
			s.send(2000)
			time.Sleep(150 * time.Millisecond)
			return s.Logged(agent.ChunkRetried) > 0
		})
	}
	fill()
	agent.Must(t, s.Reload())
	agent.Must(t, s.Stop())
	s.Start(t)
	fill()

	agent.Must(t, s.Configure(s.config(s.socket, "Queue_Limit 1m")))
	agent.Must(t, s.Reload())
	if repeats := s.awaitAll(); repeats > 0 {
		t.Errorf("%d records were repeated", repeats)
	}
}

func TestALoopEnds(t *testing.T) {
	const filter = "[FILTER]\n    Name record_modifier\n    Match *\n    Record node one\n"
	for name, more := range map[string]string{"plain": "", "through a filter": filter} {
		t.Run(name, func(t *testing.T) {
			s := newSetup(t)
			config := s.config(s.socket, "Match *")
			config.Sections += more
			s.start(config)
			s.send(100)
			agent.Expect(t, s.metrics, map[string]int{"sluice_records_dropped_total reason=loop": 100})
			s.send(100)
			agent.Expect(t, s.metrics, map[string]int{"sluice_records_dropped_total reason=loop": 200})
			agent.Must(t, s.AwaitLog("narrow Match"))
			// Only the records that were under way before the loop was seen go round once more.
			if repeats := s.awaitAll(); repeats > 100 {
				t.Errorf("%d records were repeated", repeats)
			}
		})
	}
}
