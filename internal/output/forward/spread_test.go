package forward

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"sluice/internal/output"
	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
)

func TestASlowPeerGetsKeysSideBySideAndEachInOrder(t *testing.T) {
	const keys, tags, count = 10, 20, 40
	all, servers := peers(t, 1)
	all[0].SetDelay(200 * time.Millisecond)
	var bodies []string
	for n := range count {
		bodies = append(bodies, fmt.Sprintf(`{"n":%d,"key":%d}`, n, n%keys))
	}
	events := tagged(t, "", bodies...)
	for n := range events {
		events[n].Tag.Text = fmt.Sprint("t", n%tags)
	}
	r := start(t, "%s, hash_key: key, heartbeat_type: none", servers)
	r.spreadAfter = 0
	r.send(events)

	wantEachOnce(t, count, all[0])
	byKey := map[int][]int{}
	for _, n := range numbers(all[0].Records()) {
		byKey[n%keys] = append(byKey[n%keys], n)
	}
	for key, got := range byKey {
		if !slices.IsSorted(got) {
			t.Errorf("key %d arrived as %v", key, got)
		}
	}
	if accepted, _ := all[0].Connections(); accepted < keys-1 {
		t.Errorf("%d connections for %d keys", accepted, keys)
	}
}

func TestAllThatASlowPeerLeavesGoesToTheNextInOrder(t *testing.T) {
	all, _ := peers(t, 2)
	failing, standby := all[0], all[1]
	failing.SetDelay(time.Hour)
	r := start(t, "heartbeat_type: none, servers: [%s, %s]", server("a", failing.Addr, ""), server("s", standby.Addr, "standby: true"))
	r.spreadAfter = 0
	done := make(chan error)
	go func() { done <- r.Write(t.Context(), numbered(t, 0, 1000, 100), make([]output.Result, 1000)) }()
	testenv.Eventually(t, "the keys are spread", func() bool { return failing.Seen() == mostSpreadConnections })
	failing.Stop()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	wantEachOnce(t, 1000, standby)
	latest := map[string]int64{}
	for _, got := range standby.Records() {
		if n := got.Body["n"].(int64); n < latest[got.Tag] {
			t.Fatalf("record %d came after %d", n, latest[got.Tag])
		}
		latest[got.Tag] = got.Body["n"].(int64)
	}
}

func TestKeepOrderHoldsASlowPeerToOneConnection(t *testing.T) {
	receiver := forwardtest.Start(t)
	receiver.SetDelay(20 * time.Millisecond)
	r := build(t, "%s, heartbeat_type: none", named(receiver.Addr))
	r.spreadAfter = 0
	r.KeepOrder()
	r.started().send(numbered(t, 0, fewTags+1, fewTags+1))
	if accepted, _ := receiver.Connections(); accepted != 1 {
		t.Errorf("%d connections", accepted)
	}
}
