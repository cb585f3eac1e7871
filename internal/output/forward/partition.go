package forward

import (
	"sluice/internal/output"
	"sluice/internal/output/forward/placement"
)

// Partition implements output.Partitioner. An event's partition is the peer that owns its key while
// all peers are up, so a failure moves no key to another partition. Until discovery has found a
// peer, the name is empty.
func (o *Output) Partition(events []output.Event, names []string) {
	list := o.peerList.Load()
	name := ""
	if len(list.peers) > 0 {
		name = list.peers[0].name
	}
	if len(list.peers) <= 1 {
		for i := range events {
			names[i] = name
		}
		return
	}
	keys := o.takeKeyReader()
	defer o.releaseKeyReader(keys)
	// Few keys take turns in a chunk, and picking a peer costs more the more peers there are.
	var recent [128]struct {
		hash  uint64
		owner *peer
	}
	for i := range events {
		key, changed := keys.read(&events[i])
		if changed {
			hash := placement.Hash(key)
			slot := &recent[hash%uint64(len(recent))]
			if slot.owner == nil || slot.hash != hash {
				slot.hash = hash
				slot.owner = list.peers[list.pick(key, nil)]
			}
			name = slot.owner.name
		}
		names[i] = name
	}
}
