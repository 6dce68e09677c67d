// Package voters decides which nodes vote in Raft. It has no clock and no I/O:
// the leader describes the cluster, makes the one change that Next returns,
// and asks again.
package voters

import (
	"cmp"
	"slices"
	"time"
)

const (
	// ReplaceAfter is how long a silent voter keeps its vote, so that a
	// restart does not reshuffle the voters.
	ReplaceAfter = 10 * time.Second
	// DropAfter is how long a silent node stays on the roster. It joins again
	// by itself if it returns.
	DropAfter = time.Hour
)

// A Node is a member as the leader sees it.
type Node struct {
	ID, Region string
	Leader     bool
	Voter      bool
	Healthy    bool // answers the leader, and has nearly all of the log
	Draining   bool
	Absent     time.Duration // how long gossip has missed it
}

// An Action is a kind of change.
type Action uint8

// The actions.
const (
	None     Action = iota
	Promote         // give the node a vote
	Demote          // take its vote away
	Transfer        // hand it the leadership
	Drop            // take it off the roster
)

// A Step is one change.
type Step struct {
	Action Action
	ID     string
}

// Wanted returns how many voters a cluster of n nodes should have. An even
// number tolerates no more failures than the odd number below it.
func Wanted(n int) int {
	switch {
	case n < 3:
		return 1
	case n < 5:
		return 3
	default:
		return 5
	}
}

// Next returns the next change toward Wanted healthy voters, spread over as
// many regions as possible. No step leaves the healthy voters short of a
// majority, and none demotes or drops the leader.
//
// A voter is replaced in two steps: a promotion, which makes the number even,
// and then the demotion of the least useful voter.
func Next(nodes []Node) Step {
	c := groupNodes(nodes)
	if 2*c.healthy <= len(c.voters) {
		return Step{} // nothing could be committed
	}
	for _, n := range nodes {
		if n.Leader && n.Draining {
			if i := slices.IndexFunc(c.voters, Node.eligible); i >= 0 {
				return Step{Transfer, c.voters[i].ID}
			}
		}
	}
	for _, n := range nodes {
		if !n.Leader && !n.Healthy && n.Absent >= DropAfter {
			return Step{Drop, n.ID}
		}
	}

	have := len(c.voters)
	want := Wanted(len(nodes))
	even := have%2 == 0
	toNextOdd := 2
	if even {
		toNextOdd = 1
	}
	switch {
	case have < want && len(c.candidates) >= toNextOdd:
		return Step{Promote, c.best().ID}
	case have > want || even:
		return Step{Demote, c.worst().ID}
	case len(c.candidates) > 0 && c.improvedBy(c.best()):
		return Step{Promote, c.best().ID}
	}
	return Step{}
}

func (n Node) eligible() bool { return n.Healthy && !n.Draining }

// groups holds the nodes, sorted into voters and those that could be.
type groups struct {
	voters, candidates []Node
	healthy            int            // voters
	inRegion           map[string]int // voters
}

func groupNodes(nodes []Node) groups {
	c := groups{inRegion: map[string]int{}}
	for _, n := range nodes {
		switch {
		case n.Voter:
			c.voters = append(c.voters, n)
			c.inRegion[n.Region]++
			if n.Healthy {
				c.healthy++
			}
		case n.eligible():
			c.candidates = append(c.candidates, n)
		}
	}
	return c
}

// best returns the candidate from the region with the fewest voters.
func (c groups) best() Node {
	return slices.MinFunc(c.candidates, func(a, b Node) int {
		return cmp.Or(cmp.Compare(c.inRegion[a.Region], c.inRegion[b.Region]), cmp.Compare(a.ID, b.ID))
	})
}

// worst returns the voter that would be missed least. Unhealthy ones come
// first, which is what keeps a healthy majority through any demotion.
func (c groups) worst() Node {
	return slices.MaxFunc(c.voters, func(a, b Node) int {
		return cmp.Or(
			compareBool(!a.Leader, !b.Leader),
			compareBool(!a.Healthy, !b.Healthy),
			compareBool(a.Draining, b.Draining),
			cmp.Compare(a.Absent, b.Absent),
			cmp.Compare(c.inRegion[a.Region], c.inRegion[b.Region]),
			cmp.Compare(a.ID, b.ID),
		)
	})
}

// improvedBy reports whether the candidate should take some voter's place.
func (c groups) improvedBy(candidate Node) bool {
	return slices.ContainsFunc(c.voters, func(v Node) bool {
		lost := !v.Healthy && v.Absent >= ReplaceAfter
		crowded := c.healthy == len(c.voters) && c.inRegion[v.Region] > c.inRegion[candidate.Region]+1
		return lost || v.Draining || crowded
	})
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}
