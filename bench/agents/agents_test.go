//go:build agents && linux

package agents

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/providers/simulator"
)

// longWait is a stated wait that no request would sit out.
const longWait = 10 * time.Minute

func TestAgentsOutlastAThrottledKey(t *testing.T) {
	t.Parallel()
	for _, a := range everyAgent() {
		labs := []lab{homeLab(a)}
		if a.route == geminiRoute {
			labs = everyProtocol()
		}
		for _, l := range labs {
			isolated(t, a.name+"_on_"+l.String(), a, func(t *testing.T) { outlastThrottledKeys(t, a.inDefaultMode(), l) })
		}
	}
}

func outlastThrottledKeys(t *testing.T, a agent, l lab) {
	r := newRig(t, a, plan{labs: []lab{l}, keys: turns})
	// After the first turn, whichever key is in use is throttled.
	for turn := 1; turn < turns; turn++ {
		r.sims[0].Inject(simulator.Fault{Kind: simulator.Throttle, FromStep: turn, Count: 1, RetryAfter: longWait})
	}
	r.checkRecorded(r.complete())

	if s := r.sims[0].Stats(); s.Throttled != turns-1 || s.TooEarly != 0 {
		t.Errorf("%d requests were throttled and %d went to a waiting key, want %d and 0", s.Throttled, s.TooEarly, turns-1)
	}
	keys := map[string]bool{}
	for turn := range turns {
		_, q := r.served(turn)
		keys[q.Key] = true
	}
	if len(keys) != turns {
		t.Errorf("the turns were served by %v, want each by a new key", keys)
	}
}

// Each agent meets its own protocol in TestAgentsOutlastAThrottledKey,
// and the other three in the tests of run and setup. These are the other shapes.
func TestOtherShapesOnEveryProtocol(t *testing.T) {
	t.Parallel()
	pair := func(a agent, labs ...lab) {
		for _, l := range labs {
			isolated(t, a.name+"_on_"+l.String(), a, func(t *testing.T) {
				r := newRig(t, a, plan{labs: []lab{l}})
				r.complete()
				r.checkCached()
			})
		}
	}
	pair(codexWithFunctions(), everyProtocol()...)
	pair(codexWithScripts(), everyProtocol()...)
	// Chat Completions differs most from host to host.
	pair(claudeCode(), groq(), mistral())
	pair(codexWithPatches(), groq(), mistral())
	// OpenCode's parsers for the other two protocols are stricter than most.
	pair(openCodeByMessages(), openAI())
	pair(openCodeByResponses(), anthropic())
}

func TestAgentsChangeLabWhileThinking(t *testing.T) {
	t.Parallel()
	for _, a := range []agent{claudeCode(), codexWithPatches()} {
		for _, from := range everyProtocol() {
			for _, to := range slices.DeleteFunc(everyProtocol(), func(l lab) bool { return l == from }) {
				isolated(t, a.name+"_from_"+from.String()+"_to_"+to.String(), a, func(t *testing.T) {
					changeLab(t, a, from, to)
				})
			}
		}
	}
}

func changeLab(t *testing.T, a agent, from, to lab) {
	r := newRig(t, a, plan{labs: []lab{from, to}})
	r.sims[0].Inject(simulator.Fault{Kind: simulator.Throttle, FromStep: 1, RetryAfter: longWait})
	taken := r.complete()

	for turn, want := range []lab{from, to, to} {
		if got, _ := r.served(turn); got != want {
			t.Errorf("turn %d was served by %s, want %s", turn, got, want)
		}
	}
	if _, q := r.served(0); !q.Thinking {
		t.Error("thinking was off in the first turn")
	}
	replayed := taken[1].request
	if !strings.Contains(replayed, `"type":"thinking"`) && !strings.Contains(replayed, `"type":"redacted_thinking"`) &&
		!strings.Contains(replayed, `"type":"reasoning"`) {
		t.Errorf("the agent sent back none of the first lab's reasoning:\n%s", tail(replayed))
	}
}

