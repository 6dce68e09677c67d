package ratelimit

import (
	"time"

	"github.com/spillway-gateway/spillway/proto/quotapb"
	"github.com/spillway-gateway/spillway/ratelimit/internal/bucket"
	"github.com/spillway-gateway/spillway/ratelimit/internal/wire"
)

// BeatInterval is how often [Node.Beat] must be called.
const BeatInterval = 250 * time.Millisecond

const (
	// A scope is in every beat until it has been idle for activeTime, and then in
	// one of every idleBeats.
	activeTime = 5 * time.Second
	idleBeats  = 40
	// A scope that is idle and full is forgotten after keepIdle, or after
	// keepIdleWithLimits if it has limits, which may have been learned at some cost.
	keepIdle           = time.Minute
	keepIdleWithLimits = time.Hour
)

// Beat does the node's periodic work, and tells the fleet all that it should know.
func (n *Node) Beat(now time.Time) {
	n.noticeStall(now)
	n.roster.tick(now)
	n.bulletin().Beat = true
	holds, endings := n.holds.Repeat(now)
	for _, e := range endings {
		n.broadcastEnding(e)
	}
	for _, h := range holds {
		n.broadcastHold(now, h)
	}
	for _, mv := range n.moves.Repeat() {
		n.broadcastMove(mv)
	}
	for _, turn := range n.turns.Unsent() {
		n.broadcastTurn(turn)
	}
	unsent := n.countUnsent(now)
	for i, sc := range n.sortedScopes() {
		if sc.tally.unsent != unsent[sc] {
			sc.tally.unsent = unsent[sc]
			sc.tally.changed = n.nextID()
		}
		n.updateRole(now, sc)
		if sc.actor != nil {
			n.tickActor(now, sc)
		}
		idleTurn := (n.roster.beats+uint64(i))%idleBeats == 0
		switch {
		case n.forgettable(now, sc):
			delete(n.scopes, sc.name)
		case n.shouldAnnounce(now, sc, idleTurn):
			n.announce(now, sc)
		}
		sc.tally.known = nil
	}
	n.reviewDue = true
}

// shouldAnnounce reports whether this beat carries sc. idleTurn is set on one in idleBeats.
func (n *Node) shouldAnnounce(now time.Time, sc *scope, idleTurn bool) bool {
	due := now.Sub(sc.used) < activeTime || idleTurn
	if sc.role == owner {
		return sc.actor != nil && due
	}
	t := &sc.tally
	hasRequests := len(t.waiting) > 0 || len(sc.running) > 0 || t.unsent != bucket.Amounts{}
	busy := hasRequests || sc.handover.claiming
	unacknowledged := due && t.changed > max(t.id, t.acked)
	uncounted := t.unseen()[Requests] > 0
	readHeaders := len(t.known) > 0
	ownerLacksLevels := sc.role != isolated && n.hasLevelsForOwner(sc)
	return busy || unacknowledged || uncounted || readHeaders || ownerLacksLevels
}

// forgettable reports whether sc has been idle for so long that it tells nothing new.
func (n *Node) forgettable(now time.Time, sc *scope) bool {
	buckets := sc.load().Buckets
	span := keepIdle
	if len(buckets) > 0 {
		span = keepIdleWithLimits
	}
	idle := now.Sub(sc.used) > span && now.Sub(sc.view.heard) > keepIdle
	busy := sc.traffic.inFlight > 0 || len(sc.running) > 0 || len(sc.tally.waiting) > 0
	return idle && !busy && buckets.Full(now) && len(n.holds.On(sc.cooldown)) == 0
}

// announce tells the fleet of sc: its state if this node owns it, else the tally.
func (n *Node) announce(now time.Time, sc *scope) {
	switch {
	case len(n.roster.members) == 1:
	case sc.role != owner:
		b := n.bulletin()
		b.Tallies = append(b.Tallies, n.tallyOf(now, sc, false))
	case sc.actor != nil:
		b := n.bulletin()
		b.States = append(b.States, n.state(now, sc))
		if sc.actor.SlotShare() > 0 {
			n.announceOwnSlots(now, sc)
		}
	}
}

// Receive takes another node's bulletin, and returns how many of its holds were new.
func (n *Node) Receive(now time.Time, b *quotapb.Bulletin) (newHolds int) {
	if b.GetFrom().GetNode() == n.config.Self {
		return 0
	}
	n.noticeStall(now)
	process := n.roster.hear(b.GetFrom())
	if b.GetBeat() {
		n.roster.hearBeat(now, b.GetFrom().GetNode(), process)
	}
	for _, msg := range b.GetHolds() {
		h := wire.ReadHold(now, msg)
		if h == nil {
			continue
		}
		added := n.addHold(now, h)
		if added {
			newHolds++
		}
	}
	for _, msg := range b.GetEndings() {
		n.endHold(now, wire.ReadEnding(msg), false)
	}
	for _, msg := range b.GetStates() {
		n.receiveState(now, b.GetFrom().GetNode(), process, msg)
	}
	for _, msg := range b.GetTallies() {
		n.receiveTally(now, process, msg)
	}
	for _, msg := range b.GetMoves() {
		n.moves.Learn(now, wire.ReadMove(msg))
	}
	for _, msg := range b.GetTurns() {
		n.turns.Learn(wire.ReadTurn(now, msg))
	}
	if b.GetLast() {
		n.receiveStop(now, b.GetFrom().GetNode(), process)
	}
	return newHolds
}

// receiveTally takes a tally, which every node hears but is mostly for the owner.
func (n *Node) receiveTally(now time.Time, process string, msg *quotapb.Tally) {
	sc := n.scope(now, msg.GetScope())
	if sc.role == owner {
		sc.used = now
		n.applyTally(now, sc, process, wire.ReadTally(now, msg))
		return
	}
	if len(sc.view.Buckets) == 0 {
		sc.view.Buckets = wire.ReadTally(now, msg).Known
	}
	if sc.actor == nil {
		return
	}
	changed := sc.actor.ReportRequests(now, process, wire.ReadTally(now, msg))
	if changed {
		n.serveSoon(sc)
	}
}
