package hostcheck

import (
	"slices"
	"strings"

	"sluice/internal/config"
)

// checkStorage warns where records on their way through an instance can be lost or repeated.
func (a *agent) checkStorage(output instance) {
	if output.pipeline.StateRoot(a.serviceText("storage.path")) == "" {
		output.warn(output.Origin, "queues and quota counts are in memory, and a restart loses them; set storage.path in the service section")
	}
	limit, given := output.Find("retry_limit")
	if given && !isOff(output.text("retry_limit")) && !strings.EqualFold(output.text("retry_limit"), "no_limits") {
		output.warn(limit.Origin, "Retry_Limit has no effect, since sluice lifts it; to bound a backlog, set queue_limit and when_full")
	}
	if key, ok := output.Find("processors"); ok && key.Nested {
		output.warn(key.Origin, "Fluent Bit runs an output's own processors again on a chunk that it brings back after a crash; if that changes the chunk, its records are repeated")
	}
	for _, input := range a.inputs {
		if !input.feeds(output.section) {
			continue
		}
		a.checkInputStorage(input)
		pauses, _ := config.ParseBool(input.text("storage.pause_on_chunks_overlimit"))
		discards := output.text("storage.total_limit_size") != "" && !isOff(output.text("storage.total_limit_size"))
		if input.plugin() == "tail" && a.storesOnDisk(input) && discards && !pauses {
			input.warn(input.Origin, "tail can read large files faster than they are sent on, until storage.total_limit_size discards chunks; set storage.pause_on_chunks_overlimit On")
		}
	}
}

func (a *agent) checkInputStorage(input section) {
	if a.serviceText("storage.path") != "" && !a.storesOnDisk(input) {
		input.warn(input.Origin, "this input's chunks are in memory in spite of storage.path, and a crash loses those not yet flushed; set storage.type filesystem")
	}
}

func (a *agent) storesOnDisk(input section) bool {
	kind := input.text("storage.type")
	inherits, _ := config.ParseBool(a.serviceText("storage.inherit"))
	if kind == "" && inherits {
		kind = a.serviceText("storage.type")
	}
	return strings.EqualFold(kind, "filesystem")
}

// serviceText returns a key of the service. A classic file may have several such sections, and the last key wins.
func (a *agent) serviceText(name string) string {
	for _, service := range slices.Backward(a.services) {
		if value := service.text(name); value != "" {
			return value
		}
	}
	return ""
}
