package cli

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/node/internal/nodetest"
	"github.com/spillway-gateway/spillway/providers/simulator"
)

// wantWell checks that status finds nothing wrong with the keys and providers.
func wantWell(t *testing.T, env nodetest.Env) {
	t.Helper()
	out := spillway(t, env, "status", 0, "ready")
	for _, word := range []string{"fail", "parked", "usable"} {
		if strings.Contains(out, word) {
			t.Errorf("status says %q:\n%s", word, out)
		}
	}
}

func TestAKeyThatFailedItsTestIsShownUntilItIsMended(t *testing.T) {
	t.Parallel()
	env := nodetest.Env{}
	sim := env.Simulate(t, "URL", simulator.Config{Provider: simulator.OpenAI})
	n := nodetest.Start(t, `providers: {openai: {base_url: "${URL}", keys: [{name: one, secret: sk-1}]}}`, env)
	fail := func(kind simulator.FaultKind, problem string) {
		t.Helper()
		defer sim.Inject(simulator.Fault{Kind: kind})()
		spillway(t, env, "keys test openai/one", 1, problem)
		spillway(t, env, "status", 0, "failing", "failed its test: "+problem, "openai has no usable key", "`spillway keys test openai/one`")
	}

	fail(simulator.NoCredit, "no_credit")
	spillway(t, env, "keys test openai/one", 0)
	wantWell(t, env)

	fail(simulator.Revoke, "bad_key")
	spillway(t, env, "keys set openai/one --rpm 600", 0)
	spillway(t, env, "keys list", 0, "failing")
	spillway(t, env, "keys set openai/one --secret-file "+writeFile(t, "sk-2"), 0)
	wantWell(t, env)

	fail(simulator.Overload, "unavailable")
	if r := n.Chat("gpt-4.1"); r.Status != http.StatusOK {
		t.Fatalf("a failed test keeps a request from the key: %d %s", r.Status, r.Body)
	}
	nodetest.Await(t, "an answer mends the key", func() bool { return !strings.Contains(spillway(t, env, "status", 0), "failing") })

	fail(simulator.Revoke, "bad_key")
	spillway(t, env, "keys remove openai/one", 0)
	spillway(t, env, "status", 0, "openai has no key")
	spillway(t, env, "keys add openai/one --secret-file "+writeFile(t, "sk-2"), 0)
	wantWell(t, env)
}

func TestARateLimitOrAMistypedModelDoesNotFailAKey(t *testing.T) {
	t.Parallel()
	env := nodetest.Env{}
	sim := env.Simulate(t, "URL", simulator.Config{Provider: simulator.OpenAI})
	nodetest.Start(t, `providers: {openai: {base_url: "${URL}", keys: [{name: one, secret: sk-1}]}}`, env)
	sim.Inject(simulator.Fault{Kind: simulator.Throttle, Count: 1})
	spillway(t, env, "keys test openai/one", 1, "throttled")
	sim.Inject(simulator.Fault{Kind: simulator.Status, Status: 404, Model: "gtp", Body: `{"error":{"code":"model_not_found","message":"no such model"}}`})
	spillway(t, env, "keys test openai/one --model gtp", 1, "no_access")
	wantWell(t, env)
}

func TestAPassingTestClearsAParkedKey(t *testing.T) {
	t.Parallel()
	env := nodetest.Env{}
	sim := env.Simulate(t, "URL", simulator.Config{Provider: simulator.OpenAI})
	n := nodetest.Start(t, `
teams: {red: {}}
providers: {openai: {base_url: "${URL}", keys: [{name: one, secret: sk-1}, {name: reds, secret: sk-2, team: red}]}}`, env)
	topUp := sim.Inject(simulator.Fault{Kind: simulator.NoCredit})
	n.Chat("gpt-4.1")
	spillway(t, env, "status", 0, "parked", "openai/one is out of credit", "openai has no usable shared key")
	topUp()
	spillway(t, env, "keys test openai/one", 0)
	wantWell(t, env)

	spillway(t, env, "keys disable openai/one", 0)
	spillway(t, env, "keys disable openai/reds", 0)
	spillway(t, env, "status", 0, "openai has no usable key")
}

func TestAServerWithNoKnownModelSaysWhyItsTestFailed(t *testing.T) {
	t.Parallel()
	env := nodetest.Env{}
	env.Simulate(t, "URL", simulator.Config{Models: []simulator.Model{{ID: "coder"}}}).Inject(simulator.Fault{Kind: simulator.Revoke, Key: "wrong"})
	gone := httptest.NewServer(http.NotFoundHandler())
	gone.Close()
	env["GONE"] = gone.URL
	nodetest.Start(t, `providers: {lab: {protocol: chat, base_url: "${GONE}", keys: [{name: one, secret: wrong}]}}`, env)
	spillway(t, env, "keys test lab/one", 1, "unreachable", "base_url")
	spillway(t, env, "providers set lab --base-url "+env["URL"], 0)
	spillway(t, env, "keys test lab/one", 1, "bad_key", "Replace its secret")
	spillway(t, env, "keys set lab/one --secret-file "+writeFile(t, "right"), 0)
	spillway(t, env, "keys test lab/one", 0, "coder")
	wantWell(t, env)
}

func TestAnOutageSaysSinceWhenInTheProvidersWords(t *testing.T) {
	t.Parallel()
	env := nodetest.Env{}
	sim := env.Simulate(t, "URL", simulator.Config{Provider: simulator.Anthropic})
	n := nodetest.Start(t, `{providers: {anthropic: {base_url: "${URL}", keys: [k]}}, routing: {fallback: listed}}`, env)
	sim.Inject(simulator.Fault{Kind: simulator.Overload, RetryAfter: 5 * time.Minute})
	n.Chat("claude-sonnet-5", "X-Retry-Policy", "none")
	spillway(t, env, "status", 0, "anthropic is failing on claude-sonnet-5, since 2", "Overloaded")
}

func TestAKeyWhoseListOfModelsIsRefusedGets422AndIsShownAsFailing(t *testing.T) {
	t.Parallel()
	env := nodetest.Env{}
	sim := env.Simulate(t, "URL", simulator.Config{})
	sim.Inject(simulator.Fault{Kind: simulator.Revoke})
	n := nodetest.Start(t, `providers: {lab: {protocol: chat, base_url: "${URL}", keys: [{name: one, secret: sk-1}]}}`, env)
	r := n.Admin(http.MethodPost, "/providers/lab/keys/one/test", "")
	if r.Status != http.StatusUnprocessableEntity || !strings.Contains(r.Body, `"message": "no model of provider lab`) || !strings.Contains(r.Body, `"problem": "bad_key"`) {
		t.Errorf("the test gets %d %s", r.Status, r.Body)
	}
	spillway(t, env, "status", 0, "failed its test: bad_key")
	spillway(t, env, "doctor", 1, "no_model", "Replace its secret")
}
