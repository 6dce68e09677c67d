//go:build agents && linux

package agents

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/bench/internal/fleet"
	"github.com/spillway-gateway/spillway/bench/internal/fleet/fleettest"
	"github.com/spillway-gateway/spillway/providers/simulator"
)

// A lab is a strict simulated provider, reached by one protocol.
type lab struct {
	provider        simulator.Provider
	protocol, model string
}

func (l lab) String() string { return l.provider.String() + "-" + l.protocol }

func anthropic() lab { return lab{simulator.Anthropic, "messages", "claude-sonnet-5"} }
func openAI() lab    { return lab{simulator.OpenAI, "responses", "gpt-5.5"} }
func deepSeek() lab  { return lab{simulator.DeepSeek, "chat", "deepseek-v4-pro"} }
func google() lab    { return lab{simulator.Google, "gemini", "gemini-3.8-flash"} }
func groq() lab      { return lab{simulator.Groq, "chat", "openai/gpt-oss-120b"} }
func mistral() lab   { return lab{simulator.Mistral, "chat", "mistral-large-4"} }

// everyProtocol returns one lab for each upstream protocol.
func everyProtocol() []lab { return []lab{anthropic(), openAI(), deepSeek(), google()} }

// homeLab returns the lab that speaks the agent's own protocol.
func homeLab(a agent) lab {
	return map[string]lab{messagesRoute: anthropic(), responsesRoute: openAI(), chatRoute: deepSeek(), geminiRoute: google()}[a.route]
}

// awayLab returns one of the three labs that speak another protocol than the agent.
func awayLab(a agent, i int) lab {
	return slices.DeleteFunc(everyProtocol(), func(l lab) bool { return l == homeLab(a) })[i]
}

// A plan says what stands behind the gateway.
type plan struct {
	// labs serve the agent's model: the first, and then the others as fallbacks.
	labs []lab
	// keys is how many keys each lab has, each in an account of its own.
	keys int
	// delivery, if any, is set on the agent's client key.
	delivery string
	// idle, if any, is how long a lab may be silent.
	idle time.Duration
	// maxWait, if any, is how long a request may queue.
	maxWait time.Duration
	// judge, if any, is the answer of the gateway's safety model.
	judge string
	// front, if any, stands before the first lab.
	front func(lab http.Handler) http.Handler
	// start points the agent at the gateway and runs it. The default is byHand.
	start func(*rig) error
}

// window is the context window of the agent's model. No agent would guess it.
const window = 120_000

// A rig is an agent, a balancer, three nodes and the labs behind them.
type rig struct {
	*session
	agent    agent
	start    func(*rig) error
	labs     []lab
	sims     []*simulator.Simulator // one for each lab
	judge    *simulator.Simulator   // nil without a safety model
	fleet    *fleet.Fleet
	balancer *balancer
}

func newRig(t *testing.T, a agent, p plan) *rig {
	r := &rig{session: newSession(t), agent: a, start: p.start, labs: p.labs}
	if r.start == nil {
		r.start = byHand
	}
	r.env = append(r.env, a.env...)
	r.key, r.model = "sw_made-up-client-key", a.model

	script := r.script()
	if a.onlyReads {
		script = r.readingScript()
	}

	var providers, models strings.Builder
	for i, l := range p.labs {
		sim := simulator.New(simulator.Config{Provider: l.provider, Script: script, Record: 200})
		var handler http.Handler = sim
		if i == 0 && p.front != nil {
			handler = p.front(sim)
		}
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		r.sims = append(r.sims, sim)

		fmt.Fprintf(&providers, "  %s:\n    protocol: %s\n    base_url: %s\n", l.provider, l.protocol, server.URL)
		if p.idle > 0 {
			fmt.Fprintf(&providers, "    timeouts: {idle: %s}\n", p.idle)
		}
		providers.WriteString("    keys:\n")
		for k := range max(p.keys, 1) {
			fmt.Fprintf(&providers, "      - {name: k%d, secret: sk-%s-%[1]d}\n", k, l.provider)
		}
		name, fallback := fmt.Sprint("fallback-", i), ""
		if i == 0 {
			name = a.model
		}
		if i+1 < len(p.labs) {
			fallback = fmt.Sprint("fallback-", i+1)
		}
		fmt.Fprintf(&models, "  %s: {targets: [%s/%s], fallbacks: [%s], context_window: %d}\n", name, l.provider, l.model, fallback, window)
	}
	routing := "fallback: listed"
	if p.maxWait > 0 {
		routing += ", max_wait: " + p.maxWait.String()
	}
	if p.judge != "" {
		r.judge = simulator.New(simulator.Config{Provider: simulator.Groq, Script: simulator.Script{Answer: p.judge}, Record: 100})
		server := httptest.NewServer(r.judge)
		t.Cleanup(server.Close)
		fmt.Fprintf(&providers, "  groq: {base_url: %q, keys: [sk-judge]}\n", server.URL)
		fmt.Fprintf(&models, "  judge: {targets: [groq/%s]}\n", groq().model)
		routing += ", safety_model: judge"
	}
	client := "key: " + r.key
	if p.delivery != "" {
		client += ", delivery: " + p.delivery
	}
	f := fleettest.Start(t, fleet.Config{Nodes: 3, File: fmt.Sprintf(
		"providers:\n%smodels:\n%sclients:\n  agent: {%s, models: [%s, \"fallback-*\", judge]}\nrouting: {%s}\n",
		&providers, &models, client, a.model, routing)})

	r.fleet = f
	r.balancer = newBalancer(t, []string{f.Node(0).URL, f.Node(1).URL, f.Node(2).URL})
	r.url = r.balancer.URL
	t.Cleanup(r.explain)
	return r
}

