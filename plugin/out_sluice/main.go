// Command out_sluice is built as a shared library: the Fluent Bit output plugin named sluice.
package main

// #include <stdint.h>
// #include <stddef.h>
import "C"

import (
	"log/slog"
	"runtime/cgo"
	"strings"
	"unsafe"

	"sluice/internal/fluentbit"
	"sluice/internal/pipeline"
	"sluice/internal/record"
	"sluice/internal/version"
)

// All that this process's instances share.
var (
	agent   pipeline.Agent
	relay   fluentbit.LogRelay
	reloads fluentbit.Reloads
)

// instance is the context of one [OUTPUT] section.
type instance struct {
	pipeline  *pipeline.Pipeline
	log       *slog.Logger
	reloading func() bool
}

//export FLBPluginRegister
func FLBPluginRegister(definition unsafe.Pointer) int {
	return fluentbit.Callback(-1, func() int {
		fluentbit.Register(definition, fluentbit.Output, "sluice", "Route, throttle, process and deliver logs ("+version.String()+")")
		reloads.Registered(definition)
		return 0
	})
}

//export FLBPluginUnregister
func FLBPluginUnregister(definition unsafe.Pointer) {
	reloads.Unregistered(definition)
	fluentbit.Unregister(definition)
}

//export sluiceInit
func sluiceInit(plugin unsafe.Pointer) int {
	return fluentbit.Callback(fluentbit.Error, func() int {
		defer relay.Drain()
		section := fluentbit.NewInstance(plugin, fluentbit.Output)
		logs := relay.Logs(section)
		log := logs("output:sluice")
		if !section.LiftRetryLimit() {
			log.Warn("cannot lift this host's Retry_Limit; set Retry_Limit no_limits, or it discards the chunks that a full queue refuses")
		}
		host := describeHost(section)
		log.Debug("read the host's settings", "storage_path", host.StoragePath, "sync_full", host.SyncFull, "match", host.Match, "alias", host.Alias)
		started := agent.Start(section.Key, host, logs)
		if started == nil {
			return fluentbit.Error
		}
		section.SetContext(uintptr(cgo.NewHandle(instance{started, log, host.Reloading})))
		return fluentbit.OK
	})
}

func describeHost(section fluentbit.Instance) pipeline.Host {
	path, known := section.ServiceText("storage.path")
	sync, _ := section.ServiceText("storage.sync")
	return pipeline.Host{
		StoragePath:  path,
		StorageKnown: known,
		SyncFull:     strings.EqualFold(sync, "full"),
		Match:        section.Match(),
		Alias:        section.Alias(),
		Reloading:    reloads.Watch(),
	}
}

//export sluiceRun
func sluiceRun() {
	fluentbit.Callback(fluentbit.Error, func() int {
		defer relay.Drain()
		agent.Run()
		return fluentbit.OK
	})
}

//export FLBPluginFlushCtx
func FLBPluginFlushCtx(context C.uintptr_t, data unsafe.Pointer, size C.size_t, tag *C.char) int {
	return fluentbit.Callback(fluentbit.Retry, func() int {
		defer relay.Drain()
		running := cgo.Handle(context).Value().(instance)
		if running.pipeline.Flush(record.Tag{Text: C.GoString(tag)}, unsafe.Slice((*byte)(data), size)) {
			return fluentbit.OK
		}
		return fluentbit.Retry
	})
}

//export sluiceExit
func sluiceExit(context C.uintptr_t) int {
	return fluentbit.Callback(fluentbit.Error, func() int {
		defer relay.Drain()
		handle := cgo.Handle(context)
		defer handle.Delete()
		running := handle.Value().(instance)
		running.log.Debug("stopping", "reload", running.reloading())
		agent.Stop(running.pipeline)
		return fluentbit.OK
	})
}

func main() {}
