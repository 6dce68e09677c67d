package randomtest

import (
	"cmp"
	"path"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
)

// A scope is something with declared limits, and the calls that count against them.
type scope struct {
	limits catalog.Limits
	calls  []*call
}

// scopes sorts the calls by what limits them.
func (w *world) scopes() map[string]*scope {
	scopes := map[string]*scope{}
	add := func(name string, limits catalog.Limits, c *call) {
		if w.loosened[name] {
			return
		}
		if scopes[name] == nil {
			scopes[name] = &scope{limits: limits}
		}
		scopes[name].calls = append(scopes[name].calls, c)
	}
	for _, c := range w.calls {
		k := w.keys[c.secret]
		if c.counts || c.mayBeTest || k == nil {
			continue
		}
		if k.Account == "" {
			add("key "+c.secret+" for "+c.model, k.Limits, c)
		} else {
			add("account "+c.provider+"/"+k.Account+" for "+c.model, accountLimits(w.doc.Providers[c.provider].Accounts[k.Account], c.model), c)
		}
		// A client's limits count a request once, however many calls it takes.
		if c.request != nil && c.served {
			client := w.doc.Clients[c.request.client]
			add("client "+c.request.client, client.Limits, c)
			add("team "+client.Team, w.doc.Teams[client.Team].Limits, c)
		}
	}
	return scopes
}

func accountLimits(a catalog.Account, model string) catalog.Limits {
	for pattern, m := range a.Models {
		if ok, _ := path.Match(pattern, model); ok {
			return m.Limits
		}
	}
	return a.Limits
}

// A bucket is one limit on a rate.
type bucket struct {
	what     string
	capacity catalog.Count
	refill   catalog.Count
	per      time.Duration
	cost     func(*call) int64
}

func buckets(l catalog.Limits) []bucket {
	one := func(*call) int64 { return 1 }
	input := func(c *call) int64 {
		if !c.served {
			return 0
		}
		return c.prompt()
	}
	output := func(c *call) int64 { return c.usage.Output }
	all := []bucket{
		{"requests", cmp.Or(l.Burst, l.RPM), l.RPM, time.Minute, one},
		{"tokens", l.TPM, l.TPM, time.Minute, func(c *call) int64 { return input(c) + output(c) }},
		{"input tokens", l.InputTPM, l.InputTPM, time.Minute, input},
		{"output tokens", l.OutputTPM, l.OutputTPM, time.Minute, output},
	}
	for _, window := range l.Windows {
		all = append(all,
			bucket{"requests", window.Requests, window.Requests, time.Duration(window.Per), one},
			bucket{"input tokens", window.InputTokens, window.InputTokens, time.Duration(window.Per), input})
	}
	return all
}

// checkLimits holds each scope to the bound in docs/quota.md: in any time T, at most
// 1.5 × capacity + rate × T. T is taken from the start, so that no delay can shorten it.
func checkLimits(w *world, fail complaint) {
	// A node that has lost touch with a scope's owner uses a share, which is at least one request.
	shares := 0
	if w.lostTouch {
		shares = len(w.nodes)
	}
	for name, s := range w.scopes() {
		for _, b := range buckets(s.limits) {
			if b.capacity > 0 {
				b.check(w.began, s.calls, shares, func(format string, args ...any) { fail(name+": "+format, args...) })
			}
		}
		// A call that is given up runs on at the provider without its slot.
		if most := int(s.limits.Concurrency); most > 0 && !w.mayLoseCalls() {
			if peak, at := peakOf(s.calls); peak > most+shares {
				fail("%s: %d ran at once, and its concurrency is %d, at %v", name, peak, most, at)
			}
		}
	}
}

func (b bucket) check(start time.Time, calls []*call, shares int, fail complaint) {
	var used, largest int64
	for _, c := range calls {
		used += b.cost(c)
		largest = max(largest, b.cost(c))
		allowed := 1.5*float64(b.capacity) + float64(b.refill)*float64(c.began.Sub(start))/float64(b.per) + float64(int64(shares)*largest)
		if b.what != "requests" {
			allowed *= 1.25 // The gateway admits by an estimate.
		}
		if float64(used) > allowed {
			fail("%d %s, where %d in %v allows %.1f, at %v", used, b.what, b.refill, b.per, allowed, c)
			return
		}
	}
}

// peakOf returns the most calls that surely ran at once, and the last of them to begin.
func peakOf(calls []*call) (peak int, at *call) {
	for _, c := range calls {
		running := 0
		for _, other := range calls {
			heard := other.served && (other.request == nil || other.request.hangUp == 0)
			if heard && !other.began.After(c.began) && other.lastWrite.After(c.began) {
				running++
			}
		}
		if running > peak {
			peak = running
			at = c
		}
	}
	return peak, at
}
