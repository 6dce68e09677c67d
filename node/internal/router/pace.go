package router

import (
	"context"
	"time"

	"github.com/spillway-gateway/spillway/node/internal/ledger"
	"github.com/spillway-gateway/spillway/node/internal/sleep"
	"github.com/spillway-gateway/spillway/providers"
)

// hastyTries is how often an agent that disregards Retry-After sends a request.
// It has spent those tries within seconds, and then ends its task.
var hastyTries = map[string]int{"pi": 4}

// Pace does the waiting for an agent that will not, and returns the refusal that
// it is then to get. It takes no more than the request could still have queued,
// and nothing if all of the agent's tries would not outlast the limit.
func (x *Exchange) Pace(ctx context.Context, f *providers.Failure) *providers.Failure {
	reach := time.Duration(hastyTries[x.req.Agent()]) * x.state.MaxWait
	if f.Class != providers.Throttled || f.RetryAfter <= 0 || f.RetryAfter > reach {
		return f
	}
	// No attempt follows, so its place and its money go to others meanwhile.
	x.reservation.settle(&ledger.Row{Steps: x.steps})
	pause := min(f.RetryAfter, x.state.WaitLeft())
	defer x.waited(time.Now(), ledger.RetryAfter, ledger.Place{})
	sleep.For(ctx, pause)
	later := *f
	later.RetryAfter -= pause
	return &later
}
