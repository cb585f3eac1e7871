package forward

import (
	"cmp"
	"context"
	"slices"

	"sluice/internal/output/forward/placement"
	"sluice/internal/output/forward/wire"
)

// peerList is the peers at one moment. It is never changed: discovery replaces it.
type peerList struct {
	peers []*peer
	// table has an entry for each server. A peer that is both regular and standby has two.
	table       *placement.Table
	peerOfEntry []int
	discovered  bool // some of the peers come from discovery
}

// newPeerList joins the configured servers and the found ones. A previous peer that is reached as
// before is taken over, with its health and its connections.
func (o *Output) newPeerList(found []Server, previous []*peer) *peerList {
	known := make(map[string]*peer, len(previous))
	for _, p := range previous {
		known[p.name] = p
	}
	configured := map[string]bool{}
	for _, server := range o.settings.Servers {
		configured[server.identity()] = true
	}
	list := &peerList{discovered: len(found) > 0}
	var entries []placement.Peer
	listed := map[role]bool{}
	indexOf := map[string]int{}
	for i, server := range slices.Concat(o.settings.Servers, found) {
		name := server.identity()
		discovered := i >= len(o.settings.Servers)
		if server.Weight == 0 || listed[server.role()] || discovered && configured[name] {
			continue
		}
		listed[server.role()] = true
		if _, exists := indexOf[name]; !exists {
			endpoint := o.endpoint(server, discovered)
			p := known[name]
			if p == nil || p.endpoint != endpoint {
				p = newPeer(o, name, endpoint)
			}
			indexOf[name] = len(list.peers)
			list.peers = append(list.peers, p)
		}
		entries = append(entries, placement.Peer{Name: name, Weight: server.Weight, Standby: server.Standby})
		list.peerOfEntry = append(list.peerOfEntry, indexOf[name])
	}
	list.table = placement.New(entries, o.settings.Hash == "bytesum")
	return list
}

func (o *Output) endpoint(server Server, discovered bool) wire.Endpoint {
	e := o.template
	e.Network = "tcp"
	e.Address = server.address()
	e.ServerName = cmp.Or(server.serviceName, server.host())
	if path := server.SocketPath(); path != "" {
		e.Network = "unix"
		e.Address = path
		e.ServerName = "localhost"
	}
	if discovered {
		e.Nameserver = o.nameserver
	}
	e.Credentials.SharedKey = cmp.Or(server.SharedKey, e.Credentials.SharedKey)
	e.Credentials.Username = cmp.Or(server.Username, e.Credentials.Username)
	e.Credentials.Password = cmp.Or(server.Password, e.Credentials.Password)
	return e
}

// replacePeerList puts a new list in force. Writes under way finish with the peers that they have.
func (o *Output) replacePeerList(ctx context.Context, found []Server) {
	previous := o.peerList.Load().peers
	next := o.newPeerList(found, previous)
	added := without(next.peers, previous)
	removed := without(previous, next.peers)
	for _, p := range removed {
		p.stop()
	}
	for _, p := range added {
		p.start(ctx)
	}
	o.peerList.Store(next)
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

// usable says which of the table's entries may be given records now, or returns nil if none may.
func (l *peerList) usable(tried []*peer) []bool {
	usable := make([]bool, len(l.peerOfEntry))
	for entry, index := range l.peerOfEntry {
		p := l.peers[index]
		usable[entry] = !p.down.Load() && !slices.Contains(tried, p)
	}
	if !slices.Contains(usable, true) {
		return nil
	}
	return usable
}

// pick returns the index of the peer that takes key, or -1. A nil usable stands for all peers.
func (l *peerList) pick(key []byte, usable []bool) int {
	entry := l.table.Pick(key, usable)
	if entry < 0 {
		return -1
	}
	return l.peerOfEntry[entry]
}

func (l *peerList) anyUp() bool {
	return slices.ContainsFunc(l.peers, func(p *peer) bool { return !p.down.Load() })
}
