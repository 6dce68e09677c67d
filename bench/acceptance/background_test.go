package acceptance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	responsesapi "github.com/openai/openai-go/v3/responses"

	"github.com/spillway-gateway/spillway/bench/internal/fleet"
	"github.com/spillway-gateway/spillway/bench/internal/fleet/fleettest"
	"github.com/spillway-gateway/spillway/providers/simulator"
)

func inBackground(model, prompt string) responsesapi.ResponseNewParams {
	params := asking(model, prompt)
	params.Background = openai.Bool(true)
	params.MaxOutputTokens = openai.Int(1000)
	return params
}

// startHeld starts a background response that runs until finish is called.
func (g *gateway) startHeld(t *testing.T, l *lab, node int, params responsesapi.ResponseNewParams) (id string, finish func()) {
	t.Helper()
	finish = l.Inject(simulator.Fault{Kind: simulator.Stall, Count: 1})
	var reply *http.Response
	made, err := g.responsesSDK(node).New(fleettest.Context(t), params, openaioption.WithResponseInto(&reply))
	must(t, err)
	if cost := reply.Header.Get("X-Spillway-Cost-Usd"); made.Status != "queued" || cost != "" {
		t.Fatalf("it is said to cost %q, as %s", cost, made.RawJSON())
	}
	return made.ID, finish
}

// wantBilled waits until a node has so many of a lab's requests in its totals, and holds them to the lab's bill.
func wantBilled(t *testing.T, n *fleet.Node, l *lab, client string, requests int) {
	t.Helper()
	// A break draws a probe, which is not the client's.
	got, want := awaitUsage(t, n, "provider="+l.name+"&client="+client, requests).Total, l.Stats().Usage
	if got.Input != want.Input || got.CacheRead != want.CacheRead || got.Output != want.Output || got.Estimated > 0 {
		t.Errorf("the ledger has %+v, and the provider bills %+v", got, want)
	}
}

// awaitUnbilled waits until a node has the files of so many unbilled responses, and returns them.
func awaitUnbilled(t *testing.T, n *fleet.Node, want int) (files []string) {
	t.Helper()
	fleettest.Await(t, func() error {
		if files, _ = filepath.Glob(filepath.Join(n.DataDir, "background", "*.json")); len(files) != want {
			return fmt.Errorf("node %s has %q", n.Name, files)
		}
		return nil
	})
	return files
}

// awaitBudget waits until every node shows the team's budget with what the ledger has, and whether any of it is reserved.
func awaitBudget(t *testing.T, g *gateway, requests int, reserved bool) {
	t.Helper()
	spent, _ := awaitUsage(t, g.Node(0), "", requests).Total.Cost.Float64()
	for _, n := range g.Running() {
		fleettest.Await(t, func() error {
			var reply struct {
				Budgets []struct {
					Spent float64 `json:"spent_usd"`
					Held  float64 `json:"held_usd"`
				}
			}
			err := n.Admin(t.Context(), http.MethodGet, "/budgets", nil, &reply)
			if err == nil && (reply.Budgets[0].Spent != spent || reply.Budgets[0].Held > 0 != reserved) {
				err = fmt.Errorf("node %s has %+v, and the ledger $%v", n.Name, reply, spent)
			}
			return err
		})
	}
}

func TestABackgroundResponseIsBilledOnceThroughFetchesAndKills(t *testing.T) {
	g := budgetGateway(t, 3)
	l := g.addLab(t, labSpec{dialect: responses(), keys: 2})
	model := g.addModel(t, "targets: [%s], price: {input: 40, output: 1}", l.model) // 40 cents a prompt
	fetch := func(node int, id string, want responsesapi.ResponseStatus) {
		if got, err := g.responsesSDK(node).Get(fleettest.Context(t), id, responsesapi.ResponseGetParams{}); err != nil || got.Status != want || got.ID != id {
			t.Errorf("node %d has %+v, %v; want it %s", node, got, err, want)
		}
	}

	id, finish := g.startHeld(t, l, 0, inBackground(model, longPrompt(0)))
	fetch(1, id, "queued")
	awaitBudget(t, g, 0, true)
	finish()
	var fetches sync.WaitGroup
	for i := range 12 {
		fetches.Go(func() { fetch(i, id, "completed") })
	}
	fetches.Wait()
	wantBilled(t, g.Node(2), l, "ci", 1)
	awaitBudget(t, g, 1, false)
	awaitUnbilled(t, g.Node(0), 0)

	// Its node dies while the next one runs, and others serve it meanwhile.
	id, finish = g.startHeld(t, l, 0, inBackground(model, longPrompt(1)))
	file := awaitUnbilled(t, g.Node(0), 1)[0]
	unbilled, err := os.ReadFile(file)
	must(t, err)
	g.Node(0).Kill()
	finish()
	fetch(1, id, "completed")
	must(t, g.Node(0).Start(fleettest.Context(t)))
	wantBilled(t, g.Node(1), l, "ci", 2)
	awaitBudget(t, g, 2, false)

	// It dies again, between writing the row and removing the file.
	awaitUnbilled(t, g.Node(0), 0)
	g.Node(0).Kill()
	must(t, os.WriteFile(file, unbilled, 0o600))
	must(t, g.Node(0).Start(fleettest.Context(t)))
	awaitUnbilled(t, g.Node(0), 0)
	fetch(0, id, "completed")
	wantBilled(t, g.Node(0), l, "ci", 2)
	awaitBudget(t, g, 2, false)
	wantBudgetSpent(t, g.Node(2), responses(), model)
	fetch(2, id, "completed") // What has been paid for can still be had.
}

