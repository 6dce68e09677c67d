// Package mcp offers agents the gateway's own tools, over the Model Context
// Protocol. Each call is answered from the caller's own data, and no state is
// kept between calls, so any node may take any of them.
package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/budget"
	"github.com/spillway-gateway/spillway/node/internal/ledger"
	"github.com/spillway-gateway/spillway/node/internal/memlimit"
	"github.com/spillway-gateway/spillway/node/internal/perclient"
	"github.com/spillway-gateway/spillway/node/internal/router"
	"github.com/spillway-gateway/spillway/providers"
)

// Path is where the tools are served.
const Path = "/v1/mcp"

// Tools holds what the tools work on. Set every field before use.
type Tools struct {
	Version string
	Catalog func() *catalog.Catalog
	Router  *router.Router
	Ledger  *ledger.Ledger
	Budgets *budget.Service
	// Models serves the model routes, for delegated prompts.
	Models http.Handler
	// Memory is what the tools share with requests for a model.
	Memory *memlimit.Limit

	running perclient.Limiter
}

// A caller is the client behind one call.
type caller struct {
	name    string
	header  http.Header
	memory  *holding
	answers *holding        // of delegated prompts, which have been paid for and so come first
	request context.Context // of the HTTP request
}

// callerKey finds the caller in a call's context.
type callerKey struct{}

const instructions = "Spillway is the gateway between you and the models. These tools tell what your work has cost " +
	"and how much capacity is left, advise on models and risky commands, and run side tasks."

// Handler returns the tools' endpoint, for requests whose client is already known.
func (t *Tools) Handler() func(w http.ResponseWriter, r *http.Request, client string) {
	server := sdk.NewServer(&sdk.Implementation{Name: "spillway", Title: "Spillway", Version: t.Version}, &sdk.ServerOptions{
		Instructions: instructions,
		// The list of tools never changes, so no client need hold a stream open to hear of it.
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}, Logging: &sdk.LoggingCapabilities{}}, //nolint:staticcheck // Older clients set a level.
	})
	offer(server, "spillway_get_finops_ledger", reads, smallInput, inTurn(t, t.finops),
		"Report what this client has spent, what is left of its budgets, what prompt caching saved, and how much it waited or fell back, in total or by day, model, conversation or tag.")
	offer(server, "spillway_audit_waste", reads, maxBody, inTurn(t, t.auditWaste),
		"Find wasted spend, each finding with its dollars and its remedy: cache misses, a costly model on light turns, repeated calls and runaway loops. "+
			"It reads this client's recent requests, or a usage log that you pass in.")
	offer(server, "spillway_recommend_model", reads, smallInput, inTurn(t, t.recommend),
		"Say which model the gateway's `auto` would choose for a task, with its reasons, the estimated cost and the fallbacks.")
	offer(server, "spillway_guard_check", reads, 8*maxGuarded, inTurn(t, guardCheck),
		"Check a shell command, a tool call or a text before acting on it, for leaked secrets, destructive deletes, forced pushes, download-and-run, "+
			"dropped tables and loops. It is advice, not a sandbox: it runs nothing, stops nothing, and can miss things.")
	offer(server, "spillway_optimize_payload", reads, maxBody, inTurn(t, t.optimize),
		"Make a request's history smaller by removing repeated tool output and trimming old output. Calls keep their results. "+
			"It says whether the saving is worth the prompt cache and reasoning that the change would lose.")
	offer(server, "spillway_delegate_prompt", spends, maxBody, t.delegate,
		"Run a self-contained side task on another model and return its answer. The model has no tools and sees only the prompt. It is billed to this client.")
	offer(server, "spillway_get_capacity", reads, smallInput, inTurn(t, t.capacity),
		"Report the free quota, the expected wait and the measured speed of each model, so that you can pace parallel work.")

	endpoint := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxBody, PropagateRequestCancellation: true,
		// A load balancer on this machine passes on its own Host, so checkOrigin looks for rebinding instead.
		DisableLocalhostProtection: true,
	})
	return func(w http.ResponseWriter, r *http.Request, client string) {
		memory := &holding{claim: t.Memory.Spare()}
		defer memory.release()
		answers := &holding{claim: t.Memory.Overdraft()}
		defer answers.release()
		if f := admit(r, memory); f != nil {
			providers.WriteFailure(w, providers.Chat, f)
			return
		}
		c := caller{name: client, header: r.Header, memory: memory, answers: answers, request: r.Context()}
		endpoint.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, c)))
	}
}

// admit checks where a request is from, holds its body to the limits, and counts what the SDK will make of it.
func admit(r *http.Request, memory *holding) *providers.Failure {
	if f := checkOrigin(r); f != nil {
		return f
	}
	if r.Method != http.MethodPost {
		return nil
	}
	var body bytes.Buffer
	_, _ = io.Copy(&body, r.Body) // It is in memory already.
	r.Body = io.NopCloser(&body)
	if body.Len() > maxBody {
		return &providers.Failure{Class: providers.BodyTooLarge, Message: fmt.Sprintf("the call is over %d MiB; send less", maxBody>>20)}
	}
	weight, messages := weigh(body.Bytes())
	if messages > maxBatch {
		return &providers.Failure{Class: providers.Invalid, Message: fmt.Sprintf("the batch has %d messages; send at most %d at a time", messages, maxBatch)}
	}
	return memory.add(weight)
}

type effect bool

const reads, spends effect = true, false

// smallInput bounds the arguments of a tool that takes no document.
const smallInput = 64 << 10

// A handler does the work of a tool.
type handler[In, Out any] = func(context.Context, caller, In) (Out, error)

// offer adds a tool, whose arguments may be up to maxInput bytes of JSON.
func offer[In, Out any](server *sdk.Server, name string, e effect, maxInput int, handle handler[In, Out], description string) {
	annotations := &sdk.ToolAnnotations{ReadOnlyHint: e == reads, DestructiveHint: new(false), OpenWorldHint: new(e == spends)}
	tool := &sdk.Tool{Name: name, Description: description, Annotations: annotations}
	sdk.AddTool(server, tool, func(ctx context.Context, call *sdk.CallToolRequest, in In) (_ *sdk.CallToolResult, out Out, err error) {
		// The SDK calls from a goroutine of its own, where a panic would end the node.
		defer func() {
			if recover() != nil {
				err = errors.New("the tool failed on this input, which is a fault in the gateway")
			}
		}()
		if len(call.Params.Arguments) > maxInput {
			return nil, out, fmt.Errorf("the arguments are over %d KiB; send less", maxInput>>10)
		}
		// Under older versions of the protocol, the SDK lets a call outlive its request.
		c := ctx.Value(callerKey{}).(caller)
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.request, cancel)()
		out, err = handle(ctx, c, in)
		return nil, out, err
	})
}

// inTurn holds a handler to its client's turn and maxTime.
func inTurn[In, Out any](t *Tools, handle handler[In, Out]) handler[In, Out] {
	return func(ctx context.Context, c caller, in In) (out Out, err error) {
		ctx, cancel := context.WithTimeout(ctx, maxTime)
		defer cancel()
		if busy := t.running.Run(ctx, c.name, func() { out, err = handle(ctx, c, in) }); busy != nil {
			return out, busy
		}
		return out, err
	}
}

func refusal(f *providers.Failure) error { return errors.New(f.Message) }

func dollars(u catalog.USD) float64 { return float64(u) / float64(catalog.Dollar) }

// priced returns nil for an amount that is unknown, which is not zero.
func priced(u *catalog.USD) *float64 {
	if u == nil {
		return nil
	}
	return new(dollars(*u))
}
