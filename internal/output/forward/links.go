package forward

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/output/forward/wire"
)

const (
	mostIdleLinks = 32
	// spareLinkLife is how long an idle connection other than the latest is kept.
	spareLinkLife = time.Minute
)

// link is a connection with its history.
type link struct {
	*wire.Conn
	opened time.Time
	reused bool // it has been idle, so the peer may have dropped it unseen
	// progress is when it was last taken, written to or acknowledged on, as a time since opened.
	progress atomic.Int64
}

func (l *link) noteProgress() { l.progress.Store(int64(time.Since(l.opened))) }

func (l *link) lastProgress() time.Time { return l.opened.Add(time.Duration(l.progress.Load())) }

// links is one peer's connections. Each serves one shipment at a time, so Writes that run at once
// neither wait for each other nor share a failure.
type links struct {
	endpoint wire.Endpoint
	settings *Settings

	mu     sync.Mutex
	idle   []*link // the latest last
	busy   []*link
	closed bool
}

// take returns a connection for the caller alone, until release: a kept one unless fresh is set.
func (ls *links) take(ctx context.Context, fresh bool) (*link, error) {
	for !fresh {
		l := ls.takeIdle()
		if l == nil {
			break
		}
		err := l.Check()
		if err == nil && ls.keeps(l) {
			return l, nil
		}
		ls.remove(l)
		l.Close()
		if wire.IsObjection(err) {
			return nil, err
		}
	}
	conn, err := ls.endpoint.Dial(ctx)
	if err != nil {
		return nil, err
	}
	l := &link{Conn: conn, opened: time.Now()}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.busy = append(ls.busy, l)
	return l, nil
}

func (ls *links) takeIdle() *link {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if len(ls.idle) == 0 {
		return nil
	}
	last := len(ls.idle) - 1
	l := ls.idle[last]
	l.noteProgress()
	ls.idle, ls.busy = slices.Delete(ls.idle, last, last+1), append(ls.busy, l)
	return l
}

func (ls *links) remove(l *link) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.busy = slices.DeleteFunc(ls.busy, func(other *link) bool { return other == l })
}

// keeps reports whether the settings and the peer allow l to be used again.
func (ls *links) keeps(l *link) bool {
	life := ls.settings.KeepaliveTime
	return ls.settings.Keepalive && !l.OneMessage && (life == 0 || time.Since(l.opened) < life)
}

// release ends the use of l, which is intact if nothing failed on it.
func (ls *links) release(l *link, intact bool) {
	ls.remove(l)
	if !intact {
		l.Abort()
	} else if !ls.keeps(l) || !ls.putIdle(l) {
		l.Close()
	}
}

func (ls *links) putIdle(l *link) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.closed || len(ls.idle) == mostIdleLinks {
		return false
	}
	l.reused, ls.idle = true, append(ls.idle, l)
	return true
}

// anyQuietSince reports whether a connection in use has got nowhere since then.
func (ls *links) anyQuietSince(then time.Time) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return slices.ContainsFunc(ls.busy, func(l *link) bool { return l.lastProgress().Before(then) })
}

// sweep closes the idle connections that are expired, spare or dead, and reports whether any
// connection is left. It checks them under the lock, or a Write would find none and open another.
func (ls *links) sweep() (connected bool) {
	ls.closeIdle(func(l *link, latest bool) bool {
		return !ls.keeps(l) || !latest && time.Since(l.lastProgress()) > spareLinkLife || l.Check() != nil
	})
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return len(ls.idle)+len(ls.busy) > 0
}

func (ls *links) closeIdle(unwanted func(l *link, latest bool) bool) {
	var kept, closing []*link
	ls.mu.Lock()
	for i, l := range ls.idle {
		if unwanted(l, i == len(ls.idle)-1) {
			closing = append(closing, l)
		} else {
			kept = append(kept, l)
		}
	}
	ls.idle = kept
	ls.mu.Unlock()
	for _, l := range closing {
		l.Close()
	}
}

func (ls *links) closeAllIdle() { ls.closeIdle(func(*link, bool) bool { return true }) }

// close closes the idle connections now, and the others as they are released.
func (ls *links) close() {
	ls.mu.Lock()
	ls.closed = true
	ls.mu.Unlock()
	ls.closeAllIdle()
}
