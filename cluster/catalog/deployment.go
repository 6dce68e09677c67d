package catalog

import (
	"cmp"
	"slices"
	"strings"
)

// Model returns the name from which a target's protocol and rules follow: its id,
// or its base_model if the id does not say the same.
func (t Target) Model() string { return cmp.Or(t.runs, t.ID) }

// baseName returns the lab's name for the model that a base_model, or a host's id, spells.
func (c *Catalog) baseName(name string) string {
	if m, _ := findBuiltin(name); m != nil {
		return m.ID
	}
	if m := findHosted(name); m != nil {
		return m.ID
	}
	id, _ := splitSnapshot(hostedID.ReplaceAllString(name, "$1"))
	return cmp.Or(c.declared[fold(name)], id)
}

// identify returns a target with what is built in about the model that it runs. A
// host that is no lab or cloud sets its own prices, and may run a reduced copy, so
// its models get no price or tier unless the operator gives their base_model.
func (c *Catalog) identify(provider, id string) Target {
	t := Target{Provider: provider, ID: c.ownID(provider, id)}
	p := c.Providers[provider]
	declared, plain := p.target(t.ID).BaseModel, c.baseName(t.ID)
	base := plain
	if declared != "" {
		base = c.baseName(declared)
	}
	if fold(base) != fold(plain) {
		t.runs = base
	}
	m, _ := findBuiltin(base)
	var lab string
	if m != nil {
		lab = m.Provider
		t.Facts = m.Facts
	} else {
		lab = evidentProvider(base)
	}
	own, spelling := findBuiltin(t.ID)
	atLab := lab != "" && (lab == provider || lab == string(p.Profile))
	newModelOfLab := lab != "" && m == nil && (atLab || c.cloudOf(provider) != "")
	switch {
	case atLab && own != nil && own == m:
		t.ID = spelling
	case c.cloudOf(provider) != "" && m != nil:
		t.Price = c.cloudPrice(provider, t.ID, m)
	case declared != "", newModelOfLab:
	default:
		t.Price = nil
		t.Tier = ""
		return t
	}
	t.BaseModel = base
	return t
}

// A host is a provider that may have models which another's lab made: a cloud, or
// one whose targets the operator has described.
type host struct {
	provider string
	// deployments are the ids that the catalog names there, by their folded base model.
	deployments map[string][]string
}

func (c *Catalog) findHosts() []host {
	var hosts []host
	for provider, p := range sorted(c.Providers) {
		if c.cloudOf(provider) == "" && len(p.Targets) == 0 {
			continue
		}
		h := host{provider, map[string][]string{}}
		add := func(id string) {
			t := c.identify(provider, id)
			if base := fold(t.BaseModel); !strings.Contains(id, "*") && !slices.Contains(h.deployments[base], t.ID) {
				h.deployments[base] = append(h.deployments[base], t.ID)
			}
		}
		for id := range sorted(p.Targets) {
			add(id)
		}
		for _, m := range sorted(c.Models) {
			for _, target := range m.Targets {
				if id, here := strings.CutPrefix(target, provider+"/"); here {
					add(id)
				}
			}
		}
		hosts = append(hosts, h)
	}
	return hosts
}

// A standing says how sure it is that the operator wants a target to serve a model's name.
type standing uint8

const (
	chosen  standing = iota // it is the lab's own, or is under its provider's targets
	usual                   // its cloud is where companies get that lab's models
	unusual                 // its cloud has the model too
	guessed                 // its Azure resource has other deployments, and none is said to run the model
)

// A placement is one target that runs a model.
type placement struct {
	Target
	standing standing
}

