package forward

import (
	"sync/atomic"
	"time"
)

// recently is how long a peer's past behaviour is taken to say something about its present state.
const recently = 30 * time.Second

// timestamp is when something last happened. It is safe for concurrent use.
type timestamp struct{ at atomic.Pointer[time.Time] }

func (t *timestamp) setToNow() {
	now := time.Now()
	t.at.Store(&now)
}

func (t *timestamp) isRecent() bool {
	at := t.at.Load()
	return at != nil && time.Since(*at) < recently
}
