package hostapi

/*
#include <stddef.h>
#include "host.h"

static void print_line(sluice_log_print print, int level, const char *text) { print(level, NULL, 0, "%s", text); }
*/
import "C"

import (
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"sluice/internal/telemetry"
)

const (
	relayDelay    = 1500 * time.Millisecond // the longest that a line waits; a little over the usual Flush interval
	relayCapacity = 256                     // lines
)

// LogRelay brings lines into Fluent Bit's own log, and so into its Log_File. Only the host's threads
// can write there, so lines wait for the end of a callback; if none comes soon, they go to standard
// error, which is where that log goes by default. The zero LogRelay is ready.
type LogRelay struct {
	mu      sync.Mutex
	print   C.sluice_log_print
	waiting []telemetry.Line
	timer   *time.Timer
}

// Logs returns a maker of logs at the instance's level, each named by its source.
func (r *LogRelay) Logs(instance Instance) func(source string) *slog.Logger {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.print = instance.plugin.api.log_print
	level := instance.LogLevel()
	return func(source string) *slog.Logger { return telemetry.NewLogTo(r.add, source, level) }
}

func (r *LogRelay) add(line telemetry.Line) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting = append(r.waiting, line)
	if r.print == nil || len(r.waiting) >= relayCapacity {
		r.empty(toStandardError)
	} else if len(r.waiting) == 1 {
		r.timer = time.AfterFunc(relayDelay, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.empty(toStandardError)
		})
	}
}

// Drain hands the waiting lines to the host. It must be called from one of the host's callbacks.
func (r *LogRelay) Drain() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.empty(func(line telemetry.Line) {
		const hostInfo, levelStep = 3, 4 // the host counts down by one where slog counts up by four
		C.print_line(r.print, C.int(hostInfo-line.Level/levelStep), terminated(line.Text))
	})
}

// Detach sends all lines to standard error, until Logs is called again. It is for FLBPluginUnregister,
// before which the host has closed its log.
func (r *LogRelay) Detach() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.print = nil
	r.empty(toStandardError)
}

// empty gives every waiting line to write. The caller holds the lock.
func (r *LogRelay) empty(write func(telemetry.Line)) {
	for _, line := range r.waiting {
		write(line)
	}
	r.waiting = nil
	if r.timer != nil {
		r.timer.Stop()
	}
}

func toStandardError(line telemetry.Line) { fmt.Fprintln(os.Stderr, line) }
