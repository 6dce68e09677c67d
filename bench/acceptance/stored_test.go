package acceptance

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	responsesapi "github.com/openai/openai-go/v3/responses"

	"github.com/spillway-gateway/spillway/bench/internal/fleet/fleettest"
	"github.com/spillway-gateway/spillway/providers/simulator"
)

// responsesSDK returns OpenAI's SDK for a node, with the gateway's client key unless another is given.
func (g *gateway) responsesSDK(node int, key ...string) *responsesapi.ResponseService {
	options := g.openAIOptions(node)
	for _, k := range key {
		options = append(options, openaioption.WithAPIKey(k))
	}
	return new(responsesapi.NewResponseService(options...))
}

func asking(model, prompt string) responsesapi.ResponseNewParams {
	return responsesapi.ResponseNewParams{Model: model, Input: responsesapi.ResponseNewParamsInputUnion{OfString: openai.String(prompt)}}
}

func continuing(model, id string) responsesapi.ResponseNewParams {
	params := asking(model, "go on")
	params.PreviousResponseID = openai.String(id)
	return params
}

// errorOf returns the error of a call whose result does not matter.
func errorOf[T any](_ T, err error) error { return err }

func wantAPIError(t *testing.T, err error, status int, words ...string) {
	t.Helper()
	refusal, ok := errors.AsType[*openai.Error](err)
	if !ok || refusal.StatusCode != status {
		t.Fatalf("got %v, want status %d", err, status)
	}
	wantContains(t, "the error", refusal.RawJSON(), words...)
}

// wantOutOfReach checks that each route about a stored response refuses it.
func wantOutOfReach(t *testing.T, sdk *responsesapi.ResponseService, id string, status int, words string) {
	t.Helper()
	ctx := fleettest.Context(t)
	stream := sdk.GetStreaming(ctx, id, responsesapi.ResponseGetParams{})
	defer stream.Close()
	for _, err := range []error{
		errorOf(sdk.Get(ctx, id, responsesapi.ResponseGetParams{})), stream.Err(), errorOf(sdk.Cancel(ctx, id)),
		errorOf(sdk.InputItems.List(ctx, id, responsesapi.InputItemListParams{})), sdk.Delete(ctx, id),
	} {
		wantAPIError(t, err, status, words)
	}
}

func TestAStoredResponseIsFetchedListedAndDeletedThroughAnyNode(t *testing.T) {
	g := commonGateway(t)
	l, ctx := g.addLab(t, labSpec{dialect: responses(), keys: 4}), fleettest.Context(t)
	first, err := g.responsesSDK(0).New(ctx, asking(l.model, "hello"))
	must(t, err)
	params := continuing(l.model, first.ID)
	params.Include = []responsesapi.ResponseIncludable{"reasoning.encrypted_content"}
	params.Input = responsesapi.ResponseNewParamsInputUnion{}
	for _, text := range []string{"one", "two", "three"} {
		params.Input.OfInputItemList = append(params.Input.OfInputItemList, responsesapi.ResponseInputItemParamOfMessage(text, "user"))
	}
	made, err := g.responsesSDK(1).New(ctx, params)
	must(t, err)
	if made.PreviousResponseID != first.ID {
		t.Errorf("it continues %s, want %s", made.PreviousResponseID, first.ID)
	}

	for node := range 3 {
		got, err := g.responsesSDK(node).Get(ctx, made.ID, responsesapi.ResponseGetParams{Include: params.Include})
		must(t, err)
		sameJSON(t, got.RawJSON(), made.RawJSON())
	}
	wantContains(t, "the provider's request", l.last(t).URL, "reasoning.encrypted_content")

	var items []string
	pages := g.responsesSDK(2).InputItems.ListAutoPaging(ctx, made.ID, responsesapi.InputItemListParams{Limit: openai.Int(2), Order: "asc"})
	for pages.Next() {
		items = append(items, pages.Current().RawJSON())
	}
	if must(t, pages.Err()); len(items) != 3 {
		t.Fatalf("its input items are %q", items)
	}
	wantContains(t, "the last item", items[2], "three")

	wantAPIError(t, errorOf(g.responsesSDK(0).Cancel(ctx, made.ID)), http.StatusBadRequest, "Cannot cancel")
	lift := l.Inject(simulator.Fault{Kind: simulator.Revoke})
	wantAPIError(t, errorOf(g.responsesSDK(0).Get(ctx, made.ID, responsesapi.ResponseGetParams{})), http.StatusBadGateway, "the client's key is fine")
	lift()

	must(t, g.responsesSDK(2).Delete(ctx, made.ID))
	wantOutOfReach(t, g.responsesSDK(0), made.ID, http.StatusNotFound, "it was deleted")
	wantAPIError(t, errorOf(g.responsesSDK(1).New(ctx, continuing(l.model, made.ID))), http.StatusBadRequest, "previous_response_not_found")
	g.wantNoneHeld(t, l)
}

