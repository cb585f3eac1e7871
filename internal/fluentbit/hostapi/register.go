package hostapi

/*
#include <malloc.h>
#include "host.h"
*/
import "C"

import (
	"sync"
	"unsafe"

	"github.com/fluent/fluent-bit-go/output"

	"sluice/internal/config"
)

// ConfigMap is the list of keys that a plugin registers. From 5.1.1 the host refuses any other key.
// The type is the same for inputs and outputs.
type ConfigMap []output.ConfigMap

// NewConfigMap returns the map that accepts each of names in every spelling, and keys that are one of
// prefixes and then anything. The host's error lists the keys in order, so the proper spellings come first.
func NewConfigMap(names, prefixes []string) ConfigMap {
	var keys ConfigMap
	for _, name := range config.Spellings(names) {
		keys = append(keys, output.ConfigMap{Type: output.FLB_CONFIG_MAP_STR, Name: name})
	}
	for _, prefix := range prefixes {
		keys = append(keys, output.ConfigMap{Type: output.FLB_CONFIG_MAP_STR_PREFIX, Name: prefix})
	}
	return keys
}

// Registration is a plugin's answer to FLBPluginRegister, which the host asks for again at each reload.
// It is made once and never freed, since fluent-bit-go has no call that frees a config map.
type Registration struct {
	// Fill calls one of fluent-bit-go's register functions.
	Fill func(definition unsafe.Pointer)

	once   sync.Once
	filled C.struct_sluice_registration
}

// Register fills in the definition that FLBPluginRegister receives.
func (r *Registration) Register(definition unsafe.Pointer) {
	PrepareProcess()
	r.once.Do(func() {
		r.Fill(unsafe.Pointer(&r.filled))
		clearDefaults(r.filled.config_map)
	})
	// fluent-bit-go writes 48 bytes, and hosts before 5.1.1 allocate 32 or 40. So it fills in our
	// struct, and the host's gets as much of that as its allocation holds.
	filled := unsafe.Slice((*byte)(unsafe.Pointer(&r.filled)), unsafe.Sizeof(r.filled))
	copy(unsafe.Slice((*byte)(definition), C.malloc_usable_size(definition)), filled)
}

// clearDefaults removes the empty default that fluent-bit-go gives each key. The host refuses a
// prefix that has one.
func clearDefaults(key *C.struct_sluice_config_key) {
	for key != nil && key.name != nil {
		key.default_value = nil
		key = (*C.struct_sluice_config_key)(unsafe.Add(unsafe.Pointer(key), unsafe.Sizeof(*key)))
	}
}