func TestABackgroundResponseThatNobodyFetchesIsBilled(t *testing.T) {
	g := commonGateway(t)
	l := g.addLab(t, labSpec{dialect: responses()})
	_, finish := g.startHeld(t, l, 0, inBackground(l.model, "hello"))
	finish()
	wantBilled(t, g.Node(1), l, "default", 1)
}

func TestDeletingABackgroundResponseDoesNotDeleteItsBill(t *testing.T) {
	g := commonGateway(t)
	l := g.addLab(t, labSpec{dialect: responses()})
	id, finish := g.startHeld(t, l, 0, inBackground(l.model, "hello"))
	finish()
	must(t, g.responsesSDK(1).Delete(fleettest.Context(t), id))
	wantBilled(t, g.Node(2), l, "default", 1)
}

func TestAStoppedBackgroundResponseWithNoUsageIsBilledByEstimate(t *testing.T) {
	g := commonGateway(t)
	l, ctx := g.addLab(t, labSpec{dialect: responses()}), fleettest.Context(t)
	id, _ := g.startHeld(t, l, 0, inBackground(l.model, longPrompt(0)))
	for node := range 3 {
		canceled, err := g.responsesSDK(node+1).Cancel(ctx, id)
		if must(t, err); canceled.Status != responsesapi.ResponseStatusCancelled || canceled.ID != id {
			t.Errorf("node %d answers %s", node+1, canceled.RawJSON())
		}
	}
	id, _ = g.startHeld(t, l, 0, inBackground(l.model, longPrompt(1)))
	must(t, g.responsesSDK(1).Delete(ctx, id))

	got, prompts := awaitUsage(t, g.Node(2), "provider="+l.name, 2).Total, l.Stats().Usage.Input
	if got.Estimated != 2 || got.Input < prompts || got.Input > prompts+10 {
		t.Errorf("the ledger has %+v, for prompts of %d tokens", got, prompts)
	}
}

func TestABrokenBackgroundStreamIsResumedAtAnotherNode(t *testing.T) {
	g := commonGateway(t)
	l, ctx := g.addLab(t, labSpec{dialect: responses(), keys: 2}), fleettest.Context(t)
	l.Inject(simulator.Fault{Kind: simulator.Cut, At: simulator.InText, Count: 1})
	var id string
	var text strings.Builder
	var last responsesapi.ResponseStreamEventUnion
	// Even a client that asks for whole replies gets no second response.
	stream := g.responsesSDK(0).NewStreaming(ctx, inBackground(l.model, "hello"), openaioption.WithHeader("X-Spillway-Delivery", "whole"))
	read := func() {
		defer stream.Close()
		for stream.Next() {
			switch last = stream.Current(); last.Type {
			case "response.created":
				id = last.Response.ID
			case "response.output_text.delta":
				text.WriteString(last.Delta)
			}
		}
	}
	if read(); stream.Err() == nil || last.Type != "response.output_text.delta" {
		t.Fatalf("the stream ended with %s and %v, want it broken in its text", last.Type, stream.Err())
	}

	stream = g.responsesSDK(1).GetStreaming(ctx, id, responsesapi.ResponseGetParams{StartingAfter: openai.Int(last.SequenceNumber)})
	if read(); stream.Err() != nil || text.String() != simulator.DefaultAnswer || last.Type != "response.completed" || last.Response.ID != id {
		t.Errorf("the two streams say %q, and end with %s and %v", text.String(), last.RawJSON(), stream.Err())
	}
	// The other SDKs ask in the query.
	get(t, g.Node(2), "/v1/responses/"+id+"?stream=true", bearer(g.ClientKey)).wantAnswer(t)
	wantBilled(t, g.Node(2), l, "default", 1)
}

func TestABackgroundStreamGivesItsIDWhileItIsQueued(t *testing.T) {
	g := commonGateway(t)
	l := g.addLab(t, labSpec{dialect: responses()})
	finish := l.Inject(simulator.Fault{Kind: simulator.Stall, Count: 1})
	stream := g.responsesSDK(0).NewStreaming(fleettest.Context(t), inBackground(l.model, "hello"))
	if !stream.Next() || stream.Current().Response.ID == "" {
		t.Fatalf("the stream opens with %s, %v", stream.Current().RawJSON(), stream.Err())
	}
	must(t, stream.Close())
	l.awaitStats(t, "a hang-up", func(s simulator.Stats) bool { return s.Canceled == 1 })
	finish()
	wantBilled(t, g.Node(1), l, "default", 1)
}

func TestABackgroundResponseIsBilledThoughItsClientLeftBeforeItsID(t *testing.T) {
	g := commonGateway(t)
	for _, stream := range []bool{false, true} {
		ctx, hangUp := context.WithCancel(t.Context())
		l := g.addLab(t, labSpec{dialect: responses(), wrap: func(lab http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					hangUp()
					time.Sleep(100 * time.Millisecond) // for the gateway to notice
				}
				lab.ServeHTTP(w, r)
			})
		}})
		err := errorOf(g.responsesSDK(0).New(ctx, inBackground(l.model, "hello"), openaioption.WithJSONSet("stream", stream)))
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("the client got %v", err)
		}
		awaitUsage(t, g.Node(1), "provider="+l.name, 1)
		wantBilled(t, g.Node(1), l, "default", 1)
	}
}