func TestAResponseThatWasNotStoredSaysSo(t *testing.T) {
	g := commonGateway(t)
	eachUpstream(t, func(t *testing.T, upstream dialect) {
		l := g.addLab(t, labSpec{dialect: upstream})
		params := asking(l.model, "hello")
		params.Store = openai.Bool(upstream.protocol != "responses")
		made, err := g.responsesSDK(0).New(fleettest.Context(t), params)
		must(t, err)
		wantOutOfReach(t, g.responsesSDK(1), made.ID, http.StatusNotFound, "speaks Responses itself")
		l.wantRequests(t, 1)
	})
}

func TestInputTokensAreCountedOnEveryUpstream(t *testing.T) {
	g := commonGateway(t)
	eachUpstream(t, func(t *testing.T, upstream dialect) {
		l := g.addLab(t, labSpec{dialect: upstream})
		params := responsesapi.InputTokenCountParams{
			Model: openai.String(l.model), Input: responsesapi.InputTokenCountParamsInputUnion{OfString: openai.String(strings.Repeat("abcd", 500))},
		}
		count, err := g.responsesSDK(0).InputTokens.Count(fleettest.Context(t), params)
		must(t, err)
		counted := upstream.protocol != "chat" // which has no counter
		if counted != (l.Stats().Served == 1) || count.InputTokens < 500 || count.InputTokens > 510 || !count.JSON.Object.Valid() {
			t.Errorf("the count is %s, and the provider saw %+v", count.RawJSON(), l.Stats().Counts)
		}
		if upstream.protocol != "responses" {
			params.Conversation.OfString = openai.String("conv_1")
			wantAPIError(t, errorOf(g.responsesSDK(0).InputTokens.Count(fleettest.Context(t), params)), http.StatusBadRequest, "cannot count the tokens of a stored history")
		}
	})
}

func TestAStoredHistoryIsCountedAndCompactedInItsAccount(t *testing.T) {
	g := commonGateway(t)
	l, ctx := g.addLab(t, labSpec{dialect: responses(), keys: 4}), fleettest.Context(t)
	for i := range 4 {
		made, err := g.responsesSDK(i).New(ctx, asking(l.model, longPrompt(i)))
		must(t, err)
		holder := l.last(t).Key
		count, err := g.responsesSDK(i+1).InputTokens.Count(ctx, responsesapi.InputTokenCountParams{Model: openai.String(l.model), PreviousResponseID: openai.String(made.ID)})
		if must(t, err); count.InputTokens != made.Usage.TotalTokens {
			t.Errorf("it counts %d tokens in a history of %d", count.InputTokens, made.Usage.TotalTokens)
		}

		var header *http.Response
		params := responsesapi.ResponseCompactParams{Model: responsesapi.ResponseCompactParamsModel(l.model), PreviousResponseID: openai.String(made.ID)}
		compacted, err := g.responsesSDK(i+2).Compact(ctx, params, openaioption.WithResponseInto(&header))
		must(t, err)
		var row struct {
			ledgerRow
			Operation string
		}
		fleettest.Await(t, func() error {
			return g.Node(i).Admin(ctx, http.MethodGet, "/requests/"+header.Header.Get("X-Spillway-Request-Id"), nil, &row)
		})
		if billed := l.last(t).Usage; row.Operation != "compact" || row.Input != billed.Input || row.Output != billed.Output || row.Estimated {
			t.Errorf("its row is %+v, and the provider bills %+v", row, billed)
		}

		next := fmt.Sprintf(`{"model":%q,"input":[%s,{"role":"user","content":"go on"}]}`, l.model, compacted.Output[len(compacted.Output)-1].RawJSON())
		request{route: "/v1/responses", body: next}.send(t, g.Node(i)).wantAnswer(t).wantHeader(t, "X-Spillway-Key", l.keyWith(holder))
	}
	if s := l.Stats(); s.Served != s.Requests || s.Misrouted > 0 {
		t.Errorf("the provider counts %+v", s.Counts)
	}
}

