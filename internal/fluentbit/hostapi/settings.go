package hostapi

/*
#include <stdlib.h>
#include "host.h"
*/
import "C"

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// terminated returns text as a C string in Go's memory, which C must not keep after the call.
func terminated(text string) *C.char {
	return (*C.char)(unsafe.Pointer(unsafe.StringData(text + "\x00")))
}

// ServiceText returns a [SERVICE] key whose value is text, or "" if it is not set.
// known is false in a host that does not tell.
func (Instance) ServiceText(key string) (value string, known bool) {
	var text *C.char
	found := C.sluice_service_text(terminated(key), &text)
	return C.GoString(text), found != 0
}

// Alias returns an output's Alias, or "" if it has none or the host does not tell.
func (i Instance) Alias() string {
	return C.GoString(C.sluice_output_text(i.plugin.instance, terminated("alias")))
}

// Match returns text that differs between outputs whose Match or Match_Regex differ, or "" if the
// host does not tell. The host keeps a Match_Regex only in compiled form, so that appears as a hash.
func (i Instance) Match() string {
	match := C.GoString(C.sluice_output_text(i.plugin.instance, terminated("match")))
	var size C.uint
	program := C.sluice_match_regex_program(i.plugin.instance, &size)
	if program == nil {
		return match
	}
	hash := xxh3.HashString(C.GoStringN(program, C.int(size)))
	return strings.TrimSpace(fmt.Sprintf("%s regex:%016x", match, hash))
}

// LiftRetryLimit makes the host retry an output's chunks for ever, and reports whether it could.
func (i Instance) LiftRetryLimit() bool {
	return C.sluice_set_output_key(i.plugin.instance, terminated("retry_limit"), terminated("no_limits")) != 0
}

// PostponeWorkers ends a successful Init of an output; workers.c says why. At most limit workers will
// start. It returns the section's Workers, or 0 in a host that does not tell, where the limit has no effect.
func (i Instance) PostponeWorkers(limit int) (configured int) {
	return int(C.sluice_postpone_workers(i.plugin, C.int(limit)))
}
