// Command out_sluice is built as a shared library: the Fluent Bit output plugin named sluice.
package main

// #include <stdint.h>
// #include <stddef.h>
import "C"

import (
	"runtime/cgo"
	"unsafe"

	"sluice/internal/fluentbit"
	"sluice/internal/pipeline"
	"sluice/internal/record"
	"sluice/internal/version"
)

// All that this process's instances share.
var (
	agent pipeline.Agent
	relay fluentbit.LogRelay
)

//export FLBPluginRegister
func FLBPluginRegister(definition unsafe.Pointer) int {
	return fluentbit.Callback(-1, func() int {
		fluentbit.Register(definition, fluentbit.Output, "sluice", "Route, throttle, process and deliver logs ("+version.String()+")")
		return 0
	})
}

//export FLBPluginUnregister
func FLBPluginUnregister(definition unsafe.Pointer) {
	fluentbit.Unregister(definition)
}

//export sluiceInit
func sluiceInit(plugin unsafe.Pointer) int {
	return fluentbit.Callback(fluentbit.Error, func() int {
		defer relay.Drain()
		section := fluentbit.NewInstance(plugin, fluentbit.Output)
		instance := agent.Start(section.Key, pipeline.Host{}, relay.Logs(section))
		if instance == nil {
			return fluentbit.Error
		}
		section.SetContext(uintptr(cgo.NewHandle(instance)))
		return fluentbit.OK
	})
}

//export FLBPluginFlushCtx
func FLBPluginFlushCtx(context C.uintptr_t, data unsafe.Pointer, size C.size_t, tag *C.char) int {
	return fluentbit.Callback(fluentbit.Retry, func() int {
		defer relay.Drain()
		instance := cgo.Handle(context).Value().(*pipeline.Pipeline)
		if instance.Flush(record.Tag{Text: C.GoString(tag)}, unsafe.Slice((*byte)(data), size)) {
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
		agent.Stop(handle.Value().(*pipeline.Pipeline))
		return fluentbit.OK
	})
}

func main() {}
