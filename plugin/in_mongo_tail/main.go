// Command in_mongo_tail is built as a shared library: the Fluent Bit input plugin named mongo_tail.
package main

// #include <stddef.h>
import "C"

import (
	"runtime/cgo"
	"unsafe"

	"sluice/internal/fluentbit"
	"sluice/internal/mongotail"
	"sluice/internal/version"
)

// All that this process's instances share.
var (
	roster mongotail.Roster
	relay  fluentbit.LogRelay
)

type instance struct {
	input  *mongotail.Input
	intake *fluentbit.Intake
}

//export FLBPluginRegister
func FLBPluginRegister(definition unsafe.Pointer) int {
	return fluentbit.Callback(-1, func() int {
		fluentbit.Register(definition, fluentbit.Input, "mongo_tail", "Follow a MongoDB collection (sluice "+version.String()+")")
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
		section := fluentbit.NewInstance(plugin, fluentbit.Input)
		logs := relay.Logs(section)
		if fluentbit.ThreadContext() != 0 {
			logs("input:mongo_tail").Error("two inputs cannot share a thread; remove Threaded Off")
			return fluentbit.Error
		}
		intake := section.Intake()
		input := mongotail.StartSection(section.Key, intake, &roster, logs)
		if input == nil {
			return fluentbit.Error
		}
		intake.SeparatePauses(section)
		fluentbit.SetThreadContext(uintptr(cgo.NewHandle(instance{input, intake})))
		return fluentbit.OK
	})
}

//export FLBPluginInputCallback
func FLBPluginInputCallback(data *unsafe.Pointer, size *C.size_t) int {
	return onThisThread(func(i instance) {
		i.input.Poll()
		reply, length := i.intake.Reply()
		*data, *size = reply, C.size_t(length)
	})
}

//export FLBPluginInputPause
func FLBPluginInputPause() { onThisThread(func(i instance) { i.input.Pause() }) }

//export FLBPluginInputResume
func FLBPluginInputResume() { onThisThread(func(i instance) { i.input.Resume() }) }

//export FLBPluginExit
func FLBPluginExit() int {
	return onThisThread(func(i instance) {
		cgo.Handle(fluentbit.ThreadContext()).Delete()
		fluentbit.SetThreadContext(0)
		defer i.intake.Close()
		i.input.Stop()
	})
}

// onThisThread runs a callback's body on the instance that the calling thread belongs to, if any.
func onThisThread(body func(instance)) int {
	return fluentbit.Callback(fluentbit.Error, func() int {
		defer relay.Drain()
		if handle := fluentbit.ThreadContext(); handle != 0 {
			body(cgo.Handle(handle).Value().(instance))
		}
		return fluentbit.OK
	})
}

func main() {}
