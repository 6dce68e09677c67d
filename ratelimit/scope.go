package ratelimit

import (
	"cmp"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ratelimit/internal/actor"
	"github.com/spillway-gateway/spillway/ratelimit/internal/bucket"
	"github.com/spillway-gateway/spillway/ratelimit/internal/hold"
)

// A role is what a node does for a scope.
type role uint8

const (
	follower role = iota // calls the owner, or admits within its allowance
	owner                // keeps the buckets and the queue
	degraded             // uses a share while calls to the owner fail, and tells it by beat
	isolated             // uses a share while the owner is silent
)

// A scope is this node's knowledge of one set of limits.
type scope struct {
	name       string
	spec       *actor.Spec  // as last declared; nil until a request names it
	declaredBy uint64       // tickets with a lower id do not change spec
	cooldown   hold.Subject // zero until it has had one

	owner        string
	role         role
	noCallsUntil time.Time    // the owner is not to be called until then
	actor        *actor.Actor // made on first use, unless a follower
	servePending bool         // in Node.unserved

	handover handover            // while its owner changes
	view     view                // what its owner last said
	tally    tally               // what this node has to tell its owner
	traffic  traffic             // averages of this node's requests
	running  map[uint64]struct{} // this node's grants that take a slot
	used     time.Time
	recalled bool // its history has been asked for, or is not needed

	// When a key's account is learned, requests that began before then follow it.
	// It is kept by name, since an idle scope may be forgotten and made anew.
	successor string
	succeeded time.Time
}

func (n *Node) scope(now time.Time, name string) *scope {
	sc := n.scopes[name]
	if sc == nil {
		sc = &scope{name: name, owner: n.ownerOf(name), running: map[uint64]struct{}{}, used: now}
		sc.view.Share = 1
		sc.tally = tally{id: n.nextID(), waiting: map[uint64]struct{}{}}
		n.scopes[name] = sc
		n.updateRole(now, sc)
		// Had any node been using the scope, this one would have heard of it.
		sc.handover = handover{}
	}
	return sc
}

// successorTime is how long a scope's successor stands in for it: longer than
// requests usually wait.
const successorTime = 2 * time.Minute

// find returns m's main scope, or nil if nothing is known of it. A member with
// declared limits never follows a successor, which would not have them.
func (n *Node) find(now time.Time, m *member) *scope {
	sc := n.scopes[m.scope]
	replaced := sc != nil && sc.successor != "" && now.Sub(sc.succeeded) < successorTime
	if replaced && !m.limited() {
		return cmp.Or(n.scopes[sc.successor], sc)
	}
	return sc
}

// open returns m's main scope, and makes it if need be.
func (n *Node) open(now time.Time, m *member) *scope { return n.openOn(now, m, m.declaration) }

// mergeIntoAccounts hands what was learned of keys that stood alone to the accounts that
// a new pool puts them in.
func (n *Node) mergeIntoAccounts(now time.Time, p *Pool) {
	p.merged = true
	for i := range p.members {
		m := &p.members[i]
		old := n.scopes[m.keyScope]
		if old == nil || m.keyScope == m.scope || old.successor == m.scope {
			continue
		}
		sc := n.open(now, m)
		old.successor = sc.name
		old.succeeded = now
		n.reviewDue = true
		if len(sc.load().Buckets) == 0 { // else another node has, from a fresher view
			n.learn(now, sc, slices.Clone(old.load().Buckets).Without(bucket.Declared))
		}
	}
}

// updateRole gives the node its role for sc, which changes with the roster and with
// who can be heard.
func (n *Node) updateRole(now time.Time, sc *scope) {
	next := follower
	switch {
	case sc.owner == n.config.Self:
		next = owner
	case n.roster.outOfReach(sc.owner):
		next = isolated
	case now.Before(sc.noCallsUntil):
		next = degraded
	}
	if next == sc.role {
		return
	}
	if sc.actor != nil {
		n.stopActor(now, sc)
	}
	if next == owner || next == isolated {
		// What was spent is in the view, from which the actor starts.
		sc.tally.restart(n.nextID(), 0, bucket.Amounts{})
		sc.view.Allowance = bucket.Amounts{}
	}
	sc.role = next
	sc.handover = handover{began: now}
	n.reviewDue = true
}

// actorOf returns the actor of a scope that this node does not follow.
func (n *Node) actorOf(now time.Time, sc *scope) *actor.Actor {
	n.noticeStall(now)
	if sc.actor == nil {
		sc.actor = actor.New(n.nextID(), sc.view.State)
		for id := range sc.running {
			sc.actor.TakeSlot(now, here, id)
		}
		n.updateActor(sc)
	}
	if sc.spec != nil {
		sc.actor.Declare(now, *sc.spec)
	}
	return sc.actor
}

// updateActor tells sc's actor its share, whether it is paused, and its cooldown.
func (n *Node) updateActor(sc *scope) {
	if sc.role == owner {
		sc.actor.Share = n.roster.share()
	} else {
		sc.actor.Share = 1 / float64(len(n.roster.members))
		sc.actor.StandIn = n.process
	}
	sc.actor.Paused = n.paused(sc)
	var until time.Time
	if h := hold.Latest(n.holds.On(sc.cooldown)); h != nil {
		until = h.Until
	}
	sc.actor.SetCooldown(until)
}

// stopActor ends an actor's term. Its waiters ask again elsewhere, and its levels
// pass to the next owner.
func (n *Node) stopActor(now time.Time, sc *scope) {
	for _, v := range sc.actor.RefuseWhere(now, func(actor.Waiter) bool { return true }) {
		n.redirect(v)
	}
	if sc.role != degraded || sc.view.process == here {
		sc.view.State = actor.State{Load: sc.actor.Load()}
		sc.view.process = here
		sc.view.Share = 1
	}
	sc.actor = nil
	delete(n.timers, sc)
}

// learn takes in limits that a provider's headers gave.
func (n *Node) learn(now time.Time, sc *scope, known bucket.Set) {
	if len(known) == 0 {
		return
	}
	first := len(sc.load().Buckets) == 0
	if sc.role != follower {
		n.actorOf(now, sc).Learn(now, known)
		n.serveSoon(sc)
	}
	if sc.role != owner {
		for _, b := range known {
			sc.view.Buckets = sc.view.Buckets.Merge(now, b)
			sc.tally.known = sc.tally.known.Merge(now, b)
		}
	}
	if first {
		// Until they hear of a limit, other nodes send without asking.
		n.announce(now, sc)
	}
}

// load returns the best that this node knows of sc. It shares sc's buckets.
func (sc *scope) load() actor.Load {
	if sc.actor != nil {
		return sc.actor.Load()
	}
	return sc.view.Load
}

// unlimited reports whether a request for sc may go without a reservation.
func (n *Node) unlimited(sc *scope) bool {
	load := sc.load()
	declared := len(sc.spec.Windows) > 0 || sc.spec.Concurrency > 0
	return !declared && len(load.Buckets) == 0 && load.Queued == 0 && len(n.holds.On(sc.cooldown)) == 0
}

// serveSoon has Ready serve sc's queue.
func (n *Node) serveSoon(sc *scope) {
	if !sc.servePending {
		sc.servePending = true
		n.unserved = append(n.unserved, sc)
	}
}
