package catalog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Route is a model that the cluster can serve, and where.
type Route struct {
	// Name is the model's name as the catalog spells it.
	Name string
	// Targets is never empty.
	Targets   []Target
	Fallbacks []string
	// OverflowFallbacks serve a prompt that does not fit.
	OverflowFallbacks []string

	// aliasOf is the route that Name stands for, if it is an alias.
	aliasOf *Route
	// bound is set if the operator chose the targets of this name.
	bound bool
}

// A Target is one provider's model.
type Target struct {
	Provider string
	// ID is the model's name at the provider.
	ID string
	// BaseModel is the lab's name for the model that it runs, or "" if that is not sure.
	BaseModel string
	Facts
	// Order and Weight place it in a pool. Each is nil unless the operator set it.
	Order, Weight *Count

	// runs is BaseModel if ID does not say it.
	runs string
	// listPrice is Price before the provider's discount or a price of its own.
	listPrice *Price
	// bypasses is set if the operator has bound this model's name to other providers.
	bypasses bool
}

func (t Target) String() string { return t.Provider + "/" + t.ID }

// Facts returns what holds for the model as a whole: its first target's facts,
// with the smallest limits that any target has.
func (r Route) Facts() Facts {
	least := func(a, b Count) Count { return cmp.Or(min(a, b), a, b) }
	f := r.Targets[0].Facts
	for _, t := range r.Targets[1:] {
		f.ContextWindow = least(f.ContextWindow, t.ContextWindow)
		f.MaxInput = least(f.MaxInput, t.MaxInput)
		f.MaxOutput = least(f.MaxOutput, t.MaxOutput)
	}
	return f
}

// Resolve finds the model that a client means by name. In order, that is a
// declared model with targets, a built-in model, a provider/model pair, or a
// newer model of an evident provider. The error is written for the client.
func (c *Catalog) Resolve(name string) (Route, error) {
	if r, ok := c.resolve(name); ok {
		return r, nil
	}
	if chain := c.aliases(name); len(chain) > 1 {
		name = chain[len(chain)-1]
	}
	name = name[:min(len(name), maxModelName)]
	lab := evidentProvider(name)
	if m := findHosted(name); m != nil {
		lab = m.Provider
	}
	if lab != "" && len(c.hosts(lab)) == 0 {
		return Route{}, fmt.Errorf("model %q needs the provider %s, which this gateway does not have; add a key for it, or list /v1/models to see what is served", name, lab)
	}
	if hint := c.Suggest(name); hint != "" {
		return Route{}, fmt.Errorf("model %q is unknown%s", name, hint)
	}
	return Route{}, fmt.Errorf("model %q is unknown; list /v1/models to see what is served, or name it as provider/model", name)
}

// Suggest returns a clause that offers other served models near name, or "".
func (c *Catalog) Suggest(name string) string {
	var names []string
	for _, r := range c.routes() {
		if r.Name != name {
			names = append(names, r.Name)
		}
	}
	return DidYouMean(name, names)
}

// longWindowMark is how Claude Code marks a name whose context window is long.
var longWindowMark = regexp.MustCompile(`(?i)(\s*\[1m\])+$`)

// spell returns a name as the catalog spells it, or false if no model can have it.
func (c *Catalog) spell(name string) (string, bool) {
	name = longWindowMark.ReplaceAllString(strings.TrimSpace(name), "")
	if name == "" || len(name) > maxModelName || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == '*' }) {
		return "", false
	}
	if spelling, ok := c.declared[fold(name)]; ok {
		if _, exact := c.Models[name]; !exact {
			name = spelling
		}
	} else if m, id := findBuiltin(name); m != nil {
		name = id
	}
	return name, true
}

// route resolves a name that is spelled as the catalog spells it, and is no alias.
func (c *Catalog) route(name string) (Route, bool) {
	declared := c.declaration(name)
	r := Route{Name: name, Fallbacks: declared.Fallbacks, OverflowFallbacks: declared.OverflowFallbacks}
	for _, target := range declared.Targets {
		provider, id, _ := strings.Cut(target, "/")
		if _, ok := c.Providers[provider]; ok {
			r.Targets = append(r.Targets, c.Target(provider, strings.ReplaceAll(id, "*", name)))
		}
	}
	if len(declared.Targets) == 0 {
		r.Targets = c.impliedTargets(name)
	}
	if len(r.Targets) == 0 {
		return Route{}, false
	}
	// anthropic/claude-sonnet-5, like any deployment of it, has the fallbacks of claude-sonnet-5.
	for _, model := range []string{r.Targets[0].ID, cmp.Or(r.Targets[0].BaseModel, r.Targets[0].ID)} {
		if len(declared.Targets)+len(r.Fallbacks) == 0 {
			r.Fallbacks = c.declaration(model).Fallbacks
		}
		if len(declared.Targets)+len(r.OverflowFallbacks) == 0 {
			r.OverflowFallbacks = c.declaration(model).OverflowFallbacks
		}
	}
	for i, t := range r.Targets {
		r.Targets[i] = c.withFacts(t, declared.Facts)
		r.Targets[i].bypasses = c.boundElsewhere(t)
	}
	// A pattern such as * also catches provider/model, which is only a spelling.
	_, exact := c.Models[name]
	r.bound = len(declared.Targets) > 0 && (exact || !strings.Contains(name, "/"))
	return r, true
}

