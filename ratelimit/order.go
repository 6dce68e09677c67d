package ratelimit

import (
	"github.com/cespare/xxhash/v2"

	"github.com/spillway-gateway/spillway/ratelimit/internal/affinity"
)

// A groupID names the members that together get one weight's part of an order's conversations.
type groupID struct {
	order int
	// target is "" in an order that has no weights. Then all its keys are on one
	// ring, and a target's part follows from how many it has.
	target string
}

// layOut gives each of a pool's members its group, and returns their layout.
func layOut(members []member) *affinity.Layout {
	weighted := map[int]bool{}
	for i := range members {
		if members[i].Weight > 0 {
			weighted[members[i].Order] = true
		}
	}
	keys := map[groupID][]affinity.Member{}
	for i := range members {
		m := &members[i]
		m.group = groupID{order: m.Order}
		if weighted[m.Order] {
			m.group.target = m.Provider + "/" + m.Model
		}
		keys[m.group] = append(keys[m.group], affinity.Member{Hash: m.hash, Index: i})
	}
	var groups []affinity.Group
	for id, points := range keys {
		groups = append(groups, affinity.Group{
			Order: id.order, Weight: max(1, members[points[0].Index].Weight),
			Hash: xxhash.Sum64String(id.target), Ring: affinity.NewRing(points),
		})
	}
	return affinity.NewLayout(groups...)
}

// followOrder fits a conversation to a pool that has orders. A warm one stays with
// its cache, in whichever order that is. Any other has nothing to wait for, so it
// goes to the lowest order that has room.
func (th *thread) followOrder(prompt int64) {
	if th.warm != nil {
		return
	}
	th.cold = true
	th.affinityWait = 0
	// It has moved, and news of the turn that moved it may be on the way.
	unheard := th.last.At.IsZero() && th.current.Metering.CacheTTL > 0 && prompt >= minCached
	if th.current.Order > th.home.Order && !unheard {
		th.current = th.home
	}
}
