package fluentbittest

import (
	"reflect"
	"testing"
	"time"

	"sluice/internal/testenv/forwardtest"
)

// Tests that compare records at a peer rest on the peer itself changing nothing.
func TestPeerGivesBackWhatItWasSent(t *testing.T) {
	peer := StartPeer(t)
	sender := forwardtest.Sender{Addr: peer.Addr}
	defer sender.Close()
	want := forwardtest.Record{
		Tag:      "app/one.two",
		Time:     time.Unix(1700000000, 123456789).UTC(),
		Metadata: map[string]any{"trace": "abc"},
		Body:     map[string]any{"text": "é", "bytes": []byte{0xff}, "big": uint64(1 << 63), "list": []any{int64(-1), 0.5, nil}},
	}
	want.RawBody = forwardtest.Pack(want.Body)

	for round := range 2 {
		check(t, sender.Send(want.Tag, forwardtest.Encode(want)))
		if got := peer.AwaitRecords(round + 1)[round]; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
		sender.Close()
		peer.Restart()
	}
}
