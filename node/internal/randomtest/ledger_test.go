package randomtest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/budget"
	"github.com/spillway-gateway/spillway/node/internal/ledger"
	"github.com/spillway-gateway/spillway/node/internal/nodetest"
)

// gateway is the client that the ledger gives the gateway's own requests.
const gateway = "(gateway)"

// settle waits for the nodes to let go of all that requests held, and reads the ledger.
// The gateway's own requests may go on, so later calls are left out of the history.
func (w *world) settle() {
	if leak := eventually(w.leak); leak != "" {
		w.fail("nothing leaks", "%s", leak)
	}
	for _, n := range w.nodes {
		if m := w.metrics(n); m["quota_call_failures_total"]+m["gossip_deaths_total"] > 0 {
			w.lostTouch = true
		}
	}
	eventually(func() string { // The invariants say what is wrong, if the two never agree.
		w.rows = get[ledger.Page](w, w.nodes[len(w.nodes)-1], "/requests?limit=1000").Requests
		w.mu.Lock()
		defer w.mu.Unlock()
		w.calls = slices.Clone(w.arrived)
		if slices.ContainsFunc(w.calls, func(c *call) bool { return !c.ended }) {
			return "a call is open"
		}
		var trouble string
		checkAgainstProviders(w, func(format string, _ ...any) { trouble = format })
		for _, r := range w.requests {
			if _, ok := w.rowOf(r); r.rowID != "" && !ok {
				trouble = "a row is missing"
			}
		}
		return trouble
	})
}

func (w *world) leak() string {
	type levels struct {
		Accounts []struct {
			Running int `json:"running"`
			Queued  int `json:"queued"`
		} `json:"accounts"`
	}
	for i, n := range w.nodes {
		metrics := w.metrics(n)
		for _, name := range []string{"queue_depth", "queue_bytes", "held_bytes", "provider_calls_open", "quota_scopes_shared"} {
			if value, ok := metrics[name]; value != 0 || !ok {
				return fmt.Sprintf("node%d has %s of %v", i, name, value)
			}
		}
		for _, a := range get[levels](w, n, "/quota").Accounts {
			if a.Running+a.Queued > 0 {
				return fmt.Sprintf("node%d has an account with %+v", i, a)
			}
		}
		for _, b := range w.balances(n) {
			if b.Held != 0 {
				return fmt.Sprintf("node%d holds %v of the budget of %s", i, b.Held, b.Name)
			}
		}
	}
	return ""
}

func (w *world) balances(n *nodetest.Node) []budget.Balance {
	return get[struct {
		Budgets []budget.Balance `json:"budgets"`
	}](w, n, "/budgets").Budgets
}

// A tally counts calls, and the tokens of those that were served.
type tally struct{ calls, prompt, output int64 }

func (t tally) plus(o tally) tally {
	return tally{t.calls + o.calls, t.prompt + o.prompt, t.output + o.output}
}

func (t tally) within(o tally) bool {
	return t.calls <= o.calls && t.prompt <= o.prompt && t.output <= o.output
}

// checkAgainstProviders compares each client's use of each target, as the two sides counted it.
// They are equal but for calls that the gateway gave up: it cannot know whether those
// arrived, and a provider cannot know whether its reply was heard.
func checkAgainstProviders(w *world, fail complaint) {
	type sides struct{ provider, maybeUnheard, ledger, maybeUnsent tally }
	all := map[string]*sides{}
	of := func(client, target string) *sides {
		name := client + " at " + target
		all[name] = cmp.Or(all[name], &sides{})
		return all[name]
	}
	for _, c := range w.calls {
		if c.counts {
			continue
		}
		client, seen := gateway, tally{calls: 1}
		if c.request != nil {
			client = c.request.client
		}
		s := of(client, c.provider+"/"+c.model)
		if c.served {
			tokens := tally{prompt: c.prompt(), output: c.usage.Output}
			seen = seen.plus(tokens)
			if c.request != nil && c.request.hangUp > 0 || c.mayBeTest || w.mayLoseCalls() {
				s.maybeUnheard = s.maybeUnheard.plus(tokens)
			}
		}
		if c.mayBeTest {
			s.maybeUnheard.calls++
		}
		s.provider = s.provider.plus(seen)
	}
	for _, row := range w.rows {
		for _, step := range row.Steps {
			if !step.Sent || row.Operation == "count_tokens" {
				continue
			}
			s, noted := of(row.Client, step.Model), tally{calls: 1}
			if step.Outcome == ledger.OK {
				noted.prompt = step.Input + step.CacheRead + step.CacheWrite
				noted.output = step.Output
			} else if step.Status == 0 {
				s.maybeUnsent.calls++
			}
			s.ledger = s.ledger.plus(noted)
		}
	}
	for name, s := range all {
		if !s.ledger.within(s.provider.plus(s.maybeUnsent)) || !s.provider.within(s.ledger.plus(s.maybeUnheard)) {
			fail("%s: %+v", name, *s)
		}
	}
}

