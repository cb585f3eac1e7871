package hostapi

import (
	"sync"
	"unsafe"
)

// Reloads notices the host's reloads. The zero Reloads is ready, and safe for concurrent use.
//
// A reload registers the plugin anew before it stops the old instances. If it finds the new
// configuration invalid, it unregisters that again and they run on. So an instance is being
// reloaded for as long as there is a registration that is newer than the instance. The host's own
// flag, which FLBPluginOutputPreExit receives, stays set after an abandoned reload.
type Reloads struct {
	mu      sync.Mutex
	latest  int
	numbers map[unsafe.Pointer]int // of the live registrations, counted from 1
}

// Registered is called from FLBPluginRegister.
func (r *Reloads) Registered(definition unsafe.Pointer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.numbers == nil {
		r.numbers = map[unsafe.Pointer]int{}
	}
	r.latest++
	r.numbers[definition] = r.latest
}

// Unregistered is called from FLBPluginUnregister. It returns how many registrations are left.
func (r *Reloads) Unregistered(definition unsafe.Pointer) (left int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.numbers, definition)
	return len(r.numbers)
}

// Watch is called from FLBPluginInit. Its result reports whether a reload is replacing that instance.
func (r *Reloads) Watch() (reloading func() bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	latestAtInit := r.latest
	return func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, number := range r.numbers {
			if number > latestAtInit {
				return true
			}
		}
		return false
	}
}
