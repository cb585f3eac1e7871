package mongotail

import (
	"context"
	"sync/atomic"
	"time"

	"sluice/internal/telemetry"
)

const saveTimeout = 5 * time.Second

// saver writes positions to a store, away from the host's thread.
type saver struct {
	store   store
	failure *telemetry.RateLimitedLog
	wanted  atomic.Pointer[position]
	changed chan struct{}
	saved   *position // belongs to whoever calls flush
}

func newSaver(to store, scope telemetry.Scope) *saver {
	return &saver{
		store: to, changed: make(chan struct{}, 1),
		failure: scope.ErrorLog("cannot save the position; a restart would repeat what was read since the last save"),
	}
}

// offer names the position to save, or with nil asks for another try at the last one.
func (s *saver) offer(at *position) {
	if at != nil {
		s.wanted.Store(at)
	}
	signal(s.changed)
}

func (s *saver) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
			s.flush(ctx)
		}
	}
}

// flush saves the position last offered, unless that is done. It must not run twice at once.
func (s *saver) flush(ctx context.Context) {
	wanted := s.wanted.Load()
	if s.store == nil || wanted == s.saved {
		return
	}
	bounded, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	err := s.store.save(bounded, *wanted)
	switch {
	case err == nil:
		s.saved = wanted
		s.failure.Recover("saving the position again")
	case ctx.Err() == nil:
		s.failure.Fail(err, "store", s.store)
	}
}
