package delivery

import (
	"context"
	"slices"

	"sluice/internal/delivery/sender"
	"sluice/internal/storage/state"
)

func (a *admitted) saved() bool {
	return !slices.ContainsFunc(a.senders, func(s *sender.Sender) bool { return !s.Queue().Saved() })
}

// awaitSaved waits until a chunk that a disk did not take is delivered, or saved after all.
// Failing that, it remembers the chunk for its retry.
func (c *Core) awaitSaved(ctx context.Context, a *admitted) bool {
	for _, s := range a.senders {
		s.AwaitSaved(timeLeft(ctx))
	}
	// While the journal says that the chunk has only begun, the next start would discard its frames.
	delivered := !slices.ContainsFunc(a.senders, func(s *sender.Sender) bool { return !s.Queue().Empty() })
	noted := false
	if a.saved() {
		noted = c.note(a, state.Queued)
	}
	if noted || delivered {
		a.reportSafe()
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsaved[a.fingerprint] = append(c.unsaved[a.fingerprint], a)
	return false
}

// claimUnsaved returns the chunk that this flush is a retry of, if any. Until it is remembered again,
// an equal chunk counts as new.
func (c *Core) claimUnsaved(fingerprint state.Fingerprint) *admitted {
	c.mu.Lock()
	defer c.mu.Unlock()
	equals := c.unsaved[fingerprint]
	if len(equals) == 0 {
		return nil
	}
	c.unsaved[fingerprint] = equals[1:]
	if len(equals) == 1 {
		delete(c.unsaved, fingerprint)
	}
	return equals[0]
}

// noteSavedChunks lets the next run recognise the chunks in retry that have become safe.
func (c *Core) noteSavedChunks() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, equals := range c.unsaved {
		for _, a := range equals {
			if a.noted || !a.saved() {
				continue
			}
			a.noted = c.note(a, state.Unanswered)
			if a.noted {
				a.reportSafe()
			}
		}
	}
	// No chunk comes back for what Submit queued.
	if submitted := c.unsaved[state.Fingerprint{}]; submitted != nil {
		c.unsaved[state.Fingerprint{}] = slices.DeleteFunc(submitted, func(a *admitted) bool { return a.noted })
	}
}
