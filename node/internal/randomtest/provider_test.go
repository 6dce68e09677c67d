package randomtest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/providers/simulator"
)

// A fault is one way for a call to fail.
type fault struct {
	name string
	simulator.Fault
	needs string // a feature, or ""
}

const policyRefusal = "policy"

func errorWithCode(status int, code string) simulator.Fault {
	return simulator.Fault{Kind: simulator.Status, Status: status, Body: `{"error":{"code":"` + code + `","message":"It was made up."}}`}
}

var faults = []fault{
	{name: "throttle", Fault: simulator.Fault{Kind: simulator.Throttle, RetryAfter: 150 * time.Millisecond, Hint: simulator.HintMillis}},
	{name: "long throttle", Fault: simulator.Fault{Kind: simulator.Throttle, RetryAfter: 2 * time.Second}},
	{name: "overload", Fault: errorWithCode(529, "overloaded_error")},
	{name: "no credit", Fault: errorWithCode(429, "insufficient_quota")},
	{name: "bad key", Fault: simulator.Fault{Kind: simulator.Revoke}},
	{name: "400", Fault: errorWithCode(400, "odd")},
	{name: "402", Fault: errorWithCode(402, "odd")},
	{name: "403", Fault: errorWithCode(403, "odd")},
	{name: "404", Fault: errorWithCode(404, "model_not_found")},
	{name: "500", Fault: errorWithCode(500, "odd")},
	{name: policyRefusal, Fault: errorWithCode(400, "cyber_policy")},
	{name: "web page", Fault: simulator.Fault{Kind: simulator.Status, Status: 200, Body: "<html>Welcome</html>"}},
	{name: "early error", Fault: simulator.Fault{Kind: simulator.ErrorFirst}},
	{name: "late error", Fault: simulator.Fault{Kind: simulator.ErrorHalfway}},
	{name: "cut", Fault: simulator.Fault{Kind: simulator.Cut}},
	{name: "truncate", Fault: simulator.Fault{Kind: simulator.Truncate}},
	{name: "empty", Fault: simulator.Fault{Kind: simulator.Empty}},
	{name: "silence", Fault: simulator.Fault{Kind: simulator.Silence}, needs: "deadlines"},
	{name: "stall", Fault: simulator.Fault{Kind: simulator.StallHalfway}, needs: "deadlines"},
	{name: "only pings", Fault: simulator.Fault{Kind: simulator.Stall, Ping: 100 * time.Millisecond}, needs: "deadlines"},
	{name: "cut in a call", Fault: simulator.Fault{Kind: simulator.Cut, At: simulator.InCall}},
	{name: "error after the calls", Fault: simulator.Fault{Kind: simulator.ErrorHalfway, At: simulator.AfterCalls}},
}

// A call is what a provider saw of one request to it.
type call struct {
	provider, secret, model string
	request                 *request // nil for one of the gateway's own
	counts                  bool     // it only counts tokens
	judges                  bool     // it is the safety check's
	mayBeTest               bool     // it may be an operator's test, which takes no quota and has no row
	markers, longMarkers    int      // of the cache
	fault                   string
	began                   time.Time
	simulator               *simulator.Simulator

	// These are set when it ends.
	ended   bool
	served  bool
	refusal string
	// lastWrite is a moment at which the gateway must still have been waiting for it.
	lastWrite time.Time
	usage     simulator.Usage
}

func (c *call) prompt() int64 { return c.usage.Input + c.usage.CacheRead + c.usage.CacheWrite }

func (c *call) String() string {
	of := "the gateway"
	if c.request != nil {
		of = c.request.mark()
	}
	return fmt.Sprintf("call for %s to %s/%s with %s: fault=%q served=%v %d+%d for %v", of, c.provider, c.model,
		strings.TrimPrefix(c.secret, secretPrefix), c.fault, c.served, c.prompt(), c.usage.Output, max(0, c.lastWrite.Sub(c.began)).Round(time.Millisecond))
}

const answer = "Here is the whole answer, word by word."

