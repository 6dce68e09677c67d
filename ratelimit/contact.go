package ratelimit

import (
	"slices"
	"time"
)

// A Contact is what the beats say of a node's place in its cluster. Whatever has
// one owner at a time can take its test of a majority from here.
type Contact struct {
	Members int      // in the roster, dead ones included
	Silent  []string // those that have missed their beats for a second and a half, unless they have just come up
	// Majority is set while more than half the members are not silent.
	Majority bool
	// Heard is the latest time since which a majority has beaten. It is zero while
	// the node catches up, after it has started or has itself been stalled.
	Heard time.Time
	// Lost is the last time that the node had no majority, or was stalled. Others
	// may have taken over what it owns, so what it knew then is out of date.
	Lost time.Time
}

// Contact returns how the node stands with the others.
func (n *Node) Contact(now time.Time) Contact {
	n.noticeStall(now)
	r := &n.roster
	c := Contact{Members: len(r.members), Majority: r.hasMajority(), Lost: r.lostMajority}
	heard := []time.Time{now}
	for _, m := range r.members {
		if r.outOfReach(m) {
			c.Silent = append(c.Silent, m)
		}
		if m != r.self {
			heard = append(heard, r.heardAt[m])
		}
	}
	if r.heardAllSince(r.resumed) {
		slices.SortFunc(heard, func(a, b time.Time) int { return b.Compare(a) })
		c.Heard = heard[len(heard)/2]
	}
	return c
}

// noticeStall finds out if this node has missed its own beats for so long that the
// others took it for dead, as when its process was paused. If so, it stops acting
// on what it knew before, until it has heard from them again.
func (n *Node) noticeStall(now time.Time) {
	if !n.roster.noticeStall(now) {
		return
	}
	for _, sc := range n.scopes {
		if sc.actor != nil {
			n.updateActor(sc)
		}
	}
	for _, w := range n.waits {
		w.stale = true
	}
}
