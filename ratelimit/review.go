package ratelimit

import (
	"maps"
	"slices"
	"time"
)

// maxStays bounds a review's work: once this many of a scope's waiters have
// found nothing better, those ahead of them are unlikely to.
const maxStays = 8

// review reconsiders every waiting ticket: on each beat, and when a hold or the
// roster changes.
func (n *Node) review(now time.Time) {
	n.abandonCalls(now)

	// A line is this node's waiters of one class in one scope.
	type lineID struct {
		scope      *scope
		background bool
	}
	type line struct{ length, behind, stays int }
	lines := map[lineID]line{}
	tickets := n.waiting.newestFirst()
	for _, t := range tickets {
		if t.stage == queued {
			id := lineID{t.wait.scope, t.ask.Background}
			lines[id] = line{length: lines[id].length + 1}
		}
	}
	var displaced []*Ticket
	for _, t := range tickets {
		switch {
		case t.stage == asleep, t.stage == queued && n.misplaced(now, t):
			n.withdraw(now, t)
			displaced = append(displaced, t)
		case t.stage == queued:
			id := lineID{t.wait.scope, t.ask.Background}
			l := lines[id]
			// Only the owner knows t's place. Take it to be the same among all
			// the scope's waiters as among this node's.
			place := 1 - (float64(l.behind)+0.5)/float64(l.length)
			l.behind++
			if l.stays < maxStays {
				moved := n.move(now, t, place)
				if !moved {
					l.stays++
				}
			}
			lines[id] = l
		}
	}
	for _, t := range slices.Backward(displaced) {
		n.placeAgain(t)
	}
}

// abandonCalls gives up on owners that are silent, or whose answer is overdue.
func (n *Node) abandonCalls(now time.Time) {
	for _, id := range slices.Sorted(maps.Keys(n.waits)) {
		w := n.waits[id]
		if w == nil || w.at == here {
			continue
		}
		if n.roster.outOfReach(w.at) || now.After(w.expiry) {
			n.out.Abandoned = append(n.out.Abandoned, id)
			n.Failed(now, id)
		}
	}
}

// misplaced reports whether t waits where it can no longer be served.
func (n *Node) misplaced(now time.Time, t *Ticket) bool {
	w := t.wait
	c := t.choice
	ownerChanged := w.at != here && w.at != w.scope.owner
	scopeChanged := n.find(now, c.member) != c.scope
	if ownerChanged || scopeChanged {
		return true
	}
	s := n.holdState(now, c.member)
	return s.blocks(t) || s.cooling > max(0, t.deadline.Sub(now))
}

// waitedForSlot returns how long t has been in sc's queue, if sc limits
// concurrency. Nothing says when a slot will be free, and a wait that has been
// long is likely to go on as long again.
func (t *Ticket) waitedForSlot(now time.Time, sc *scope) time.Duration {
	if t.wait == nil || t.wait.scope != sc || sc.load().Concurrency == 0 {
		return 0
	}
	return now.Sub(t.began)
}

// move puts t in another scope's queue if that would serve it much sooner. The
// bar is high because every node sees the same short queue at the same time.
func (n *Node) move(now time.Time, t *Ticket, place float64) bool {
	w := t.wait
	if len(t.ask.Pool.members) == 1 {
		return false
	}
	c, refusal := n.choose(now, t)
	if refusal != nil || c.scope == w.scope || c.member.pathID == t.choice.member.pathID {
		return false
	}
	load := w.scope.load()
	load.Remove(w.item)
	ahead := load.AheadAt(w.item, place)
	left := max(n.holdState(now, t.choice.member).cooling, load.Wait(now, ahead, w.cost), t.waitedForSlot(now, w.scope))
	ifMoved := 2*c.wait + c.penalty + BeatInterval
	ifStayed := left + t.choice.penalty
	if ifMoved >= ifStayed {
		return false
	}
	n.withdraw(now, t)
	n.enter(now, t, c)
	return true
}
