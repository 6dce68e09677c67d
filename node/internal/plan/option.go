package plan

import (
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/providers"
)

// An option is a model as the request's events have left it.
type option struct {
	*Model
	index int

	// ruledOut is a set of candidates, and open is set if it leaves any.
	ruledOut []bool
	open     bool
	// health is by candidate, and nil until a provider has failed. best has the
	// fewest faults and the earliest retry of the candidates that are left.
	health []health
	best   health

	// asked is the stage at which quota has refused since the latest attempt or
	// change of the catalog, or 0.
	asked Stage
	// failure is the latest reason why the model did not answer.
	failure *providers.Failure
}

// health is how a candidate's target has treated one request.
type health struct {
	faults    int
	notBefore time.Time
	// breaks are those of the faults in which a reply had begun.
	breaks int
	// failedHere is set if it failed with this candidate's own key.
	failedHere bool
}

// firstBackoff is the mean pause before a failing target is tried again. It
// doubles with each fault.
const firstBackoff = 200 * time.Millisecond

func (s *State) options() []option {
	options := make([]option, len(s.Models))
	for i := range options {
		o := &options[i]
		*o = option{Model: &s.Models[i], index: i}
		for _, e := range s.Events {
			o.apply(e, s.fallbackAfter())
		}
		o.ruledOut = union(o.ruledOut, o.Excluded)
		o.sumUp()
	}
	return options
}

func (o *option) apply(e Event, slow time.Duration) {
	own := e.Model == o.Name
	switch {
	case e.Kind == CatalogChanged:
		o.asked = 0
	case e.Kind == AttemptFailed:
		o.asked = 0
		if own {
			o.failure = e.Failure
		}
		o.blame(e, slow)
	case e.Kind == QuotaRefused && own:
		o.refuse(e.Stage, e.Failure)
	case e.Kind == BudgetRefused && own:
		o.failure = e.Failure
		o.ruleOut(func(p Place) bool { return !slices.ContainsFunc(e.Free, p.sameTarget) })
	}
}

// refuse keeps the provider's own account of a failure over the gateway's, if
// the two are of a kind.
func (o *option) refuse(stage Stage, refusal *providers.Failure) {
	f := *refusal
	if o.failure != nil && o.failure.Status != 0 && o.failure.Class == f.Class {
		f = *o.failure
		f.RetryAfter = refusal.RetryAfter
	}
	o.failure = &f
	o.asked = stage
}

// blame holds a failed attempt against the candidates that would fail alike,
// in this request only.
func (o *option) blame(e Event, slow time.Duration) {
	at, f := e.Place, e.Failure
	sameAccount := func(p Place) bool { return p.sameTarget(at) && p.Account == at.Account }
	if i := slices.Index(o.Candidates, at); e.Stage == Recheck && i >= 0 && o.ruledOut != nil {
		o.ruledOut[i] = false // this attempt takes the place of the one that it checks
	}
	switch f.Class {
	case providers.Throttled:
		if f.Suspected { // otherwise quota holds the account back
			o.ruleOut(sameAccount)
		}
	case providers.BadKey, providers.NoAccess:
		o.ruleOut(func(p Place) bool { return p.sameTarget(at) && p.Key == at.Key })
	case providers.NoCredit, providers.TooLarge:
		o.ruleOut(sameAccount)
	case providers.Unsupported:
		o.ruleOut(at.sameTarget)
	case providers.Invalid, providers.Overflow:
		o.ruleOut(func(Place) bool { return e.Model == o.Name })
	case providers.Unavailable:
		o.fault(e, slow, at.sameTarget)
	case providers.Unreachable:
		o.fault(e, slow, func(p Place) bool { return p.Provider == at.Provider })
	}
}

func (o *option) ruleOut(matches func(Place) bool) {
	if o.ruledOut == nil {
		o.ruledOut = make([]bool, len(o.Candidates))
	}
	for i, p := range o.Candidates {
		o.ruledOut[i] = o.ruledOut[i] || matches(p)
	}
}

func (o *option) fault(e Event, slow time.Duration, matches func(Place) bool) {
	// A fault that wasted the user's time is not given the usual second chance.
	// A reply that was being written was not slow to fail, however late it broke.
	weight := 1
	if !e.Broke && e.Ended.Sub(e.Began) > slow {
		weight = 2
	}
	for i, p := range o.Candidates {
		if !matches(p) {
			continue
		}
		if o.health == nil {
			o.health = make([]health, len(o.Candidates))
		}
		h := &o.health[i]
		backoff := time.Duration(float64(firstBackoff<<min(h.faults, 3)) * (0.5 + e.Jitter))
		h.faults += weight
		if e.Broke {
			h.breaks++
		}
		h.notBefore = e.Ended.Add(max(backoff, e.Failure.RetryAfter))
		h.failedHere = h.failedHere || p.Key == e.Place.Key
	}
}

// sumUp sets open and best.
func (o *option) sumUp() {
	for i := range o.Candidates {
		switch {
		case has(o.ruledOut, i):
		case o.health == nil:
			o.open = true
			return
		case !o.open:
			o.open = true
			o.best = o.health[i]
		default:
			h := o.health[i]
			o.best.faults = min(o.best.faults, h.faults)
			if h.notBefore.Before(o.best.notBefore) {
				o.best.notBefore = h.notBefore
			}
		}
	}
}

// faults returns what counts against a model. The one that the client wanted is
// forgiven a first fault, as its cache is warm.
func (o *option) faults() int {
	if o.index == 0 && (o.best.faults == 1 || o.worthAnotherKey()) {
		return 0
	}
	return o.best.faults
}

// worthAnotherKey reports whether a target has done no worse than to break a few
// replies, and has a key that is still untried. Half of the allowance is kept for fallbacks.
func (o *option) worthAnotherKey() bool {
	const few = allowance / breakCost / 2
	for i, h := range o.health {
		untried := !has(o.ruledOut, i) && !h.failedHere
		onlyBroke := h.breaks > 0 && h.breaks == h.faults
		if untried && onlyBroke && h.breaks < few {
			return true
		}
	}
	return false
}

// steer returns the candidates to skip and to avoid. Distance counts until
// something fails, and then whatever has failed most.
func (o *option) steer(now time.Time) (skip, avoid []bool) {
	if o.health == nil {
		return o.ruledOut, o.Far
	}
	skip = make([]bool, len(o.health))
	avoid = make([]bool, len(o.health))
	for i, h := range o.health {
		skip[i] = has(o.ruledOut, i) || h.notBefore.Sub(now) > shortPause
		avoid[i] = h.failedHere || h.faults > o.best.faults
	}
	return skip, avoid
}

func has(set []bool, i int) bool { return set != nil && set[i] }

// union changes neither set, and may return one of them.
func union(a, b []bool) []bool {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	both := make([]bool, len(a))
	for i := range both {
		both[i] = a[i] || b[i]
	}
	return both
}
