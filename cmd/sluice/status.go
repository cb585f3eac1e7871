package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"sluice/internal/telemetry"
)

const (
	progressInterval = 200 * time.Millisecond
	eraseLine        = "\r\x1b[K"
)

// status is standard error with a line of progress at its foot, if it is a terminal.
type status struct {
	mu      sync.Mutex
	out     io.Writer
	columns int // 0 for no progress
	showing bool

	records        int
	started, shown time.Time
}

func newStatus(out io.Writer) *status {
	return &status{out: out, columns: columnsOf(out), started: time.Now(), shown: time.Now()}
}

// columnsOf returns a terminal's width, or 0 for anything else.
func columnsOf(out io.Writer) int {
	file, isFile := out.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return 0
	}
	const usual = 80
	columns, _, _ := term.GetSize(int(file.Fd()))
	return cmp.Or(columns, usual)
}

func (s *status) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.showing {
		fmt.Fprint(s.out, eraseLine)
		s.showing = false
	}
	return s.out.Write(text)
}

// advance counts one record.
func (s *status) advance(at position) {
	s.records++
	if s.columns == 0 || time.Since(s.shown) < progressInterval {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shown, s.showing = time.Now(), true
	at.input = filepath.Base(at.input)
	line := fmt.Sprintf("%s, %.0f a second, at %s", counted(s.records, "record"), float64(s.records)/time.Since(s.started).Seconds(), at)
	// A line that wrapped could not be erased. The cursor goes back, so that standard output writes over it.
	fmt.Fprintf(s.out, "%s%.*s\r", eraseLine, s.columns-1, line)
}

// summarise tells what became of the records. previewed has a dry run's count for each output.
func (s *status) summarise(metrics *telemetry.Metrics, previewed map[string]int) {
	fmt.Fprintf(s, "read %s in %s\n", counted(s.records, "record"), time.Since(s.started).Round(time.Millisecond))
	families, _ := metrics.Gather() // whatever it gathered is worth showing
	for _, row := range []struct{ series, wording string }{
		{"records_dropped_total", "dropped by {reason}"},
		{"processor_failures_total", "left unchanged by {processor} ({type}), which failed"},
		{"output_delivered_records_total", "delivered to {output}"},
		{"output_set_aside_records_total", "set aside in {output}"},
		{"output_diverted_records_total", "sent to the secondary of {output}"},
		{"output_dropped_records_total", "dropped by {output} as {reason}"},
		{"output_pending_records", "not delivered to {output}"},
	} {
		for _, family := range families {
			if family.GetName() != "sluice_"+row.series {
				continue
			}
			for _, series := range family.GetMetric() {
				wording := row.wording
				for _, label := range series.GetLabel() {
					wording = strings.ReplaceAll(wording, "{"+label.GetName()+"}", label.GetValue())
				}
				if count := series.GetCounter().GetValue() + series.GetGauge().GetValue(); count > 0 {
					fmt.Fprintf(s, "  %.0f %s\n", count, wording)
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(previewed)) {
		fmt.Fprintf(s, "  %d would go to %s\n", previewed[name], name)
	}
}