var (
	markIn   = regexp.MustCompile(`mark-(\d+)-`)
	secretIn = regexp.MustCompile(secretPrefix + `\d+`)
	modelIn  = regexp.MustCompile(`"model":"([^"]+)"|/models/([^:]+):`)
)

// startProvider runs a provider until the test ends, and returns its URL.
func (w *world) startProvider(name string) string {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/responses/") {
			w.servePoll(out, r)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The gateway gave up while it sent.
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		c, sim := w.beginCall(name, r, body)
		if w.has["learned accounts"] {
			out.Header().Set("Openai-Organization", fmt.Sprint("org-", c.secret[max(0, len(c.secret)-1):] < "5"))
		}
		writer := &timedWriter{ResponseWriter: out}
		defer func() { w.endCall(c, sim.Requests()[0], writer.last) }() // also when the simulator cuts the connection
		sim.ServeHTTP(writer, r)
	}))
	w.t.Cleanup(server.Close)
	return server.URL
}

// beginCall records a call, and returns a simulator that serves only it.
func (w *world) beginCall(provider string, r *http.Request, body []byte) (*call, *simulator.Simulator) {
	c := &call{
		provider: provider, secret: secretIn.FindString(fmt.Sprint(r.Header)), began: time.Now(),
		counts: strings.Contains(strings.ToLower(r.URL.Path), "count") || strings.HasSuffix(r.URL.Path, "input_tokens"),
	}
	c.markers = bytes.Count(body, []byte(`"cache_control"`))
	c.longMarkers = bytes.Count(body, []byte(`"ttl":"1h"`))
	c.model = modelOf(r, body)
	w.mu.Lock()
	defer w.mu.Unlock()
	d := w.dice("call", len(w.arrived))
	if m := markIn.FindSubmatch(body); m != nil {
		number, _ := strconv.Atoi(string(m[1]))
		c.request = w.requests[number]
		c.judges = c.request.guarded && !bytes.Contains(body, []byte(toolDescription))
		d = w.dice("call", number, len(c.request.calls))
		c.request.calls = append(c.request.calls, c)
	}
	c.mayBeTest = c.request == nil && c.secret == w.testing
	w.arrived = append(w.arrived, c)

	config := simulator.Config{
		Provider: clouds[provider], Deployments: deployments, Record: 1, NoAccountHeaders: true,
		Models: []simulator.Model{{Latency: pick(d, 0, 5*time.Millisecond, 40*time.Millisecond), Pace: pick(d, 0, 0, time.Millisecond)}},
		Script: simulator.Script{Answer: answer, Steps: []simulator.Step{{Text: answer, Calls: []simulator.Call{{Tool: "Bash", Input: `{"command":"ls"}`}}}}},
	}
	if w.has["learned limits"] {
		config.Limits = simulator.Limits{RPM: 2400, TPM: 1_000_000}
	}
	sim := simulator.New(config)
	c.simulator = sim
	stormy := w.requests[len(w.requests)-1].stormy && (c.request == nil || c.request.stormy)
	if stormy && provider == w.down {
		c.fault = "outage"
		sim.Inject(errorWithCode(503, "odd"))
	} else if stormy && d.chance(0.25) {
		f := pick(d, slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.needs != "" && !w.has[f.needs] })...)
		c.fault = f.name
		sim.Inject(f.Fault)
	}
	return c, sim
}

func (w *world) endCall(c *call, seen simulator.Request, lastWrite time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c.ended = true
	c.served = seen.Outcome == "served"
	c.refusal = seen.Error
	c.lastWrite = lastWrite
	c.usage = seen.Usage
}

// A timedWriter notes when its last write began.
type timedWriter struct {
	http.ResponseWriter
	last time.Time
}

func (t *timedWriter) Write(b []byte) (int, error) {
	t.last = time.Now()
	return t.ResponseWriter.Write(b)
}

func (t *timedWriter) Unwrap() http.ResponseWriter { return t.ResponseWriter }
