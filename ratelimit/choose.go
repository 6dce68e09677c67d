package ratelimit

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ratelimit/internal/bucket"
	"github.com/spillway-gateway/spillway/ratelimit/internal/fair"
)

const (
	// What a candidate's recent failures add to its wait when candidates are compared.
	// They lower its rank, and never leave a model with nothing to try.
	avoidPenalty   = 5 * time.Second
	breakerPenalty = 30 * time.Second

	// A search ends once it has found maxFree scopes with no wait. After maxOpen
	// usable scopes in one group, it moves on to the next group.
	maxFree = 2
	maxOpen = 64
	// maxRefusals is how many owners may turn a request away before it is refused.
	maxRefusals = 4
)

// A choice is a candidate, evaluated for one request from what this node knows.
type choice struct {
	member *member
	scope  *scope // the main one; nil if it has never been used
	cost   bucket.Amounts

	wait           time.Duration
	penalty        time.Duration // what else counts against it
	headroom       float64
	breakerOpen    bool
	probesCooldown bool
}

func (c choice) better(than choice) bool {
	sooner := cmp.Compare(c.wait+c.penalty, than.wait+than.penalty)
	emptier := cmp.Compare(than.headroom, c.headroom)
	return than.member == nil || cmp.Or(sooner, emptier) < 0
}

// choose returns the best candidate for t: its conversation's own, unless
// another is so much sooner as to be worth a cold cache. It asks no other node.
func (n *Node) choose(now time.Time, t *Ticket) (choice, *Refusal) {
	var best choice
	var nearest obstacle
	var seen []string   // the paths that have been evaluated
	var found *member   // the first with no wait, other than the conversation's own
	var crowded *member // the latest of a group that has had its maxOpen
	free := 0
	t.passed = t.passed[:0]
	n.findThread(now, t)
	for m := range t.search() {
		if found != nil && m.group != found.group {
			break // orders and weights rank the rest below it
		}
		if crowded != nil && m.group == crowded.group {
			continue
		}
		skipped := t.ask.Skip != nil && t.ask.Skip(m.index)
		if skipped || slices.Contains(seen, m.pathID) {
			continue
		}
		c, o := n.evaluate(now, t, m)
		if o.cause != 0 {
			nearest = nearest.moreUseful(o)
			t.passOver(o)
			continue
		}
		if c.wait > 0 {
			t.passOver(obstacle{cause: Throttled, member: m, wait: c.wait})
		}
		if c.better(best) {
			best = c
		}
		if c.wait+c.penalty == 0 && t.thread.current != nil {
			break
		}
		if t.avoids(m) {
			continue // another key of the account may do
		}
		seen = append(seen, m.pathID)
		if c.wait == 0 && !c.breakerOpen {
			free++
			if m != t.thread.current {
				found = m
			}
		}
		if len(seen) >= maxOpen {
			crowded = m
			seen = seen[:0]
		}
		noOtherGroup := crowded != nil && t.ask.Pool.layout.Groups() == 1
		if free >= maxFree || noOtherGroup {
			break
		}
	}
	if best.member == nil {
		return best, nearest.refusal()
	}
	return best, nil
}

// search yields the pool's members, the conversation's own first.
func (t *Ticket) search() iter.Seq[*member] {
	p := t.ask.Pool
	current := t.thread.current
	return func(yield func(*member) bool) {
		if p.layout == nil {
			return
		}
		if current != nil && !yield(current) {
			return
		}
		for i := range p.layout.Walk(t.thread.hash, t.id) {
			if m := &p.members[i]; m != current && !yield(m) {
				return
			}
		}
	}
}

// avoids reports whether m is to serve t only if no other member is ready.
func (t *Ticket) avoids(m *member) bool {
	if t.ask.Avoid != nil && t.ask.Avoid(m.index) {
		return true
	}
	isNew := t.ask.Opening && t.thread.warm == nil
	return isNew && t.ask.Slow != nil && t.ask.Slow(m.index)
}

// evaluate returns what using m would mean for t, or why it cannot.
func (n *Node) evaluate(now time.Time, t *Ticket, m *member) (choice, obstacle) {
	s := n.holdState(now, m)
	switch {
	case s.parked != nil:
		return choice{}, obstacle{cause: causeOf(s.parked.Kind), member: m}
	case s.breaker != nil && t.ask.HasFallback:
		return choice{}, obstacle{cause: Unavailable, member: m, wait: max(0, s.breaker.ProbeAt.Sub(now))}
	}

	sc := n.find(now, m)
	c := choice{member: m, scope: sc, wait: s.cooling, headroom: 1, breakerOpen: s.breaker != nil, probesCooldown: s.probesCooldown}
	var least bucket.Amounts
	c.cost, least = t.estimate(m, sc)
	var needed time.Duration // by a scope that has refused it
	for _, d := range m.path {
		on := n.findOn(now, m, d)
		limits := d.limitsIn(on)
		if w, exceeded := limits.Exceeded(least); exceeded {
			return c, obstacle{cause: TooLarge, member: m, window: w, needed: least[w.Measure]}
		}
		if on == nil {
			continue
		}
		c.headroom = min(c.headroom, limits.Headroom(now))
		needed = max(needed, t.refused[on])
		probing := c.probesCooldown && on == sc
		if !probing && !d.editedSince(on) {
			c.wait = max(c.wait, n.estimateWait(now, t, on, t.item(m, c.cost)), t.waitedForSlot(now, on))
		}
	}

	// An estimate is no ground to refuse, until an owner has refused the request too.
	left := max(0, t.deadline.Sub(now))
	refusedHere := needed > 0
	coolsTooLong := s.cooling > left
	queueTooLong := len(t.refused) > 0 && c.wait > left
	if refusedHere || coolsTooLong || queueTooLong || len(t.refused) >= maxRefusals {
		return c, obstacle{cause: Throttled, member: m, wait: max(s.cooling, cmp.Or(needed, c.wait), time.Millisecond)}
	}

	current := t.thread.current
	leavesCache := current != nil && current.scope != m.scope && !t.thread.cold
	if leavesCache {
		// A cold prompt also takes quota from others, unless it is going spare.
		warm, _ := t.estimate(current, sc)
		taken := m.limitsIn(sc).TimeFor(c.cost.Over(warm).Times(1 - c.headroom))
		c.penalty = min(t.thread.affinityWait+taken, left/2)
	}
	if t.avoids(m) {
		c.penalty += avoidPenalty + t.thread.affinityWait
	}
	if c.breakerOpen {
		c.penalty += breakerPenalty + t.thread.affinityWait
	}
	return c, obstacle{}
}

// estimateWait estimates how long t would wait in sc's queue, as the given item.
func (n *Node) estimateWait(now time.Time, t *Ticket, sc *scope, it fair.Item) time.Duration {
	if sc.actor != nil {
		return sc.actor.EstimateWait(now, it)
	}
	load := sc.view.Load
	return load.Wait(now, load.Ahead(it, n.waiting.backlogged(t)), it.Cost)
}
