package mongoconn

import (
	"context"
	"sync"
	"time"
)

const (
	// slots and the connection that watches the server make four connections for an agent.
	slots = 3
	// SlowWrite is well above what a healthy server takes over a write, with its journal and replication.
	SlowWrite = 500 * time.Millisecond
)

// Limit keeps a burst of writes on a few connections, since a flush has one for each collection and
// thousands of agents may share a server. It waits for one of the shared client's slots, which is free
// again when done is called, or after SlowWrite if the write hangs. Writes that are expected to be slow
// have slots of their own, so that they hold up no other.
func (c *Conn) Limit(ctx context.Context, slow bool) (done func()) {
	shared := c.acquire()
	if shared == nil {
		return func() {}
	}
	taken := shared.slots
	if slow {
		taken = shared.slowSlots
	}
	select {
	case taken <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	free := sync.OnceFunc(func() { <-taken })
	timer := time.AfterFunc(SlowWrite, free)
	return func() {
		timer.Stop()
		free()
	}
}
