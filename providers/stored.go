package providers

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/spillway-gateway/spillway/providers/internal/envelope"
	"github.com/spillway-gateway/spillway/providers/internal/protocol"
	"github.com/spillway-gateway/spillway/providers/internal/responses"
	"github.com/spillway-gateway/spillway/providers/internal/scan"
)

// This file has the requests about what a provider keeps: stored responses
// and background ones. None of them can be translated.

// An Owner is the client to whom the responses that a request makes belong, and whose it may reach.
type Owner = envelope.Owner

// A Run is the state of a background response.
type Run = protocol.Run

// FindStoredRoute returns the route of a request about a stored response, and the
// methods that its path takes. There are none if the path, given without its /v1, is of no such route.
func FindStoredRoute(method, path string, query url.Values) (Route, []string) {
	call, methods := responses.FindCall(method, path, query)
	return Route{Path: "/responses/{id}" + call.Suffix, Protocol: Responses, Operation: Stored, stored: &call}, methods
}

// parseStored reads a request about a stored response. Its model is the one that made that.
func (route Route) parseStored(h http.Header, body []byte) (*Request, *Failure) {
	if route.stored == nil {
		return nil, failf(Invalid, "the request names no stored response")
	}
	call := *route.stored
	response, ok := route.Owner.Open(call.ID)
	if !ok { // Another client's id gets the same answer as one that never was.
		return nil, failf(NotFound, "this client has no stored response with that id. Use the key that made the response. "+
			`One is stored only if the model's provider speaks Responses itself and the request did not say "store": false`)
	}
	call.ID = response.ID
	r := storedRequest(call, body)
	r.header, _ = forwardable(h, r.client.Spec())
	r.asked.Agent = agentOf(h, r.outline)
	r.asked.Owner = route.Owner
	r.asked.Model = response.Model
	r.asked.Holder = response.Issuer
	return r, nil
}

// Poll returns the gateway's own request for the state of a [Run].
func Poll(id string) *Request { return storedRequest(responses.Fetch(id), nil) }

func storedRequest(call responses.Call, body []byte) *Request {
	return &Request{
		client: responses.Protocol{}, outline: &scan.Outline{Body: body}, stored: call,
		asked: protocol.Request{Operation: protocol.Stored, Stream: call.Streams(body), Stored: true, Continues: true},
	}
}

// Detached reports whether the request asks for a background response, which the
// provider runs to its end whether or not anybody listens.
func (r *Request) Detached() bool { return r.asked.Detached }

// Continues reports whether the request rests on a history that only its provider has.
func (r *Request) Continues() bool { return r.asked.Continues }

// Run returns the background response that the reply has shown so far, if any.
// Once that has ended, the reply's usage is all of its usage.
func (r *Reply) Run() (Run, bool) {
	if r.reading == nil {
		return Run{}, false
	}
	return r.reading.Run, r.reading.Run.ID != ""
}

// newEnder returns what can end the request's stream in failure.
func (r *Request) newEnder() protocol.Ender {
	if r.Detached() || r.Operation() == Stored {
		return responses.NewStoredEnder()
	}
	return r.client.NewEnder()
}

// sendStored makes a call about a stored response.
func (p *Provider) sendStored(ctx context.Context, r *Request, a Attempt, t *target) (*Reply, *Failure) {
	t.Issuer = r.asked.Holder // The id stays the same, whichever key of the account is used.
	t.ServedAs = r.Model()
	t.InputTokens = 0
	t.Header = maps.Clone(r.header)
	send := func(ctx context.Context, call responses.Call) (*Reply, *Failure) {
		o := &outbound{
			upstream: r.client, target: new(t.Target), method: call.Method, path: call.Path(r.Stream()),
			stream: r.Stream(), secret: a.Secret, via: a.Via, hold: a.Hold,
		}
		p.dress(o)
		reply, f := p.generate(ctx, r, o)
		switch {
		case f != nil && f.Status == http.StatusNotFound:
			f = &Failure{Class: NotFound, Status: f.Status, Message: p.config.Name + " does not have this response: it was deleted, it has expired, or that provider keeps none"}
		case lacksOperation(f):
			f = &Failure{Class: Unsupported, Status: f.Status, Message: p.config.Name + " cannot do this with a stored response"}
		}
		return reply, f
	}
	if r.stored.Method == http.MethodDelete {
		return deleteStored(ctx, r.stored, send)
	}
	return send(ctx, r.stored)
}

// deleteTimeout bounds a call that goes on after its client has hung up.
const deleteTimeout = 30 * time.Second

// deleteStored deletes a response. The usage of a background one would go with it,
// so it is first read, and canceled if it still runs. The reply has that usage.
func deleteStored(ctx context.Context, call responses.Call, send func(context.Context, responses.Call) (*Reply, *Failure)) (*Reply, *Failure) {
	last, f := send(ctx, responses.Fetch(call.ID))
	if f == nil && last.reading.Run.Running() {
		if last, f = send(ctx, responses.Cancel(call.ID)); f != nil { // It may just have ended.
			last, f = send(ctx, responses.Fetch(call.ID))
		}
	}
	if f != nil {
		return nil, f
	}
	if last.reading.Run.Running() {
		return nil, failf(Invalid, "this background response still runs, and its provider has not canceled it; delete it once it has ended")
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deleteTimeout)
	defer cancel()
	reply, f := send(ctx, call)
	if f == nil {
		reply.reading = last.reading
	}
	return reply, f
}

// countStored counts a prompt of which only the provider has all, so no estimate will do.
func (p *Provider) countStored(ctx context.Context, r *Request, a Attempt, t *target) (*Reply, *Failure) {
	unsupported := failf(Unsupported, "%s cannot count the tokens of a stored history for %s; send the whole conversation in input instead", p.config.Name, t.Model)
	if !t.Native || !p.profile.CountsInput {
		return nil, unsupported
	}
	o, f := p.prepare(r, a, t)
	if f != nil {
		return nil, f
	}
	defer o.release(r)
	body, _, f := p.fetch(ctx, o)
	switch {
	case lacksOperation(f):
		return nil, unsupported
	case f != nil:
		return nil, f
	}
	return &Reply{pending: body, ended: true}, nil
}

func lacksOperation(f *Failure) bool {
	return lacksRoute(f) || f != nil && f.Status == http.StatusNotImplemented
}
