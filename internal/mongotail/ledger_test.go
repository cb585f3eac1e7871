package mongotail

import (
	"strconv"
	"testing"
)

func handNumbered(l *ledger, count int64) {
	l.hand(&piece{entries: make([]byte, count), count: count, after: position{Namespace: strconv.FormatInt(l.handed+count, 10)}})
}

func expectAt(t *testing.T, at *position, want string) {
	t.Helper()
	got := "none"
	if at != nil {
		got = at.Namespace
	}
	if got != want {
		t.Fatalf("the position is %s, want %s", got, want)
	}
}

func TestPositionWaitsForTheEngineAndThenLags(t *testing.T) {
	l := ledger{lagPolls: 2}
	handNumbered(&l, 10)
	handNumbered(&l, 10)
	for _, poll := range []struct {
		taken       int64
		exact, ripe string
	}{{0, "none", "none"}, {10, "10", "none"}, {20, "20", "none"}, {20, "20", "10"}, {20, "20", "20"}, {20, "20", "none"}} {
		l.polls++
		l.confirm(poll.taken)
		expectAt(t, l.exact, poll.exact)
		expectAt(t, l.ripe(), poll.ripe)
	}
	if l.waitingSize != 0 || len(l.ripening) > 0 {
		t.Errorf("the ledger still holds %+v", l)
	}
}

func TestUncountedRecordsAreExcusedUntilTheyAreCounted(t *testing.T) {
	l := ledger{polls: 1000}
	l.confirm(0)
	handNumbered(&l, 10)
	for poll := 1; poll <= stallPolls; poll++ {
		expectAt(t, l.exact, "none")
		l.polls++
		l.confirm(0)
		l.excuseStalled()
	}
	expectAt(t, l.exact, "10")

	l.confirm(10)
	handNumbered(&l, 10)
	l.confirm(10)
	expectAt(t, l.exact, "10")
}
