package ratelimit

import (
	"cmp"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ratelimit/internal/hold"
)

const (
	// A 429 with no hint cools for firstBackoff, doubling to maxBackoff.
	firstBackoff = time.Second
	maxBackoff   = time.Minute
	// A stated wait of up to maxTrustedWait is never probed. Quota often returns
	// sooner than a longer one says, and none is taken to exceed maxCooldown.
	maxTrustedWait = time.Hour
	maxCooldown    = 31 * 24 * time.Hour

	// breakerFailures is how many failures in a row, on one node, open a breaker.
	breakerFailures = 5
	// maxFailureCounts bounds the counts kept: clients choose model names.
	maxFailureCounts = 10_000
)

// probeAfter returns how long a hold goes unprobed, given how many probes have failed.
func probeAfter(kind hold.Kind, strikes int) time.Duration {
	switch kind {
	case hold.TargetDown, hold.ProviderDown:
		return backoff(2*time.Second, strikes, 30*time.Second)
	case hold.BadKey, hold.NoAccess:
		return backoff(time.Minute, strikes, 15*time.Minute)
	case hold.NoCredit:
		return backoff(5*time.Minute, strikes, 30*time.Minute)
	default:
		return 15 * time.Minute
	}
}

// holdDuration returns how long a parked key or an open breaker stays so with no probe.
func holdDuration(kind hold.Kind) time.Duration {
	if kind.IsBreaker() {
		return 10 * time.Minute
	}
	return 24 * time.Hour
}

func backoff(first time.Duration, times int, most time.Duration) time.Duration {
	return min(first<<min(max(times, 0), 16), most)
}

func causeOf(parked hold.Kind) Cause {
	return [hold.Kinds]Cause{hold.NoCredit: NoCredit, hold.BadKey: BadKey, hold.NoAccess: NoAccess}[parked]
}

// endDisprovedHolds ends the holds that t's success disproves. A request that was sent
// before a hold began proves nothing.
func (n *Node) endDisprovedHolds(now time.Time, t *Ticket) {
	g := &t.grant
	delete(n.failures, g.member.subjects[hold.TargetDown])
	delete(n.failures, g.member.subjects[hold.ProviderDown])
	if n.holds.Len() == 0 {
		return
	}
	for kind := range hold.Kind(hold.Kinds) {
		disproved := slices.DeleteFunc(n.holdsOn(g.member, kind), func(h *hold.Hold) bool {
			lastResort := g.breakerOpen && kind.IsBreaker()
			probed := g.probes[kind] && !h.ProbeAt.IsZero()
			sentAfterEnd := !g.at.Before(h.Until)
			return !lastResort && !probed && !sentAfterEnd
		})
		n.endHolds(now, disproved, false)
	}
}

// recordFailure puts a hold on whatever made t fail: its account, key, target or provider.
func (n *Node) recordFailure(now time.Time, t *Ticket, o Outcome) {
	if o.Unconfirmed && o.Cause != Unavailable {
		return
	}
	switch o.Cause {
	case Throttled:
		n.startCooldown(now, t, o)
	case NoCredit:
		n.park(now, t, hold.NoCredit, o)
	case BadKey:
		n.park(now, t, hold.BadKey, o)
	case NoAccess:
		n.park(now, t, hold.NoAccess, o)
	case Unavailable:
		n.countFailure(now, t, hold.TargetDown, o)
	case Unreachable:
		n.countFailure(now, t, hold.ProviderDown, o)
	}
}

// startCooldown begins a cooldown after a 429, unless one that ends later is in force.
func (n *Node) startCooldown(now time.Time, t *Ticket, o Outcome) {
	g := &t.grant
	h := g.member.hold(hold.Cooldown, o)
	sc := n.open(now, g.member)
	h.Name = sc.name

	earlier := n.holdsOn(g.member, hold.Cooldown)
	last := hold.Latest(earlier)
	if last != nil {
		h.FailedProbes = last.FailedProbes
		if !g.at.Before(last.Until) {
			h.FailedProbes++ // it was the probe
		}
	}
	stated := min(max(0, o.RetryAfter), maxCooldown)
	wait := cmp.Or(stated, backoff(firstBackoff, h.FailedProbes, maxBackoff))
	h.Until = now.Add(wait)
	if wait > maxTrustedWait {
		h.ProbeAt = now.Add(probeAfter(hold.Cooldown, 0))
	}
	// The headers explain the 429 if they show a limit that is nearly used up.
	explained := slices.ContainsFunc(o.Readings, func(r Reading) bool {
		return r.Measure < Measure(len(g.cost)) && r.Limit > 0 && r.Remaining < max(1, 2*g.cost[r.Measure])
	})
	if !explained {
		// Half of what the fleet was sending, if every node sends alike.
		h.GuessedRate = max(1, sc.traffic.rate(now)*float64(len(n.roster.members))/2)
	}
	endsLatest := last == nil || last.Until.Before(h.Until)
	if endsLatest || g.probes[hold.Cooldown] {
		n.reportHold(now, h)
		replaced := slices.DeleteFunc(earlier, func(old *hold.Hold) bool {
			// A short hold must outlive a longer one that a probe might end.
			return now.Before(old.Until) && old.ProbeAt.IsZero()
		})
		n.endHolds(now, replaced, false)
	}
}

// park takes a key out of use, or opens a breaker, until a probe succeeds.
func (n *Node) park(now time.Time, t *Ticket, kind hold.Kind, o Outcome) {
	m := t.grant.member
	if last := hold.Latest(n.holdsOn(m, kind)); last != nil && now.Before(last.Until) {
		return
	}
	h := m.hold(kind, o)
	h.Since = cmp.Or(n.failures[h.Subject].since, t.grant.at)
	h.Until = now.Add(holdDuration(kind))
	h.ProbeAt = now.Add(probeAfter(kind, 0))
	if kind.IsBreaker() {
		h.ProbeAt = later(h.ProbeAt, now.Add(min(o.RetryAfter, holdDuration(kind))))
	}
	n.reportHold(now, h)
}

// A failureRun is the failures in a row of one target or provider.
type failureRun struct {
	count int
	since time.Time // when the first was sent
}

// countFailure counts a failure toward opening a breaker. A provider that asks for
// time opens it at once.
func (n *Node) countFailure(now time.Time, t *Ticket, kind hold.Kind, o Outcome) {
	if len(n.failures) >= maxFailureCounts {
		clear(n.failures)
	}
	subject := t.grant.member.subjects[kind]
	run, begun := n.failures[subject]
	if !begun {
		run.since = t.grant.at
	}
	run.count++
	n.failures[subject] = run
	opens := run.count >= breakerFailures || o.RetryAfter > 0
	if opens && !o.Unconfirmed {
		n.park(now, t, kind, o)
	}
}

func (m *member) hold(kind hold.Kind, o Outcome) *hold.Hold {
	return &hold.Hold{
		Subject: m.subjects[kind], Key: m.key, Detail: clip(o.Detail),
		Provider: m.Provider, Account: m.Account, KeyName: m.Key,
	}
}

func (n *Node) reportHold(now time.Time, h *hold.Hold) {
	n.beginHold(now, h)
	n.out.Held = append(n.out.Held, describe(now, h))
}
