package ratelimit

import "time"

// Pick returns a candidate with no hold on it, the conversation's own if it can.
// It reserves nothing, and is for calls that no limit counts.
func (n *Node) Pick(now time.Time, pool *Pool, conversation string) (candidate int, ok bool) {
	t := &Ticket{ask: Ask{Pool: pool, Conversation: conversation}, id: n.nextID()}
	n.findThread(now, t)
	for m := range t.search() {
		if !n.held(now, m) {
			return m.index, true
		}
	}
	return 0, false
}

// An Outlook is what a request could expect of a pool.
type Outlook struct {
	Cause    Cause         // why no wait would help, or 0
	Wait     time.Duration // an estimate
	Headroom float64       // the mean part left of each scope's tightest limit; 0 of a held one
	Ready    int           // candidates with no hold
}

// Outlook evaluates ask, whatever its MaxWait, and reserves nothing.
func (n *Node) Outlook(now time.Time, ask Ask) Outlook {
	ask.HasFallback = true
	c, refusal := n.choose(now, &Ticket{ask: ask, id: n.nextID(), deadline: now.Add(maxCooldown)})
	o := Outlook{Wait: c.wait}
	if refusal != nil {
		o.Cause = refusal.Cause
		o.Wait = refusal.RetryAfter
	}
	headroom := map[string]float64{}
	for i := range ask.Pool.members {
		m := &ask.Pool.members[i]
		left := 0.0
		if !n.held(now, m) {
			o.Ready++
			left = 1
			if sc := n.find(now, m); sc != nil {
				left = sc.load().Buckets.Headroom(now)
			}
		}
		headroom[m.scope] = max(headroom[m.scope], left)
	}
	for _, left := range headroom {
		o.Headroom += left / float64(len(headroom))
	}
	return o
}
