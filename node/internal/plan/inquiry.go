package plan

import (
	"net/http"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/providers"
)

// maxAlike is how many keys may refuse a request alike before the gateway asks
// whether the request is to blame. Accounts differ in what they allow, so it is
// worth trying a few.
const maxAlike = 3

// refusesKey and failsTarget are the two families of suspected failure. The
// first is looked into before any fallback. The second is far more often
// passing, and is looked into only when all else has failed.
func refusesKey(c providers.Class) bool {
	return c == providers.BadKey || c == providers.NoAccess || c == providers.NoCredit
}

func failsTarget(c providers.Class) bool { return c == providers.Unavailable }

// suspects returns the indexes of the latest suspected failure of a family on
// the model that was asked for, and of those like it. A missed deadline or a cut
// stream is never among them: a small request that does better proves nothing.
func (s *State) suspects(family func(providers.Class) bool) (alike []int) {
	var latest *Event
	for i, e := range slices.Backward(s.Events) {
		if e.Kind != AttemptFailed || e.Model != s.Models[0].Name {
			continue
		}
		if f := e.Failure; !f.Suspected || !family(f.Class) || f.Status < http.StatusBadRequest || e.lackedCapacity() {
			continue
		}
		if latest == nil {
			latest = &s.Events[i]
		}
		if e.Place.sameTarget(latest.Place) && e.Failure.Status == latest.Failure.Status {
			alike = append(alike, i)
		}
	}
	slices.Reverse(alike)
	return alike
}

// statusOverloaded is Anthropic's.
const statusOverloaded = 529

// lackedCapacity reports whether an attempt's speed or service tier was overloaded.
// That passes, and a probe, which asks for no mode, shows nothing about it.
func (e Event) lackedCapacity() bool {
	overloads := []int{http.StatusTooManyRequests, http.StatusServiceUnavailable, statusOverloaded}
	return e.InMode && failsTarget(e.Failure.Class) && slices.Contains(overloads, e.Failure.Status)
}

// inquire takes the next step toward learning whether the request itself draws
// a failure, and reports false if there is none to take.
//
// The request is at fault when it fails, a probe passes, it fails alike, and a
// probe passes again. The first probe alone could have come after a short outage,
// and the second alone before one.
func (s *State) inquire(family func(providers.Class) bool, now time.Time) (Decision, bool) {
	var passed []*Event
	for _, i := range s.suspects(family) {
		e := &s.Events[i]
		outage := failsTarget(e.Failure.Class)
		switch {
		case outage && (e.Probe == Failed || s.Retry == Once):
			return Decision{}, false
		case e.Probe == Pending:
			return Decision{Action: AwaitProbe, Event: i}, true
		case e.Probe == Passed:
			passed = append(passed, e)
		}
	}
	if len(passed) == 0 {
		return Decision{}, false
	}
	first, last := passed[0], passed[len(passed)-1]
	if s.Retry == Once || first != last && !last.Began.Before(first.Probed) {
		f := *last.Failure
		f.Class = providers.Invalid
		f.RetryAfter = 0
		return Decision{Action: Refuse, Failure: &f}, true
	}
	return s.recheck(last, now)
}

// recheck tries the request once more where it failed and a probe has passed.
// It needs no points, so a request has only one.
func (s *State) recheck(failed *Event, now time.Time) (Decision, bool) {
	m := &s.Models[0]
	at := slices.Index(m.Candidates, failed.Place)
	done := slices.ContainsFunc(s.Events, func(e Event) bool { return e.Stage == Recheck })
	tooSoon := now.Before(failed.Ended.Add(failed.Failure.RetryAfter))
	gone := at < 0 || has(m.Excluded, at)
	if done || tooSoon || gone || s.overdue(now) {
		return Decision{}, false
	}
	skip := slices.Repeat([]bool{true}, len(m.Candidates))
	skip[at] = false
	return Decision{Action: Send, Stage: Recheck, Skip: skip, Wait: s.WaitLeft()}, true
}
