package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway-gateway/spillway/proto/clusterpb"
)

// Leave begins to drain. The node's scopes move to the others at once, and
// Leave returns when its leadership and, if another node can take it, its vote
// have moved too. It goes on answering peers until Close, and stays on the
// roster. There may be nobody fit to take over, so give ctx a deadline. An error
// means only that the others must manage without a handover.
func (c *Cluster) Leave(ctx context.Context) error {
	g := c.gossip.Load()
	if g == nil {
		return nil
	}
	if c.displaced.Load() {
		// All that it could hand over is its copy's, which the peers must reach instead.
		g.Leave()
		return c.port.Close()
	}
	wasDraining := c.draining.Swap(true)
	if !wasDraining {
		g.Announce(c.condition)
		// Telling each peer is quicker and surer than gossip. The rest will hear.
		inParallel(c.resolveAll(ctx, addresses(c.refresh(nil).peers(alive))), g.Join)
	}
	// The leader must agree, since it may be giving this node a vote just now.
	leave := &clusterpb.Proposal{Change: &clusterpb.Proposal_Leave{Leave: &clusterpb.Leave{NodeId: c.self.Node}}}
	for c.await(ctx, func(v *view) bool { return v.canSpare(v.self) }) {
		if !c.view.Load().canHandOver() {
			return nil
		}
		if _, err := c.askLeader(ctx, leave); err == nil {
			return nil
		}
		if !pause(ctx, askAgainPause) {
			break
		}
	}
	return fmt.Errorf("hand over to another node: %w", ctx.Err())
}

var errStillNeeded = errors.New("the voters cannot spare the node yet")

// decideLeave runs between changes of the voters, and none that follows gives a
// vote to a node that the leader knows to be draining.
func (c *Cluster) decideLeave(id string) error {
	v := c.refresh(nil)
	if m, _ := v.member(id); serving(m) || !v.canSpare(m) {
		return errStillNeeded
	}
	return nil
}

// canHandOver reports whether there is a node to take over, and a quorum to let it.
func (v *view) canHandOver() bool {
	voting := v.voters()
	live := slices.DeleteFunc(slices.Clone(voting), absent)
	return slices.ContainsFunc(v.members, serving) && 2*len(live) > len(voting)
}

// canSpare reports whether a draining member has handed over all that it can.
func (v *view) canSpare(m Member) bool {
	if !m.Voter || !v.canHandOver() {
		return true
	}
	replaceable := slices.ContainsFunc(v.members, func(o Member) bool { return serving(o) && !o.Voter && o.Trouble.Kind == "" })
	anotherLeads := v.leader != m.ID && v.leader != ""
	settled := len(v.voters())%2 == 1 // the number is even while a voter is being replaced
	return anotherLeads && settled && !replaceable
}

func (v *view) voters() []Member {
	return slices.DeleteFunc(slices.Clone(v.members), func(m Member) bool { return !m.Voter })
}
