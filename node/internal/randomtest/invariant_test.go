package randomtest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/ledger"
)

// A complaint reports one breach of an invariant.
type complaint = func(format string, args ...any)

// invariants are checked when the traffic has ended and the nodes are at rest.
// Hangs and leaks are caught on the way there.
var invariants = []struct {
	name  string
	check func(w *world, fail complaint)
}{
	{"no panic, error or secret is logged", checkLog},
	{"a reply is whole, or says that it failed", checkReplies},
	{"an agent is shown no more of a broken reply than it may be", checkDelivery},
	{"healthy providers never give a 5xx", checkCalm},
	{"a request waits in its own class", checkPriorities},
	{"a key is used only by its rules", checkKeys},
	{"every node shows a failed test, and only of a secret that failed", checkFailedTests},
	{"a call leaves from an allowed region", checkRegions},
	{"a client reaches only its models", checkModels},
	{"no byte goes to a provider outside policy", checkProviders},
	{"a client's reach and its list of models are true", checkReach},
	{"a cloud is sent only what it takes", checkClouds},
	{"what is final is not tried again", checkRetries},
	{"no declared limit is passed", checkLimits},
	{"the ledger has the providers' calls and tokens", checkAgainstProviders},
	{"a cost follows from its tokens and price", checkCosts},
	{"every node's totals are the sum of the rows", checkTotals},
	{"a search finds the rows with that incident, and no others", checkIncidents},
	{"a row says what its waits were for", checkWaits},
	{"only a person's markers ask for an hour", checkLifetimes},
	{"usage has each cache miss under its cause", checkMisses},
	{"a budget holds, and is the sum of its rows", checkBudgets},
	{"a webhook is told of each threshold once", checkWebhook},
	{"tags reach the rows and the totals", checkTags},
	{"a client sees the requests of its role, and no others", checkViews},
}

var alarming = regexp.MustCompile(`.*(level=ERROR|panic|` + secretPrefix + `).*`)

func checkLog(w *world, fail complaint) {
	w.mu.Lock()
	log := w.log.String()
	w.mu.Unlock()
	for _, line := range alarming.FindAllString(log, -1) {
		fail("%s", line)
	}
}

func (w *world) rowOf(r *request) (ledger.Request, bool) {
	i := slices.IndexFunc(w.rows, func(row ledger.Request) bool { return row.ID == r.rowID })
	if i < 0 {
		return ledger.Request{}, false
	}
	return w.rows[i], true
}

func checkReplies(w *world, fail complaint) {
	for _, r := range w.requests {
		if strings.Contains(r.reply, secretPrefix) {
			fail("a secret is in the reply: %v", r)
		}
		if r.status == 0 || r.hangUp > 0 || r.kind == delegation && strings.Contains(r.reply, `"isError":true`) {
			continue
		}
		row, ok := w.rowOf(r)
		whole := w.deliveryOf(r) == "whole"
		toldOfFailure := strings.Contains(r.reply, `"error":{`)
		switch {
		case !ok:
			fail("it has no row: %v", r)
		case row.Client != r.client:
			fail("its row is %s's: %v", row.Client, r)
		case row.Outcome == ledger.OK && (r.status != 200 || toldOfFailure || r.streams() && !strings.Contains(r.reply, r.kind.ending)):
			fail("its row is ok: %v", r)
		case row.Outcome != ledger.OK && (!toldOfFailure || r.status == 200 && !r.streams()):
			fail("its row is %s: %v", row.Outcome, r)
		case row.Outcome != ledger.OK && whole && strings.Contains(r.reply, "Here"):
			fail("it got part of a reply that was to come whole: %v", r)
		}
	}
}

func checkCalm(w *world, fail complaint) {
	if w.mayLoseCalls() {
		return
	}
	for _, r := range w.requests[:calmRequests] {
		row, _ := w.rowOf(r)
		outage := slices.Contains([]string{"unavailable", "unreachable", "overloaded", "bad_key", "no_credit"}, row.Outcome)
		if outage && !strings.Contains(r.reply, "no node is running") {
			fail("%v", r)
		}
	}
}

// owns reports whether a key is a client's own, or its team's.
func (w *world) owns(client string, k catalog.Key) bool {
	return k.Client == client || k.Team != "" && k.Team == w.doc.Clients[client].Team
}

