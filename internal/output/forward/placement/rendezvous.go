// Package placement decides which peer owns a key. It knows nothing of connections or discovery.
//
// Agents of every version and CPU architecture must agree, so the arithmetic is all in integers
// and may never change. docs/formats.md specifies it.
package placement

import (
	"math/bits"

	"github.com/zeebo/xxh3"
)

// MaxWeight keeps a weight times a distance within 64 bits.
const MaxWeight = 1_000_000

const fractionBits = 32

// Hash returns the hash of a key, or of a peer's name.
func Hash(text []byte) uint64 { return xxh3.Hash(text) }

// bid is one peer's claim on one key.
type bid struct {
	member *member
	draw   uint64
}

// rendezvous returns the index of the best bidder that is eligible, or -1.
//
// members are sorted by weight and then name. Among equal weights the highest draw has the
// shortest distance, so only one logarithm is taken for each distinct weight, and none if all agree.
func rendezvous(members []member, key uint64, eligible []bool) int {
	var best, bestOfWeight bid
	for i := range members {
		m := &members[i]
		if eligible != nil && !eligible[m.index] {
			continue
		}
		if bestOfWeight.member != nil && bestOfWeight.member.weight != m.weight {
			best = better(best, bestOfWeight)
			bestOfWeight = bid{}
		}
		if draw := mix(key + m.nameHash); bestOfWeight.member == nil || draw > bestOfWeight.draw {
			bestOfWeight = bid{m, draw}
		}
	}
	best = better(best, bestOfWeight)
	if best.member == nil {
		return -1
	}
	return best.member.index
}

// better returns the bid with the least distance for its weight. b has no member only if a has none.
func better(a, b bid) bid {
	if a.member == nil {
		return b
	}
	costA := distance(a.draw) * b.member.weight
	costB := distance(b.draw) * a.member.weight
	if costA < costB || costA == costB && a.draw >= b.draw {
		return a
	}
	return b
}

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// distance returns -log2(draw / 2^64) in fixed point. Each squaring yields one bit of the logarithm.
func distance(draw uint64) uint64 {
	draw |= 1
	zeros := bits.LeadingZeros64(draw)
	mantissa := draw << zeros >> 32 // from 1 up to 2, with 31 bits of fraction
	var fraction uint64
	for range fractionBits {
		mantissa = mantissa * mantissa >> 31
		bit := mantissa >> 32
		fraction = fraction<<1 | bit
		mantissa >>= bit
	}
	return uint64(zeros+1)<<fractionBits - fraction
}
