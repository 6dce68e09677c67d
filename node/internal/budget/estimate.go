package budget

import (
	"cmp"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/providers"
)

// An Estimate is what a request may cost before it is known.
type Estimate struct {
	// Likely must be left for the request to go, and Most is then reserved.
	Likely, Most catalog.USD
}

// A Demand is what a request says of its own cost.
type Demand struct {
	Operation providers.Operation
	// Mode and Choices are as [providers.Request] gives them.
	Mode    string
	Choices int64
	// Input and MaxOutput are tokens. MaxOutput is 0 if the request sets no cap.
	Input, MaxOutput int64
	// LongCache is set if the request asks for the longer cache lifetime, whose writes cost more.
	LongCache bool
}

// The lengths of reply that are assumed, in tokens: a usual one, and the longest
// where neither the request nor the model says.
const (
	likelyOutput  = 2048
	longestOutput = 32_768
)

// longestWait is how long after its estimate a request is assumed to be sent, at most.
const longestWait = 15 * time.Minute

// EstimateFor prices a request at the most expensive of the targets that have a price.
// Nothing is assumed to be cached. Hosted tools and extra passes are left out,
// since nothing bounds them: they are charged when the reply reports them.
func EstimateFor(targets []catalog.Target, d Demand, now time.Time) (e Estimate) {
	choices := max(d.Choices, 1)
	for _, t := range targets {
		p := t.Price
		if p == nil {
			continue
		}
		output := d.longestReply(t)
		likely := p.Cost(catalog.Tokens{Input: d.Input, Output: choices * min(output, likelyOutput)})
		written := catalog.Tokens{CacheWrite: d.Input, Output: choices * output}
		if d.LongCache {
			written = catalog.Tokens{CacheWrite1h: d.Input, Output: choices * output}
		}
		most := max(p.Cost(catalog.Tokens{Input: d.Input, Output: choices * output}), p.Cost(written))
		mode := modeFactor(p, d.Mode)
		hour := p.FactorAt(now)
		e.Likely = max(e.Likely, (mode * hour).Of(likely))
		// The provider may not grant a cheaper mode, and the account may fix the region.
		worst := max(mode, 1) * largestFactor(p.Regions) * max(hour, p.FactorAt(now.Add(longestWait)))
		e.Most = max(e.Most, worst.Of(most))
	}
	return e
}

// longestReply returns the most tokens that one reply of a target's may have.
func (d Demand) longestReply(t catalog.Target) int64 {
	const beyondAnyModel = 1 << 20
	if d.Operation != providers.Generate && d.Operation != providers.Compact {
		return 0
	}
	modelCap := int64(t.MaxOutput)
	asked := cmp.Or(d.MaxOutput, modelCap, longestOutput)
	return min(asked, cmp.Or(modelCap, beyondAnyModel))
}

// modeFactor returns what a mode multiplies a cost by. One that has no price is
// taken for the most expensive that has.
func modeFactor(p *catalog.Price, mode string) catalog.Factor {
	if mode == "" {
		return 1
	}
	if factor, ok := p.Modes[mode]; ok {
		return factor
	}
	return largestFactor(p.Modes)
}

// largestFactor returns the largest factor, and at least 1.
func largestFactor(factors map[string]catalog.Factor) catalog.Factor {
	most := catalog.Factor(1)
	for _, f := range factors {
		most = max(most, f)
	}
	return most
}
