package ratelimit

import (
	"time"

	"github.com/spillway-gateway/spillway/proto/quotapb"
	"github.com/spillway-gateway/spillway/ratelimit/internal/actor"
	"github.com/spillway-gateway/spillway/ratelimit/internal/wire"
)

// here stands for this node where a waiter or a view names a process.
const here = actor.Self

// Serve takes another node's call. Its answer comes from Ready, now or later.
func (n *Node) Serve(now time.Time, call *quotapb.Call) {
	w, spec := wire.ReadCall(now, call)
	w.Node = n.roster.hear(call.GetFrom())
	sc := n.scope(now, call.GetScope())
	if sc.role != owner {
		n.redirect(actor.Verdict{Waiter: w})
		return
	}
	sc.spec = &spec
	sc.declaredBy = n.nextID()
	sc.used = now
	n.applyTally(now, sc, w.Node, wire.ReadTally(now, call.GetTally()))
	n.askActor(now, sc, w)
}

// applyTally charges sc, which this node owns, for what another node has used of it.
func (n *Node) applyTally(now time.Time, sc *scope, process string, t actor.Tally) {
	n.deliver(now, sc, n.actorOf(now, sc).Report(now, process, t)...)
	n.serveSoon(sc)
}

// askActor hands a waiter to sc's actor.
func (n *Node) askActor(now time.Time, sc *scope, w actor.Waiter) {
	a := n.actorOf(now, sc)
	if sc.role != owner {
		n.claimSlots(now, sc)
	}
	v, decided := a.Ask(now, w)
	if decided {
		n.deliver(now, sc, v)
	} else {
		n.serveSoon(sc)
	}
}

// serve grants to those in sc's queue that have room.
func (n *Node) serve(now time.Time, sc *scope) {
	var granted []actor.Verdict
	var next time.Time
	sc.servePending = false
	if sc.actor != nil {
		granted, next = sc.actor.Serve(now)
	}
	n.setTimer(sc, next)
	n.deliver(now, sc, granted...)
}

// deliver tells waiters of their verdicts.
func (n *Node) deliver(now time.Time, sc *scope, verdicts ...actor.Verdict) {
	var state *quotapb.State
	for _, v := range verdicts {
		if v.Node == here {
			n.applyVerdict(now, sc, v)
			continue
		}
		if state == nil {
			state = n.state(now, sc)
		}
		answer := &quotapb.Answer{From: n.sender, Id: v.ID, Verdict: quotapb.Answer_REFUSED, Wait: int64(v.Wait), State: state}
		if v.Granted {
			answer.Verdict = quotapb.Answer_GRANTED
		}
		n.out.Answers = append(n.out.Answers, answer)
	}
}

// redirect tells a waiter that this node does not own its scope.
func (n *Node) redirect(v actor.Verdict) {
	if v.Node != here {
		n.out.Answers = append(n.out.Answers, &quotapb.Answer{From: n.sender, Id: v.ID, Verdict: quotapb.Answer_MOVED})
		return
	}
	w := n.endWait(v.ID)
	if w != nil {
		n.placeAgain(w.ticket)
	}
}

func (n *Node) state(now time.Time, sc *scope) *quotapb.State {
	return wire.State(now, sc.name, n.nextID(), sc.actor.State(now, len(n.roster.members)))
}

// tickActor does an actor's periodic work.
func (n *Node) tickActor(now time.Time, sc *scope) {
	a := sc.actor
	silent := n.roster.quietFor(silentBeats)
	n.updateActor(sc)
	a.Tick(now, sc.tally.unsent)
	a.Expire(deadBeats)
	sc.dropIdleClaim(now)
	a.ForgetPeers(n.roster.quietFor(forgottenBeats))
	if a.Busy() {
		sc.used = now
		n.serve(now, sc)
		for _, v := range a.RefuseWhere(now, func(w actor.Waiter) bool { return silent(w.Node) }) {
			n.redirect(v)
		}
		n.deliver(now, sc, a.RefuseWhere(now, func(w actor.Waiter) bool { return a.Overdue(now, w) })...)
		n.serveSoon(sc)
	}
}
