package pipeline

import (
	"sluice/internal/stage/kubernetes"
	"sluice/internal/stage/throttle"
	"sluice/internal/storage/queue"
	"sluice/internal/storage/state"
	"sluice/internal/telemetry"
)

// carried is the state in memory that an instance leaves to the next at a reload.
type carried struct {
	id         string // "" for a section without an Id
	section    state.Section
	queues     map[string]*queue.Queue // by output
	throttles  map[string]*throttle.Throttle
	kubernetes *kubernetes.Stage

	// These are the old instance's, for finish.
	scope telemetry.Scope
	load  func() *Pipeline
}

// finish starts the old pipeline once more, only to stop it as at an exit.
func (c *carried) finish() {
	if len(c.queues) == 0 && c.kubernetes == nil {
		return
	}
	if p := c.load(); p != nil {
		i := newInstance(p)
		if err := i.open(c); err != nil {
			c.scope.Log.Error("cannot start the outputs for a last try", "error", err)
		}
		i.Close()
	}
	for name, q := range c.queues {
		logLostAtExit(c.scope, name, q)
	}
}

func logLostAtExit(scope telemetry.Scope, output string, q *queue.Queue) {
	scope.Log.Error("stopping with a queue in memory that no output owns; it is lost", "output", output, "records", q.Stats().Records)
}
