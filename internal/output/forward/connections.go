package forward

import (
	"context"
	"sync"
	"time"

	"sluice/internal/output/forward/wire"
)

const (
	mostIdleConnections = 32
	// spareConnectionLife is how long an idle connection other than the latest is kept.
	spareConnectionLife = time.Minute
)

// connection is a connection with its history.
type connection struct {
	*wire.Conn
	opened    time.Time
	idleSince time.Time // zero until it has been idle
	readsZstd bool      // the peer has shown so on this connection
}

// wasIdle reports whether the connection has lain unused, so that the peer may have dropped it unseen.
func (c *connection) wasIdle() bool { return !c.idleSince.IsZero() }

// connectionPool is one peer's connections. Each serves one transfer at a time, so Writes that run
// at once neither wait for each other nor share a failure.
type connectionPool struct {
	endpoint wire.Endpoint
	settings *Settings

	mu     sync.Mutex
	idle   []*connection // the latest last
	busy   int
	closed bool
}

// take returns an idle connection that still works, or else a new one. It is the caller's until release.
func (p *connectionPool) take(ctx context.Context) (*connection, error) {
	for {
		c := p.takeIdle()
		if c == nil {
			return p.open(ctx)
		}
		err := c.Check()
		if err == nil && p.mayReuse(c) {
			return c, nil
		}
		c.Close()
		p.discard(c)
		if wire.IsObjection(err) {
			return nil, err
		}
	}
}

// open returns a new connection, on the terms of take.
func (p *connectionPool) open(ctx context.Context) (*connection, error) {
	conn, err := p.endpoint.Dial(ctx)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy++
	return &connection{Conn: conn, opened: time.Now()}, nil
}

func (p *connectionPool) takeIdle() *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	last := len(p.idle) - 1
	c := p.idle[last]
	p.idle[last] = nil
	p.idle = p.idle[:last]
	p.busy++
	return c
}

// mayReuse reports whether the settings and the peer allow c to be used again.
func (p *connectionPool) mayReuse(c *connection) bool {
	life := p.settings.KeepaliveTime
	return p.settings.Keepalive && !c.OneMessage && (life == 0 || time.Since(c.opened) < life)
}

// release ends the use of a connection on which nothing failed.
func (p *connectionPool) release(c *connection) {
	p.mu.Lock()
	p.busy--
	keep := p.mayReuse(c) && !p.closed && len(p.idle) < mostIdleConnections
	if keep {
		c.idleSince = time.Now()
		p.idle = append(p.idle, c)
	}
	p.mu.Unlock()
	if !keep {
		c.Close()
	}
}

// discard ends the use of a connection that failed.
func (p *connectionPool) discard(c *connection) {
	c.Abort()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy--
}

func (p *connectionPool) isEmpty() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.idle)+p.busy == 0
}

// closeStale closes the idle connections that are expired, spare or dead.
func (p *connectionPool) closeStale() {
	p.closeIdle(func(c *connection, latest bool) bool {
		spare := !latest && time.Since(c.idleSince) > spareConnectionLife
		return spare || !p.mayReuse(c) || c.Check() != nil
	})
}

func (p *connectionPool) closeAllIdle() {
	p.closeIdle(func(*connection, bool) bool { return true })
}

// closeIdle calls unwanted under the lock. Otherwise a Write would find no connection meanwhile,
// and open another.
func (p *connectionPool) closeIdle(unwanted func(c *connection, latest bool) bool) {
	var kept, closing []*connection
	p.mu.Lock()
	for i, c := range p.idle {
		if unwanted(c, i == len(p.idle)-1) {
			closing = append(closing, c)
		} else {
			kept = append(kept, c)
		}
	}
	p.idle = kept
	p.mu.Unlock()
	for _, c := range closing {
		c.Close()
	}
}

// close closes the idle connections now, and the others as they are released.
func (p *connectionPool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.closeAllIdle()
}
