// Package fluentbit is the C side of being a Fluent Bit plugin, shared by the output and the input.
package fluentbit

/*
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include "host.h"

static const char *property(struct sluice_plugin *p, int input, const char *key) {
	return (input ? p->api->input_property : p->api->output_property)(key, p->instance);
}

static int logs_at(struct sluice_plugin *p, int input, int level) {
	return (input ? p->api->input_logs_at : p->api->output_logs_at)(p->instance, level);
}

static void set_context(struct sluice_plugin *p, uintptr_t handle) { *(uintptr_t *)p->context = handle; }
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

// The answers that Fluent Bit takes from Init, Flush and Exit.
const (
	Error = 0
	OK    = 1
	Retry = 2
)

// Kind says whether a plugin is an input or an output, in Fluent Bit's numbers.
type Kind int

// The kinds of plugin.
const (
	Input  Kind = 1
	Output Kind = 2
)

const goProxy = 11

// Register fills in the definition that FLBPluginRegister receives, which happens again at each
// reload. It writes only the 32 bytes that every supported release has.
func Register(definition unsafe.Pointer, kind Kind, name, description string) {
	C.sluice_share_preemption()
	C.sluice_restore_slack()
	// As the host does. Go would otherwise end the process when a pipe on standard output or error breaks.
	signal.Ignore(syscall.SIGPIPE)
	*(*C.struct_sluice_registration)(definition) = C.struct_sluice_registration{
		_type: C.int(kind), proxy: goProxy, name: C.CString(name), description: C.CString(description),
	}
}

// Unregister frees the texts that Register allocated.
func Unregister(definition unsafe.Pointer) {
	registration := (*C.struct_sluice_registration)(definition)
	C.free(unsafe.Pointer(registration.name))
	C.free(unsafe.Pointer(registration.description))
	registration.name, registration.description = nil, nil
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

// Key looks up one of the section's keys; it is a config.Keys.
func (i Instance) Key(name string) (string, config.Origin, bool) {
	value := C.property(i.plugin, i.input, terminated(name))
	if value == nil {
		return "", config.Origin{}, false
	}
	return C.GoString(value), config.Origin{File: "key " + name}, true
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

// SetContext sets the number, such as a cgo.Handle, that an output's later callbacks receive.
// For an input, see SetThreadContext.
func (i Instance) SetContext(handle uintptr) { C.set_context(i.plugin, C.uintptr_t(handle)) }
