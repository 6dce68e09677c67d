// Package auto chooses the model for a request that asks for `auto`.
//
// It calls no model to decide. [Classify] tells the kind of work, and [Rank]
// weighs each model's tier against what the rest of the conversation would cost
// on it, in dollars and in seconds. A [Fleet] remembers how fast targets have
// been and which model each conversation is on, alike on every node.
package auto

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
)

// A Goal is what a client wants most.
type Goal uint8

// The goals.
const (
	Balanced Goal = iota
	Fast
	Cheap
	Best
)

// Goals lists every goal.
func Goals() []Goal { return []Goal{Balanced, Fast, Cheap, Best} }

// String returns the model name that asks for the goal.
func (g Goal) String() string { return [...]string{"auto", "auto:fast", "auto:cheap", "auto:best"}[g] }

// GoalOf returns the goal that a model name asks for, if it does.
func GoalOf(name string) (Goal, bool) {
	name = strings.TrimSuffix(strings.TrimSpace(name), "[1m]")
	for _, g := range Goals() {
		if strings.EqualFold(name, g.String()) {
			return g, true
		}
	}
	return 0, false
}

// weights turn a candidate's traits into a penalty. Cost and time count by
// doublings, so a weight of 1 on each trades twice the price for half the time.
type weights struct {
	// shortfall is for each tier by which a model falls short of the work.
	shortfall  float64
	cost, time float64
	// fitFirst keeps cost and time from making up for a model's tier or lab, so
	// that only trouble does.
	fitFirst bool
	// blink is the seconds below which a difference in time does not count.
	blink float64
	// slowdown is for each doubling of a target's time over its usual.
	slowdown float64
	// margin is the gain that a conversation's move must bring, beyond its cache.
	margin float64
}

func (g Goal) weights() weights {
	switch g {
	case Fast:
		return weights{shortfall: 0.05, cost: 0.01, time: 1, blink: 0.05, slowdown: 1, margin: 1}
	case Cheap:
		return weights{shortfall: 0.02, cost: 1, time: 0.02, blink: 1, slowdown: 1, margin: 0.5}
	case Best:
		// Within a tier, price is the only ranking that the labs give.
		return weights{fitFirst: true, shortfall: 12, cost: -0.5, time: 0.1, blink: 1, slowdown: 2, margin: 2}
	default:
		return weights{fitFirst: true, shortfall: 9, cost: 1, time: 1, blink: 1, slowdown: 2, margin: 1.5}
	}
}

// A Task is a request, and the conversation that it likely begins.
type Task struct {
	Goal Goal
	Work Work
	// Agent is the client program, as [providers.Request.Agent] names it.
	Agent string
	// At is when the request is made, for prices that follow the time of day.
	At          time.Time
	InputTokens int64
	// OutputTokens is the length of a reply; 0 takes the work's usual.
	OutputTokens int64
	// Current names the model that the conversation is on, and Warm says whether
	// its prompt cache is likely alive.
	Current string
	Warm    bool
	// LongCache is set if the prompt is cached for the longer lifetime, which makes a move dearer.
	LongCache bool
}

// outlook returns the tier that the work needs, the turns that are likely still
// to come, and the tokens of each reply.
func (t Task) outlook() (tier, turns int, output int64) {
	tier = 3
	turns = 10
	output = 600
	switch t.Work {
	case Side:
		tier = 1
		turns = 1
		output = 200
	case Read:
		tier = 2
		turns = 5
		output = 300
	case Edit, Plan:
	}
	if t.Goal == Best {
		tier = 3
	}
	return tier, turns, cmp.Or(t.OutputTokens, output)
}

// level counts a model of no tier as a standard one.
func level(tier catalog.Word) int {
	switch tier {
	case catalog.TierFrontier:
		return 3
	case catalog.TierLight:
		return 1
	}
	return 2
}

// A Candidate is a model that the client may use and that can take the request.
type Candidate struct {
	Name string
	// ID is the model's name at its provider, which may say more than Name of its lab.
	ID    string
	Tier  catalog.Word
	Price *catalog.Price
	Speed Speed
	// Wait is the expected time in its queue, and Headroom the share of its
	// quota that is free.
	Wait     time.Duration
	Headroom float64
	// Down is set if its keys are parked or its provider is failing.
	Down bool
}

// A Score is a candidate, weighed.
type Score struct {
	Candidate
	// Cost and Time are of the request itself. Cost is nil with no price.
	Cost *catalog.USD
	Time time.Duration

	// dollars and seconds are of a mean turn of what is to come.
	dollars, seconds float64
	// expense weighs those two, and penalty everything.
	expense, penalty float64
	fit              fit
}

// prefillRate is roughly how many uncached prompt tokens are read in a second.
const prefillRate = 20_000

