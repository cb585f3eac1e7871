package forward

import (
	"cmp"
	"context"
	"slices"
	"time"

	"sluice/internal/output/forward/placement"
	"sluice/internal/output/forward/wire"
)

// fleet is the list of peers at one moment. It is never changed: discovery replaces it.
type fleet struct {
	peers      []*peer
	table      *placement.Table // its indexes are those of peers
	discovered bool             // some of the peers come from discovery
}

// newFleet joins the configured servers and the found ones. A peer of the previous fleet that is
// reached as before is taken over, with its health and its connections.
func (o *Output) newFleet(found []Server, previous []*peer) *fleet {
	known := make(map[string]*peer, len(previous))
	for _, p := range previous {
		known[p.name] = p
	}
	f := &fleet{discovered: len(found) > 0}
	var places []placement.Peer
	listed := map[string]bool{}
	for i, server := range slices.Concat(o.settings.Servers, found) {
		name := server.identity()
		if listed[name] {
			continue
		}
		if listed[name] = true; server.Weight == 0 {
			continue
		}
		endpoint := o.endpoint(server, i >= len(o.settings.Servers))
		p := known[name]
		if p == nil || p.endpoint != endpoint {
			p = newPeer(o, name, endpoint)
		}
		f.peers = append(f.peers, p)
		places = append(places, placement.Peer{Name: name, Weight: server.Weight, Standby: server.Standby})
	}
	f.table = placement.New(places, o.settings.Hash == "bytesum")
	return f
}

func (o *Output) endpoint(server Server, discovered bool) wire.Endpoint {
	e := o.template
	e.Address, e.ServerName = server.address(), cmp.Or(server.serviceName, server.host())
	if discovered {
		e.Nameserver = o.nameserver
	}
	c := &e.Credentials
	c.SharedKey, c.Username, c.Password = cmp.Or(server.SharedKey, c.SharedKey), cmp.Or(server.Username, c.Username), cmp.Or(server.Password, c.Password)
	return e
}

// replaceFleet puts a new list in force. Writes under way finish with the peers that they have.
func (o *Output) replaceFleet(ctx context.Context, found []Server) {
	previous := o.fleet.Load().peers
	next := o.newFleet(found, previous)
	added, removed := without(next.peers, previous), without(previous, next.peers)
	for _, p := range removed {
		p.retire() // first, since its successor may take over its metric
	}
	for _, p := range added {
		p.start(ctx)
	}
	o.fleet.Store(next)
	if len(added)+len(removed) > 0 {
		o.scope.Log.Info("the list of peers changed", "peers", len(next.peers), "added", added, "removed", removed)
	}
}

func without(peers, others []*peer) []*peer {
	excluded := make(map[*peer]bool, len(others))
	for _, p := range others {
		excluded[p] = true
	}
	return slices.DeleteFunc(slices.Clone(peers), func(p *peer) bool { return excluded[p] })
}

// usable says which peers may be given records now, or returns nil if none may.
// Those with an overdue ack are used only when there is no other.
func (f *fleet) usable(tried []*peer) []bool {
	now := time.Now()
	up, prompt := make([]bool, len(f.peers)), make([]bool, len(f.peers))
	for i, p := range f.peers {
		up[i] = !p.down.Load() && !slices.Contains(tried, p)
		prompt[i] = up[i] && !p.links.anyQuietSince(now.Add(-p.output.overdueAfter))
	}
	switch {
	case slices.Contains(prompt, true):
		return prompt
	case slices.Contains(up, true):
		return up
	}
	return nil
}

func (f *fleet) anyUp() bool {
	return slices.ContainsFunc(f.peers, func(p *peer) bool { return !p.down.Load() })
}
