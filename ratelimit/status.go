package ratelimit

import (
	"slices"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/ratelimit/internal/hold"
)

// A Hold is a cooldown, a parked key or an open breaker.
type Hold struct {
	// Kind is cooldown, no_credit, bad_key, no_access, target_down or provider_down.
	Kind     string
	Provider string
	// Key and Account are those whose request caused it. A breaker has neither.
	Key, Account string
	Model        string // the model or group, unless it holds them all
	Reason       string
	Left         time.Duration // of a cooldown; otherwise until the next probe
	// Since is when its failures began. It is zero for a cooldown, and if its maker did not say.
	Since time.Time

	kind hold.Kind
	key  string
}

func describe(now time.Time, h *hold.Hold) Hold {
	out := Hold{Kind: h.Kind.String(), Provider: h.Provider, Model: h.Model, Reason: h.Detail, Since: h.Since, kind: h.Kind}
	out.Left = h.Until.Sub(now)
	if h.Kind != hold.Cooldown {
		out.Left = max(0, h.ProbeAt.Sub(now))
	}
	if !h.Kind.IsBreaker() {
		out.Key = h.KeyName
		out.Account = h.Account
		out.key = h.Key
	}
	return out
}

// Parked reports whether h keeps a key out of use until a probe succeeds.
func (h Hold) Parked() bool { return causeOf(h.kind) != 0 }

// Covers reports whether h is on c's key or its account. It reads c's Provider,
// Key, KeyID and Account.
func (h Hold) Covers(c Candidate) bool {
	sameAccount := h.Provider == c.Provider && h.Account == c.Account
	onAccount := h.kind.OfAccount() && sameAccount
	return h.key == c.keyName() || onAccount
}

func (h Hold) isBreakerOf(provider string) bool { return h.Key == "" && h.Provider == provider }

// Holds returns the holds in force, one for each thing held.
func (n *Node) Holds(now time.Time) []Hold {
	var holds []Hold
	for _, h := range n.holds.All() {
		if now.Before(h.Until) && hold.Latest(n.holds.On(h.Subject)) == h {
			holds = append(holds, describe(now, h))
		}
	}
	return holds
}

// Clear ends, for the whole fleet, the holds that cover c and the breakers of
// its provider. It returns how many were in force.
func (n *Node) Clear(now time.Time, c Candidate) int {
	stays := func(h Hold) bool { return !h.Covers(c) && !h.isBreakerOf(c.Provider) }
	inForce := slices.DeleteFunc(n.Holds(now), stays)
	cleared := slices.DeleteFunc(n.holds.All(), func(h *hold.Hold) bool { return stays(describe(now, h)) })
	n.endHolds(now, cleared, true)
	return len(inForce)
}

// Disprove ends, for the whole fleet, the parking and the breakers that an answer
// from c shows to be over. Cooldowns stay, since a small request proves no room.
func (n *Node) Disprove(now time.Time, c Candidate) {
	var disproved []*hold.Hold
	for _, h := range n.holds.All() {
		held := describe(now, h)
		onModel := held.Model == "" || held.Model == c.Model
		isBreaker := held.isBreakerOf(c.Provider)
		parksKey := held.Parked() && held.Covers(c)
		if onModel && (isBreaker || parksKey) {
			disproved = append(disproved, h)
		}
	}
	n.endHolds(now, disproved, false)
}

// Stats are a node's gauges.
type Stats struct {
	Waiting      int   // requests that came to this node and are not yet decided
	WaitingBytes int64 // the memory that they take
	Owned        int   // scopes that this node owns
	Shared       int   // scopes of which it uses only a share
	// Headroom is, by provider, the mean part left of the tightest limit of
	// each scope that has one, from 0 to 1.
	Headroom map[string]float64
}

// Stats returns the node's gauges.
func (n *Node) Stats(now time.Time) Stats {
	s := Stats{Waiting: len(n.waiting.tickets), WaitingBytes: n.waiting.bytes, Headroom: map[string]float64{}}
	counts := map[string]float64{}
	for _, sc := range n.scopes {
		if sc.actor != nil && sc.role == owner {
			s.Owned++
		}
		if sc.actor != nil && sc.actor.Share < 1 {
			s.Shared++
		}
		provider, _, isAccount := strings.Cut(sc.name, "/")
		if buckets := sc.load().Buckets; isAccount && len(buckets) > 0 {
			s.Headroom[provider] += buckets.Headroom(now)
			counts[provider]++
		}
	}
	for provider, count := range counts {
		s.Headroom[provider] /= count
	}
	return s
}
