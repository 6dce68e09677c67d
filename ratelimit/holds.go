package ratelimit

import (
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ratelimit/internal/hold"
	"github.com/spillway-gateway/spillway/ratelimit/internal/wire"
)

// A holdState is what the holds on a candidate come to at one moment. A hold
// that is due a probe does not count.
type holdState struct {
	parked         *hold.Hold    // on its key or account: no access, a bad key or no credit
	breaker        *hold.Hold    // an open one
	cooling        time.Duration // what is left of its cooldown
	probesCooldown bool          // the next request may test a long cooldown
}

// blocks reports whether no wait would let t use the candidate.
func (s holdState) blocks(t *Ticket) bool {
	prefersFallback := s.breaker != nil && t.ask.HasFallback
	return s.parked != nil || prefersFallback
}

func (n *Node) holdState(now time.Time, m *member) (s holdState) {
	if n.holds.Len() == 0 || m.spec.Policy {
		return s
	}
	for kind := range hold.Kind(hold.Kinds) {
		for _, h := range n.holdsOn(m, kind) {
			switch {
			case !now.Before(h.Until):
			case n.probeDue(now, h):
				s.probesCooldown = s.probesCooldown || kind == hold.Cooldown
			case kind == hold.Cooldown:
				s.cooling = max(s.cooling, h.Until.Sub(now))
			case kind.IsBreaker():
				s.breaker = h
			default:
				s.parked = h
			}
		}
	}
	s.probesCooldown = s.probesCooldown && s.cooling == 0
	return s
}

// held reports whether any hold is in force on m, due a probe or not.
func (n *Node) held(now time.Time, m *member) bool {
	for kind := range hold.Kind(hold.Kinds) {
		if h := hold.Latest(n.holdsOn(m, kind)); h != nil && now.Before(h.Until) {
			return true
		}
	}
	return false
}

func (n *Node) holdsOn(m *member, kind hold.Kind) []*hold.Hold {
	if kind.OfAccount() {
		return n.holds.On(m.subjects[kind], *m.accountKeys...)
	}
	return n.holds.On(m.subjects[kind])
}

// probeDue reports whether this node may probe h. Nodes come due one after another,
// so that the first can tell the rest that it is probing.
func (n *Node) probeDue(now time.Time, h *hold.Hold) bool {
	const stagger = 50 * time.Millisecond
	rank := slices.Index(n.roster.members, n.config.Self)
	return !h.ProbeAt.IsZero() && now.Sub(h.ProbeAt) >= time.Duration(rank)*stagger
}

// claimProbes makes t the probe of the holds that are due, by putting off their
// next probe for the whole fleet.
func (n *Node) claimProbes(now time.Time, t *Ticket) {
	m := t.grant.member
	if n.holds.Len() == 0 || m.spec.Policy {
		return
	}
	for kind := range hold.Kind(hold.Kinds) {
		due := slices.DeleteFunc(n.holdsOn(m, kind), func(h *hold.Hold) bool { return !now.Before(h.Until) || !n.probeDue(now, h) })
		if len(due) == 0 {
			continue
		}
		next := *hold.Latest(due)
		next.FailedProbes++
		next.GuessedRate = 0
		next.ProbeAt = now.Add(probeAfter(kind, next.FailedProbes))
		if kind != hold.Cooldown {
			next.Until = now.Add(holdDuration(kind))
		}
		t.grant.probes[kind] = true
		n.beginHold(now, &next)
		n.endHolds(now, due, false)
	}
}

// beginHold adds a hold of this node's making, and tells the fleet.
func (n *Node) beginHold(now time.Time, h *hold.Hold) {
	h.ID = n.nextID()
	h.Mine = true
	if n.addHold(now, h) {
		n.broadcastHold(now, h)
	}
}

func (n *Node) addHold(now time.Time, h *hold.Hold) bool {
	if !n.holds.Add(now, h) {
		return false
	}
	n.reviewDue = true
	if h.Kind != hold.Cooldown {
		return true
	}
	sc := n.scope(now, h.Name)
	sc.cooldown = h.Subject
	sc.used = now
	if sc.role != follower {
		a := n.actorOf(now, sc)
		if h.GuessedRate > 0 {
			a.Throttled(now, h.GuessedRate)
		}
		n.updateActor(sc)
		n.serveSoon(sc)
	}
	return true
}

// endHolds ends holds for the whole fleet.
func (n *Node) endHolds(now time.Time, holds []*hold.Hold, cleared bool) {
	for _, h := range holds {
		e := hold.Ending{ID: h.ID, Cleared: cleared}
		n.endHold(now, e, true)
		n.broadcastEnding(e)
	}
}

func (n *Node) endHold(now time.Time, e hold.Ending, announce bool) {
	h := n.holds.End(now, e, announce)
	if h == nil {
		return
	}
	n.reviewDue = true
	delete(n.failures, h.Subject)
	sc := n.scopes[h.Name]
	if h.Kind != hold.Cooldown || sc == nil {
		return
	}
	if e.Cleared {
		sc.view.Buckets = nil
		sc.tally.known = nil
	}
	if sc.actor != nil {
		if e.Cleared {
			sc.actor.Forget()
		}
		n.updateActor(sc)
		n.serveSoon(sc)
	}
}

func (n *Node) broadcastHold(now time.Time, h *hold.Hold) {
	b := n.bulletin()
	b.Holds = append(b.Holds, wire.Hold(now, h))
}

func (n *Node) broadcastEnding(e hold.Ending) {
	b := n.bulletin()
	b.Endings = append(b.Endings, wire.Ending(e))
}