func checkCosts(w *world, fail complaint) {
	for _, row := range w.rows {
		for _, s := range row.Steps {
			provider, id, _ := strings.Cut(s.Model, "/")
			_, m, declared := w.modelAt(provider, id)
			// A target that is asked for by its own name does not have its model's price.
			if !s.Sent || s.Outcome != ledger.OK || !declared || row.Operation == "count_tokens" || strings.Contains(row.Asked, "/") {
				continue
			}
			price, share := w.priceAt(provider, id, m)
			if price == nil {
				if s.Cost != nil {
					fail("a model with no price cost %v: %s", *s.Cost, describe(row))
				}
				continue
			}
			if price.CacheWrite1h != nil && slices.Contains(row.Omitted, "cache_control.ttl.added") {
				price.CacheWrite = price.CacheWrite1h // Only a cloud's model has one, and its price is made afresh.
			}
			got := float64(s.Priced)
			if s.Cost != nil {
				got = float64(*s.Cost)
			}
			if want := share * listCost(price, s.Tokens); !slices.ContainsFunc(w.modeFactors(row, price), func(f float64) bool { return math.Abs(got-f*want) <= 5 }) {
				fail("it cost %.0f billionths of a dollar, and its price there is %.0f: %s", got, want, describe(row))
			}
		}
	}
}

// listCost works a cost out afresh, in billionths of a dollar.
func listCost(p *catalog.Price, t ledger.Tokens) float64 {
	rates := p.Rates
	if len(p.Tiers) > 0 && t.Input+t.CacheRead+t.CacheWrite > int64(p.Tiers[0].Above) {
		rates = p.Tiers[0].Rates
	}
	cost := float64(t.Input*int64(rates.Input)+t.CacheRead*int64(*rates.CacheRead)+t.CacheWrite*int64(*rates.CacheWrite)+t.Output*int64(rates.Output)) / 1e6
	if len(p.Hours) > 0 {
		cost *= float64(*p.Hours[0].Factor)
	}
	return cost
}

// modeFactors returns what a row's cost may have been multiplied by. A mode may be lost in translation.
func (w *world) modeFactors(row ledger.Request, p *catalog.Price) []float64 {
	factors := []float64{1}
	i := slices.IndexFunc(w.requests, func(r *request) bool { return r.rowID == row.ID })
	for mode, factor := range p.Modes {
		if i < 0 && w.has["modes"] || i >= 0 && (w.requests[i].body["speed"] == mode || w.requests[i].body["service_tier"] == mode) {
			factors = append(factors, float64(factor))
		}
	}
	return factors
}

func costOf(row ledger.Request) catalog.USD {
	if row.Cost != nil {
		return *row.Cost
	}
	return row.Priced
}

// sameDay reports whether the seed has run within one day, as periods end at midnight.
func (w *world) sameDay() bool { return w.began.UTC().Day() == time.Now().UTC().Day() }

func checkTotals(w *world, fail complaint) {
	type sums struct {
		requests int64
		tokens   ledger.Tokens
		cost     catalog.USD
	}
	for _, n := range w.nodes {
		trouble := eventually(func() string {
			var want sums
			for _, row := range get[ledger.Page](w, n, "/requests?limit=1000").Requests {
				if row.Operation != "count_tokens" {
					want.requests++
					want.tokens.Input += row.Input
					want.tokens.CacheRead += row.CacheRead
					want.tokens.CacheWrite += row.CacheWrite
					want.tokens.Output += row.Output
					want.tokens.Reasoning += row.Reasoning
					want.cost += costOf(row)
				}
			}
			total := get[ledger.Report](w, n, "/usage?since=7d").Total
			if got := (sums{total.Requests, total.Tokens, total.Cost}); got != want {
				return fmt.Sprintf("%s has %+v, and the rows %+v", n.URL, got, want)
			}
			return ""
		})
		if trouble != "" {
			fail("%s", trouble)
		}
	}
}

func checkBudgets(w *world, fail complaint) {
	for _, n := range w.nodes {
		trouble := eventually(func() string {
			for _, b := range w.balances(n) {
				var spent, dearest catalog.USD
				for _, row := range w.rows {
					if b.Kind == "client" && row.Client == b.Name || b.Kind == "team" && row.Team == b.Name {
						spent += costOf(row)
						dearest = max(dearest, costOf(row))
					}
				}
				switch {
				case !w.sameDay():
				case b.Spent != spent:
					return fmt.Sprintf("%s has spent %v, and its rows %v", b.Name, b.Spent, spent)
				case spent > b.Limit+b.Limit/4+dearest: // The last reply may overrun it, and prompts are estimated.
					return fmt.Sprintf("%s has spent %v of %v", b.Name, spent, b.Limit)
				}
			}
			return ""
		})
		if trouble != "" {
			fail("%s", trouble)
		}
	}
}
