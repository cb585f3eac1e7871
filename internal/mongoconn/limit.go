package mongoconn

import (
	"context"
	"sync"
	"time"
)

const (
	slots = 4
	// slotTime is about the longest that a healthy server takes over a small insert.
	slotTime = 25 * time.Millisecond
)

// Limit keeps a burst of short commands on a few connections, since a flush has one for each collection
// and thousands of agents may share a server. It waits for one of the shared client's slots, which is
// free again when done is called. It is also free after slotTime, so that slow commands hold up no other.
func (c *Conn) Limit(ctx context.Context) (done func()) {
	shared := c.acquire()
	if shared == nil {
		return func() {}
	}
	select {
	case shared.slots <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	free := sync.OnceFunc(func() { <-shared.slots })
	timer := time.AfterFunc(slotTime, free)
	return func() {
		timer.Stop()
		free()
	}
}
