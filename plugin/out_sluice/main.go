// Command out_sluice is built as a shared library: the Fluent Bit output plugin named sluice.
package main

// #include <stddef.h>
import "C"

import (
	"log/slog"
	"math"
	"strings"
	"unsafe"

	"github.com/fluent/fluent-bit-go/output"

	"sluice/internal/fluentbit/hostapi"
	"sluice/internal/pipeline"
	"sluice/internal/record"
	"sluice/internal/version"
)

// All that this process's instances share.
var (
	agent   pipeline.Agent
	relay   hostapi.LogRelay
	reloads hostapi.Reloads

	registration = hostapi.Registration{Fill: func(definition unsafe.Pointer) {
		description := "Route, throttle, process and deliver logs (" + version.String() + ")"
		keys := hostapi.NewConfigMap(pipeline.AcceptedKeys())
		output.FLBPluginRegisterWithOptions(definition, output.WithName("sluice"), output.WithDescription(description), output.WithConfigMap(keys))
	}}
)

// instance is the context of one [OUTPUT] section.
type instance struct {
	pipeline  *pipeline.Instance
	log       *slog.Logger
	reloading func() bool
}

//export FLBPluginRegister
func FLBPluginRegister(definition unsafe.Pointer) int {
	return hostapi.Callback(-1, func() int {
		registration.Register(definition)
		reloads.Registered(definition)
		return 0
	})
}

// The last registration ends with the process, also after a reload whose new configuration did not
// start. It also ends at a reload that no longer loads the plugin, and a later one may load it again.
//
//export sluiceUnregister
func sluiceUnregister(definition unsafe.Pointer) {
	hostapi.Callback(0, func() int {
		left := reloads.Unregistered(definition)
		if left == 0 {
			relay.Detach()
			agent.Exit()
		}
		return 0
	})
}

//export sluiceInit
func sluiceInit(plugin unsafe.Pointer) int {
	return hostapi.Callback(output.FLB_ERROR, func() int {
		defer relay.Drain()
		section := hostapi.NewInstance(plugin, hostapi.Output)
		logs := relay.Logs(section)
		log := logs("output:sluice")
		if !section.LiftRetryLimit() {
			log.Warn("cannot lift this host's Retry_Limit; set Retry_Limit no_limits, or it discards the chunks that a full queue refuses")
		}
		host := describeHost(section)
		log.Debug("read the host's settings", "storage_path", host.StoragePath, "sync_full", host.SyncFull, "match", host.Match, "alias", host.Alias)
		started := agent.Start(section.Keys(output.FLBPluginConfigKey), host, logs)
		if started == nil {
			return output.FLB_ERROR
		}
		limit := math.MaxInt32
		if started.ReadsContainerLines() {
			limit = 1
		}
		configured := section.PostponeWorkers(limit)
		if configured > limit {
			log.Warn("using one worker, since chunks that passed each other would join the parts of different container lines", "workers", configured)
		}
		output.FLBPluginSetContext(plugin, &instance{started, log, host.Reloading})
		return output.FLB_OK
	})
}

func describeHost(section hostapi.Instance) pipeline.Host {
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
	hostapi.Callback(output.FLB_ERROR, func() int {
		defer relay.Drain()
		agent.Run()
		hostapi.ReleasePages()
		return output.FLB_OK
	})
}

//export FLBPluginFlushCtx
func FLBPluginFlushCtx(context unsafe.Pointer, data unsafe.Pointer, size C.size_t, tag *C.char) int {
	return hostapi.Callback(output.FLB_RETRY, func() int {
		defer relay.Drain()
		running := output.FLBPluginGetContext(context).(*instance)
		if running.pipeline.Flush(record.Tag{Text: C.GoString(tag)}, unsafe.Slice((*byte)(data), size)) {
			return output.FLB_OK
		}
		return output.FLB_RETRY
	})
}

//export sluiceExit
func sluiceExit(context unsafe.Pointer) int {
	return hostapi.Callback(output.FLB_ERROR, func() int {
		defer relay.Drain()
		running := output.FLBPluginGetContext(context).(*instance)
		// fluent-bit-go never forgets a context, so this one must let go of what it holds.
		defer func() { *running = instance{} }()
		running.log.Debug("stopping", "reload", running.reloading())
		agent.Stop(running.pipeline)
		return output.FLB_OK
	})
}

func main() {}
