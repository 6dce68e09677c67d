package ratelimit

import (
	"cmp"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ratelimit/internal/bucket"
)

// A Recall asks for the fleet's past use, because a scope has a window longer
// than a minute and no node is known to remember its level. Answer it with
// [Node.Replay]. Requests do not wait for that.
type Recall struct {
	Span time.Duration // how far back

	pool   *Pool
	member *member
	of     *declaration
}

// A Use is requests that were served at about one time.
type Use struct {
	Ago                         time.Duration
	Client, Team                string
	Provider, Model, Group, Key string // Group may be empty
	Requests                    int64
	Usage                       Usage
}

// recallOnce asks for the history of sc, which d declares on m's path, if that is
// needed and has not been done.
func (n *Node) recallOnce(sc *scope, p *Pool, m *member, d *declaration) {
	if sc.recalled || len(d.spec.Windows) == 0 {
		return
	}
	span := slices.MaxFunc(d.spec.Windows, func(a, b Window) int { return cmp.Compare(a.Per, b.Per) }).Per
	if span <= time.Minute {
		return
	}
	sc.recalled = true
	if !sc.load().Buckets.Declares(d.spec.Windows) {
		n.out.Recalls = append(n.out.Recalls, Recall{span, p, m, d})
	}
}

// Replay lowers a scope's levels to what uses, oldest first, have left of them.
func (n *Node) Replay(now time.Time, r Recall, uses []Use) {
	m := r.member
	d := r.of
	keys := r.keys()
	set := bucket.Set{}.Declare(now.Add(-r.Span), d.spec.Windows, d.spec.Source())
	for _, u := range uses {
		byCaller := d.scope == clientScope+u.Client || d.scope == teamScope+u.Team
		onKey := u.Provider == m.Provider && keys[u.Key] && r.countsModel(u)
		if byCaller || onKey {
			cost := m.Metering.charge(u.Usage, 0)
			cost[Requests] = u.Requests
			set.Take(now.Add(-max(0, u.Ago)), cost, 1)
		}
	}
	// A history is too coarse for short windows.
	set = slices.DeleteFunc(set, func(b bucket.Bucket) bool { return b.Per <= time.Minute })
	sc := n.openOn(now, m, d)
	n.learn(now, sc, set)
	if sc.role == follower {
		n.reportSoon(sc)
	}
}

// keys returns the names of the keys whose use counts against r's scope.
func (r Recall) keys() map[string]bool {
	keys := map[string]bool{r.member.Key: true}
	for i := range r.pool.members {
		if other := &r.pool.members[i]; other.scope == r.member.scope && !r.of.oneKey {
			keys[other.Key] = true
		}
	}
	return keys
}

func (r Recall) countsModel(u Use) bool {
	inGroup := u.Model == r.member.Model || cmp.Or(u.Group, u.Model) == r.member.Metering.Group
	return inGroup && (r.of.counts == nil || r.of.counts(u.Model))
}
