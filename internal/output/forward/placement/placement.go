package placement

import (
	"cmp"
	"slices"
)

// Peer is what placement needs to know of one. A weight of 0 takes no keys.
type Peer struct {
	Name    string
	Weight  int
	Standby bool
}

// Table places keys on a fixed list of peers. It is safe for concurrent use.
type Table struct {
	regular, standby tier
	byteSum          bool
}

// tier holds the regular peers, or the standby ones.
type tier struct {
	members []member
	// slotEnds and slotOwners stand for the list that repeats each peer weight/gcd times.
	slotEnds   []uint64
	slotOwners []int
}

type member struct {
	index            int // in the list that the table was made from
	nameHash, weight uint64
}

// New returns a table that places by rendezvous hashing or, if byteSum is set, by the sum of a
// key's bytes. Names must differ.
func New(peers []Peer, byteSum bool) *Table {
	return &Table{regular: newTier(peers, false), standby: newTier(peers, true), byteSum: byteSum}
}

func newTier(peers []Peer, standby bool) tier {
	var t tier
	var divisor, end uint64
	for i, p := range peers {
		if p.Standby == standby && p.Weight > 0 {
			t.members = append(t.members, member{i, Hash([]byte(p.Name)), uint64(p.Weight)})
			divisor = gcd(divisor, uint64(p.Weight))
		}
	}
	for _, m := range t.members {
		end += m.weight / divisor
		t.slotEnds = append(t.slotEnds, end)
		t.slotOwners = append(t.slotOwners, m.index)
	}
	slices.SortFunc(t.members, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(peers[a.index].Name, peers[b.index].Name))
	})
	return t
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// Pick returns the index of the peer that takes key, or -1: its owner, else a standby, else the
// next by rank. up says which peers may be picked; nil means all.
func (t *Table) Pick(key []byte, up []bool) int {
	hash := Hash(key)
	for _, from := range [...]*tier{&t.regular, &t.standby} {
		if len(from.members) == 0 {
			continue
		}
		var owner int
		if t.byteSum {
			owner = from.bySum(key)
		} else {
			owner = rendezvous(from.members, hash, nil)
		}
		if up == nil || up[owner] {
			return owner
		}
	}
	if standby := rendezvous(t.standby.members, hash, up); standby >= 0 {
		return standby
	}
	return rendezvous(t.regular.members, hash, up)
}

func (t *tier) bySum(key []byte) int {
	var sum uint64
	for _, b := range key {
		sum += uint64(b)
	}
	slot := sum % t.slotEnds[len(t.slotEnds)-1]
	i, _ := slices.BinarySearch(t.slotEnds, slot+1)
	return t.slotOwners[i]
}
