package delivery

import (
	"slices"
	"time"

	"sluice/internal/delivery/sender"
	"sluice/internal/storage/queue"
)

// Outputs are those of one set of settings. A flush uses one Outputs from its start to its end.
type Outputs struct {
	core *Core
	// Both are in the order of Settings.Destinations.
	targets []*sender.Target
	senders []*sender.Sender
}

func (o *Outputs) named(name string) *sender.Sender {
	if i := slices.IndexFunc(o.senders, func(s *sender.Sender) bool { return s.Name() == name }); i >= 0 {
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
	var fresh []*sender.Sender
	for _, d := range settings.Destinations {
		s := old.named(d.Name)
		if s == nil {
			s = c.leaving[d.Name]
		}
		if s == nil {
			var err error
			s, err = c.shared.NewSender(d.Name)
			if err != nil {
				for _, opened := range fresh {
					opened.Queue().Close()
				}
				return nil, err
			}
			fresh = append(fresh, s)
		}
		next.senders = append(next.senders, s)
	}

	c.shared.SetFlushTimeout(settings.FlushTimeout)
	c.shared.Memory.SetLimit(settings.HoldLimit)
	next.targets = c.shared.NewTargets(settings.Destinations, old.targets)
	// All are held first, so that one which only moves from chain to chain is not closed on the way.
	for _, t := range next.targets {
		t.Hold()
		defer t.Release()
	}
	for i, s := range next.senders {
		delete(c.leaving, s.Name())
		s.SetChain(next.targets[i].Chain())
	}
	for _, s := range fresh {
		var inherited *queue.Queue
		if settings.Inherited != nil {
			inherited = settings.Inherited(s.Name())
		}
		s.Start(inherited)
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
		if c.Outputs().named(s.Name()) == nil {
			c.leaving[s.Name()] = s
			c.shared.Go(func() { c.letDrain(s) })
		}
	}
}

func (c *Core) letDrain(s *sender.Sender) {
	// It stops leaving if its output comes back, or if Close takes it.
	isLeaving := func() bool {
		c.changing.Lock()
		defer c.changing.Unlock()
		return c.leaving[s.Name()] == s
	}
	since := time.Now()
	for isLeaving() && !s.AwaitEmpty(100*time.Millisecond) {
		if s.StalledFor(since) > c.shared.FlushTimeout() {
			break
		}
	}
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.leaving[s.Name()] != s {
		return
	}
	delete(c.leaving, s.Name())
	s.Stop(true)
	empty := s.Queue().Empty()
	s.Close()
	c.scope.Metrics.Forget("output", s.Name())
	if empty || c.options.OnRemoved == nil {
		return
	}
	if s.Queue().OnDisk() {
		c.options.OnRemoved(s.Name(), nil)
		return
	}
	c.options.OnRemoved(s.Name(), s.Queue())
}
