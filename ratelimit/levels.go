package ratelimit

import (
	"slices"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/ratelimit/internal/bucket"
)

// A Level is how full a scope is, as this node last heard.
type Level struct {
	// Scope is provider/account/group, or "client " or "team " and a name.
	// Limits on one mode or on some models add those to the group, in brackets.
	Scope string
	// Owner is the id of its owner.
	Owner                        string
	Queued, Running, Concurrency int
	Gauges                       []Gauge
}

// A Gauge is one of a scope's limits, and what is left of it.
type Gauge struct {
	// Measure is requests, tokens, input_tokens or output_tokens.
	Measure string
	// Source is declared, learned or guessed.
	Source string
	Limit  int64
	Per    time.Duration
	// Headroom is the part that could be spent at once, from 0 to 1.
	Headroom float64
}

// Levels returns the scopes that have been used lately, in order of name.
func (n *Node) Levels(now time.Time) []Level {
	var levels []Level
	for _, sc := range n.scopes {
		keepsOwnLimits := sc.spec != nil && sc.spec.DeclaredOnly
		if sc.successor != "" && !keepsOwnLimits {
			continue
		}
		load := sc.load()
		level := Level{Scope: sc.name, Owner: sc.owner, Queued: load.Queued, Running: load.Running, Concurrency: load.Concurrency}
		for i, b := range load.Buckets {
			if b.Source != bucket.Ramp {
				level.Gauges = append(level.Gauges, Gauge{
					Measure: b.Measure.String(), Source: b.Source.String(), Limit: b.Limit, Per: b.Per,
					Headroom: load.Buckets[i : i+1].Headroom(now),
				})
			}
		}
		levels = append(levels, level)
	}
	slices.SortFunc(levels, func(a, b Level) int { return strings.Compare(a.Scope, b.Scope) })
	return levels
}
