package router

import (
	"context"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/node/internal/background"
	"github.com/spillway-gateway/spillway/node/internal/ledger"
	"github.com/spillway-gateway/spillway/providers"
)

// generates reports whether the reply is a model's work as it is done. Only then do
// its timing and its counts say anything of the model's speed, or of its cache.
func (x *Exchange) generates() bool {
	return x.req.Operation() == providers.Generate && !x.req.Detached()
}

// idPatience is how long the id of a background response is awaited after its client has hung up.
const idPatience = 30 * time.Second

// outlastHangUp returns a context for the call that starts a background response. The
// provider runs that whoever listens, and without its id it could never be billed.
// Once heed has been called, the context ends with the client's, as it must in the end.
func outlastHangUp(client context.Context) (_ context.Context, heed func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(client))
	stop := context.AfterFunc(client, func() { time.AfterFunc(idPatience, cancel) })
	return ctx, func() {
		stop()
		context.AfterFunc(client, cancel)
	}
}

// Detach leaves the bill of a reply that has started a background response to package
// background, with the budget's reservation. The row is what is known of the request so far.
//
// It returns the job that must be handed the settled row, or nil if the reply started none.
func (x *Exchange) Detach(reply *providers.Reply, row *ledger.Row) *background.Job {
	run, started := reply.Run()
	if !started {
		return nil
	}
	a, tab := x.attempt, x.reservation.tab
	x.reservation.tab = nil
	x.describe(row)
	row.Steps = append(slices.Clone(x.steps), x.stepOf(a, providers.Usage{}, nil))
	return x.router.background.Begin(background.Pending{
		Row: row, ID: run.ID, Price: a.Target.Price, Mode: a.Mode, Prompt: x.demand.InputTokens, Region: x.req.Region, Via: x.req.Via,
	}, tab)
}

// reportEnding passes on the usage of a background response, if a reply has shown its end.
func (x *Exchange) reportEnding(reply *providers.Reply) {
	if ending, ok := background.EndingOf(x.outcome.served.Provider, reply); ok {
		x.router.background.Report(ending)
	}
}
