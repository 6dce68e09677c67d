package providers

import (
	"time"

	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// Usage counts the tokens of one reply, in the same way for every protocol.
type Usage struct {
	Input        int64 // without the tokens read from or written to the cache
	CacheRead    int64
	CacheWrite   int64 // all writes
	CacheWrite1h int64 // the part of CacheWrite that has the long lifetime
	Output       int64
	Reasoning    int64 // a part of Output
	Estimated    bool  // the provider did not give every count

	// How the reply was served, in the provider's own words. Each is empty if the
	// provider did not say.
	ServiceTier string // such as default, flex or priority
	Speed       string // such as fast
	Region      string // such as us

	// Extras is nil for most replies. What it points to is never changed, so
	// copies of a Usage may share it.
	Extras *Extras
}

// Extras are the parts of a reply's bill that its token counts do not show.
type Extras = turn.Extras

// A Pass is a further run of a model inside one reply.
type Pass = turn.Pass

// A Report is what a provider's headers say about the account behind a key.
type Report struct {
	Account string // the provider's own id for it, if a header names one
	Limits  []Reading
}

// A Measure is what a limit counts.
type Measure uint8

// The measures.
const (
	Requests Measure = iota
	Tokens
	InputTokens
	OutputTokens
)

// A Reading is the state of one rate limit.
type Reading struct {
	Measure          Measure
	Per              time.Duration
	Limit, Remaining int64
	Reset            time.Duration // until the bucket is full; 0 if unknown
}

// Metering is how a provider counts a model's use against its limits.
type Metering struct {
	Group            string        // models of one group share a limit; never empty
	CacheReadsCount  bool          // tokens read from the prompt cache count too
	ChargesOutputCap bool          // the output cap is charged before the reply
	Ramps            bool          // a sudden rise is refused even within the limits
	CacheTTL         time.Duration // how long an idle prompt stays cached; 0 if there is no cache
	LongCacheTTL     time.Duration // the same, for a request that asks for longer; 0 if none can
}
