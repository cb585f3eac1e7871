// Package faults sends numbered records through the built plugin while things break around it,
// and reads back what the destinations hold.
package faults

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"sluice/internal/testenv"
	"sluice/tests/agent"
)

var (
	built *agent.Builder
	must  = agent.Must
	full  = os.Getenv("SLUICE_FAULTS") == "full"
	seed  = cmp.Or(os.Getenv("SLUICE_SEED"), "1")

	results struct {
		sync.Mutex
		rows []string
	}
)

func TestMain(m *testing.M) {
	signal.Ignore(syscall.SIGXFSZ) // for the agents to inherit: see setDiskFull
	agent.Main(m, &built, 6)

	if len(results.rows) == 0 {
		return
	}
	slices.Sort(results.rows)
	fmt.Printf("\n%s run in %s, seed %s\n", length("Short", "Full"), agent.BestHost(), seed)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SCENARIO\tDESTINATION\tSTORED\tLOST\tREPEATED\tALTERED\tALSO")
	for _, row := range results.rows {
		fmt.Fprintln(table, row)
	}
	table.Flush()
}

// length chooses between the short run's value and the full run's.
func length[T any](short, long T) T {
	if full {
		return long
	}
	return short
}

// scenario is one test with its ledger and its agent.
type scenario struct {
	*testing.T
	*ledger
	host        agent.Host
	agent       *agent.Agent
	metricsAddr string
	random      *rand.Rand
}

func newScenario(t *testing.T) *scenario {
	t.Parallel()
	number, err := strconv.ParseUint(seed, 10, 64)
	must(t, err)
	return &scenario{
		T: t, ledger: newLedger(), host: agent.BestHost(),
		metricsAddr: testenv.FreeAddr(t), random: rand.New(rand.NewPCG(number, 0)),
	}
}

// pipeline returns a pipeline file with metrics, the given top-level settings and outputs.
func (s *scenario) pipeline(settings string, outputs ...string) string {
	return fmt.Sprintf("metrics_listen: %s\n%s\noutputs:\n  - %s\n", s.metricsAddr, settings, strings.Join(outputs, "\n  - "))
}

func (s *scenario) start(config agent.Config) {
	s.Helper()
	s.agent = built.New(s, s.host, built.FaultPlugin, config).Start(s)
}

func (s *scenario) metrics() agent.Metrics { return agent.MustScrape(s, s.metricsAddr) }

func (s *scenario) await(what string, holds func() bool) {
	s.Helper()
	must(s, s.agent.Await(what, holds))
}

// awaitIntake waits until the plugin has been shown every record.
func (s *scenario) awaitIntake() {
	s.Helper()
	s.await("the plugin to see every record", func() bool { return s.metrics().Sum("sluice_records_in_total") >= s.stored() })
}

// send sends chunks with a pause after each. The host must take them all.
func (s *scenario) send(chunks int, pause time.Duration) (bytes int) {
	s.Helper()
	for range chunks {
		size, err := s.issue(s.agent.Send)
		must(s, err)
		bytes += size
		time.Sleep(pause)
	}
	return bytes
}

// load sends chunks in the background, whether or not the host takes them, until stop is called.
func (s *scenario) load(pause time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	var sending sync.WaitGroup
	sending.Go(func() {
		for ctx.Err() == nil {
			_, _ = s.issue(s.agent.Send) // The ledger notes a refusal.
			time.Sleep(pause)
		}
	})
	return func() { cancel(); sending.Wait() }
}

func (s *scenario) between(least, most time.Duration) time.Duration {
	return least + time.Duration(s.random.Int64N(int64(most-least)))
}

// drain waits until the destinations lack nothing, or have stopped gaining. judge reports what is left.
func (s *scenario) drain(destinations ...destination) {
	for _, d := range destinations {
		lost, gained := d.verdict().lost, time.Now()
		for lost > 0 && time.Since(gained) < testenv.Patience {
			time.Sleep(500 * time.Millisecond)
			if now := d.verdict().lost; now < lost {
				lost, gained = now, time.Now()
			}
		}
	}
}

type promise bool

const (
	exactlyOnce promise = true
	atLeastOnce promise = false
)

// judge holds a destination to its promise, and adds it to the results with further figures.
func (s *scenario) judge(name string, d destination, promised promise, figures string) {
	s.Helper()
	v := d.verdict()
	if v.stored == 0 || v.lost > 0 || v.altered > 0 || v.repeated > 0 && promised == exactlyOnce {
		s.Errorf("%s: of %d records %d are lost, %d repeated and %d altered %s", name, v.stored, v.lost, v.repeated, v.altered, v.example)
	}
	s.report(fmt.Sprintf("%s\t%d\t%d\t%d\t%d\t%s", name, v.stored, v.lost, v.repeated, v.altered, figures))
}

func (s *scenario) report(columns string) {
	results.Lock()
	defer results.Unlock()
	results.rows = append(results.rows, strings.TrimPrefix(s.Name(), "Test")+"\t"+columns)
}

// pluginLines returns the plugin's log lines that hold every one of the texts.
func (s *scenario) pluginLines(texts ...string) []string {
	return slices.DeleteFunc(strings.Split(s.agent.Log(), "\n"), func(line string) bool {
		return slices.ContainsFunc(append(texts, "[output:sluice"), func(text string) bool { return !strings.Contains(line, text) })
	})
}
