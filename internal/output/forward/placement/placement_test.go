package placement

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

const manyKeys = 100_000

func weighted(weights ...int) (peers []Peer) {
	for i, weight := range weights {
		peers = append(peers, Peer{Name: fmt.Sprint("agg-", i), Weight: weight})
	}
	return peers
}

func equal(count int) []Peer { return weighted(slices.Repeat([]int{60}, count)...) }

func key(n int) []byte { return fmt.Append(nil, "tenant-", n) }

func owners(peers []Peer, up []bool) []string {
	table, names := New(peers, false), make([]string, manyKeys)
	for n := range names {
		names[n] = peers[table.Pick(key(n), up)].Name
	}
	return names
}

func TestEachPeerIsWithinFivePercentOfItsShare(t *testing.T) {
	for _, peers := range [][]Peer{equal(10), weighted(1, 2, 3), weighted(MaxWeight, MaxWeight/4, MaxWeight)} {
		counts, total := map[string]float64{}, 0.0
		for _, name := range owners(peers, nil) {
			counts[name]++
		}
		for _, p := range peers {
			total += float64(p.Weight)
		}
		for _, p := range peers {
			if share := manyKeys * float64(p.Weight) / total; math.Abs(counts[p.Name]/share-1) > 0.05 {
				t.Errorf("%v of %d peers has %v keys, want about %.0f", p, len(peers), counts[p.Name], share)
			}
		}
	}
}

func TestTheOrderOfTheListPlaysNoPart(t *testing.T) {
	peers := weighted(60, 60, 10, 30, 60, 10)
	want := owners(peers, nil)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(peers), func(i, j int) { peers[i], peers[j] = peers[j], peers[i] })
	if !slices.Equal(owners(peers, nil), want) {
		t.Error("a shuffled list gives other owners")
	}
}

func TestAFifthPeerTakesAFifthOfTheKeysAndNoOthersMove(t *testing.T) {
	before, moved := owners(equal(4), nil), 0
	for n, owner := range owners(equal(5), nil) {
		if owner == before[n] {
			continue
		}
		if moved++; owner != "agg-4" {
			t.Fatalf("%s moved from %s to %s", key(n), before[n], owner)
		}
	}
	if moved < 19_000 || moved > 21_000 {
		t.Errorf("%d of %d keys moved", moved, manyKeys)
	}
}

func TestAPeerThatIsDownIsAsIfNotListed(t *testing.T) {
	peers := weighted(1, 2, 2, 3)
	if !slices.Equal(owners(peers, []bool{true, true, true, false}), owners(peers[:3], nil)) {
		t.Error("the owners differ")
	}
	if got := New(peers, false).Pick(key(0), make([]bool, 4)); got != -1 {
		t.Errorf("picked %d with none up", got)
	}
}

// The plain rule, as documented, ranks every peer by its own logarithm.
func TestPickAgreesWithThePlainRule(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for n := range 5000 {
		peers := equal(1 + random.IntN(12))
		for i := range peers {
			peers[i].Weight = []int{1, 2, 60, MaxWeight}[random.IntN(4)]
		}
		draw := func(p Peer) uint64 { return mix(Hash(key(n)) + Hash([]byte(p.Name))) }
		want := slices.MinFunc(peers, func(a, b Peer) int {
			return cmp.Or(cmp.Compare(distance(draw(a))*uint64(b.Weight), distance(draw(b))*uint64(a.Weight)), cmp.Compare(draw(b), draw(a)))
		})
		if got := peers[New(peers, false).Pick(key(n), nil)]; got != want {
			t.Fatalf("%s among %v: got %v, want %v", key(n), peers, got, want)
		}
	}
}

func TestDistanceIsTheLogarithmAndNeverRises(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 100_000 {
		draw := random.Uint64()>>random.IntN(64) | 1
		if got, want := float64(distance(draw))/(1<<fractionBits), 64-math.Log2(float64(draw)); math.Abs(got-want) > 1e-8 {
			t.Fatalf("distance(%#x) = %v, want %v", draw, got, want)
		}
		if higher := draw + draw>>random.IntN(40); higher > draw && distance(higher) > distance(draw) {
			t.Fatalf("distance rises from %#x to %#x", draw, higher)
		}
	}
}

func TestByteSumIsTheOriginalPlacement(t *testing.T) {
	peers := append(weighted(60, 0, 30, 90), Peer{"spare-0", 5, true}, Peer{"spare-1", 5, true})
	regular, standby := []int{0, 0, 2, 3, 3, 3}, []int{4, 5}
	table := New(peers, true)
	for n := range 200 {
		sum := 0
		for _, b := range key(n) {
			sum += int(b)
		}
		owner := regular[sum%len(regular)]
		if got := table.Pick(key(n), nil); got != owner {
			t.Fatalf("%s went to %d, want %d", key(n), got, owner)
		}
		up := slices.Repeat([]bool{true}, len(peers))
		if up[owner] = false; table.Pick(key(n), up) != standby[sum%len(standby)] {
			t.Fatalf("%s went to the wrong standby", key(n))
		}
	}
	if got := table.Pick(nil, nil); got != 0 {
		t.Errorf("the empty key went to %d", got)
	}
}

func BenchmarkPick(b *testing.B) {
	for _, peers := range [][]Peer{equal(2), equal(20), equal(200), weighted(1, 2, 3)} {
		b.Run(fmt.Sprintf("peers=%d", len(peers)), func(b *testing.B) {
			table, key := New(peers, false), key(1)
			for b.Loop() {
				table.Pick(key, nil)
			}
		})
	}
}
