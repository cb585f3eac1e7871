package forward

import (
	"strings"
	"testing"
)

func TestAPartitionIsTheKeysOwnerWhateverIsDown(t *testing.T) {
	for _, settings := range []string{threeServers, threeServers + ", hash_key: n", threeServers + ", hash: bytesum", "servers: [a:1]"} {
		r := build(t, "%s", settings)
		r.peerList.Load().peers[0].down.Store(true)
		events := numbered(t, 0, 60, 20)
		names := make([]string, len(events))
		r.Partition(events, names)
		for i, name := range names {
			if where := r.Explain(events[i]); !strings.HasSuffix(where, "to peer "+name) {
				t.Errorf("{%s}: the partition of %s is %q", settings, where, name)
			}
		}
	}
}

func TestThePartitionIsEmptyUntilAPeerIsFound(t *testing.T) {
	names := []string{"stale"}
	build(t, "discovery: {dns: 'agg.test:1'}").Partition(numbered(t, 0, 1, 1), names)
	if names[0] != "" {
		t.Errorf("got %q", names[0])
	}
}
