// Package affinity keeps a conversation on one account, and so on one prompt
// cache, whichever node serves it. A hash gives each conversation a home, and
// only the exceptions are remembered.
package affinity

import (
	"cmp"
	"iter"
	"slices"
)

// A Ring is a consistent hash over keys: adding one moves conversations
// only to it. It is immutable.
type Ring struct {
	members []Member // by hash, which is the same order on every node
	points  []point
}

// A Member is a key on a ring.
type Member struct {
	Hash  uint64
	Index int // the caller's name for it
}

type point struct {
	at     uint32
	member uint32
}

// NewRing returns a ring of at least one member.
func NewRing(members []Member) *Ring {
	r := &Ring{members: slices.SortedFunc(slices.Values(members), func(a, b Member) int { return cmp.Compare(a.Hash, b.Hash) })}
	// Points even out the shares. Very large rings have fewer, to stay small.
	each := min(256, max(16, 32768/len(members)))
	if len(members) == 1 {
		each = 1
	}
	r.points = make([]point, 0, each*len(members))
	for i, m := range r.members {
		for p := range each {
			r.points = append(r.points, point{uint32(Mix(m.Hash + uint64(p))), uint32(i)})
		}
	}
	slices.SortFunc(r.points, func(a, b point) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.member, b.member)) })
	return r
}

func (r *Ring) home(hash uint64) int {
	i, _ := slices.BinarySearchFunc(r.points, uint32(hash), func(p point, at uint32) int { return cmp.Compare(p.at, at) })
	return int(r.points[i%len(r.points)].member)
}

// Home returns the index of the member that hash belongs to.
func (r *Ring) Home(hash uint64) int { return r.members[r.home(hash)].Index }

// Walk yields the index of each member once: the home of hash, and then the
// others from a start that hash and turn pick, so that the conversations of a
// failed account scatter.
func (r *Ring) Walk(hash, turn uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		home := r.home(hash)
		others := len(r.members) - 1
		if !yield(r.members[home].Index) || others == 0 {
			return
		}
		start := int(Mix(hash+turn) % uint64(others))
		for i := range others {
			if !yield(r.members[(home+1+(start+i)%others)%len(r.members)].Index) {
				return
			}
		}
	}
}

// Mix scatters the bits of x, with the finalizer of SplitMix64.
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
