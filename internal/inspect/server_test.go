package inspect

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sluice/internal/telemetry"
	"sluice/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve returns the path of a socket that is too long for the kernel, and a function that stops its server.
func serve(t *testing.T, taps *Taps) (path string, stop func()) {
	path = filepath.Join(t.TempDir(), strings.Repeat("d", 120), "inspect.sock")
	must(t, os.Mkdir(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, nil, 0o600)) // as a killed agent leaves one
	server, err := Serve(path, Instance{
		Identity: Identity{ID: "test"}, Taps: taps, CheckFilter: func(Filter) error { return nil },
		Status: func() *Status { return &Status{ID: "test"} },
	}, telemetry.Discard())
	must(t, err)
	stop = sync.OnceFunc(server.Close)
	t.Cleanup(stop)
	return path, stop
}

func dial(t *testing.T, path string) *Client {
	t.Helper()
	client, err := Dial(t.Context(), path)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestRubbishIsRefusedAndHarmsNoOtherClient(t *testing.T) {
	path, _ := serve(t, new(Taps))
	for _, rubbish := range []string{"GET / HTTP/1.1\r\n\r\n", "\x00\xff", `{"stop":true}`, `{"tap":7}`, strings.Repeat("[", 2*longestRequest)} {
		client := dial(t, path)
		_, err := io.WriteString(client.conn, rubbish)
		must(t, err)
		if _, err := client.Next(); err == nil || !strings.Contains(err.Error(), "cannot be read") {
			t.Errorf("%.20q gave %v", rubbish, err)
		}
	}
	if status, err := dial(t, path).Status(); err != nil || status.ID != "test" {
		t.Errorf("got %v, %v", status, err)
	}
}

func TestClientsAndTapsAreBounded(t *testing.T) {
	var taps Taps
	path, _ := serve(t, &taps)
	var clients []*Client
	for range maxTaps {
		client := dial(t, path)
		must(t, client.Tap(Filter{}))
		clients = append(clients, client)
	}
	if err := dial(t, path).Tap(Filter{}); err == nil || !strings.Contains(err.Error(), "taps already") {
		t.Errorf("one more tap got %v", err)
	}
	oldest := dial(t, path)
	for range maxClients {
		dial(t, path)
	}
	if _, err := oldest.Status(); err == nil {
		t.Error("the oldest silent client was kept")
	}
	if _, err := dial(t, path).Status(); err != nil || len(taps.Active()) != maxTaps {
		t.Errorf("among silent clients, a new one got %v, and %d taps are left", err, len(taps.Active()))
	}
	for _, client := range clients {
		client.Close()
	}
	testenv.Eventually(t, "the taps to go", func() bool { return len(taps.Active()) == 0 })
	must(t, dial(t, path).Tap(Filter{}))
}

func TestHungClientsDoNotHoldUpAStop(t *testing.T) {
	var taps Taps
	path, stop := serve(t, &taps)
	silent := dial(t, path)
	must(t, dial(t, path).Tap(Filter{}))
	tap := taps.Active()[0]
	for tap.HasRoom() {
		tap.Put(&Batch{Entries: make([]byte, 1<<20)})
	}
	stop()
	if _, err := silent.Next(); err == nil {
		t.Error("a client is still connected")
	}
	if _, err := Dial(t.Context(), path); !errors.Is(err, ErrNotRunning) {
		t.Errorf("after the stop: %v", err)
	}
}

func TestABatchThatCannotBeConcealedIsSkipped(t *testing.T) {
	var taps Taps
	path, _ := serve(t, &taps)
	client := dial(t, path)
	must(t, client.Tap(Filter{}))
	taps.Active()[0].Put(&Batch{Fates: make([]Fate, 3), Conceal: func(*Batch) bool { return false }})
	if message, err := client.Next(); err != nil || message != (Message{Skipped: 3}) {
		t.Errorf("got %+v, %v", message, err)
	}
}

func TestRates(t *testing.T) {
	start := time.Now()
	earlier := &Status{Time: start, Routes: []Route{{Flow{Name: "a", Records: 10, Bytes: 100}}, {Flow{Name: "back", Records: 9}}}}
	now := &Status{Time: start.Add(2 * time.Second), Routes: []Route{{Flow{Name: "new", Records: 4}}, {Flow{Name: "a", Records: 30, Bytes: 500}}, {Flow{Name: "back"}}}}
	now.SetRates(earlier)
	if r := now.Routes; r[0].RecordsPerSecond != 2 || r[1].RecordsPerSecond != 10 || r[1].BytesPerSecond != 200 || r[2].RecordsPerSecond != 0 {
		t.Errorf("got %+v", r)
	}
}
