// Package hostapi has what a Fluent Bit plugin needs beyond fluent-bit-go: calls that the library
// lacks, and guards against what the host does to a Go runtime. The output and the input share it.
package hostapi

/*
// For slack.c.
#cgo LDFLAGS: -Wl,--wrap=pthread_create

#include "host.h"

static int logs_at(struct sluice_plugin *p, int input, int level) {
	return (input ? p->api->input_logs_at : p->api->output_logs_at)(p->instance, level);
}
*/
import "C"

import (
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"unsafe"

	"sluice/internal/config"
	"sluice/internal/telemetry"
)

// Kind says whether a plugin is an input or an output.
type Kind int

// The kinds of plugin.
const (
	Input Kind = iota
	Output
)

// gcPercent is half of Go's default. The heap is mostly buffers, which cost a collection nothing,
// so the memory that this saves on every node costs little CPU.
const gcPercent = 50

// ReleasePages takes the code that has run so far out of the agent's resident set. What runs again comes back.
func ReleasePages() { C.sluice_release_pages() }

// PrepareProcess settles how this library's Go runtime shares the process. Register calls it.
func PrepareProcess() {
	C.sluice_share_preemption()
	ReleasePages()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	// The host ignores it too. Go would otherwise end the process when a pipe on standard output or error breaks.
	signal.Ignore(syscall.SIGPIPE)
}

// Callback runs the body of an exported function, and answers onPanic if it panics.
// It first takes back Go's signal handlers, without which a nil dereference could not be recovered.
func Callback(onPanic int, body func() int) (answer int) {
	defer func() {
		if cause := recover(); cause != nil {
			telemetry.NewLog(os.Stderr, "sluice", slog.LevelError).Error("recovered from a panic; please report this",
				"error", fmt.Sprint(cause), "stack", debug.Stack())
			answer = onPanic
		}
	}()
	C.sluice_reclaim_signals()
	return body()
}

// Instance is one configured section. It is valid only during FLBPluginInit.
type Instance struct {
	plugin *C.struct_sluice_plugin
	input  C.int
}

// NewInstance wraps the argument of FLBPluginInit.
func NewInstance(plugin unsafe.Pointer, kind Kind) Instance {
	instance := Instance{plugin: (*C.struct_sluice_plugin)(plugin)}
	if kind == Input {
		instance.input = 1
	}
	return instance
}

// Keys returns the section's keys, given fluent-bit-go's FLBPluginConfigKey for its kind.
// The host drops a key whose value is empty, so "" means that it is not set.
func (i Instance) Keys(lookUp func(plugin unsafe.Pointer, key string) string) config.Keys {
	return func(name string) (string, config.Origin, bool) {
		value := lookUp(unsafe.Pointer(i.plugin), name)
		if value == "" {
			return "", config.Origin{}, false
		}
		return value, config.Origin{File: "key " + name}, true
	}
}

// LogLevel returns the section's Log_Level, or else the service's.
func (i Instance) LogLevel() slog.Level {
	levels := []slog.Level{slog.LevelError + 1, slog.LevelError, slog.LevelWarn, slog.LevelInfo, slog.LevelDebug}
	number := len(levels) - 1
	for number > 0 && C.logs_at(i.plugin, i.input, C.int(number)) == 0 {
		number--
	}
	return levels[number]
}
