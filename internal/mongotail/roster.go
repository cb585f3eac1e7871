package mongotail

import (
	"fmt"
	"sync"
)

// Roster is what the inputs of one process know of each other. It keeps two from sharing a store,
// and carries positions across a reload, which thus skips nothing even with no store or a failing one.
// The zero Roster is ready.
type Roster struct {
	mu     sync.Mutex
	stores map[string]bool
	// left holds the positions of the inputs that stopped last, by source and store. Fluent Bit stops
	// inputs in the reverse of the order it starts them, so of equal ones the last in is the first out.
	left     map[seat][]*position
	stopping bool
}

// seat is what makes an input the same one after a reload.
type seat struct{ servers, namespace, name, store string }

// join returns the position at which the same input stopped for a reload, or nil.
func (r *Roster) join(s seat) (*position, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopping = false
	if s.store != "" {
		if r.stores[s.store] {
			return nil, fmt.Errorf("another input keeps its position in %s; give each its own id_store_file, or with id_store_collection its own id", s.store)
		}
		if r.stores == nil {
			r.stores = map[string]bool{}
		}
		r.stores[s.store] = true
	}
	positions := r.left[s]
	if len(positions) == 0 {
		return nil, nil
	}
	r.left[s] = positions[:len(positions)-1]
	return positions[len(positions)-1], nil
}

func (r *Roster) leave(s seat, at *position) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.stopping {
		r.stopping, r.left = true, map[seat][]*position{}
	}
	delete(r.stores, s.store)
	r.left[s] = append(r.left[s], at)
}
