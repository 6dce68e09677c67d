package ratelimit

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"
)

// An obstacle is why one candidate cannot serve a request. The zero value is none.
type obstacle struct {
	cause  Cause
	member *member

	wait   time.Duration // if Throttled or Unavailable
	window Window        // if TooLarge
	needed int64
}

// causeRank ranks the causes of a refusal: the higher, the sooner it will pass.
func causeRank(c Cause) int {
	return slices.Index([]Cause{BadKey, NoAccess, NoCredit, TooLarge, Unavailable, Throttled}, c)
}

// moreUseful returns whichever obstacle is more use to the client.
func (o obstacle) moreUseful(other obstacle) obstacle {
	byCause := cmp.Compare(causeRank(other.cause), causeRank(o.cause))
	byWait := cmp.Compare(o.wait, other.wait)
	if cmp.Or(byCause, byWait) > 0 {
		return other
	}
	return o
}

// refusal is told to the client, so it has none of the provider's own words.
func (o obstacle) refusal() *Refusal {
	m := o.member
	if m == nil {
		return &Refusal{Cause: Unavailable, Reason: "no key is left to try"}
	}
	r := &Refusal{Cause: o.cause}
	who := fmt.Sprintf("key %s/%s", m.Provider, m.Key)
	if m.spec.Policy {
		who = m.scope
	}
	switch o.cause {
	case Throttled:
		r.RetryAfter = o.wait
		r.Reason = fmt.Sprintf("%s is at its rate limit, with room in about %v", who, (o.wait + time.Second - 1).Truncate(time.Second))
	case TooLarge:
		r.Reason = fmt.Sprintf("the request needs about %d %v, and %s is limited to %d per %v: shorten it or raise the limit",
			o.needed, o.window.Measure, who, o.window.Limit, o.window.Per)
	case Unavailable:
		r.RetryAfter = o.wait
		r.Reason = fmt.Sprintf("%s/%s is failing", m.Provider, m.Model)
	case NoCredit:
		r.Reason = fmt.Sprintf("the account of %s is out of credit or over its spending quota: an operator must add credit, or another key", who)
	case NoAccess:
		r.Reason = fmt.Sprintf("%s cannot use %s, or there is no such model", who, m.Model)
	default:
		r.Reason = fmt.Sprintf("the provider rejected %s: an operator must replace it", who)
	}
	return r
}

// maxPassed bounds what a ticket remembers of the candidates that it did not use.
const maxPassed = 8

func (t *Ticket) passOver(o obstacle) {
	if len(t.passed) < maxPassed {
		t.passed = append(t.passed, o)
	}
}

// Passed yields some of the candidates that a decided ticket passed over, and why.
func (t *Ticket) Passed() iter.Seq2[int, *Refusal] {
	return func(yield func(int, *Refusal) bool) {
		for _, o := range t.passed {
			if o.member != t.grant.member && !yield(o.member.index, o.refusal()) {
				return
			}
		}
	}
}
