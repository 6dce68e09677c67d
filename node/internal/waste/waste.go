// Package waste finds money that calls to models did not need to cost.
package waste

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/ledger"
)

// A Call is one answered request. Only its model and tokens are needed; the
// rest lets more be found.
type Call struct {
	Time         time.Time
	Conversation string
	Model        string
	Key          string
	Tokens       catalog.Tokens
	// Digest is the same for calls with the same body.
	Digest string
	// Action is the same for calls whose replies used the same tools in the same way.
	Action string
	// Side is set for a title, a summary or the like.
	Side bool
	// Miss is the cache miss that the gateway found in it, or nil. Without one, a
	// miss is inferred from the counts of tokens.
	Miss *ledger.Miss
}

func (c Call) prompt() int64 {
	return c.Tokens.Input + c.Tokens.CacheRead + c.Tokens.CacheWrite + c.Tokens.CacheWrite1h
}

// Prices say what models cost.
type Prices struct {
	// Of returns what is known of a model.
	Of func(model string) catalog.Facts
	// Light names the model that light turns could have used, or is "".
	Light string
}

// The kinds of finding. A call is counted under the first that fits it.
const (
	RepeatedCall = "repeated_call"
	RunawayLoop  = "runaway_loop"
	CostlyModel  = "costly_model"
	CacheMiss    = "cache_miss"
)

// A Finding is one kind of waste with one cause, in one conversation.
type Finding struct {
	Kind                string
	Conversation, Model string
	Calls               int
	Wasted              catalog.USD
	Cause, Remedy       string
}

// A Report is the outcome of an audit.
type Report struct {
	Spent, Wasted catalog.USD
	// Findings have the dearest first.
	Findings []Finding
	// Unpriced are the models whose calls could not be audited.
	Unpriced []string
}

type audit struct {
	Prices
	Report
	index map[Finding]int // by the finding without its sums
}

// Audit looks for waste in calls. Those with no time keep their order.
func Audit(calls []Call, prices Prices) Report {
	a := audit{Prices: prices, index: map[Finding]int{}}
	calls = slices.Clone(calls)
	if !slices.ContainsFunc(calls, func(c Call) bool { return c.Time.IsZero() }) {
		slices.SortStableFunc(calls, func(a, b Call) int { return a.Time.Compare(b.Time) })
	}
	var order []string
	conversations := map[string][]Call{}
	unpriced := map[string]bool{}
	for _, c := range calls {
		if a.Of(c.Model).Price == nil {
			if !unpriced[c.Model] {
				unpriced[c.Model] = true
				a.Unpriced = append(a.Unpriced, c.Model)
			}
			continue
		}
		a.Spent += a.cost(c)
		conversations[c.Conversation] = append(conversations[c.Conversation], c)
		if len(conversations[c.Conversation]) == 1 {
			order = append(order, c.Conversation)
		}
	}
	for _, id := range order {
		a.conversation(conversations[id])
	}
	slices.SortStableFunc(a.Findings, func(x, y Finding) int { return cmp.Compare(y.Wasted, x.Wasted) })
	return a.Report
}

func (a *audit) cost(c Call) catalog.USD { return a.Of(c.Model).Price.Cost(c.Tokens) }

func (a *audit) add(kind string, c Call, wasted catalog.USD, cause, remedy string) {
	if wasted <= 0 {
		return
	}
	f := Finding{Kind: kind, Conversation: c.Conversation, Model: c.Model, Cause: cause, Remedy: remedy}
	i, ok := a.index[f]
	if !ok {
		i = len(a.Findings)
		a.index[f] = len(a.Findings)
		a.Findings = append(a.Findings, f)
	}
	a.Findings[i].Calls++
	a.Findings[i].Wasted += wasted
	a.Wasted += wasted
}

func (a *audit) conversation(calls []Call) {
	sent := map[string]bool{}
	looping := loops(calls)
	for i, c := range calls {
		switch {
		case c.Digest != "" && sent[c.Digest]:
			a.add(RepeatedCall, c, a.cost(c), "the same request was sent again after it had been answered",
				"Keep the first answer. If a timeout causes the repeats, raise the agent's, or stream.")
		case looping[i]:
			a.add(RunawayLoop, c, a.cost(c), "turn after turn did the same thing",
				"Cap the agent's turns, give its client a budget, and stop it when a call repeats.")
		case a.Light != "" && isLight(c) && a.Of(c.Model).Tier != catalog.TierLight && a.Of(c.Model).Tier != "":
			a.add(CostlyModel, c, a.cost(c)-a.Of(a.Light).Price.Cost(c.Tokens), "a light turn went to a costly model",
				fmt.Sprintf("Send such turns to %s, or ask for auto, which routes them apart.", a.Light))
		case c.Miss != nil:
			a.knownMiss(c)
		case c.Conversation != "":
			a.cacheMiss(c, calls[max(0, i-lookBack):i])
		}
		sent[c.Digest] = true
	}
}

// isLight reports whether a call is too small to be a turn of an agent's work,
// whose tools alone take thousands of tokens.
func isLight(c Call) bool { return c.Side || c.prompt() < 1000 && c.Tokens.Output <= 100 }

const (
	// sameActions is how many replies with one action make a loop.
	sameActions = 5
	// sameShapes is how many it takes when only their sizes are known to be equal.
	sameShapes = 25
)

// loops marks each call that repeats the one before it, within a long run.
func loops(calls []Call) []bool {
	marks := make([]bool, len(calls))
	mark := func(least int, repeats func(i int) bool) {
		for start, i := 0, 1; i <= len(calls); i++ {
			if i < len(calls) && repeats(i) {
				continue
			}
			for j := start + 1; j < i && i-start >= least; j++ {
				marks[j] = true
			}
			start = i
		}
	}
	mark(sameActions, func(i int) bool { return calls[i].Action != "" && calls[i].Action == calls[i-1].Action })
	growth := func(i int) int64 { return calls[i].prompt() - calls[i-1].prompt() }
	mark(sameShapes, func(i int) bool {
		onlyShapeKnown := calls[i].Action == "" && calls[i].Conversation != ""
		sameOutput := calls[i].Tokens.Output == calls[i-1].Tokens.Output
		likeLast := i > 1 && growth(i) == growth(i-1)
		likeNext := i+1 < len(calls) && growth(i) == growth(i+1)
		growsSteadily := growth(i) > 0 && (likeLast || likeNext)
		return onlyShapeKnown && sameOutput && growsSteadily
	})
	return marks
}