// placements returns where a model runs apart from its lab, given the lab's name for it.
func (c *Catalog) placements(name string) []placement {
	hosts := c.otherHosts()
	m, _ := findBuiltin(name)
	namesProvider := m == nil && strings.Contains(name, "/")
	if len(hosts) == 0 || name == "" || namesProvider {
		return nil
	}
	var found []placement
	base := fold(c.baseName(name))
	for _, h := range hosts {
		for _, id := range h.deployments[base] {
			at := placement{c.Target(h.provider, id), usual}
			if _, described := c.Providers[h.provider].Targets[id]; described {
				at.standing = chosen
			}
			found = append(found, at)
		}
		cloud, id := c.cloudOf(h.provider), c.cloudID(h.provider, name)
		if id == "" || len(h.deployments[base]) > 0 {
			continue
		}
		at := placement{c.Target(h.provider, id), usual}
		switch claude := strings.HasPrefix(base, "claude-"); {
		case fold(at.BaseModel) != base: // A deployment of that name runs another model.
			continue
		case cloud == azure && len(h.deployments) > 0:
			at.standing = guessed
		case cloud == azure && claude, cloud == bedrock && !claude:
			at.standing = unusual
		}
		found = append(found, at)
	}
	return found
}

// impliedTargets returns the targets of a name for which none are declared: those
// of the best standing, and any other that the operator has given a place in a pool.
func (c *Catalog) impliedTargets(name string) []Target {
	targets := c.directTargets(name)
	others := c.placements(name)
	best := guessed
	if len(targets) > 0 {
		best = chosen
	}
	for _, at := range others {
		best = min(best, at.standing)
	}
	ordered := slices.ContainsFunc(targets, func(t Target) bool { return t.Order != nil })
	for _, at := range others {
		hasPlace := at.Order != nil || at.Weight != nil
		placed := at.standing <= usual && ordered || at.standing < guessed && hasPlace
		if (at.standing == best || placed) && !slices.ContainsFunc(targets, at.same) {
			targets = append(targets, at.Target)
		}
	}
	return targets
}

func (t Target) same(other Target) bool {
	id, _ := splitSnapshot(t.ID)
	otherID, _ := splitSnapshot(other.ID)
	return t.Provider == other.Provider && id == otherID
}

// expected reports whether some cloud or deployment is expected to have a model.
func (c *Catalog) expected(name string) bool {
	return slices.ContainsFunc(c.placements(name), func(at placement) bool { return at.standing < guessed })
}

// deploymentNames returns a name for each target that a provider describes: that of its
// model, or else provider/id.
func (c *Catalog) deploymentNames() (names []string) {
	for provider, p := range sorted(c.Providers) {
		for id := range sorted(p.Targets) {
			if t := c.identify(provider, id); !strings.Contains(id, "*") {
				names = append(names, cmp.Or(t.BaseModel, t.String()))
			}
		}
	}
	return names
}

// elsewhere returns the other places that run r's model, each as a route of one target
// that is named provider/id. A model with the tier none has no stand-ins, and so no others.
func (c *Catalog) elsewhere(r Route) []Route {
	base := r.Targets[0].BaseModel
	differs := func(t Target) bool { return fold(t.BaseModel) != fold(base) }
	if base == "" || len(c.otherHosts()) == 0 || r.Facts().Tier == TierNone || slices.ContainsFunc(r.Targets, differs) {
		return nil
	}
	var places []placement
	for _, t := range c.directTargets(base) {
		places = append(places, placement{t, chosen})
	}
	places = append(places, c.placements(base)...)
	slices.SortStableFunc(places, func(a, b placement) int { return cmp.Compare(a.standing, b.standing) })

	var routes []Route
	seen := slices.Clone(r.Targets)
	for _, at := range places {
		if at.standing == guessed || differs(at.Target) || at.Tier == TierNone || slices.ContainsFunc(seen, at.same) {
			continue
		}
		seen = append(seen, at.Target)
		// A pattern under models may catch the name, and lead somewhere else.
		if other, ok := c.resolve(at.String()); ok && len(other.Targets) == 1 && at.same(other.Targets[0]) {
			routes = append(routes, other)
		}
	}
	return routes
}
