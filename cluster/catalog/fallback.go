package catalog

import (
	"cmp"
	"slices"
)

// Fallbacks returns the models that may serve in place of r, in order: the same
// model at other providers, its listed fallbacks, theirs in turn, and one model of
// the same tier from each provider. Routing may forbid all but the listed ones.
// Only models that pass allowed are returned.
func (c *Catalog) Fallbacks(r Route, allowed func(Route) bool) []Route {
	return c.FallbacksUnder(c.Routing, r, allowed)
}

// FallbacksUnder is like [Catalog.Fallbacks], under a client's routing.
func (c *Catalog) FallbacksUnder(routing Routing, r Route, allowed func(Route) bool) []Route {
	chain := []Route{r}
	has := func(r Route) bool {
		return slices.ContainsFunc(chain, func(have Route) bool { return sameTargets(have, r) })
	}
	for i := 0; i < len(chain); i++ {
		for _, name := range chain[i].Fallbacks {
			if next, ok := c.resolve(name); ok && !has(next) {
				chain = append(chain, next)
			}
		}
	}
	if routing.WithDefaults().Fallback == FallbackEquivalent {
		listed := slices.Clone(chain[1:])
		chain = append(chain[:1], c.elsewhere(r)...)
		chain = append(chain, slices.DeleteFunc(listed, has)...)
		chain = append(chain, c.equivalents(r, func(r Route) bool { return !has(r) && allowed(r) })...)
	}
	return slices.DeleteFunc(chain[1:], func(r Route) bool { return !allowed(r) })
}

func sameTargets(a, b Route) bool { return slices.EqualFunc(a.Targets, b.Targets, Target.same) }

// equivalents returns each provider's best stand-in for r, beginning with r's
// own provider so that code goes to another lab only when it must.
func (c *Catalog) equivalents(r Route, eligible func(Route) bool) []Route {
	want := r.Facts()
	if want.Tier == "" || want.Tier == TierNone {
		return nil
	}
	peers := slices.DeleteFunc(c.Routes(), func(peer Route) bool {
		f := peer.Facts()
		deprecated := f.Deprecated != nil && *f.Deprecated
		return f.Tier != want.Tier || deprecated || !eligible(peer)
	})
	// The newest model wins, unless it costs over twice as much as r.
	penalty := func(peer Route) (n int) {
		if peer.Targets[0].Provider != r.Targets[0].Provider {
			n += 2
		}
		if p := peer.Facts().Price; p != nil && want.Price != nil && p.Output > 2*want.Price.Output {
			n++
		}
		return n
	}
	slices.SortStableFunc(peers, func(a, b Route) int {
		return cmp.Or(cmp.Compare(penalty(a), penalty(b)), cmp.Compare(b.Facts().Released, a.Facts().Released))
	})
	taken := map[string]bool{}
	return slices.DeleteFunc(peers, func(peer Route) bool {
		provider := peer.Targets[0].Provider
		repeat := taken[provider]
		taken[provider] = true
		return repeat
	})
}

// StandIns returns, for each provider, the others to which a fallback may send
// requests for its models.
func (c *Catalog) StandIns() map[string][]string {
	standIns := map[string][]string{}
	for _, r := range c.routes() {
		own := r.Targets[0].Provider
		for _, fallback := range c.Fallbacks(r, func(Route) bool { return true }) {
			for _, t := range fallback.Targets {
				if t.Provider != own && !slices.Contains(standIns[own], t.Provider) {
					standIns[own] = append(standIns[own], t.Provider)
				}
			}
		}
		slices.Sort(standIns[own])
	}
	return standIns
}
