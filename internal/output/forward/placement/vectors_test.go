package placement

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

// The values here come from a separate implementation of docs/formats.md on the reference xxHash
// library. Agents of different versions agree only as long as they hold: never regenerate them.

// ranking returns the numbers of the peers, in the order in which they would take key.
func ranking(key string, peers []Peer) (order string) {
	table, up := New(peers, false), []bool{true, true, true, true}
	for range peers {
		next := table.Pick([]byte(key), up)
		order, up[next] = order+fmt.Sprint(next), false
	}
	return order
}

func TestPinnedVectors(t *testing.T) {
	for _, v := range []struct {
		key                  string
		hash, draw, distance uint64 // the last two for agg-0
		equal, weighted      string // rankings of agg-0 to agg-3, with weights 60 each and 1, 2, 3, 10
	}{
		{"", 0x2d06800538d394c2, 0x4fce200705301cc4, 0x1ae7ca7a4, "0231", "3201"},
		{"default", 0x6c5b964d9473ac1a, 0xf97c8e1e6d70bba7, 0x984bf35, "0231", "0321"},
		{"kube-system", 0x1e5f42ce2675f510, 0x11b950c792980c9d, 0x3da355c5e, "2310", "2310"},
		{"foo.bar", 0xd02f2022549751b5, 0xf274f1532c5c89ab, 0x14131305, "0321", "3021"},
		{"shop\x00web", 0xf51275e03b781f8, 0xebea48c00a563391, 0x1e2d1878, "0321", "3021"},
		{"naïve", 0xccccbc10c2277808, 0x6aed50ac9b0f69bb, 0x1426fbc5f, "1302", "1302"},
		{"tenant-42", 0xee7f6fb0845f540f, 0x79cab779746c4c39, 0x1125ca3d0, "2103", "2130"},
		{strings.Repeat("x", 100), 0xc90984ffdf50ce42, 0x57f2cb89bb2937ea, 0x18a9a203b, "2013", "2301"},
		{strings.Repeat("y", 1000), 0x6a7df51df515dbab, 0x448c1c86fcf8a405, 0x1e6a61750, "2301", "3210"},
	} {
		got := v
		got.hash = Hash([]byte(v.key))
		got.draw = mix(got.hash + Hash([]byte("agg-0")))
		got.distance = distance(got.draw)
		got.equal, got.weighted = ranking(v.key, equal(4)), ranking(v.key, weighted(1, 2, 3, 10))
		if got != v {
			t.Errorf("got %#v, want %#v", got, v)
		}
	}
}

func TestPinnedOwnersOfManyKeys(t *testing.T) {
	const want = "2536718de8306cf81911067aadba260d46b1e03329c5b7e4a1db468310d3b358"
	numbers := strings.ReplaceAll(strings.Join(owners(weighted(1, 2, 3, 10, 10), nil), ""), "agg-", "")
	if got := fmt.Sprintf("%x", sha256.Sum256([]byte(numbers))); got != want {
		t.Errorf("the owners' digest is %s", got)
	}
}
