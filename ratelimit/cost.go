package ratelimit

import (
	"cmp"
	"math"

	"github.com/spillway-gateway/spillway/ratelimit/internal/bucket"
)

// Usage counts the tokens of one reply. No token is in two fields.
type Usage struct {
	Input, CacheRead, CacheWrite, Output int64
}

func (u Usage) prompt() int64 { return u.Input + u.CacheRead + u.CacheWrite }

// amounts returns the cost of one request. total is what it adds to input in
// the count of all tokens.
func amounts(input, output, total int64) bucket.Amounts {
	return bucket.Amounts{Requests: 1, Tokens: input + total, InputTokens: input, OutputTokens: output}
}

// usualOutput is reserved for a reply until some have been seen.
const usualOutput = 256

// estimate returns what to reserve for t on m, and the least that t must have
// room for. sc may be nil.
func (t *Ticket) estimate(m *member, sc *scope) (cost, least bucket.Amounts) {
	var seen traffic
	if sc != nil {
		seen = sc.traffic
	}
	input := max(0, t.ask.InputTokens)
	limit := min(max(0, t.ask.MaxOutput), math.MaxInt32)
	cachedHere := t.thread.warm != nil && t.thread.warm.scope == m.scope
	if cachedHere && !m.Metering.CacheReadsCount {
		input -= t.thread.last.Cached
	}
	input = int64(float64(input) * cmp.Or(seen.scale, 1))
	output := int64(cmp.Or(seen.output, usualOutput))
	if limit > 0 {
		output = min(output, limit)
	}
	if m.Metering.ChargesOutputCap {
		// Some providers charge the sum of prompt and cap, and some the larger.
		return amounts(input, output, max(output, limit)), amounts(input, 0, max(0, limit-input))
	}
	return amounts(input, output, output), amounts(input, 0, 0)
}

// charge returns what the provider has counted for an attempt.
func (t *Ticket) charge(o Outcome) bucket.Amounts {
	switch {
	case o.Usage != Usage{}:
		return t.grant.member.Metering.charge(o.Usage, t.ask.MaxOutput)
	case o.Cause == Unsent, o.Cause == Unreachable:
		return bucket.Amounts{}
	case o.Cause == Canceled, t.stage == started:
		return amounts(t.grant.cost[InputTokens], 0, 0)
	default:
		return amounts(0, 0, 0) // failed requests count
	}
}

func (m Metering) charge(u Usage, maxOutput int64) bucket.Amounts {
	if !m.CacheReadsCount {
		return amounts(u.Input+u.CacheWrite, u.Output, u.Output)
	}
	// Providers that count cached tokens count on arrival, and give nothing back.
	total := u.Output
	if m.ChargesOutputCap {
		total = max(total, min(maxOutput, math.MaxInt32)-u.prompt())
	}
	return amounts(u.prompt(), u.Output, total)
}
