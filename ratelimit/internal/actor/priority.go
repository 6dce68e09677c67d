package actor

import (
	"cmp"
	"time"

	"github.com/spillway-gateway/spillway/ratelimit/internal/bucket"
	"github.com/spillway-gateway/spillway/ratelimit/internal/fair"
)

// A place at the head of the queue is not enough: behind background work the
// buckets are always empty, and a large prompt would wait for its room. So for
// reserveTime after an interactive request, background ones leave reserveShare of
// each bucket alone. At other times they leave only what a provider's limit gains in
// a second, for the first person to come. That shrinks their burst, and not their rate.
const (
	reserveShare = 0.2
	reserveTime  = 10 * time.Minute
)

// reserved returns what an item must leave in the buckets for interactive requests.
func (a *Actor) reserved(now time.Time, it fair.Item) (reserve bucket.Amounts) {
	if !it.Background || a.queue.Owes(it) {
		return reserve
	}
	idle := now.Sub(a.interactiveAt) > reserveTime
	for _, b := range a.Buckets {
		// Part of a longer window would be kept from use for hours.
		long := b.Per > time.Minute
		idlePolicy := idle && b.Source == bucket.Policy
		if long || idlePolicy {
			continue
		}
		kept := reserveShare * b.Capacity()
		if idle {
			kept = min(kept, b.Rate())
		}
		share := int64(kept * a.Share)
		reserve[b.Measure] = min(share, cmp.Or(reserve[b.Measure], share))
	}
	return reserve
}

// timeFor returns the [fair.Item.Time] of a cost.
func (a *Actor) timeFor(cost bucket.Amounts) time.Duration {
	const longest = 24 * time.Hour // sums of them must not overflow
	span := a.Buckets.TimeFor(cost)
	if a.concurrency > 0 {
		span = max(span, max(a.turnover, shortestTurnover)/time.Duration(a.concurrency))
	}
	return min(max(span, 1), longest)
}
