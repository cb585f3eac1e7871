package hostapi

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

// The start of an input instance, the same from 3.2.3 to 5.1.1: an event, then its processors.
struct input_instance {
	struct { int fd, type; uint32_t mask; uint8_t status; void *data, *handler, *links[4]; char priority; } event;
	void *processors;
};

static int has_processors(struct input_instance *instance) {
	int (*is_active)(void *) = sluice_host_symbol("flb_processor_is_active");
	return is_active && instance->processors && is_active(instance->processors);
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
	"math"
	"os"
	"strconv"
	"strings"
	"syscall"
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

	storage       string // the folder of its chunks, or "" if they are in memory
	hasProcessors bool
	taken         int64 // the last count
}

// Intake returns the intake of an instance of the named input plugin. It is called from Init.
func (i Instance) Intake(plugin string) *Intake {
	in := &Intake{instance: i.plugin.instance, append: C.find_append(), encodeMetrics: C.find_encode_metrics(), freeMetrics: C.find_free_metrics()}
	in.storage = i.storageFolder(plugin)
	in.hasProcessors = C.has_processors((*C.struct_input_instance)(i.plugin.instance)) != 0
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

// Append queues a copy of count chunk entries for the engine.
func (in *Intake) Append(entries []byte, count int64) error {
	if in.append == nil {
		in.reply = append(in.reply, entries...)
	} else if C.call_append(in.append, in.instance, unsafe.Pointer(&entries[0]), C.size_t(len(entries))) != 0 {
		return errors.New("an input processor failed, or the engine's queue is full")
	}
	if in.metrics == nil {
		in.taken += count
	}
	return nil
}

// Reply returns what a poll must answer, in memory that the host frees.
func (in *Intake) Reply() (data unsafe.Pointer, size int) {
	size = len(in.reply)
	if size > 0 {
		data, in.reply = C.CBytes(in.reply), nil
	}
	return data, size
}

// Taken returns how many of the appended entries the engine has counted on their way into chunks, or
// processors have dropped. A host without metrics is taken to have counted all.
// hidesDrops is set if the input has processors whose drops are not counted, as before Fluent Bit 5.
func (in *Intake) Taken() (count int64, hidesDrops bool) {
	if in.metrics == nil {
		return in.taken, false
	}
	text := C.call_encode_metrics(in.encodeMetrics, in.metrics)
	if text == nil {
		return in.taken, false // out of memory; the next call will tell
	}
	defer C.call_free_metrics(in.freeMetrics, text)
	hidesDrops = in.hasProcessors
	for line := range strings.Lines(C.GoString(text)) {
		name, _, _ := strings.Cut(line, "{")
		value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' ')+1:]), 64)
		switch name {
		case "fluentbit_input_records_total":
			count += int64(value)
		case "fluentbit_processor_items_drop_total":
			count += int64(value)
			hidesDrops = false
		case "fluentbit_processor_items_add_total":
			count -= int64(value)
		}
	}
	in.taken = count
	return count, hidesDrops
}

// Room returns the bytes that are free in the host's storage, or the largest number for chunks in memory.
func (in *Intake) Room() int64 {
	var disk syscall.Statfs_t
	if in.storage == "" || syscall.Statfs(in.storage, &disk) != nil || disk.Blocks == 0 {
		return math.MaxInt64
	}
	return int64(disk.Bavail) * disk.Bsize
}

// storageFolder returns storage.path if an input of the named plugin keeps its chunks there, or "".
// Before it starts such an input, the host makes it a folder such as mongo_tail.0.
func (i Instance) storageFolder(plugin string) string {
	path, _ := i.ServiceText("storage.path")
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), plugin+".") {
			return path
		}
	}
	return ""
}
