package ratelimit

import (
	"cmp"
	"math"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/spillway-gateway/spillway/ratelimit/internal/affinity"
	"github.com/spillway-gateway/spillway/ratelimit/internal/wire"
)

// How long a request waits for its own account when another is free.
const (
	minAffinityWait = 250 * time.Millisecond
	maxAffinityWait = 15 * time.Second
	// stateAffinityWait is the least for a request that would lose reasoning state.
	stateAffinityWait = 2 * time.Second
	// dollarsPerSecond is what a second of waiting is taken to be worth.
	dollarsPerSecond = 0.05
	// usualMissPrice stands in for a price that is not known.
	usualMissPrice = 3
)

// minCached is the shortest prompt that providers cache.
const minCached = 512

// A thread is what a node knows of a request's conversation. A conversation stays
// on one account if it can, since the provider keeps its prompt cache there.
type thread struct {
	hash uint64 // its place on the ring
	id   uint64 // of the conversation with this model

	home    *member // by hash; nil if there is no conversation
	current *member // where it lives now
	// affinityWait is how long it waits for current when another account is free.
	affinityWait time.Duration
	// cold is set if nothing ties it to current, in a pool that has orders.
	cold bool

	last    affinity.Turn
	warm    *member   // the key that served last, if that turn opens this request
	expires time.Time // when its cache of that turn ends
}

// findThread looks up t's conversation, which may have moved while t waited.
func (n *Node) findThread(now time.Time, t *Ticket) {
	ask := &t.ask
	p := ask.Pool
	th := thread{hash: affinity.Mix(t.id)}
	if ask.Conversation != "" && p.layout != nil {
		th.hash = xxhash.Sum64String(ask.Conversation)
		th.id = affinity.Mix(th.hash ^ p.salt)
		if ask.Thread != "" {
			th.id = affinity.Mix(th.id ^ xxhash.Sum64String(ask.Thread))
		}
		th.home = &p.members[p.layout.Home(th.hash)]
		key, moved := n.moves.Find(th.id)
		th.current = cmp.Or(p.byHash[key], th.home)

		th.last = n.turns.Last(th.id)
		continues := th.last.Prompt <= ask.InputTokens
		m := p.byHash[th.last.Key]
		stillCached := m != nil && now.Sub(th.last.At) < m.lifetime(th.last.Long)
		if continues && stillCached {
			th.warm = m
			th.expires = th.last.At.Add(m.lifetime(th.last.Long))
		}
		if !moved && th.warm != nil && th.warm.group != th.home.group {
			th.current = th.warm // an edit of orders or weights has changed its home
		}
		th.affinityWait = th.missAsWait(ask.InputTokens, ask.LongCache)
		if p.layout.Ordered() {
			th.followOrder(ask.InputTokens)
		}
	}
	if m := t.preferred(th.current); m != nil {
		th.current = m
		th.cold = false
		th.affinityWait = max(th.affinityWait, stateAffinityWait)
	}
	t.thread = th
}

// lifetime returns how long m's provider keeps a prompt that asks, or does not, for the longer lifetime.
func (m *member) lifetime(long bool) time.Duration {
	if long && m.Metering.LongCacheTTL > 0 {
		return m.Metering.LongCacheTTL
	}
	return m.Metering.CacheTTL
}

// missPrice returns the price of a miss under either lifetime.
func (m *member) missPrice(long bool) float64 {
	if long && m.Metering.LongCacheTTL > 0 {
		return cmp.Or(m.LongMissPrice, m.MissPrice, usualMissPrice)
	}
	return cmp.Or(m.MissPrice, usualMissPrice)
}

// missAsWait returns the wait that costs as much as a cold cache would.
func (th *thread) missAsWait(prompt int64, long bool) time.Duration {
	var cached int64
	switch {
	case th.warm != nil:
		cached = th.last.Prompt
	case th.last.At.IsZero() && th.current.Metering.CacheTTL > 0:
		cached = prompt / 2 // it is new, or news of its last turn is on the way
	}
	dollars := float64(cached) / 1e6 * th.current.missPrice(long)
	return min(minAffinityWait+time.Duration(dollars/dollarsPerSecond*float64(time.Second)), maxAffinityWait)
}