// declaration merges the operator's entries that apply to name: patterns, the
// undated model, and the name itself, each overriding those before it.
func (c *Catalog) declaration(name string) Model {
	id, _ := splitSnapshot(name)
	var merged Model
	for _, key := range append(matching(c.patterns, name), c.declared[fold(id)], c.declared[fold(name)], name) {
		m := c.Models[key]
		merged.Facts = m.over(merged.Facts)
		if len(m.Targets) > 0 || m.Alias != "" {
			merged.Targets = m.Targets
			merged.Alias = m.Alias
		}
		if len(m.OverflowFallbacks) > 0 {
			merged.OverflowFallbacks = m.OverflowFallbacks
		}
		if len(m.Fallbacks) > 0 {
			merged.Fallbacks = m.Fallbacks
		}
	}
	return merged
}

// directTargets returns the targets that a name itself points to: its lab, the provider
// in front of it, or those that list it.
func (c *Catalog) directTargets(name string) []Target {
	on := func(providers []string, id string) (targets []Target) {
		for _, p := range providers {
			targets = append(targets, c.Target(p, id))
		}
		return targets
	}
	m, id := findBuiltin(name)
	if m != nil && len(c.hosts(m.Provider)) > 0 {
		return on(c.hosts(m.Provider), id)
	}
	prefix, id, qualified := strings.Cut(name, "/")
	if _, ok := c.Providers[prefix]; ok && id != "" {
		return on([]string{prefix}, id)
	}
	// A lab's own API comes before another that lists the same name.
	if hosts := c.hosts(evidentProvider(name)); !qualified && m == nil && len(hosts) > 0 {
		return on(hosts, name)
	}
	if listers := c.listers[fold(name)]; len(listers) > 0 {
		return on(listers, name)
	}
	if !qualified || id == "" {
		return nil
	}
	if hosts := c.hosts(strings.ToLower(prefix)); len(hosts) > 0 {
		return on(hosts, id)
	}
	// OpenRouter names every model as lab/model.
	return on(c.hosts("openrouter"), name)
}

// hosts returns the providers that serve a built-in provider's models: the one of
// that name, or else those that borrow its profile. An order or a weight on either
// puts the two in one pool.
func (c *Catalog) hosts(builtin string) []string {
	own, ok := c.Providers[builtin]
	if !ok {
		return c.borrowers(builtin)
	}
	names := []string{builtin}
	for _, name := range c.borrowers(builtin) {
		if p := c.Providers[name]; cmp.Or(own.Order, own.Weight, p.Order, p.Weight) != nil {
			names = append(names, name)
		}
	}
	return names
}

// borrowers returns the providers of other names that have a built-in one's profile.
func (c *Catalog) borrowers(builtin string) (names []string) {
	for name, p := range c.Providers {
		if builtin != "" && string(p.Profile) == builtin && name != builtin {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Target describes a provider's model.
func (c *Catalog) Target(provider, id string) Target {
	t := c.identify(provider, id)
	if listed, ok := c.listed[provider][fold(t.ID)]; ok && (t.runs == "" || c.cloudOf(provider) == "") { // A cloud lists models, not deployments.
		t.ID = listed.ID
		t.Facts = listed.over(t.Facts)
	} else if window := c.soleWindow(provider); window > 0 {
		t.Facts = Facts{ContextWindow: window}.over(t.Facts)
	}
	// An entry that has targets of its own describes those, not this one.
	for _, name := range slices.Compact([]string{cmp.Or(t.BaseModel, t.ID), t.ID, t.String()}) {
		if d := c.declaration(name); len(d.Targets) == 0 || slices.Contains(d.Targets, t.String()) {
			t.Facts = d.over(t.Facts)
		}
	}
	return c.withTerms(t)
}

// Describe returns what is known of a model by any name that a log may give it,
// even if no provider here serves it.
func (c *Catalog) Describe(name string) Facts {
	for _, r := range c.routes() {
		// A ledger names the target, whose facts may be declared under another name.
		if i := slices.IndexFunc(r.Targets, func(t Target) bool { return t.String() == name }); i >= 0 {
			return r.Targets[i].Facts
		}
	}
	if r, ok := c.resolve(name); ok {
		return r.Targets[0].Facts
	}
	if m := findHosted(name); m != nil {
		return m.Facts
	}
	return Facts{}
}
