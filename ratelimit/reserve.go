package ratelimit

import (
	"time"

	"github.com/spillway-gateway/spillway/ratelimit/internal/actor"
	"github.com/spillway-gateway/spillway/ratelimit/internal/bucket"
	"github.com/spillway-gateway/spillway/ratelimit/internal/fair"
)

// A reservation is quota set aside in one scope for one attempt.
type reservation struct {
	scope  *scope
	cost   bucket.Amounts
	id     uint64
	free   bool // nothing was set aside
	called bool // the owner was asked for it
	// The terms in which it was charged: by this node's actor, and by the
	// owner's. Only an actor that charged it may be given anything back.
	localTerm, ownerTerm uint64
}

// A wait is a ticket's place in one scope's queue.
type wait struct {
	reservation           // what it waits for
	item        fair.Item // as it was queued
	at          string    // the node whose queue it is, or here
	expiry      time.Time // when an owner's answer is overdue
	ticket      *Ticket   // nil once withdrawn
	stale       bool      // this node has stalled since it asked
}

// enter starts t along the path of the candidate that it has chosen.
func (n *Node) enter(now time.Time, t *Ticket, c choice) {
	c.scope = n.open(now, c.member)
	c.scope.declare(t, c.member.declaration)
	t.choice = c
	if n.unlimited(c.scope) && c.scope.traffic.slowStart(now, t.deadline) {
		n.sleep(t, now.Add(slowStartGap))
		return
	}
	n.advance(now, t)
}

// advance reserves for t in the next scope of its path, or queues it there. At
// the end of the path it grants t.
func (n *Node) advance(now time.Time, t *Ticket) {
	c := &t.choice
	if len(t.reserved) == len(c.member.path) {
		n.grant(now, t)
		return
	}
	d := c.member.path[len(t.reserved)]
	sc := n.openOn(now, c.member, d)
	sc.declare(t, d)
	n.recallOnce(sc, t.ask.Pool, c.member, d)

	r := reservation{scope: sc, cost: c.cost, id: n.nextID()}
	switch {
	case c.probesCooldown && d == c.member.declaration, n.unlimited(sc):
		r.free = true
		n.addReservation(now, t, r)
	case sc.role == follower && n.withinAllowance(now, sc, r.cost):
		n.addToTally(now, sc, r.cost, bucket.Amounts{})
		r.ownerTerm = sc.tally.term
		n.addReservation(now, t, r)
	default:
		n.enqueue(now, t, r)
	}
}

// enqueue has t wait for r, at the scope's owner or in this node's own queue.
func (n *Node) enqueue(now time.Time, t *Ticket, r reservation) {
	const overdue = actor.PauseGrace + time.Second // also longer than it takes to notice silence
	item := t.item(t.choice.member, r.cost)
	item.ID = r.id
	t.stage = queued
	t.wait = &wait{reservation: r, item: item, ticket: t, expiry: later(now, t.deadline).Add(overdue)}
	n.waits[r.id] = t.wait
	n.waiting.join(t)

	w := actor.Waiter{Item: item, Node: here, Deadline: t.deadline}
	if r.scope.role != follower {
		n.askActor(now, r.scope, w)
		return
	}
	t.wait.at = r.scope.owner
	t.Called = true
	n.call(now, r.scope, w)
}

// item returns t as it would stand in a queue on m's path.
func (t *Ticket) item(m *member, cost bucket.Amounts) fair.Item {
	flow := fair.Flow{Team: t.ask.Team, Client: t.ask.Client, Weight: t.ask.Weight}
	return fair.Item{Flow: flow, Size: max(1, cost[Tokens]), Cost: cost, Background: t.ask.Background, WarmUntil: t.warmUntil(m)}
}

// warmUntil returns when t's prompt leaves the cache of m's account, or the zero
// time if most of it is not there.
func (t *Ticket) warmUntil(m *member) time.Time {
	th := &t.thread
	cachedHere := th.warm != nil && th.warm.scope == m.scope
	mostlyCached := 2*th.last.Cached >= t.ask.InputTokens
	if !cachedHere || !mostlyCached {
		return time.Time{}
	}
	return th.expires
}

// applyVerdict takes the verdict of this node's own actor.
func (n *Node) applyVerdict(now time.Time, sc *scope, v actor.Verdict) {
	w := n.endWait(v.ID)
	if !v.Granted {
		n.noteRefusal(w, v.Wait)
		return
	}
	r := w.reservation
	r.localTerm = sc.actor.Term
	if sc.role == degraded {
		n.addToTally(now, sc, r.cost, bucket.Amounts{})
		r.ownerTerm = sc.tally.term
	}
	n.addReservation(now, w.ticket, r)
}

// addReservation gives r to t and moves t on. If t has gone (nil), it hands r back.
func (n *Node) addReservation(now time.Time, t *Ticket, r reservation) {
	if t == nil {
		n.settleReservation(now, r, bucket.Amounts{})
		return
	}
	if r.scope.spec.Concurrency > 0 {
		r.scope.running[r.id] = struct{}{}
	}
	t.reserved = append(t.reserved, r)
	n.advance(now, t)
}

// release ends all of t's reservations, and charges used to each of their scopes.
func (n *Node) release(now time.Time, t *Ticket, used bucket.Amounts) {
	for _, r := range t.reserved {
		n.settleReservation(now, r, used)
	}
	t.reserved = t.reserved[:0]
}

// settleReservation releases r's slot, and makes its charge equal to used.
func (n *Node) settleReservation(now time.Time, r reservation, used bucket.Amounts) {
	sc := r.scope
	sc.used = now
	delete(sc.running, r.id)
	var over, under bucket.Amounts // how far the use was above and below the reservation
	if !r.free {
		over = used.Over(r.cost)
		under = r.cost.Over(used)
	}
	refund := func(charged, term uint64) bucket.Amounts {
		if charged == 0 || charged != term {
			return bucket.Amounts{}
		}
		return under
	}
	if a := sc.actor; a != nil {
		a.Adjust(now, over, refund(r.localTerm, a.Term))
		a.Release(now, r.id)
		if a.Load().Queued > 0 {
			n.serveSoon(sc)
		}
	}
	reportsToOwner := sc.role == follower || sc.role == degraded
	if reportsToOwner && !r.free {
		n.addToTally(now, sc, over, refund(r.ownerTerm, sc.tally.term))
		// With others waiting, or the bucket low, what came back is wanted now.
		worthTelling := r.called && sc.view.Buckets.TimeFor(over.Plus(under)) > BeatInterval/10
		if sc.spec.Concurrency > 0 || worthTelling {
			n.reportSoon(sc)
		}
	}
}

// countUnsent works out what each scope has granted to requests that still wait
// for another scope. Its buckets must not refill past that, or those requests
// would leave together in a burst larger than the limit allows.
func (n *Node) countUnsent(now time.Time) map[*scope]bucket.Amounts {
	unsent := map[*scope]bucket.Amounts{}
	for _, t := range n.waiting.tickets {
		for _, r := range t.reserved {
			if !r.free {
				unsent[r.scope] = unsent[r.scope].Plus(r.cost)
				r.scope.used = now
			}
		}
	}
	return unsent
}
