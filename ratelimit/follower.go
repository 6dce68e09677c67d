package ratelimit

import (
	"maps"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/proto/quotapb"
	"github.com/spillway-gateway/spillway/ratelimit/internal/actor"
	"github.com/spillway-gateway/spillway/ratelimit/internal/bucket"
	"github.com/spillway-gateway/spillway/ratelimit/internal/wire"
)

const (
	// allowanceLife is how long an allowance may be used.
	allowanceLife = time.Second
	// callBackoff is how long an owner is left alone after a call to it has failed.
	callBackoff = time.Second
)

// A view is the last state heard from a scope's owner, less what this node has
// done since.
type view struct {
	actor.State
	node, process string
	heard         time.Time
	seqs          map[string]uint64 // by process: the last state taken
}

// A tally is what this node has done with a scope that another owns.
type tally struct {
	id, term        uint64
	spent, refunded bucket.Amounts
	seen            bucket.Amounts // the part of spent that the owner has counted
	waiting         map[uint64]struct{}
	known           bucket.Set     // read from headers since the last beat
	unsent          bucket.Amounts // at the last beat: see [Node.countUnsent]

	changed, acked uint64 // it is repeated until the owner's acked passes changed
	urgent         bool   // in Node.urgent
}

func (t *tally) restart(id, term uint64, spent bucket.Amounts) {
	t.id = id
	t.term = term
	t.changed = id
	t.spent = spent
	t.refunded = bucket.Amounts{}
	t.seen = bucket.Amounts{}
}

func (t *tally) unseen() bucket.Amounts { return t.spent.Over(t.seen) }

// ownerIsHeard reports whether sc's view is recent, and from its present owner.
func (sc *scope) ownerIsHeard(now time.Time) bool {
	return sc.view.node == sc.owner && now.Sub(sc.view.heard) < allowanceLife
}

// withinAllowance reports whether a follower may admit cost without asking.
func (n *Node) withinAllowance(now time.Time, sc *scope, cost bucket.Amounts) bool {
	v := &sc.view
	current := sc.ownerIsHeard(now) && v.Buckets.Declares(sc.spec.Windows)
	mustAsk := sc.spec.Concurrency > 0 || len(sc.tally.waiting) > 0 || len(n.holds.On(sc.cooldown)) > 0
	return current && !mustAsk && sc.tally.unseen().Plus(cost).Within(v.Allowance)
}

// addToTally counts use that sc's owner has yet to hear of, and takes it from the view.
func (n *Node) addToTally(now time.Time, sc *scope, spent, refunded bucket.Amounts) {
	t := &sc.tally
	t.spent = t.spent.Plus(spent)
	t.refunded = t.refunded.Plus(refunded)
	t.changed = n.nextID()
	sc.view.Buckets.Take(now, spent, sc.view.Share)
}

// call asks sc's owner for a place in its queue.
func (n *Node) call(now time.Time, sc *scope, w actor.Waiter) {
	sc.tally.waiting[w.ID] = struct{}{}
	sc.tally.changed = w.ID
	sc.view.Add(w.Item)
	call := wire.Call(now, sc.name, w, *sc.spec)
	call.From = n.sender
	call.Tally = n.tallyOf(now, sc, true)
	n.out.Calls = append(n.out.Calls, Call{sc.owner, call})
}

// Answered takes the answer to a call.
func (n *Node) Answered(now time.Time, answer *quotapb.Answer) {
	n.noticeStall(now)
	process := n.roster.hear(answer.GetFrom())
	w := n.endWait(answer.GetId())
	if w == nil {
		return
	}
	if st := answer.GetState(); st != nil {
		n.receiveState(now, answer.GetFrom().GetNode(), process, st)
	}
	switch answer.GetVerdict() {
	case quotapb.Answer_GRANTED:
		r := w.reservation
		r.ownerTerm = answer.GetState().GetTerm()
		r.called = true
		if w.stale {
			// The owner may have given its slot away since.
			n.settleReservation(now, r, bucket.Amounts{})
			n.placeAgain(w.ticket)
			return
		}
		n.addReservation(now, w.ticket, r)
	case quotapb.Answer_REFUSED:
		n.noteRefusal(w, time.Duration(answer.GetWait()))
	default:
		// The two nodes disagree about the roster, which does not last.
		n.backOff(now, w, BeatInterval)
	}
}