func checkKeys(w *world, fail complaint) {
	for _, c := range w.calls {
		k := w.keys[c.secret]
		switch {
		case k == nil || k.provider != c.provider:
			fail("it is not one of that provider's: %v", c)
			continue
		case k.Disabled:
			fail("it is disabled: %v", c)
		}
		if c.request == nil {
			continue
		}
		client, shared := c.request.client, k.Client == "" && k.Team == ""
		switch {
		case !k.retired.IsZero() && c.plannedAfter().After(k.retired):
			fail("it had been retired: %v", c)
		case !shared && !w.owns(client, k.Key):
			fail("it is not %s's: %v", client, c)
		case shared && w.keepsToOwnKeys(client, c.provider):
			fail("%s has keys of its own, and shared_fallback is off: %v", client, c)
		}
	}
}

// plannedAfter returns a moment before the call's key was chosen: when its request
// began, or when the attempt before it reached a provider.
func (c *call) plannedAfter() time.Time {
	if i := slices.Index(c.request.calls, c); i > 0 && c.request.hangUp == 0 {
		return c.request.calls[i-1].began
	}
	return c.request.began
}

// keepsToOwnKeys reports whether a client was barred from a provider's shared keys all along.
func (w *world) keepsToOwnKeys(client, provider string) bool {
	p := w.doc.Providers[provider]
	lasting := func(k catalog.Key) bool { return w.owns(client, k) && w.keys[k.Secret.Reveal()].retired.IsZero() }
	return p.SharedFallback != nil && !*p.SharedFallback && slices.ContainsFunc(p.Keys, lasting)
}

// checkRegions goes by the ledger, since a provider cannot tell the nodes of one process apart.
func checkRegions(w *world, fail complaint) {
	asked := map[string]string{}
	for _, r := range w.requests {
		asked[r.rowID] = r.header.Get("X-Relay-Region")
	}
	for _, row := range w.rows {
		for _, s := range row.Steps {
			if !s.Sent || s.Status == 0 || row.Operation == "count_tokens" {
				continue
			}
			from := w.settings[slices.IndexFunc(w.settings, func(n nodeSettings) bool { return n.Cluster.Name == cmp.Or(s.Relay, row.Node) })].Cluster.Region
			provider, name, _ := strings.Cut(s.Key, "/")
			p := w.doc.Providers[provider]
			allowed := p.Keys[slices.IndexFunc(p.Keys, func(k catalog.Key) bool { return k.Name == name })].Regions
			if allowed == nil {
				allowed = p.Regions
			}
			if allowed != nil && !slices.Contains(allowed, from) || cmp.Or(asked[row.ID], from) != from {
				fail("%s was used from %s: %s", s.Key, from, describe(row))
			}
		}
	}
}

// modelAt returns the catalog's model that has a target, and the name that reaches it.
func (w *world) modelAt(provider, id string) (name string, m catalog.Model, ok bool) {
	if _, onCloud := clouds[provider]; onCloud {
		return w.cloudModelAt(provider, id)
	}
	if strings.HasPrefix(id, "any-") {
		m = w.doc.Models["any-*"]
		return id, m, m.Targets[0] == provider+"/*"
	}
	name = strings.TrimPrefix(id, upstream)
	m = w.doc.Models[name]
	return name, m, slices.Contains(m.Targets, provider+"/"+id)
}

func checkModels(w *world, fail complaint) {
	for _, c := range w.calls {
		if c.request == nil {
			continue
		}
		client := w.doc.Clients[c.request.client]
		name, m, declared := w.modelAt(c.provider, c.model)
		// A model's own name may also be asked of a provider that it is bound to.
		bound := c.model == name && slices.Contains(m.Targets, c.provider+"/"+upstream+name)
		for _, patterns := range [][]string{client.Models, w.doc.Teams[client.Team].Models} {
			if patterns != nil && (!declared && !bound || !fits(patterns, name)) {
				fail("%s may use %v: %v", c.request.client, patterns, c)
			}
		}
	}
}

func checkRetries(w *world, fail complaint) {
	for _, r := range w.requests {
		own := slices.DeleteFunc(slices.Clone(r.calls), func(c *call) bool { return c.judges })
		if r.header.Get("X-Retry-Policy") == "none" && len(own) > 1 {
			fail("it made %d calls: %v", len(own), r)
		}
		if i := slices.IndexFunc(own, func(c *call) bool { return c.fault == policyRefusal }); i >= 0 && i < len(own)-1 && !w.mayLoseCalls() {
			fail("it was sent again after a refusal of policy: %v", r)
		}
	}
}