// Rank returns the candidates in order of preference.
func Rank(t Task, candidates []Candidate) []Score {
	scores := make([]Score, len(candidates))
	known, lightest := t.yardstick(candidates), level(catalog.TierFrontier)
	for _, c := range candidates {
		lightest = min(lightest, level(c.Tier))
	}
	for i, c := range candidates {
		scores[i] = t.estimate(c, t.assume(c, known, lightest))
		scores[i].fit = t.fitOf(c, candidates)
	}

	w := t.Goal.weights()
	w.weighExpense(scores)
	if w.fitFirst {
		putFitFirst(scores)
	}
	for i := range scores {
		s := &scores[i]
		s.penalty = s.expense + w.shortfall*s.fit.shortfall + w.trouble(t, s.Candidate)
		if s.fit.otherLab {
			s.penalty += otherLabPenalty
		}
		if s.Name == t.Current {
			s.penalty -= w.margin
		}
	}
	slices.SortStableFunc(scores, func(a, b Score) int { return cmp.Compare(a.penalty, b.penalty) })
	return scores
}

func (w weights) weighExpense(scores []Score) {
	cheapest, dearest := 0.0, 0.0
	for _, s := range scores {
		if s.dollars > 0 {
			cheapest = min(cmp.Or(cheapest, s.dollars), s.dollars)
			dearest = max(dearest, s.dollars)
		}
	}
	for i := range scores {
		s := &scores[i]
		switch {
		case s.Price == nil && w.cost > 0:
			s.dollars = 1.01*dearest + 1e-6 // unpriced is not free
		case s.dollars == 0 && w.fitFirst:
			s.dollars = cheapest / 4 // in doublings, free would outweigh any trouble
		}
		s.expense = w.cost*math.Log2(s.dollars+1e-6) + w.time*math.Log2(s.seconds+w.blink)
	}
}

// trouble is the penalty for being slower than usual, busy or down.
func (w weights) trouble(t Task, c Candidate) float64 {
	// A new conversation has no cache to lose, so it heeds the first sign.
	slowdown := c.Speed.slowdown()
	if t.Current == "" {
		slowdown = max(slowdown, c.Speed.lateness())
	}
	penalty := w.slowdown * math.Log2(max(1, slowdown/noise))
	// Seconds in a queue are the user's, whatever the goal.
	penalty += 2*math.Log2(1+c.Wait.Seconds()/2) + (1-c.Headroom)/2
	if c.Down {
		penalty += 1000
	}
	return penalty
}

// noise is the factor by which a healthy target's time varies.
const noise = 1.5

// yardstick returns the timed candidate from which the others' speeds are guessed:
// the conversation's own, so that no guess moves it, or else the quickest.
func (t Task) yardstick(candidates []Candidate) (known Candidate) {
	for _, c := range candidates {
		switch {
		case !c.Speed.Measured() || c.Down:
		case c.Name == t.Current:
			return c
		case !known.Speed.Measured() || c.Speed.seconds(500) < known.Speed.seconds(500):
			known = c
		}
	}
	return known
}

// trialTokens is the longest prompt with which a large model is tried for speed.
const trialTokens = 2000

// assume returns a candidate's speed, or a guess by its tier. For Fast the guess
// is hopeful, so that each model is tried once and then known: the lightest by a
// new conversation, and the others by a small side request, which risks little.
func (t Task) assume(c, known Candidate, lightest int) Speed {
	const doubt = 1.25
	smallSideRequest := t.Work == Side && t.InputTokens <= trialTokens
	worthATrial := level(c.Tier) == lightest || smallSideRequest
	switch l := float64(level(c.Tier)); {
	case c.Speed.Measured():
		return c.Speed
	case !known.Speed.Measured():
		return typical.times(l / 2)
	case t.Goal == Fast && t.Current == "" && worthATrial:
		return known.Speed.times(0.6 + 0.05*l)
	default:
		return known.Speed.times(doubt * l / float64(level(known.Tier)))
	}
}

func (t Task) estimate(c Candidate, speed Speed) Score {
	_, turns, output := t.outlook()
	s := Score{Candidate: c, seconds: speed.seconds(output)}
	s.Time = c.Wait + time.Duration(s.seconds*float64(time.Second))
	warm := t.Warm && c.Name == t.Current
	if t.Warm && !warm {
		s.seconds += float64(t.InputTokens) / prefillRate / float64(turns)
	}
	if c.Price == nil {
		return s
	}
	later := catalog.Tokens{CacheRead: t.InputTokens, Output: output}
	first := later
	switch {
	case turns == 1:
		first = catalog.Tokens{Input: t.InputTokens, Output: output}
	case !warm && t.LongCache:
		first = catalog.Tokens{CacheWrite1h: t.InputTokens, Output: output}
	case !warm:
		first = catalog.Tokens{CacheWrite: t.InputTokens, Output: output}
	}
	hour := c.Price.FactorAt(t.At)
	s.Cost = new(hour.Of(c.Price.Cost(first)))
	s.dollars = float64(*s.Cost+catalog.USD(turns-1)*hour.Of(c.Price.Cost(later))) / float64(turns) / float64(catalog.Dollar)
	return s
}
