package node_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spillway-gateway/spillway/node/internal/nodetest"
	"github.com/spillway-gateway/spillway/providers/simulator"
)

type keyed string

func (k keyed) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(k))
	return http.DefaultTransport.RoundTrip(r)
}

// tools is a client of the official SDK, connected with one client key.
type tools struct {
	*testing.T
	*sdk.ClientSession
}

func connectTools(t *testing.T, n *nodetest.Node, key string) tools {
	transport := &sdk.StreamableClientTransport{Endpoint: n.URL + "/v1/mcp", HTTPClient: &http.Client{Transport: keyed(key)}}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return tools{t, session}
}

// call returns a tool's answer as text, after "error: " if it refused.
func (c tools) call(name, arguments string) string {
	c.Helper()
	result, err := c.CallTool(c.Context(), &sdk.CallToolParams{Name: "spillway_" + name, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return "error: " + err.Error()
	}
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError {
		return "error: " + text
	}
	return text
}

func (c tools) expect(name, arguments string, wants ...string) {
	c.Helper()
	got := c.call(name, arguments)
	for _, want := range wants {
		if !strings.Contains(got, want) {
			c.Errorf("%s %.80s lacks %s:\n%.900s", name, arguments, want, got)
		}
	}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func startTools(t *testing.T) (*nodetest.Node, *simulator.Simulator) {
	env := nodetest.Env{}
	a := env.Simulate(t, "A", simulator.Config{})
	env.Simulate(t, "B", simulator.Config{})
	return nodetest.Start(t, strings.Replace(tiers, "key: intern,", "key: intern, budget: {usd: 5, per: day},", 1), env), a
}

func TestEveryToolIsTypedAndNeedsAClientKey(t *testing.T) {
	t.Parallel()
	n, _ := startTools(t)
	listed, err := connectTools(t, n, "all").ListTools(t.Context(), nil)
	if err != nil || len(listed.Tools) != 7 {
		t.Fatal(listed, err)
	}
	for _, tool := range listed.Tools {
		if !strings.Contains(fmt.Sprint(tool.InputSchema), "properties") || !strings.Contains(fmt.Sprint(tool.OutputSchema), "properties") {
			t.Errorf("%s is not typed", tool.Name)
		}
	}
	for _, key := range []string{"", "stranger", n.AdminToken} {
		if r := n.Do(http.MethodPost, "/v1/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, "Authorization", "Bearer "+key); r.Status != http.StatusUnauthorized {
			t.Errorf("key %.5q gets %d", key, r.Status)
		}
	}
	if r := n.Do(http.MethodPost, "/v1/mcp", `{}`, "X-Api-Key", "all", "Origin", "https://other.example"); r.Status != http.StatusForbidden {
		t.Errorf("another site's page gets %d %s", r.Status, r.Body)
	}
	// No session comes first, so any node behind a load balancer can answer.
	r := n.Do(http.MethodPost, "/v1/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"spillway_guard_check","arguments":{"command":"ls"}}}`,
		"X-Api-Key", "all", "Content-Type", "application/json", "Accept", "application/json, text/event-stream")
	if !strings.Contains(r.Body, `"verdict":"allow"`) || r.Header.Get("Mcp-Session-Id") != "" {
		t.Errorf("got %d %s", r.Status, r.Body)
	}
}

func TestADelegatedPromptIsBilledToItsCallerAlone(t *testing.T) {
	t.Parallel()
	n, _ := startTools(t)
	intern, other := connectTools(t, n, "intern"), connectTools(t, n, "all")
	intern.expect("delegate_prompt", `{"prompt":"hello","model":"grand"}`, "error: ", "may not use")
	for range 2 {
		intern.expect("delegate_prompt", `{"prompt":"Summarise this: hello"}`, simulator.DefaultAnswer, `"model":"a/small"`, `"cost_usd":`)
	}
	nodetest.Await(t, "the ledger has both", func() bool { return strings.Contains(intern.call("audit_waste", `{}`), `"calls":2`) })
	intern.expect("get_finops_ledger", `{"since":"today"}`, `"client":"intern"`, `"group":"a/small"`, `"requests":2`, `"limit_usd":5`, `"left_usd":4.99`)
	intern.expect("audit_waste", `{}`, `"kind":"repeated_call"`)
	intern.expect("get_finops_ledger", `{"by":"key"}`, "error: ", "use day, model")
	intern.expect("get_finops_ledger", `{"client":"all"}`, "error: ")
	other.expect("get_finops_ledger", `{"by":"conversation"}`, `"rows":[]`, `"budgets":[]`)
	other.expect("audit_waste", `{}`, `"calls":0`, `"findings":[]`)
}

func TestToolsThatAdvise(t *testing.T) {
	t.Parallel()
	n, a := startTools(t)
	c := connectTools(t, n, "all")
	c.expect("recommend_model", `{"task":"Refactor the parser","input_tokens":1000,"output_tokens":100}`,
		`"model":"grand"`, `"work":"edit"`, `"estimated_cost_usd":0.0015`, `"fallbacks":[{`, "frontier tier")
	c.expect("recommend_model", `{"task":"Refactor it","goal":"cheap","needs_tools":true,"input_tokens":1000}`, "and chose middle")
	c.expect("recommend_model", `{"task":"x","goal":"smart"}`, "error: ", "use balanced")
	c.expect("guard_check", `{"tool_call":{"name":"Bash","arguments":{"command":"git push -f"}}}`, `"verdict":"block"`, "force_push", "not a sandbox")
	c.expect("guard_check", `{}`, "error: give a command")
	c.expect("audit_waste", `{"log":`+quote("model,input_tokens,output_tokens,digest\nclaude-sonnet-4.5,1000000,0,x\nclaude-sonnet-4.5,1000000,0,x\n")+`}`,
		`"kind":"repeated_call"`, `"calls":2`, "name no conversation")

	c.expect("audit_waste", `{"log":""}`, "error: the log is empty")
	c.expect("recommend_model", `{"work":"plan","input_tokens":1000}`, `"model":"grand"`)

	var steps []string
	for i := range 20 {
		steps = append(steps, fmt.Sprintf(`{"role":"tool","tool_call_id":"c%d","content":"%d %s"}`, i, i, strings.Repeat("some output ", 400)))
	}
	payload := `{"model":"claude-sonnet-5","messages":[` + strings.Join(steps, ",") + `]}`
	c.expect("optimize_payload", `{"payload":`+quote(payload)+`,"turns_left":2}`, `"worth_it":false`, "pays back only after", `"old_results_trimmed":8`)
	c.expect("optimize_payload", `{"payload":`+quote(payload)+`,"turns_left":2,"cache_cold":true}`, `"worth_it":true`)
	thinking := strings.Replace(payload, "]}", `,{"role":"assistant","content":[{"type":"thinking","signature":"s"}]}]}`, 1)
	c.expect("optimize_payload", `{"payload":`+quote(thinking)+`,"cache_cold":true}`, `"worth_it":false`, "would lose them")
	c.expect("optimize_payload", `{"payload":"hello"}`, "error: payload must be a whole request")

	c.expect("get_capacity", `{}`, `"model":"vast"`, `"state":"ready"`)
	c.expect("get_capacity", `{"models":["auto"],"input_tokens":1000}`, `"model":"grand"`)
	a.Inject(simulator.Fault{Kind: simulator.Throttle, RetryAfter: time.Hour})
	n.Chat("grand", "X-Api-Key", "all")
	c.expect("get_capacity", `{"models":["grand"]}`, `"state":"queueing"`, `"expected_wait_seconds":3`)
	if got := connectTools(t, n, "intern").call("get_capacity", `{}`); strings.Contains(got, "grand") || !strings.Contains(got, "middle") {
		t.Errorf("another client sees %s", got)
	}
}
