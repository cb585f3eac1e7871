package delivery

import (
	"slices"
	"time"

	"sluice/internal/queue"
)

// Outputs are those of one set of settings. A flush uses one Outputs from its start to its end.
type Outputs struct {
	core *Core
	// Both are in the order of Settings.Destinations.
	targets []*target
	senders []*sender
}

func (o *Outputs) sender(name string) *sender {
	if i := slices.IndexFunc(o.senders, func(s *sender) bool { return s.name == name }); i >= 0 {
		return o.senders[i]
	}
	return nil
}

// Configure puts settings in force, or fails and changes nothing. An output keeps its queue as long as
// it keeps its name. The Outputs from before still work, until the caller gives them to Retire.
func (c *Core) Configure(settings Settings) (*Outputs, error) {
	c.changing.Lock()
	defer c.changing.Unlock()
	old, next := c.Outputs(), &Outputs{core: c}
	var fresh []*sender
	for _, d := range settings.Destinations {
		s := old.sender(d.Name)
		if s == nil {
			s = c.leaving[d.Name]
		}
		if s == nil {
			var err error
			s, err = c.newSender(d.Name)
			if err != nil {
				for _, opened := range fresh {
					opened.queue.Close()
				}
				return nil, err
			}
			fresh = append(fresh, s)
		}
		next.senders = append(next.senders, s)
	}

	c.timeout.Store(int64(settings.FlushTimeout))
	c.memory.SetLimit(settings.HoldLimit)
	next.targets = c.newTargets(settings.Destinations, old.targets)
	// All are held first, so that one which only moves from chain to chain is not closed on the way.
	for _, t := range next.targets {
		t.hold()
		defer t.release()
	}
	for i, s := range next.senders {
		delete(c.leaving, s.name)
		s.setChain(next.targets[i].chain())
	}
	for _, s := range fresh {
		var inherited *queue.Queue
		if settings.Inherited != nil {
			inherited = settings.Inherited(s.name)
		}
		s.start(inherited)
	}
	c.current.Store(next)
	return next, nil
}

// Retire ends Outputs that Configure has replaced, once no flush uses them. An output that is gone
// still gets its backlog, for as long as it keeps taking it.
func (c *Core) Retire(old *Outputs) {
	c.changing.Lock()
	defer c.changing.Unlock()
	for _, s := range old.senders {
		if c.Outputs().sender(s.name) == nil {
			c.leaving[s.name] = s
			c.spawn(&c.background, func() { c.letDrain(s) })
		}
	}
}

func (c *Core) letDrain(s *sender) {
	// It stops leaving if its output comes back, or if Close takes it.
	isLeaving := func() bool {
		c.changing.Lock()
		defer c.changing.Unlock()
		return c.leaving[s.name] == s
	}
	since := time.Now()
	for isLeaving() && !s.await(100*time.Millisecond, s.queue.Empty) {
		if s.stalledFor(since) > c.flushTimeout() {
			break
		}
	}
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.leaving[s.name] != s {
		return
	}
	delete(c.leaving, s.name)
	s.stop(true)
	empty := s.queue.Empty()
	s.close()
	c.scope.Metrics.Forget("output", s.name)
	if empty || c.options.OnRemoved == nil {
		return
	}
	if s.queue.OnDisk() {
		c.options.OnRemoved(s.name, nil)
		return
	}
	c.options.OnRemoved(s.name, s.queue)
}
