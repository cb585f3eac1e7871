package forward

import (
	"fmt"
	"testing"
	"time"

	"sluice/internal/output"
	"sluice/internal/testenv/fluentbittest"
	"sluice/internal/testenv/forwardtest"
)

func TestATimeThatAPeerCannotReadIsKeptInTheBody(t *testing.T) {
	last := time.Date(2038, 1, 19, 3, 14, 7, 0, time.UTC)
	cases := []struct {
		at, sent time.Time
		kept     any
	}{
		{last, last, nil},
		{last.Add(time.Second), last, "2038-01-19T03:14:08Z"},
		{time.Date(2106, 2, 7, 6, 28, 15, 5, time.UTC), last, "2106-02-07T06:28:15.000000005Z"},
		{time.Date(1969, 1, 1, 0, 0, 0, 0, time.UTC), time.Unix(0, 0), "1969-01-01T00:00:00Z"},
		{time.Unix(1_700_000_000, 0), time.Unix(1_700_000_000, 0), nil},
	}
	check := func(t *testing.T, address string, received *forwardtest.Receiver, settings string) {
		// With 15 keys, one more needs a wider header.
		const body = `{"n":%d,"a":1,"b":1,"c":1,"d":1,"e":1,"f":1,"g":1,"h":1,"i":1,"j":1,"k":1,"l":1,"m":1,"o":1}`
		var events []output.Event
		for n, c := range cases {
			events = append(events, tagged(t, "app", fmt.Sprintf(body, n))...)
			events[n].Record.Time = c.at
		}
		start(t, "%s, %s", named(address), settings).send(events)
		for _, got := range received.Await(t, len(cases)) {
			c := cases[got.Body["n"].(int64)]
			if !got.Time.Equal(c.sent) || got.Body["__original_time"] != c.kept || got.Body["o"] != int64(1) {
				t.Errorf("%v arrived at %v with %v", c.at, got.Time, got.Body)
			}
		}
	}
	for _, settings := range []string{"", "time_as_integer: true", "retain_metadata: true"} {
		t.Run("in process/"+settings, func(t *testing.T) {
			received := forwardtest.Start(t)
			check(t, received.Addr, received, settings)
		})
		t.Run("Fluent Bit/"+settings, func(t *testing.T) {
			t.Parallel()
			peer := fluentbittest.StartPeer(t)
			check(t, peer.Addr, peer.Received, settings)
		})
	}
}
