// Command in_mongo_tail is built as a shared library: the Fluent Bit input plugin named mongo_tail.
package main

// #include <stddef.h>
import "C"

import (
	"runtime/cgo"
	"unsafe"

	"github.com/fluent/fluent-bit-go/input"

	"sluice/internal/fluentbit/hostapi"
	"sluice/internal/input/mongotail"
	"sluice/internal/version"
)

// All that this process's instances share.
var (
	registry mongotail.Registry
	relay    hostapi.LogRelay

	registration = hostapi.Registration{Fill: func(definition unsafe.Pointer) {
		description := "Follow a MongoDB collection (sluice " + version.String() + ")"
		keys := hostapi.NewConfigMap(mongotail.KeyNames(), nil)
		input.FLBPluginRegisterWithOptions(definition, input.WithName("mongo_tail"), input.WithDescription(description), input.WithConfigMap(keys))
	}}
)

type instance struct {
	tail   *mongotail.Input
	intake *hostapi.Intake
}

//export FLBPluginRegister
func FLBPluginRegister(definition unsafe.Pointer) int {
	return hostapi.Callback(-1, func() int {
		registration.Register(definition)
		return 0
	})
}

//export sluiceInit
func sluiceInit(plugin unsafe.Pointer) int {
	return hostapi.Callback(input.FLB_ERROR, func() int {
		defer relay.Drain()
		section := hostapi.NewInstance(plugin, hostapi.Input)
		logs := relay.Logs(section)
		if hostapi.ThreadContext() != 0 {
			logs("input:mongo_tail").Error("two inputs cannot share a thread; remove Threaded Off")
			return input.FLB_ERROR
		}
		intake := section.Intake("mongo_tail")
		tail := mongotail.StartSection(section.Keys(input.FLBPluginConfigKey), intake, &registry, logs)
		if tail == nil {
			return input.FLB_ERROR
		}
		intake.SeparatePauses(section)
		hostapi.SetThreadContext(uintptr(cgo.NewHandle(instance{tail, intake})))
		return input.FLB_OK
	})
}

//export FLBPluginInputCallback
func FLBPluginInputCallback(data *unsafe.Pointer, size *C.size_t) int {
	return onThisThread(func(i instance) {
		i.tail.Poll()
		reply, length := i.intake.Reply()
		*data, *size = reply, C.size_t(length)
	})
}

//export FLBPluginInputPause
func FLBPluginInputPause() { onThisThread(func(i instance) { i.tail.Pause() }) }

//export FLBPluginInputResume
func FLBPluginInputResume() { onThisThread(func(i instance) { i.tail.Resume() }) }

//export FLBPluginExit
func FLBPluginExit() int {
	return onThisThread(func(i instance) {
		cgo.Handle(hostapi.ThreadContext()).Delete()
		hostapi.SetThreadContext(0)
		defer i.intake.Close()
		i.tail.Stop()
	})
}

// onThisThread runs a callback's body on the instance that the calling thread belongs to, if any.
func onThisThread(body func(instance)) int {
	return hostapi.Callback(input.FLB_ERROR, func() int {
		defer relay.Drain()
		if handle := hostapi.ThreadContext(); handle != 0 {
			body(cgo.Handle(handle).Value().(instance))
		}
		return input.FLB_OK
	})
}

func main() {}
