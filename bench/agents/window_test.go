//go:build agents && linux

package agents

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spillway-gateway/spillway/providers/simulator"
)

// Left to guess, Qwen Code would take the window for a larger one.
func TestQwenCompactsWithinTheWindow(t *testing.T) {
	t.Parallel()
	a := qwenCode()
	isolated(t, a.name, a, func(t *testing.T) {
		r := newRig(t, a, plan{labs: []lab{deepSeek()}, front: nearlyFull})
		if err := r.attempt(); err != nil {
			t.Error(err)
		}
		r.checkDone()
		r.checkSummarised()
	})
}

// Gemini CLI compacts only up to a prompt of the user's, so this takes a second one.
// That also shows that a session outlasts its run.
func TestGeminiCompactsWithinTheWindow(t *testing.T) {
	t.Parallel()
	a := geminiCLI()
	isolated(t, a.name, a, func(t *testing.T) {
		r := newRig(t, a, plan{labs: []lab{deepSeek()}})
		const bytesInToken = 4
		r.sims[0].SetScript(simulator.Script{Answer: randomText(window * 3 / 4 * bytesInToken)})
		if err := r.start(r); err != nil {
			t.Fatal(err)
		}

		r.sims[0].SetScript(simulator.Script{Answer: answer})
		r.agent.args = []string{"--resume", "latest", "-p", "Go on."}
		if err := r.attempt(); err != nil {
			t.Error(err)
		}
		r.checkSummarised()
	})
}

func (r *rig) checkSummarised() {
	r.t.Helper()
	r.checkNoErrors()
	if !slices.ContainsFunc(r.balancer.exchanges, func(x *exchange) bool { return strings.Contains(x.request, "state_snapshot") }) {
		r.t.Error("the agent asked for no summary")
	}
}

var promptTokens = regexp.MustCompile(`"prompt_tokens":\d+`)

// nearlyFull has a lab say that the second prompt took three quarters of the window.
func nearlyFull(lab http.Handler) http.Handler {
	var prompts atomic.Int32
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isTurn := r.ContentLength > 10_000; !isTurn || prompts.Add(1) != 2 {
			lab.ServeHTTP(w, r)
			return
		}
		reply := httptest.NewRecorder()
		lab.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		fmt.Fprint(w, promptTokens.ReplaceAllString(reply.Body.String(), fmt.Sprint(`"prompt_tokens":`, window*3/4)))
	})
}
