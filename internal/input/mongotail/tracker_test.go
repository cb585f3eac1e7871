package mongotail

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func batchUpTo(last, count int64) *batch {
	return &batch{entries: make([]byte, count), count: count, after: position{Namespace: strconv.FormatInt(last, 10)}}
}

func roomy(taken int64) hostState { return hostState{taken: taken, room: math.MaxInt64} }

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

func twoBatches() *tracker {
	tr := &tracker{lagPolls: 2}
	tr.add(batchUpTo(10, 10), 0)
	tr.add(batchUpTo(20, 10), 0)
	return tr
}

func TestPositionWaitsForTheWholeRoundAndThenLags(t *testing.T) {
	tr := twoBatches()
	for _, poll := range []struct {
		taken          int64
		confirmed, due string
	}{{0, "none", "none"}, {10, "none", "none"}, {20, "20", "none"}, {20, "20", "none"}, {20, "20", "20"}, {20, "20", "none"}} {
		tr.polls++
		tr.check(roomy(poll.taken))
		expectAt(t, tr.confirmed, poll.confirmed)
		expectAt(t, tr.takeDue(), poll.due)
	}
}

func TestEarlyCheckConfirmsOnlyAWholeRound(t *testing.T) {
	for host, want := range map[hostState]string{roomy(10): "none", {taken: 20}: "none", roomy(20): "20"} {
		tr := twoBatches()
		tr.checkEarly(host)
		expectAt(t, tr.confirmed, want)
	}
}

func TestEarlyCheckLeavesTheLagAsLong(t *testing.T) {
	tr := twoBatches()
	tr.checkEarly(roomy(20))
	for _, due := range []string{"none", "none", "20"} {
		tr.polls++
		tr.check(roomy(20))
		expectAt(t, tr.takeDue(), due)
	}
}

func TestRoundThatFallsShort(t *testing.T) {
	for hidesDrops, want := range map[bool]outcome{false: roundFailed, true: roundAssumed} {
		tr, got := twoBatches(), roundWaiting
		for got == roundWaiting {
			tr.polls++
			got = tr.check(hostState{taken: 10, room: math.MaxInt64, hidesDrops: hidesDrops})
		}
		if got != want || tr.polls != stallPolls+1 || (tr.confirmed != nil) != hidesDrops {
			t.Errorf("hidesDrops %v: outcome %d after %d polls, at %v", hidesDrops, got, tr.polls, tr.confirmed)
		}
	}
}

func TestStopConfirmsWhatWasCounted(t *testing.T) {
	for host, want := range map[hostState]string{roomy(0): "none", roomy(10): "10", roomy(15): "none", roomy(20): "20", {taken: 20}: "none"} {
		tr := twoBatches()
		tr.finish(host)
		expectAt(t, tr.confirmed, want)
	}
}

// The host here does all that Fluent Bit can: it loses batches uncounted, loses them counted while its
// disk is full, and gets stuck with batches in its ring.
func TestPositionNeverPassesALostRecord(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var tr tracker
		var ring []*batch
		var read, taken, stuckUntil int64
		kept := map[string]bool{}
		for tr.polls < 2000 {
			tr.polls++
			room := int64(math.MaxInt64)
			if random.IntN(20) == 0 {
				room = 0
			}
			if random.IntN(100) == 0 {
				stuckUntil = tr.polls + random.Int64N(3*stallPolls)
			}
			for ; len(ring) > 0 && tr.polls >= stuckUntil; ring = ring[1:] {
				if random.IntN(20) > 0 || tr.repeating {
					taken += ring[0].count
					kept[ring[0].after.Namespace] = kept[ring[0].after.Namespace] || room > 0
				}
			}
			if tr.check(hostState{taken: taken, room: room}) == roundWaiting || room == 0 {
				continue
			}
			for i := 0; i == 0 || i < 3 && !tr.repeating; i++ {
				if len(tr.unsent) == 0 {
					read += 10
					tr.unsent = append(tr.unsent, batchUpTo(read, 10))
				}
				ring = append(ring, tr.unsent[0])
				tr.add(tr.unsent[0], taken)
				tr.unsent = tr.unsent[1:]
			}
		}
		confirmed, _ := strconv.Atoi(tr.confirmed.Namespace)
		if confirmed < 1000 {
			t.Fatalf("seed %d: only %d records were confirmed", seed, confirmed)
		}
		for last := 10; last <= confirmed; last += 10 {
			if !kept[strconv.Itoa(last)] {
				t.Fatalf("seed %d: the position is at %d, but the records up to %d were never kept", seed, confirmed, last)
			}
		}
	}
}
