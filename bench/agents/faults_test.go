//go:build agents && linux

package agents

import (
	"bytes"
	"crypto/rand"
	"flag"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/providers/simulator"
)

var everyFault = flag.Bool("every-fault", false, "show agents each fault that the gateway cannot hide, and log what they do; takes minutes")

func TestAgentsSurviveWhatReachesThem(t *testing.T) {
	t.Parallel()
	if !*everyFault && os.Getenv(programVariable) == "" {
		t.Skip("needs -every-fault")
	}
	for fault, meet := range map[string]func(*testing.T, agent){
		"a_429": meetA429, "a_long_wait": meetALongWait, "a_break": meetABreak, "breaks_in_every_attempt": meetEndlessBreaks, "an_overflow": meetAnOverflow,
	} {
		for _, a := range []agent{geminiCLI(), copilotCLI(), qwenCode(), pi(), kilo()} {
			isolated(t, a.name+"_meets_"+fault, a, func(t *testing.T) { meet(t, a) })
		}
	}
}

// meetA429 has a limit far longer than a request may queue. It comes first as an
// event in a stream, and then as a status.
func meetA429(t *testing.T, a agent) {
	r := newRig(t, a, plan{labs: []lab{deepSeek()}, maxWait: 15 * time.Second})
	r.sims[0].Inject(simulator.Fault{Kind: simulator.Throttle, RetryAfter: 55 * time.Second, FromStep: 1, Count: 1})
	r.balancer.opensEarly = 2
	r.meet("RESOURCE_EXHAUSTED", "rate_limit_error")
	r.checkDone()
}

// meetALongWait outlasts the five minutes after which most HTTP clients give up.
func meetALongWait(t *testing.T, a agent) {
	r := newRig(t, a, plan{labs: []lab{deepSeek()}, maxWait: 15 * time.Minute})
	r.sims[0].Inject(simulator.Fault{Kind: simulator.Throttle, RetryAfter: 6 * time.Minute, FromStep: 1, Count: 1})
	r.meet("\n\n\n\n\n\n", ": keep")
	r.checkDone()
}

// meetABreak shows an error after text, as only live delivery does at once.
func meetABreak(t *testing.T, a agent) {
	r := newRig(t, a, plan{labs: []lab{deepSeek()}, delivery: "live"})
	r.sims[0].Inject(simulator.Fault{Kind: simulator.Cut, At: simulator.InText, FromStep: 1, Count: 1})
	r.meet(`"error":{`)
	if a.command == "kilo" { // It retries nothing once it has had a word.
		r.checkShows("Provider returned error")
		return
	}
	r.checkDone()
}

// meetEndlessBreaks uses up the gateway's own attempts, with the default delivery.
func meetEndlessBreaks(t *testing.T, a agent) {
	const attempts = 8
	r := newRig(t, a, plan{labs: []lab{deepSeek()}, keys: attempts})
	r.sims[0].Inject(simulator.Fault{Kind: simulator.Cut, At: simulator.InText, FromStep: 1, Count: attempts})
	r.meet(`"error":{`)
	r.checkDone()
}

// meetAnOverflow makes each reply long. The lab refuses the last turn, in words that
// no agent knows, for as long as it has both of them.
func meetAnOverflow(t *testing.T, a agent) {
	const replyBytes = 100_000 // Pi never compacts its latest 20,000 tokens.
	var r *rig
	full := func(lab http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) {
			body, _ := io.ReadAll(q.Body)
			q.Body = io.NopCloser(bytes.NewReader(body))
			if !bytes.Contains(body, []byte(`"tools":[{`)) || bytes.Count(body, []byte(longReply)) < 2 {
				lab.ServeHTTP(w, q)
				return
			}
			r.sims[0].SetScript(r.script())
			http.Error(w, `{"error":{"code":"context_length_exceeded","message":"limit 128000, got 131000"}}`, http.StatusBadRequest)
		})
	}
	r = newRig(t, a, plan{labs: []lab{deepSeek()}, front: full})
	script := r.script()
	for i := range turns - 1 {
		script.Steps[i].Text = longReply + randomText(replyBytes)
	}
	r.sims[0].SetScript(script)

	r.meet("prompt is too long")
	switch a.command {
	case "gemini": // No answer makes it compact.
		r.checkShows("Type /compress")
	case "copilot": // It asks for a summary of all that did not fit, which does not fit either.
		r.checkShows("Compacting history")
		r.checkShows("prompt is too long")
	default:
		r.checkDone()
	}
}

const longReply = "This reply is long: "

// randomText is what no agent takes for a loop.
func randomText(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(rand.Text())
	}
	return text.String()
}

// meet runs the agent, and logs when it asked for each reply and what it got. One of
// the replies must have one of the signs of the fault.
func (r *rig) meet(signs ...string) {
	r.t.Helper()
	r.t.Logf("the agent ends with the error: %v", r.attempt())
	posts := slices.DeleteFunc(slices.Clone(r.balancer.exchanges), func(x *exchange) bool { return x.method != http.MethodPost })
	met := false
	for _, x := range posts {
		reply := x.reply.String()
		met = met || slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(reply, sign) })
		if !x.failed() {
			reply = ""
		}
		r.t.Logf("at %3.0f s, %6d bytes (a turn: %t): status %d after %3.0f s %q", x.began.Sub(posts[0].began).Seconds(),
			len(x.request), x.turn, x.status, x.took.Seconds(), reply[max(0, len(reply)-200):])
	}
	if !met {
		r.t.Errorf("no reply had any of %q", signs)
	}
}

// checkShows checks that an agent which stops says why.
func (r *rig) checkShows(reason string) {
	r.t.Helper()
	if !strings.Contains(r.read("stdout")+r.read("stderr"), reason) {
		r.t.Errorf("the agent does not show %q", reason)
	}
}