// preferred returns a member that holds t's state, current if possible, or nil.
func (t *Ticket) preferred(current *member) *member {
	if t.ask.Prefer == nil {
		return nil
	}
	if current != nil && t.ask.Prefer(current.index) {
		return current
	}
	for i := range t.ask.Pool.members {
		if t.ask.Prefer(i) {
			return &t.ask.Pool.members[i]
		}
	}
	return nil
}

// recordMove makes t's conversation stay on the account that has just served it.
func (n *Node) recordMove(now time.Time, t *Ticket) {
	th := &t.thread
	m := t.grant.member
	if th.home == nil || t.ask.Aside {
		return
	}
	key, _ := n.moves.Find(th.id)
	if current := cmp.Or(t.ask.Pool.byHash[key], th.home); current.scope == m.scope {
		m = current // keys of one account share a cache
	}
	mv, moved := n.moves.Served(now, th.id, m.hash, th.home.hash)
	if moved {
		n.broadcastMove(mv)
	}
}

// recordTurn records that the given part of t's prompt is in the provider's cache.
func (n *Node) recordTurn(t *Ticket, cached float64) {
	g := &t.grant
	prompt := t.ask.InputTokens
	g.cached = cached
	cacheable := g.member.Metering.CacheTTL > 0 && prompt >= minCached
	if t.thread.home == nil || t.ask.Aside || !cacheable {
		return
	}
	turn := affinity.Turn{
		Conversation: t.thread.id, Key: g.member.hash, At: g.at,
		Prompt: prompt, Cached: int64(cached * float64(prompt)), Long: t.ask.LongCache,
	}
	// A node that has not heard of a turn reserves the whole of the next
	// prompt. If that is much of a bucket, the news cannot wait for a beat.
	if g.scope.isLargeFor(prompt) {
		n.turns.Learn(turn)
		n.broadcastTurn(turn)
	} else {
		n.turns.Record(turn)
	}
}

// isLargeFor reports whether a prompt would take much of one of sc's buckets. sc may be nil.
func (sc *scope) isLargeFor(prompt int64) bool {
	const much = 20 // a twentieth
	if sc == nil {
		return false
	}
	_, large := sc.load().Buckets.Exceeded(amounts(much*prompt, 0, 0))
	return large
}

// expectCached returns the part of a request that its provider is likely to cache.
// The next turn can come before the reply's own count has reached other nodes.
func (th *thread) expectCached() float64 {
	if th.last.Prompt == 0 {
		return 1
	}
	return float64(th.last.Cached) / float64(th.last.Prompt)
}

// correctTurn corrects t's turn, if the provider cached more or less of it than was expected.
func (n *Node) correctTurn(t *Ticket, u Usage) {
	const margin = 0.05
	cached := float64(u.CacheRead+u.CacheWrite) / float64(max(1, u.prompt()))
	if u.prompt() > 0 && math.Abs(cached-t.grant.cached) > margin {
		n.recordTurn(t, cached)
	}
}

// turnDelay is how long news of a turn may take to reach every node.
const turnDelay = 100 * time.Millisecond

// awaitsLastTurn reports whether t should wait a moment, because it would be moved,
// queued, refused or charged much as a cold prompt, and news of its last turn
// may be on the way.
func (n *Node) awaitsLastTurn(now time.Time, t *Ticket, c choice) bool {
	if t.ask.Opening && t.thread.cold {
		return false // it spills at once
	}
	current := t.thread.current
	if t.thread.home == nil || !t.thread.last.At.IsZero() {
		return false // it has no last turn to hear of, or has heard
	}
	if t.ask.InputTokens < minCached || current.Metering.CacheTTL == 0 {
		return false // nothing of it is cached
	}
	goesAtOnce := c.member != nil && c.member.scope == current.scope && c.wait == 0
	overcharged := !current.Metering.CacheReadsCount && c.scope.isLargeFor(t.ask.InputTokens)
	if goesAtOnce && !overcharged {
		return false
	}
	hasTime := now.Sub(t.began) < turnDelay && t.deadline.Sub(now) > 2*turnDelay
	return hasTime && len(n.roster.members) > 1 && !n.held(now, current)
}

func (n *Node) broadcastMove(mv affinity.Move) {
	b := n.bulletin()
	b.Moves = append(b.Moves, wire.Move(mv))
}

func (n *Node) broadcastTurn(turn affinity.Turn) {
	b := n.bulletin()
	b.Turns = append(b.Turns, wire.Turn(turn))
}
