package ledger

import (
	"time"

	"github.com/spillway-gateway/spillway/proto/ledgerpb"
)

// A Wait is a stretch of time for which the gateway held a request back.
type Wait struct {
	// At is the time since the request began.
	At, Duration time.Duration
	For          Awaited
	// Place is where a wait for quota ended, and is otherwise zero.
	Place
}

// Awaited is what a wait was for. Its name is stored.
type Awaited string

// What a request can wait for.
const (
	ClientLimits Awaited = "client_limits"
	TeamLimits   Awaited = "team_limits"
	// CallerLimits stands for either, where both the client and its team have some.
	CallerLimits Awaited = "caller_limits"
	Budget       Awaited = "budget"
	Quota        Awaited = "quota"
	Backoff      Awaited = "backoff"
	Probe        Awaited = "probe"
	RetryAfter   Awaited = "retry_after"
)

func (a Awaited) reason() string {
	switch a {
	case ClientLimits:
		return "for room under the client's own limits"
	case TeamLimits:
		return "for room under the team's limits"
	case CallerLimits:
		return "for room under the client's or the team's limits"
	case Budget:
		return "for the budget's owner to answer, or for money that other requests had reserved"
	case Quota:
		return "for room under the provider account's limits"
	case Backoff:
		return "before trying a failing provider again"
	case Probe:
		return "for the gateway's own test of the key or model that had just failed"
	case RetryAfter:
		return "before its 429, since this agent would ask again too soon"
	}
	return "for " + string(a) // A later release named it.
}

// A RequestWait is a [Wait] as it is read back.
type RequestWait struct {
	AtMs       float64 `json:"at_ms"`
	DurationMs float64 `json:"duration_ms"`
	For        Awaited `json:"for"`
	// Reason is For in words. It never quotes a provider.
	Reason string `json:"reason"`
	Model  string `json:"model,omitempty"`
	Key    string `json:"key,omitempty"`
}

func (w Wait) encode() *ledgerpb.Wait {
	return &ledgerpb.Wait{AtMicros: w.At.Microseconds(), DurationMicros: w.Duration.Microseconds(), Awaited: string(w.For), Place: encodePlace(w.Place)}
}

func decodeWait(w *ledgerpb.Wait) RequestWait {
	awaited := Awaited(w.Awaited)
	wait := RequestWait{AtMs: millis(w.AtMicros), DurationMs: millis(w.DurationMicros), For: awaited, Reason: awaited.reason()}
	wait.Model, wait.Key = qualify(w.Place)
	return wait
}
