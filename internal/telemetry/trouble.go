package telemetry

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const summaryInterval = time.Minute

// Trouble logs an error that may repeat: once at first, then as a summary each minute, and its end.
// Trouble that comes and goes is held to the same pace. It is safe for concurrent use.
type Trouble struct {
	scope   Scope
	level   slog.Level
	message string

	failing atomic.Bool
	mu      sync.Mutex
	since   time.Time
	lastLog time.Time
	skipped int
	logged  bool // whether this spell of trouble has been logged, and so its end should be
}

// Trouble returns a Trouble that logs message as an error.
func (s Scope) Trouble(message string) *Trouble {
	return &Trouble{scope: s, level: slog.LevelError, message: message}
}

// Nuisance returns a Trouble that logs message as a warning.
func (s Scope) Nuisance(message string) *Trouble {
	return &Trouble{scope: s, level: slog.LevelWarn, message: message}
}

// Fail notes one more failure.
func (t *Trouble) Fail(err error, attributes ...any) {
	t.failWith(err, func() []any { return attributes })
}

func (t *Trouble) failWith(err error, attributes func() []any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.scope.Now()
	if !t.failing.Swap(true) {
		t.since, t.logged = now, false
	}
	if !t.lastLog.IsZero() && now.Sub(t.lastLog) < summaryInterval {
		t.skipped++
		return
	}
	line := append([]any{"error", err}, attributes()...)
	if t.skipped > 0 {
		line = append(line, "repeats", t.skipped, "in", now.Sub(t.lastLog).Round(time.Second))
	}
	t.scope.Log.Log(context.Background(), t.level, t.message, line...)
	t.lastLog, t.skipped, t.logged = now, 0, true
}

// Recover notes a success. After a logged failure it logs message; otherwise it costs one load.
func (t *Trouble) Recover(message string) {
	if !t.failing.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failing.Swap(false) && t.logged {
		t.scope.Log.Info(message, "after", t.scope.Now().Sub(t.since).Round(time.Millisecond))
	}
}
