package fluentbit

/*
#include <stdint.h>
#include <stdlib.h>
#include "host.h"

static void *find_append(void) { return sluice_host_symbol("flb_input_log_append"); }
static void *find_encode_metrics(void) { return sluice_host_symbol("cmt_encode_prometheus_create"); }
static void *find_free_metrics(void) { return sluice_host_symbol("cmt_encode_prometheus_destroy"); }

static int call_append(void *f, void *instance, void *entries, size_t size) {
	return ((int (*)(void *, const char *, size_t, const void *, size_t))f)(instance, NULL, 0, entries, size);
}
static char *call_encode_metrics(void *f, void *metrics) { return ((char *(*)(void *, int))f)(metrics, 0); }
static void call_free_metrics(void *f, char *text) { ((void (*)(char *))f)(text); }

static void *metrics_of(struct sluice_plugin *p) {
	return p->api->input_metrics ? p->api->input_metrics(p->instance) : NULL;
}

struct proxy { void *definition, *api, *instance, *library, *plugin, *previous, *next; };
struct input_context { int collector; void *remote; struct proxy *proxy; };

// The host pauses and resumes the timer of proxy->instance, and all instances share one proxy, so it
// would always be that of the last. Before 4.1 the context has another layout, and is out of reach.
static void *use_own_proxy(struct sluice_plugin *p) {
	struct input_context *context = p->context;
	struct proxy *own;

	if (!context || context->remote || !context->proxy || context->proxy->instance != p->instance ||
	    context->proxy->plugin != p || !(own = malloc(sizeof *own))) {
		return NULL;
	}
	*own = *context->proxy;
	return context->proxy = own;
}

static __thread uintptr_t thread_context;
static uintptr_t get_thread_context(void) { return thread_context; }
static void set_thread_context(uintptr_t handle) { thread_context = handle; }
*/
import "C"

import (
	"errors"
	"strconv"
	"strings"
	"unsafe"
)

// ThreadContext returns the number that SetThreadContext gave the calling thread, or 0.
//
// An input's pause, resume and exit callbacks get no context, and before 4.1 none of them does.
// But in every release all the callbacks of one instance come on a thread of its own.
func ThreadContext() uintptr { return uintptr(C.get_thread_context()) }

// SetThreadContext must be called from within a callback.
func SetThreadContext(handle uintptr) { C.set_thread_context(C.uintptr_t(handle)) }

// Intake is an input instance's way into the engine. It is used only from that instance's callbacks.
//
// What a poll returns becomes one chunk, however large, and the host says nothing of its fate.
// So Intake appends as a C plugin does, and reads the instance's metrics to see what has arrived.
type Intake struct {
	instance, metrics, ownProxy        unsafe.Pointer
	append, encodeMetrics, freeMetrics unsafe.Pointer
	reply                              []byte // for a host that exports no functions
}

// Intake returns the intake of an input instance.
func (i Instance) Intake() *Intake {
	in := &Intake{instance: i.plugin.instance, append: C.find_append(), encodeMetrics: C.find_encode_metrics(), freeMetrics: C.find_free_metrics()}
	if in.encodeMetrics != nil && in.freeMetrics != nil {
		in.metrics = C.metrics_of(i.plugin)
	}
	return in
}

// SeparatePauses makes a pause of this instance stop its own polls and no other's.
// Close must follow, in the exit callback.
func (in *Intake) SeparatePauses(i Instance) { in.ownProxy = C.use_own_proxy(i.plugin) }

// Close frees what SeparatePauses allocated.
func (in *Intake) Close() { C.free(in.ownProxy) }

// Append queues a copy of chunk entries for the engine.
func (in *Intake) Append(entries []byte) error {
	if in.append == nil {
		in.reply = append(in.reply, entries...)
	} else if C.call_append(in.append, in.instance, unsafe.Pointer(&entries[0]), C.size_t(len(entries))) != 0 {
		return errors.New("an input processor failed, or the engine's queue is full")
	}
	return nil
}

// Reply returns what a poll must answer, in memory that the host frees.
func (in *Intake) Reply() (data unsafe.Pointer, size int) {
	if size = len(in.reply); size > 0 {
		data, in.reply = C.CBytes(in.reply), nil
	}
	return data, size
}

// Taken returns how many of the appended entries the engine has put into chunks, or processors have dropped.
func (in *Intake) Taken() (count int64, known bool) {
	if in.metrics == nil {
		return 0, false
	}
	text := C.call_encode_metrics(in.encodeMetrics, in.metrics)
	if text == nil {
		return 0, true // out of memory; the next call will tell
	}
	defer C.call_free_metrics(in.freeMetrics, text)
	for line := range strings.Lines(C.GoString(text)) {
		name, _, _ := strings.Cut(line, "{")
		value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' ')+1:]), 64)
		switch name {
		case "fluentbit_input_records_total":
			count, known = count+int64(value), true
		case "fluentbit_processor_items_drop_total":
			count += int64(value)
		case "fluentbit_processor_items_add_total":
			count -= int64(value)
		}
	}
	return count, known
}