// Failed says that a call will get no answer.
func (n *Node) Failed(now time.Time, call uint64) {
	if w := n.endWait(call); w != nil {
		n.backOff(now, w, callBackoff)
	}
}

// backOff has w's ticket placed again, and its scope's owner left alone for a span.
func (n *Node) backOff(now time.Time, w *wait, span time.Duration) {
	if w.ticket != nil && w.at == w.scope.owner {
		w.scope.noCallsUntil = now.Add(span)
		n.updateRole(now, w.scope)
	}
	n.placeAgain(w.ticket)
}

// receiveState takes what another node says of a scope that it owns.
func (n *Node) receiveState(now time.Time, node, process string, msg *quotapb.State) {
	sc := n.scope(now, msg.GetScope())
	v := &sc.view
	t := &sc.tally
	if msg.GetSeq() <= v.seqs[process] {
		return
	}
	if v.seqs == nil {
		v.seqs = map[string]uint64{}
	}
	v.seqs[process] = msg.GetSeq()
	n.updateRole(now, sc)

	st := wire.ReadState(now, msg)
	if sc.role == owner {
		// Two owners, for the moment. Each takes the lower level.
		n.actorOf(now, sc).Learn(now, st.Buckets)
		n.noteSecondOwner(now, sc)
		return
	}
	if node != sc.owner && sc.ownerIsHeard(now) {
		return
	}
	if st.Term != t.term {
		t.restart(n.nextID(), st.Term, t.unseen())
	}
	for _, seen := range st.Seen {
		if seen.Tally == t.id {
			t.seen = seen.Spent
			t.acked = seen.Seq
		}
	}
	st.Buckets.Take(now, t.unseen(), st.Share)
	for _, b := range t.known {
		st.Buckets = st.Buckets.Merge(now, b)
	}
	v.State = st
	v.node = node
	v.process = process
	v.heard = now
}

// tallyOf returns sc's tally as a message. A partial one rides on a call.
func (n *Node) tallyOf(now time.Time, sc *scope, partial bool) *quotapb.Tally {
	t := &sc.tally
	out := actor.Tally{
		ID: t.id, Seq: n.nextID(), Term: t.term,
		Spent: t.spent, Refunded: t.refunded, Known: t.known, Unsent: t.unsent, Partial: partial,
	}
	if !partial {
		out.Waiting = sortedIDs(t.waiting)
		out.Running = sortedIDs(sc.running)
	}
	if sc.handover.claiming {
		out.Claim = sc.actor.SlotShare()
	}
	if partial || n.hasLevelsForOwner(sc) {
		out.Last = sc.view.Buckets
	}
	return wire.Tally(now, sc.name, out)
}

// hasLevelsForOwner reports whether this node knows levels that sc's owner may not,
// because the owner is new or has restarted.
func (n *Node) hasLevelsForOwner(sc *scope) bool {
	return len(sc.view.Buckets) > 0 && sc.view.process != n.roster.process[sc.owner]
}

// reportSoon has Ready send sc's tally to its owner, ahead of the next beat.
func (n *Node) reportSoon(sc *scope) {
	sc.tally.changed = n.nextID()
	if !sc.tally.urgent {
		sc.tally.urgent = true
		n.urgent = append(n.urgent, sc)
	}
}

func (n *Node) report(now time.Time, sc *scope) {
	sc.tally.urgent = false
	if sc.role == follower {
		b := &quotapb.Bulletin{From: n.sender, Tallies: []*quotapb.Tally{n.tallyOf(now, sc, false)}}
		n.out.Reports = append(n.out.Reports, Report{sc.owner, b})
	}
}

func sortedIDs(ids map[uint64]struct{}) []uint64 { return slices.Sorted(maps.Keys(ids)) }
