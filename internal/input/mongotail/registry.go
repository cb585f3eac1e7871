package mongotail

import (
	"fmt"
	"sync"
)

// Registry lists the inputs of one process. It keeps two from sharing a store, and carries positions
// across a reload, which thus skips nothing even with no store or a failing one.
// The zero Registry is ready, and it is safe for concurrent use.
type Registry struct {
	mu     sync.Mutex
	stores map[string]bool // those in use
	// stopped holds the positions of the inputs that stopped last. Fluent Bit stops inputs in the reverse
	// of the order it starts them, so those with equal keys form a stack.
	stopped  map[inputKey][]*position
	stopping bool // the last call was to remove
}

// inputKey is what makes an input the same one after a reload.
type inputKey struct{ servers, namespace, name, store string }

// add returns the position at which the same input stopped for a reload, or nil.
func (r *Registry) add(key inputKey) (*position, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopping = false
	if key.store != "" {
		if r.stores[key.store] {
			return nil, fmt.Errorf("another input keeps its position in %s; give each its own id_store_file, or with id_store_collection its own id", key.store)
		}
		if r.stores == nil {
			r.stores = map[string]bool{}
		}
		r.stores[key.store] = true
	}
	positions := r.stopped[key]
	if len(positions) == 0 {
		return nil, nil
	}
	r.stopped[key] = positions[:len(positions)-1]
	return positions[len(positions)-1], nil
}

func (r *Registry) remove(key inputKey, at *position) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.stopping {
		// What is left from an earlier reload belongs to inputs that did not come back.
		r.stopping = true
		r.stopped = map[inputKey][]*position{}
	}
	delete(r.stores, key.store)
	r.stopped[key] = append(r.stopped[key], at)
}