func TestAnyModelCompactsAndAnyOtherGoesOn(t *testing.T) {
	const summary = "The launch is on \"Tuesday\" <at 9>."
	g, ctx := commonGateway(t), fleettest.Context(t)
	compact := func(l *lab, input string) (*responsesapi.CompactedResponse, error) {
		params := responsesapi.ResponseCompactParams{Model: responsesapi.ResponseCompactParamsModel(l.model)}
		return g.responsesSDK(0).Compact(ctx, params, openaioption.WithJSONSet("input", json.RawMessage("["+input+"]")))
	}
	lacksTheRoute := dialect{protocol: "responses", provider: simulator.DeepSeek, modelID: "deepseek-v4-flash"}
	successors := []*lab{g.addLab(t, labSpec{dialect: responses()}), g.addLab(t, labSpec{dialect: messages()})}
	for _, upstream := range []dialect{messages(), chat(), gemini(), lacksTheRoute} {
		l := g.addLab(t, labSpec{dialect: upstream, script: simulator.Script{Answer: summary}})
		input := `{"role":"user","content":"Plan it."},{"type":"function_call","call_id":"call_1","name":"read","arguments":"{}"},
			{"type":"function_call_output","call_id":"call_1","output":"a long file"}`
		for _, sent := range []string{"a long file", "Tuesday"} { // The second summary replaces the first.
			compacted, err := compact(l, input)
			must(t, err)
			wantContains(t, "the provider's request", l.last(t).Body, sent, "Write a summary")
			if out := compacted.Output; len(out) != 2 || out[1].Type != "compaction" || compacted.Usage.OutputTokens != l.last(t).Usage.Output {
				t.Fatalf("the reply is %s", compacted.RawJSON())
			}
			input = compacted.Output[0].RawJSON() + "," + compacted.Output[1].RawJSON()
		}
		wantBilled(t, g.Node(1), l, "default", 2)
		for _, next := range successors {
			body := fmt.Sprintf(`{"model":%q,"input":[%s,{"role":"user","content":"go on"}]}`, next.model, input)
			request{route: "/v1/responses", body: body}.send(t, g.Node(2)).wantAnswer(t)
			wantContains(t, "the next request", next.last(t).Body, "Plan it.", `on \"Tuesday\" <at 9>.`, "go on")
		}
		damaged := strings.Replace(input, "_c_", "_c_!", 1)
		wantAPIError(t, errorOf(compact(l, damaged)), http.StatusBadRequest, "input[1] is damaged")
		g.wantNoneHeld(t, l)
	}

	// Half a summary would lose the rest of the conversation for good.
	endless := g.addLab(t, labSpec{dialect: chat(), script: simulator.Script{Answer: strings.Repeat("word ", 20_000)}})
	wantAPIError(t, errorOf(compact(endless, `{"role":"user","content":"Plan it."}`)), http.StatusBadRequest, "did not write a whole summary")
	g.wantNoneHeld(t, endless)
	endless.wantRequests(t, awaitUsage(t, g.Node(0), "provider="+endless.name, 1).Total.Attempts)
}

func TestAStoredResponseIsItsClientsAloneAndOutlivesARestart(t *testing.T) {
	const otherKey = "sw_made_up_other_key_0123456789"
	g := ownGateway(t, 2, onlyListedFallbacks+"teams: {platform: {}}\nclients: {other: {team: platform, key: "+otherKey+"}}\n")
	g.ClientKey = putEntry(t, g.Node(0), "clients/maker", `{"team":"platform"}`)
	awaitCatalog(t, g)
	l, ctx := g.addLab(t, labSpec{dialect: responses(), keys: 2}), fleettest.Context(t)
	made, err := g.responsesSDK(0).New(ctx, asking(l.model, "a secret"))
	must(t, err)

	other := g.responsesSDK(1, otherKey)
	wantOutOfReach(t, other, made.ID, http.StatusNotFound, "this client has no stored response")
	for _, err := range []error{
		errorOf(other.New(ctx, continuing(l.model, made.ID))),
		errorOf(other.Compact(ctx, responsesapi.ResponseCompactParams{Model: responsesapi.ResponseCompactParamsModel(l.model), PreviousResponseID: openai.String(made.ID)})),
		errorOf(other.InputTokens.Count(ctx, responsesapi.InputTokenCountParams{Model: openai.String(l.model), PreviousResponseID: openai.String(made.ID)})),
	} {
		wantAPIError(t, err, http.StatusBadRequest, "previous_response_not_found")
	}
	wantOutOfReach(t, g.responsesSDK(1, "sw_made_up_unknown_key"), made.ID, http.StatusUnauthorized, "client keys")
	l.wantRequests(t, 1)

	for _, n := range g.Nodes() {
		n.Kill()
	}
	must(t, g.StartAll(fleettest.Context(t)))
	got, err := g.responsesSDK(1).Get(fleettest.Context(t), made.ID, responsesapi.ResponseGetParams{})
	must(t, err)
	sameJSON(t, got.RawJSON(), made.RawJSON())

	// The provider's id would open it to anybody on the account, so no client is shown that.
	own := path.Base(l.last(t).URL)
	if strings.Contains(got.RawJSON(), strings.TrimPrefix(own, "resp_")) {
		t.Errorf("the provider's id %s is in %s", own, got.RawJSON())
	}
	wantOutOfReach(t, g.responsesSDK(0), own, http.StatusNotFound, "this client has no stored response")

	g.settings = strings.Replace(g.settings, "platform: {}", "platform: {models: [nothing-*]}", 1)
	must(t, g.Node(0).Reload(g.file()))
	fleettest.Await(t, func() error {
		if r := get(t, g.Node(1), "/v1/responses/"+made.ID, bearer(g.ClientKey)); r.status != http.StatusForbidden {
			return errors.New(r.String())
		}
		return nil
	})
	wantOutOfReach(t, g.responsesSDK(1), made.ID, http.StatusForbidden, "by the policy of its team")
}