func byHand(r *rig) error {
	if r.agent.configure == nil {
		return bySpillwayRun()(r)
	}
	if err := r.agent.configure(r.session); err != nil {
		return err
	}
	return r.exec(r.agent.args...)
}

// attempt runs the agent, and waits for the requests that it left open.
func (r *rig) attempt() error {
	err := r.start(r)
	r.balancer.CloseClientConnections()
	r.balancer.Close()
	return err
}

// complete runs the agent and checks that nothing went wrong anywhere: the task
// is done, the agent saw no error and repeated no turn, and no lab had cause to
// complain. It returns the turns.
func (r *rig) complete() []*exchange {
	t := r.t
	t.Helper()
	if err := r.attempt(); err != nil {
		t.Error(err)
	}
	r.checkDone()

	taken := r.checkNoErrors()
	nodes := map[string]bool{}
	for _, x := range taken {
		nodes[x.header.Get("X-Spillway-Node")] = true
	}
	if len(taken) != turns || len(nodes) != turns {
		t.Fatalf("the agent took %d turns through the nodes %v, want one through each of %d", len(taken), nodes, turns)
	}
	if first := taken[0]; !strings.HasSuffix(first.path, r.agent.route) || !strings.Contains(first.request, r.agent.mark) {
		t.Errorf("the agent posted to %s, want %s and a request with %s", first.path, r.agent.route, r.agent.mark)
	}

	for turn := range turns {
		if l, q := r.served(turn); q.Protocol != l.protocol || q.Model != l.model {
			t.Errorf("turn %d reached %s by %s, want %s by %s", turn, q.Model, q.Protocol, l.model, l.protocol)
		}
	}

	// The content is in the call that wrote it, and again in what was read back.
	_, before := r.served(turns - 2)
	_, last := r.served(turns - 1)
	if strings.Count(last.Body, fileContent) <= strings.Count(before.Body, fileContent) {
		t.Errorf("what the agent read back did not reach the model:\n%s", tail(last.Body))
	}
	return taken
}

// checkNoErrors checks that the agent saw no error, and that no lab had cause to
// complain. It returns the turns.
func (r *rig) checkNoErrors() (taken []*exchange) {
	r.t.Helper()
	for _, x := range r.balancer.exchanges {
		// An agent need not wait for the answer to a side request.
		if abandoned := !x.turn && x.status == 0; !abandoned && x.failed() {
			r.t.Errorf("the agent saw an error from %s %s: status %d\n%s", x.method, x.path, x.status, tail(x.reply.String()))
		}
		if x.turn {
			taken = append(taken, x)
		}
	}
	for i, sim := range r.sims {
		if s := sim.Stats(); s.Invalid+s.Overflow+s.NotFound+s.BadKey+s.Misrouted > 0 {
			r.t.Errorf("%s was sent what it refuses, or another account's reasoning: %+v", r.labs[i], s.Counts)
		}
	}
	return taken
}

// checkCached checks that translation kept the start of the prompt the same.
func (r *rig) checkCached() {
	r.t.Helper()
	l, q := r.served(turns - 1)
	// These prompts are shorter than some providers cache.
	tooShort := r.agent.name == continueCLI().name || r.agent.name == pi().name && l == google()
	if q.Usage.CacheRead == 0 && !tooShort {
		r.t.Errorf("the last turn read nothing from the prompt cache: %+v", q.Usage)
	}
}

// served returns the lab that served a turn, counted from 0, and its request.
func (r *rig) served(turn int) (lab, simulator.Request) {
	r.t.Helper()
	for i, sim := range r.sims {
		requests := sim.Requests()
		if at := slices.IndexFunc(requests, func(q simulator.Request) bool {
			return q.Outcome == "served" && q.Step == turn && strings.Contains(q.Body, `"tools":[{`)
		}); at >= 0 {
			return r.labs[i], requests[at]
		}
	}
	r.t.Fatalf("no lab served turn %d", turn)
	return lab{}, simulator.Request{}
}

// explain logs both sides of the gateway if the test has failed.
func (r *rig) explain() {
	if !r.t.Failed() {
		return
	}
	r.balancer.Close()
	for _, x := range r.balancer.exchanges {
		r.t.Logf("agent: %s %s: status %d from node %q, key %q, in %v", x.method, x.path, x.status,
			x.header.Get("X-Spillway-Node"), x.header.Get("X-Spillway-Key"), x.took)
	}
	for i, sim := range r.sims {
		for _, q := range sim.Requests() {
			r.t.Logf("%s: %s with %s at step %d: %s %s", r.labs[i], q.URL, q.Key, q.Step, q.Outcome, q.Error)
		}
	}
}
