// Package telemetry gives each instance its log, its metrics and its guard against panics.
package telemetry

import (
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"
)

// Scope is what every part of one instance shares.
type Scope struct {
	// Log takes constant messages. Text from records goes in attributes, which are quoted.
	Log     *slog.Logger
	Metrics *Metrics
	// Now is the clock that quotas and caches read; tests replace it.
	Now func() time.Time

	panics *RateLimitedLog
}

// NewScope returns the scope of the instance called id.
func NewScope(id string, log *slog.Logger) Scope {
	s := Scope{Log: log, Metrics: newMetrics(id), Now: time.Now}
	s.panics = s.ErrorLog("recovered from a panic; please report this")
	return s
}

// Discard returns a scope that logs nothing.
func Discard() Scope { return NewScope("sluice", slog.New(slog.DiscardHandler)) }

// With returns the scope with attributes added to each log line.
func (s Scope) With(attributes ...any) Scope {
	s.Log = s.Log.With(attributes...)
	return s
}

// Go runs work in a goroutine that a panic ends quietly, instead of ending the host.
// Whatever must happen even then, such as WaitGroup.Done, is deferred inside work.
func (s Scope) Go(work func()) {
	go func() {
		_ = s.Guard(func() error { // Guard has logged it
			work()
			return nil
		})
	}()
}

// Guard runs work, and turns a panic into an error that it also logs and counts.
func (s Scope) Guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			s.Metrics.Panics.Inc()
			s.panics.failWith(err, func() []any { return []any{"stack", string(debug.Stack())} })
		}
	}()
	return work()
}
