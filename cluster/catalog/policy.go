package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// MayUse reports whether the client may use every target of a route.
func (c Client) MayUse(r Route) bool { return len(c.Narrow(r).Targets) == len(r.Targets) }

// Narrow returns a route with only the targets that the client's own providers
// and models allow, which may be none. Its team's bind too: see [Team.Narrow].
func (c Client) Narrow(r Route) Route { return r.narrow(c.Providers, c.Models) }

// Narrow returns a route with only the targets that the team's providers and
// models allow, which may be none.
func (t Team) Narrow(r Route) Route { return r.narrow(t.Providers, t.Models) }

func (r Route) narrow(providers, models []string) Route {
	if len(providers)+len(models) == 0 {
		return r
	}
	forbidden := func(t Target) bool {
		// A provider's name is compared exactly, as azure-eu and azure_eu are two providers.
		isProvider := func(pattern string) bool { return glob(pattern, t.Provider) }
		isModel := func(pattern string) bool { return r.allows(pattern, t) }
		return !admits(providers, isProvider) || !admits(models, isModel)
	}
	r.Targets = slices.DeleteFunc(slices.Clone(r.Targets), forbidden)
	return r
}

// Permitted returns a route with only the targets that a client and its team may
// use. If their providers rule out every target of a name that chooses none, the
// route has instead the permitted providers that run the same model.
func (c *Catalog) Permitted(client Client, r Route) Route {
	team := c.Teams[client.Team]
	narrow := func(r Route) Route { return client.Narrow(team.Narrow(r)) }
	permitted, name := narrow(r), r.Canonical()
	choosesProvider := r.bound || strings.Contains(name, "/")
	if len(permitted.Targets) > 0 || len(client.Providers)+len(team.Providers) == 0 || choosesProvider {
		return permitted
	}

	places := c.placements(name)
	lab := evidentProvider(name)
	if m, _ := findBuiltin(name); m != nil {
		lab = m.Provider
	}
	for _, provider := range c.borrowers(lab) {
		places = append(places, placement{c.Target(provider, name), chosen})
	}
	for _, want := range []standing{chosen, usual, unusual} {
		r.Targets = nil
		for _, at := range places {
			if at.standing == want && !slices.ContainsFunc(r.Targets, at.same) {
				r.Targets = append(r.Targets, at.Target)
			}
		}
		r = narrow(r)
		if len(r.Targets) > 0 {
			break
		}
	}
	return r
}

// admits reports whether a list of patterns is empty, or has one that fits.
func admits(patterns []string, fits func(pattern string) bool) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, fits)
}

// BudgetFor returns a client's own budget, or else the one that its team gives
// each member. It is nil if there is neither.
func (c *Catalog) BudgetFor(client Client) *Budget {
	return cmp.Or(client.Budget, c.Teams[client.Team].MemberBudget)
}

func (ps *Problems) providerPatterns(ref Ref, patterns []string) {
	if patterns != nil && len(patterns) == 0 {
		ps.add(ref, "providers", "is empty; list the providers that it may use, or leave the field out to allow all")
	}
	for i, pattern := range patterns {
		if !plainName.MatchString(strings.ReplaceAll(pattern, "*", "x")) {
			ps.add(ref, fmt.Sprint("providers/", i), "is %q; write a provider's name, in which * may stand for any text, and put provider/model under models", pattern)
		}
	}
}

// allows reports whether a pattern in a client's list covers one of r's targets.
func (r Route) allows(pattern string, t Target) bool {
	fits := func(name string) bool {
		id, _ := splitSnapshot(name)
		return match(pattern, name) || match(pattern, id)
	}
	if r.aliasOf != nil {
		return fits(r.Name) || r.aliasOf.allows(pattern, t)
	}
	if !t.bypasses {
		byBaseModel := t.BaseModel != "" && fits(t.BaseModel)
		return fits(r.Name) || fits(t.ID) || fits(t.String()) || byBaseModel
	}
	// The model's name stands for the operator's own choice of providers. Any
	// other must be allowed by its provider, or by a name that is bound to it.
	byProvider := pattern == "*" || strings.Contains(pattern, "/") || !fits(t.ID)
	return byProvider && fits(t.String()) || r.bound && fits(r.Name)
}

// boundElsewhere reports whether the operator has given t's model targets, under
// its id here or its lab's, and none of them is at t's provider. A name that is
// an alias has been given away too.
func (c *Catalog) boundElsewhere(t Target) bool {
	names := []string{t.ID, t.ID[strings.LastIndexByte(t.ID, '/')+1:], cmp.Or(t.BaseModel, t.ID)}
	if m := findHosted(t.ID); m != nil {
		names = append(names, m.ID)
	}
	here := func(target string) bool { return strings.HasPrefix(target, t.Provider+"/") }
	return slices.ContainsFunc(slices.Compact(names), func(name string) bool {
		targets := c.declaration(name).Targets
		return len(targets) > 0 && !slices.ContainsFunc(targets, here) || len(c.aliases(name)) > 1
	})
}
