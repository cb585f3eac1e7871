package telemetry_test

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"sluice/internal/telemetry"
	"sluice/internal/testenv"
)

func logging(log *bytes.Buffer) telemetry.Scope {
	return telemetry.NewScope("web", telemetry.NewLog(log, "output:sluice:web", slog.LevelInfo))
}

func TestRecordTextCannotForgeALogLine(t *testing.T) {
	var log bytes.Buffer
	scope := logging(&log).With("output", "peers")
	scope.Log.Debug("hidden")
	scope.Log.Warn("over quota", "group", []byte("a\n[error] \x1b[2J\xff"), "n", 3)
	want := `^\[\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d{3}\] \[ warn\] \[output:sluice:web\] over quota output=peers ` +
		regexp.QuoteMeta(`group="a\n[error] \x1b[2J\xff" n=3`) + "\n$"
	if !regexp.MustCompile(want).Match(log.Bytes()) {
		t.Errorf("got %q", log.String())
	}
}

func TestARepeatedErrorIsLoggedOnceThenSummarisedThenEnded(t *testing.T) {
	var log bytes.Buffer
	scope, now := logging(&log), time.Unix(0, 0)
	scope.Now = func() time.Time { return now }
	failureLog := scope.ErrorLog("down")
	for range 90 {
		failureLog.Fail(errors.New("refused"))
		now = now.Add(time.Second)
	}
	for range 10 {
		failureLog.Recover("up")
		failureLog.Fail(errors.New("flapping"))
	}
	got := regexp.MustCompile(`(?m)^.*web\] `).ReplaceAllString(log.String(), "")
	if want := "down error=refused\ndown error=refused repeats=59 in=1m0s\nup after=1m30s\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestGuardTurnsAPanicIntoAnError(t *testing.T) {
	var log bytes.Buffer
	scope := logging(&log)
	err := scope.Guard(func() error { panic("boom") })
	if err == nil || testutil.ToFloat64(scope.Metrics.Panics) != 1 || !strings.Contains(log.String(), "TestGuard") {
		t.Errorf("got %v and the log %q", err, log.String())
	}
}

func TestInstancesShareAPortThatClosesWithTheLast(t *testing.T) {
	address := testenv.FreeAddr(t)
	scrape := func() string {
		response, err := http.Get("http://" + address + "/metrics")
		if err != nil {
			return ""
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return strings.Join(regexp.MustCompile(`sluice_records_in_total\{.*\}`).FindAllString(string(text), -1), " ")
	}
	var servers telemetry.Servers
	for range 2 { // as after a reload
		var stops []func()
		for _, id := range []string{"a", "b"} {
			stop, err := servers.Serve(address, telemetry.NewScope(id, slog.New(slog.DiscardHandler)))
			if err != nil {
				t.Fatal(err)
			}
			stops = append(stops, stop)
		}
		for i, want := range []string{`sluice_records_in_total{id="a"} sluice_records_in_total{id="b"}`, `sluice_records_in_total{id="b"}`} {
			if got := scrape(); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			stops[i]()
		}
		if got := scrape(); got != "" {
			t.Errorf("still serving %q", got)
		}
	}
}
