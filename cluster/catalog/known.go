package catalog

import (
	"maps"
	"slices"
)

// Routes returns every model that the cluster can serve by a known name:
// declared ones first, then built-in and listed ones.
func (c *Catalog) Routes() []Route { return slices.Clone(c.routes()) }

func (c *Catalog) findRoutes() []Route {
	var routes []Route
	seen := map[string]bool{}
	// Groq's openai/gpt-oss-20b resolves with OpenAI alone, but is not to be had there.
	for _, name := range c.names(func(m *builtinModel) bool { return len(c.hosts(m.Provider)) > 0 || c.expected(m.ID) }) {
		r, ok := c.resolve(name)
		if ok && !seen[r.Name] {
			seen[r.Name] = true
			routes = append(routes, r)
		}
	}
	return routes
}

func (c *Catalog) knownNames() []string { return c.names(func(*builtinModel) bool { return true }) }

// names returns the declared, deployed and listed names, and those of some built-in models.
func (c *Catalog) names(include func(*builtinModel) bool) []string {
	names := slices.Sorted(maps.Values(c.declared))
	for _, m := range builtins().all {
		if include(m) {
			names = append(names, m.ID)
		}
	}
	names = append(names, c.deploymentNames()...)
	for _, models := range sorted(c.listed) {
		for _, m := range sorted(models) {
			names = append(names, m.ID)
		}
	}
	return names
}

// knows reports whether name is a model, though its provider may be missing.
func (c *Catalog) knows(name string) bool {
	if _, ok := c.resolve(name); ok {
		return true
	}
	if chain := c.aliases(name); len(chain) > 1 {
		name = chain[len(chain)-1]
	}
	return findHosted(name) != nil || evidentProvider(name) != ""
}