func TestAgentsSitOutALongQueue(t *testing.T) {
	t.Parallel()
	// A stream is opened, with keep-alives, once it has waited for 20 s.
	const commitPoint, wait = 20 * time.Second, 24 * time.Second
	for _, a := range []agent{claudeCode(), codexWithPatches(), geminiCLI(), cline(), openCodeByResponses()} {
		isolated(t, a.name, a, func(t *testing.T) {
			r := newRig(t, a, plan{labs: []lab{homeLab(a)}})
			r.sims[0].Inject(simulator.Fault{Kind: simulator.Throttle, FromStep: 1, Count: 1, RetryAfter: wait})
			queued := r.complete()[1]

			// A stream that opens before its upstream is known cannot name the key.
			if key := queued.header.Get("X-Spillway-Key"); queued.took < commitPoint || key != "" {
				t.Errorf("the second turn took %v and names the key %q, want it opened while still in the queue", queued.took, key)
			}
			if s := r.sims[0].Stats(); s.Throttled != 1 || s.TooEarly != 0 {
				t.Errorf("%d requests were throttled and %d came during the wait, want 1 and 0", s.Throttled, s.TooEarly)
			}
		})
	}
}

func TestClineWithStreamsCutHalfway(t *testing.T) {
	t.Parallel()
	a := cline()
	cutEachTurn := func(r *rig) {
		for turn := range turns {
			r.sims[0].Inject(simulator.Fault{Kind: simulator.Cut, FromStep: turn, Count: 1})
		}
	}
	for _, l := range []lab{deepSeek(), anthropic()} {
		isolated(t, "finishes_with_whole_delivery_from_"+l.String(), a, func(t *testing.T) {
			r := newRig(t, a, plan{labs: []lab{l}, keys: 2, delivery: "whole"})
			cutEachTurn(r)
			r.complete()
			if got := r.sims[0].Stats().Broken; got != turns {
				t.Errorf("%d streams were cut, want one in each of %d turns", got, turns)
			}
		})
	}
	// This shows that the cuts above would be seen.
	isolated(t, "repeats_each_turn_with_live_delivery", a, func(t *testing.T) {
		r := newRig(t, a, plan{labs: []lab{deepSeek()}, keys: 2, delivery: "live"})
		cutEachTurn(r)
		if err := r.attempt(); err != nil {
			t.Error(err)
		}
		r.checkDone()
		failed := 0
		for _, x := range r.balancer.exchanges {
			if x.failed() {
				failed++
			}
		}
		if failed != turns || r.balancer.turns != 2*turns {
			t.Errorf("Cline was told of %d breaks in %d requests, want %d in %d", failed, r.balancer.turns, turns, 2*turns)
		}
	})
}

// Each agent gets an overflow in a wording that, sent to it directly, ends its task.
func TestAgentsRecoverFromAnotherLabsOverflow(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		agent
		lab
		body string
	}{
		{claudeCode(), openAI(), `{"error":{"code":"context_length_exceeded","message":"limit 128000, got 131000"}}`},
		{cline(), google(), `{"error":{"code":400,"status":"INVALID_ARGUMENT",
			"message":"The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."}}`},
	} {
		isolated(t, c.name, c.agent, func(t *testing.T) {
			r := newRig(t, c.agent, plan{labs: []lab{c.lab}})
			r.sims[0].Inject(simulator.Fault{Kind: simulator.Status, Status: http.StatusBadRequest, Body: c.body, FromStep: turns - 1, Count: 1})
			if err := r.attempt(); err != nil {
				t.Error(err)
			}
			r.checkDone()

			seen := r.balancer.exchanges
			at := slices.IndexFunc(seen, (*exchange).failed)
			if at < 0 || at == len(seen)-1 {
				t.Fatal("want an overflow, and a request after it")
			}
			results := func(x *exchange) int { return strings.Count(x.request, fileContent) }
			if before, after := results(seen[at]), results(seen[at+1]); after >= before {
				t.Errorf("the agent did not shorten its history: the file's content is in it %d times, and was %d", after, before)
			}
		})
	}
}
