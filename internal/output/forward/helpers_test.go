package forward

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sluice/internal/config"
	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/telemetry"
	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// quickRecovery makes a peer come back as soon as it can.
const quickRecovery = "heartbeat_interval: 20ms, recover_wait: 0"

var errLostAck = errors.New("as if an ack were lost")

// rig is an output under test.
type rig struct {
	*Output
	t testing.TB

	mu  sync.Mutex
	log bytes.Buffer
}

type logWriter struct{ *rig }

func (w logWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// load builds an output from the inside of a YAML flow map.
func load(t testing.TB, settings string) (*rig, error) {
	var report config.Report
	var s Settings
	at := report.YAML(config.Origin{File: "test.yaml"}, "{"+settings+"}")
	at.Decode(&s)
	r := &rig{t: t}
	scope := telemetry.NewScope("test", telemetry.NewLog(logWriter{r}, "test", slog.LevelInfo))
	r.Output = s.Build(at, "peers", scope).(*Output)
	r.spreadAfter = time.Hour // a busy machine must not make a peer seem slow
	return r, report.Err()
}

func build(t testing.TB, format string, args ...any) *rig {
	t.Helper()
	r, err := load(t, fmt.Sprintf(format, args...))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func start(t testing.TB, format string, args ...any) *rig {
	t.Helper()
	return build(t, format, args...).started()
}

func (r *rig) started() *rig {
	r.Start()
	r.t.Cleanup(func() {
		r.Close()
		if log := r.logged(); r.t.Failed() && log != "" || strings.Contains(log, "panic") {
			r.t.Errorf("the log:\n%s", log)
		}
	})
	return r
}

func (r *rig) try(events []output.Event) ([]output.Result, error) {
	results := make([]output.Result, len(events))
	err := r.Write(r.t.Context(), events, results)
	unsettled := slices.Contains(results, output.Pending) || slices.Contains(results, output.Refused)
	if unsettled != (err != nil) {
		r.t.Errorf("the error %v does not go with the results %v", err, results)
	}
	return results, err
}

func (r *rig) send(events []output.Event) []output.Result {
	r.t.Helper()
	results, err := r.try(events)
	if err != nil {
		r.t.Fatal(err)
	}
	return results
}

// refused wants a Write to fail for a cause that is named by all the given words.
func (r *rig) refused(words ...string) {
	r.t.Helper()
	_, err := r.try(numbered(r.t, 0, 1, 1))
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			r.t.Errorf("got the error %v, want one with %q", err, word)
		}
	}
}

// gauges returns sluice_forward_peer_up by peer.
func (r *rig) gauges() map[string]float64 {
	families, err := r.scope.Metrics.Registry.Gather()
	if err != nil {
		r.t.Fatal(err)
	}
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				if label.GetName() == "peer" {
					values[label.GetValue()] = metric.GetGauge().GetValue()
				}
			}
		}
	}
	return values
}

func (r *rig) awaitPeer(name string, up float64) {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprintf("%s has the state %v", name, up), func() bool {
		value, listed := r.gauges()[name]
		return listed && value == up
	})
}

var lastID atomic.Uint64

func eventsOf(tag string, records []*record.Record) []output.Event {
	events := make([]output.Event, len(records))
	for i, r := range records {
		events[i] = output.Event{Record: r.View(), Tag: record.Tag{Text: tag}}
		binary.BigEndian.PutUint64(events[i].ID[4:], lastID.Add(1))
	}
	return events
}

func tagged(t testing.TB, tag string, bodies ...string) []output.Event {
	return eventsOf(tag, recordtest.Records(t, bodies...))
}

// numbered returns the records {"n": first} and on, whose tags k0, k1, ... take turns.
func numbered(t testing.TB, first, count, keys int) []output.Event {
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = fmt.Sprintf(`{"n":%d}`, first+i)
	}
	events := tagged(t, "", bodies...)
	for i := range events {
		events[i].Tag.Text = fmt.Sprint("k", (first+i)%keys)
	}
	return events
}

// padded returns numbered records with a field of each size, under one tag.
func padded(t testing.TB, sizes ...int) []output.Event {
	var bodies []string
	for n, size := range sizes {
		bodies = append(bodies, fmt.Sprintf(`{"n":%d,"log":"%s"}`, n, strings.Repeat("x", size)))
	}
	return tagged(t, "app", bodies...)
}

// nested returns the body of a numbered record that has the given levels.
func nested(n, levels int) string {
	return fmt.Sprintf(`{"n":%d,"a":%s1%s}`, n, strings.Repeat("[", levels-1), strings.Repeat("]", levels-1))
}

// numbers returns the n of each record that has one.
func numbers(records []forwardtest.Record) (all []int) {
	for _, r := range records {
		if n, ok := r.Body["n"].(int64); ok {
			all = append(all, int(n))
		}
	}
	return all
}

// wantEachOnce wants the receivers to have the numbers below count between them, and no other record.
func wantEachOnce(t testing.TB, count int, receivers ...*forwardtest.Receiver) {
	t.Helper()
	var records []forwardtest.Record
	for _, r := range receivers {
		records = append(records, r.Records()...)
	}
	got := slices.Sorted(slices.Values(numbers(records)))
	if distinct := len(slices.Compact(got)); len(records) != count || distinct != count || count > 0 && got[count-1] != count-1 {
		t.Errorf("got %d records, %d of them distinct, want 0 to %d once each", len(records), distinct, count-1)
	}
}

// peers starts receivers named a, b, c and so on, and returns them with the setting that lists them.
func peers(t testing.TB, count int) (receivers []*forwardtest.Receiver, servers string) {
	var addresses []string
	for range count {
		receivers = append(receivers, forwardtest.Start(t))
		addresses = append(addresses, receivers[len(receivers)-1].Addr)
	}
	return receivers, named(addresses...)
}

func named(addresses ...string) string {
	var items []string
	for i, address := range addresses {
		items = append(items, server(string(rune('a'+i)), address, ""))
	}
	return "servers: [" + strings.Join(items, ", ") + "]"
}

func server(name, address, more string) string {
	host, port, _ := strings.Cut(address, ":")
	return fmt.Sprintf("{name: %s, host: %s, port: %s, %s}", name, host, port, more)
}

func tagsAt(r *forwardtest.Receiver) map[string]bool {
	tags := map[string]bool{}
	for _, record := range r.Records() {
		tags[record.Tag] = true
	}
	return tags
}
