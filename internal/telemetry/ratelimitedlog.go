package telemetry

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const summaryInterval = time.Minute

// RateLimitedLog logs an error that may repeat: once at first, then as a summary each minute, and its end.
// An error that comes and goes is held to the same pace. It is safe for concurrent use.
type RateLimitedLog struct {
	scope   Scope
	level   slog.Level
	message string

	failing atomic.Bool
	mu      sync.Mutex
	since   time.Time
	lastLog time.Time
	skipped int
	logged  bool // whether this run of failures has been logged, and so its end should be
}

// ErrorLog returns a RateLimitedLog that logs message as an error.
func (s Scope) ErrorLog(message string) *RateLimitedLog {
	return &RateLimitedLog{scope: s, level: slog.LevelError, message: message}
}

// WarningLog returns a RateLimitedLog that logs message as a warning.
func (s Scope) WarningLog(message string) *RateLimitedLog {
	return &RateLimitedLog{scope: s, level: slog.LevelWarn, message: message}
}

// Fail notes one more failure.
func (l *RateLimitedLog) Fail(err error, attributes ...any) {
	l.failWith(err, func() []any { return attributes })
}

func (l *RateLimitedLog) failWith(err error, attributes func() []any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.scope.Now()
	if !l.failing.Swap(true) {
		l.since, l.logged = now, false
	}
	if !l.lastLog.IsZero() && now.Sub(l.lastLog) < summaryInterval {
		l.skipped++
		return
	}
	line := append([]any{"error", err}, attributes()...)
	if l.skipped > 0 {
		line = append(line, "repeats", l.skipped, "in", now.Sub(l.lastLog).Round(time.Second))
	}
	l.scope.Log.Log(context.Background(), l.level, l.message, line...)
	l.lastLog, l.skipped, l.logged = now, 0, true
}

// Recover notes a success. After a logged failure it logs message; otherwise it costs one load.
func (l *RateLimitedLog) Recover(message string) {
	if !l.failing.Load() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failing.Swap(false) && l.logged {
		l.scope.Log.Info(message, "after", l.scope.Now().Sub(l.since).Round(time.Millisecond))
	}
}
