package forward

import (
	"slices"
	"strings"
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/testenv/forwardtest"
)

func TestManySmallMessagesFitThroughAUnixSocket(t *testing.T) {
	const count = 20_000 // their acks would fill the socket's buffer many times
	receiver := forwardtest.StartOnSocket(t)
	r := build(t, "servers: ['unix://%s']", receiver.Addr)
	r.KeepOrder()
	r.started().send(numbered(t, 0, count, 2))
	wantEachOnce(t, count, receiver)
	if name := "unix://" + receiver.Addr; r.gauges()[name] != 1 || !slices.Equal(r.SocketPaths(), []string{receiver.Addr}) {
		t.Errorf("the peers are %v, and the paths %v", r.gauges(), r.SocketPaths())
	}
}

func TestRecordsThatComeBackAreDroppedOnceThatIsCertain(t *testing.T) {
	host := forwardtest.StartOnSocket(t)
	r := start(t, "servers: ['unix://%s']", host.Addr)
	latest := func() []*record.Record {
		messages := host.Messages()
		return recordtest.Read(messages[len(messages)-1].Entries)
	}
	fresh := func() []*record.Record { return recordtest.Records(t, `{"n":1}`, `{"n":2}`) }

	r.send(eventsOf("app", r.DropReturned(fresh())))
	if got := host.Records(); len(got) != 2 || got[0].Metadata != nil {
		t.Fatalf("without a sign of a loop, the host got %v", got)
	}
	// These could be new records that are equal to the old ones.
	secondLap := r.DropReturned(latest())
	if len(secondLap) != 2 {
		t.Fatalf("%d records are left after a mere suspicion", len(secondLap))
	}
	r.send(eventsOf("app", secondLap))

	if rest := r.DropReturned(slices.Concat(latest(), fresh())); len(rest) != 2 || rest[0].View().HasMetadata() {
		t.Errorf("%d records are left, want just the new ones", len(rest))
	}
	if !strings.Contains(r.logged(), "narrow Match") {
		t.Errorf("logged %q", r.logged())
	}
}
