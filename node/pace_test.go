package node_test

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/node/internal/nodetest"
	"github.com/spillway-gateway/spillway/providers/simulator"
)

func TestAnAgentThatWillNotWaitIsWaitedFor(t *testing.T) {
	t.Parallel()
	const maxWait, limit = time.Second, 3 * time.Second
	l := startLabs(t, "routing: {max_wait: "+maxWait.String()+"}")
	for _, sim := range []*simulator.Simulator{l.a, l.b, l.c} {
		sim.Inject(simulator.Fault{Kind: simulator.Throttle, Count: 1, RetryAfter: limit})
	}
	// Pi asks four times. With no pause of its own, only the gateway's can carry it past the limit.
	for try := range 4 {
		r := l.Do("POST", chatPath, hello, "User-Agent", "pi/1.10.0")
		if r.Status == http.StatusOK {
			return
		}
		if wait, _ := strconv.Atoi(r.Header.Get("Retry-After")); r.Status != http.StatusTooManyRequests || wait == 0 {
			t.Fatalf("try %d: status %d, Retry-After %d: %s", try, r.Status, wait, r.Body)
		}
	}
	t.Error("four tries did not outlast the limit")
}

func TestPis429IsHeldWithoutItsPlaceOrItsMoney(t *testing.T) {
	t.Parallel()
	env := nodetest.Env{}
	slow := env.Simulate(t, "SLOW", simulator.Config{})
	env.Simulate(t, "FREE", simulator.Config{})
	n := nodetest.Start(t, `
providers:
  slow: {protocol: chat, base_url: "${SLOW}", keys: [made-up]}
  free: {protocol: chat, base_url: "${FREE}", keys: [made-up]}
models:
  slow: {targets: [slow/coder], price: {input: 1, output: 1}}
  free: {targets: [free/coder], price: {input: 1, output: 1}}
routing: {fallback: listed, max_wait: 10m}
clients: {ann: {key: sw_made_up_ann, limits: {concurrency: 1}, budget: {usd: 5, per: day}}}`, env)
	n.Key = "sw_made_up_ann"
	slow.Inject(simulator.Fault{Kind: simulator.Throttle, RetryAfter: 20 * time.Minute})

	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, n.URL+"/v1/chat/completions",
		strings.NewReader(`{"model":"slow","messages":[{"role":"user","content":"hi"}]}`))
	req.Header = http.Header{"X-Api-Key": {n.Key}, "User-Agent": {"pi/1.10.0"}}
	var asking sync.WaitGroup
	asking.Go(func() {
		if reply, err := http.DefaultClient.Do(req); err == nil {
			t.Errorf("Pi was answered at once, with %s", reply.Status)
			_ = reply.Body.Close()
		}
	})
	nodetest.Await(t, "it is throttled", func() bool { return slow.Stats().Throttled > 0 })
	nodetest.Await(t, "its place is free", func() bool { return n.Chat("free", "X-Retry-Policy", "none").Status == http.StatusOK })
	nodetest.Await(t, "its money is free", func() bool { return strings.Contains(n.Admin(http.MethodGet, "/budgets", "").Body, `"held_usd": 0,`) })
	time.Sleep(20 * time.Millisecond) // A shorter wait is not recorded.
	hangUp()
	asking.Wait()
	nodetest.Await(t, "its row has the wait", func() bool {
		return strings.Contains(n.Do(http.MethodGet, "/v1/me/requests", "").Body, `"for": "retry_after"`)
	})
}
