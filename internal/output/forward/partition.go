package forward

import "sluice/internal/output"

// Partition implements output.Partitioner. An event's partition is the peer that owns its key while
// all peers are up, so a failure moves no key to another partition. Until discovery has found a
// peer, the name is empty.
func (o *Output) Partition(events []output.Event, names []string) {
	f := o.fleet.Load()
	keys := keyReader{keyMaker: &o.keys}
	name := ""
	if len(f.peers) == 1 {
		name = f.peers[0].name
	}
	for i := range events {
		if len(f.peers) > 1 {
			key, changed := keys.read(&events[i])
			if changed {
				name = f.peers[f.table.Pick(key, nil)].name
			}
		}
		names[i] = name
	}
}
