package router

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/spillway-gateway/spillway/node/internal/auto"
	"github.com/spillway-gateway/spillway/node/internal/ledger"
	"github.com/spillway-gateway/spillway/node/internal/plan"
	"github.com/spillway-gateway/spillway/node/internal/pool"
	"github.com/spillway-gateway/spillway/node/internal/probe"
	"github.com/spillway-gateway/spillway/node/internal/quota"
	"github.com/spillway-gateway/spillway/node/internal/relay"
	"github.com/spillway-gateway/spillway/node/internal/stall"
	"github.com/spillway-gateway/spillway/providers"
)

// An attempt is one call to a provider, and what it holds until it ends.
type attempt struct {
	pool.Candidate
	began   time.Time
	grant   *quota.Grant
	flight  *auto.Flight
	waiting stall.Attempt
	// fallback is set if its model is not the one that was asked for.
	fallback bool
	// event is what the planner is told if it fails, as far as that is known at the start.
	event plan.Event
	// These are nil until the provider has answered.
	path  *relay.Path
	reply *providers.Reply

	usage   providers.Usage
	failure *providers.Failure
}

// call makes an attempt. One that draws a reply stays open until that breaks, or
// until Settle.
func (x *Exchange) call(ctx context.Context, d plan.Decision, grant *quota.Grant) *providers.Reply {
	m := x.view.models[d.Model]
	a := &attempt{
		Candidate: m.Candidates[grant.Candidate], began: time.Now(), grant: grant, fallback: d.Model > 0,
		event: plan.Event{Kind: plan.AttemptFailed, Model: m.Name, Stage: d.Stage, Place: m.Places[grant.Candidate]},
		// If a panic comes before anything else is known, no provider is blamed.
		failure: &providers.Failure{Class: providers.Canceled},
	}
	a.flight = x.router.speeds.Begin(a.Target.String(), x.req.Stream() && !x.req.Whole && x.generates())
	x.attempt = a

	if x.req.Detached() {
		var heed func()
		ctx, heed = outlastHangUp(ctx)
		defer heed()
	}
	reply, path, failure := x.router.pool.Send(ctx, a.Candidate, x.req.Request, x.beginWaiting(a, m))
	a.path = path
	if failure == nil {
		a.reply = reply
		x.started(m)
		return reply
	}

	a.usage = failure.Usage
	a.failure = failure
	x.failAttempt()
	return nil
}

// failAttempt ends the open attempt, and tells the planner how it failed.
func (x *Exchange) failAttempt() {
	a := x.attempt
	step, inquiry := x.endAttempt()
	if inquiry != nil {
		if x.inquiries == nil {
			x.inquiries = map[int]*probe.Inquiry{}
		}
		x.inquiries[len(x.state.Events)] = inquiry
	}
	e := a.event
	e.Failure = a.failure
	e.InMode = a.Mode != ""
	e.OfMode = e.InMode && a.failure.Class == providers.Throttled && x.standardModeIsFree(e.Model, nil)
	e.Sent = step.Sent
	e.Broke = a.reply != nil
	e.Stalled = x.req.Stream() && a.failure.Stalled()
	e.Began = a.began
	e.Ended = time.Now()
	e.Jitter = rand.Float64()
	x.state.Events = append(x.state.Events, e)
}

// started notes that the open attempt's reply has begun.
func (x *Exchange) started(m *pool.Model) {
	a := x.attempt
	a.grant.Started(a.reply.Report())
	a.flight.Started(a.reply.Produced)
	if c := x.view.choice; c != nil && c.thread != 0 {
		x.router.speeds.Pin(c.thread, m.Name, c.work)
	}
	x.outcome.served = a.Place()
	x.outcome.fallback = a.fallback || x.view.overflow != nil
}

// endAttempt settles the open attempt's quota, speed and cost. It returns the
// attempt's step, and the inquiry into its failure if that is only suspected.
func (x *Exchange) endAttempt() (ledger.Step, *probe.Inquiry) {
	a := x.attempt
	x.attempt = nil
	if a.reply != nil {
		a.reply.Close()
	}
	x.endWaiting(a)
	x.noteCache(a)
	inquiry := x.blame(a)
	a.flight.End(a.usage.Output, a.failure == nil && x.generates())
	step := x.stepOf(a, a.usage, a.failure)
	if tab := x.reservation.tab; tab != nil && step.Cost != nil { // A background response has taken its tab.
		tab.Charge(*step.Cost)
	}
	x.steps = append(x.steps, step)
	return step, inquiry
}

// blame settles an attempt's quota. A failure holds other requests back only on
// evidence that does not depend on this one; for any less, a probe is asked for.
func (x *Exchange) blame(a *attempt) *probe.Inquiry {
	f := a.failure
	if f == nil {
		a.grant.Settle(a.usage, nil)
		x.router.probes.Served(a.Target)
		return nil
	}
	if a.path == nil || a.path.Lost() || f.Class == providers.Overloaded { // the fault is the gateway's own
		a.grant.Settle(a.usage, &providers.Failure{Class: providers.Canceled})
		return nil
	}
	call := probe.Call{
		Candidate: a.Candidate, Protocol: x.req.Protocol(), Operation: x.req.Operation(),
		Region: x.req.Region, Via: x.req.Via, Failure: f,
	}
	if call.Operation == providers.Compact { // What is held back would be held back from every request.
		call.Operation = providers.Generate
	}
	a.grant.Settle(a.usage, x.router.probes.Evidence(call))
	return x.router.probes.Check(call)
}

func (x *Exchange) stepOf(a *attempt, usage providers.Usage, failure *providers.Failure) ledger.Step {
	step := ledger.Step{At: a.began.Sub(x.req.Start), Place: a.Place(), Wait: a.grant.Waited, Duration: time.Since(a.began)}
	if a.path != nil {
		step.Relay = a.path.Via()
	}
	step.End(x.termsOf(a), usage, failure)
	return step
}

func (x *Exchange) termsOf(a *attempt) ledger.Terms {
	return ledger.Terms{Catalog: x.view.table.Catalog, Target: *a.Target, Mode: a.Mode, At: a.began}
}
