package ratelimit

import (
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ratelimit/internal/actor"
	"github.com/spillway-gateway/spillway/ratelimit/internal/bucket"
)

// A declaration is a scope's name and the limits that the catalog gives it.
// Every candidate that uses a scope declares the same limits for it. Limits that
// bind only some of an account's requests have a scope of their own.
type declaration struct {
	scope    string
	spec     actor.Spec
	declared bucket.Set // always full

	// These say whose past use counts against the scope.
	oneKey bool
	counts func(model string) bool // nil for every model of the group
}

func newDeclaration(scope string, limits Limits, spec actor.Spec) *declaration {
	spec.Concurrency = limits.Concurrency
	spec.Windows = slices.DeleteFunc(slices.Clone(limits.Windows), func(w Window) bool { return !w.Valid() })
	return &declaration{scope: scope, spec: spec, declared: bucket.Set{}.Declare(time.Time{}, spec.Windows, spec.Source())}
}

func (d *declaration) limited() bool { return len(d.spec.Windows) > 0 || d.spec.Concurrency > 0 }

// limitsIn returns sc's buckets, or full ones if sc is nil or has other limits than d's.
func (d *declaration) limitsIn(sc *scope) bucket.Set {
	if sc != nil && sc.load().Buckets.Declares(d.spec.Windows) {
		return sc.load().Buckets
	}
	return d.declared
}

// editedSince reports whether sc was last known under other limits than d's. Then
// only asking its owner will tell how long the wait is.
func (d *declaration) editedSince(sc *scope) bool {
	load := sc.load()
	sameLimits := load.Concurrency == d.spec.Concurrency && load.Buckets.Declares(d.spec.Windows)
	return sc.name == d.scope && !sameLimits
}

// scopeName names an account's use of c's model group.
func (c Candidate) scopeName(account string) string {
	return c.Provider + "/" + account + "/" + c.Metering.Group
}

// inMode adds c's mode to the name of a scope or a group.
func (c Candidate) inMode(name string) string {
	if c.Mode == "" {
		return name
	}
	return name + " (" + c.Mode + " mode)"
}

// path returns the scopes that must each have room for c, and among them the main
// one, which takes c's cooldowns and learned limits.
//
// A request keeps what it has reserved while it waits for the next scope. So the
// narrowest come first, where waiting keeps nothing from other keys, models or
// modes. All candidates use one order, so no two requests wait for each other.
func (c Candidate) path() (path []*declaration, main *declaration) {
	ownAccount := "key:" + c.Key
	accountLimits := c.Limits
	var keyLimits Limits
	if c.Account == ownAccount {
		accountLimits = accountLimits.and(c.KeyLimits)
	} else {
		keyLimits = c.KeyLimits
	}

	// A key has the same scope alone and in an account, so its levels carry over.
	key := newDeclaration(c.scopeName(ownAccount), keyLimits, actor.Spec{DeclaredOnly: true})
	key.oneKey = true
	path = append(path, key)
	for _, l := range c.ModelLimits {
		models := newDeclaration(c.scopeName(c.Account)+" ("+clip(l.Name)+")", l.Limits, actor.Spec{DeclaredOnly: true})
		models.counts = l.Counts
		path = append(path, models)
	}
	main = newDeclaration(c.scopeName(c.Account), accountLimits, actor.Spec{Ramps: c.Metering.Ramps})
	path = append(path, main)

	if c.Mode != "" {
		main = newDeclaration(c.inMode(main.scope), Limits{}, actor.Spec{})
		path = slices.Insert(path, 0, main)
	}
	return slices.DeleteFunc(path, func(d *declaration) bool { return d != main && !d.limited() }), main
}

// and returns limits that bind wherever l or other does.
func (l Limits) and(other Limits) Limits {
	both := Limits{Windows: slices.Concat(l.Windows, other.Windows), Concurrency: l.Concurrency}
	otherIsLower := other.Concurrency > 0 && other.Concurrency < l.Concurrency
	if l.Concurrency == 0 || otherIsLower {
		both.Concurrency = other.Concurrency
	}
	return both
}

// findOn returns the scope that d, on m's path, stands for, or nil if nothing is
// known of it.
func (n *Node) findOn(now time.Time, m *member, d *declaration) *scope {
	if d == m.declaration {
		return n.find(now, m)
	}
	return n.scopes[d.scope]
}

// openOn is like findOn, but makes the scope if need be and marks it as in use.
func (n *Node) openOn(now time.Time, m *member, d *declaration) *scope {
	sc := n.findOn(now, m, d)
	if sc == nil {
		sc = n.scope(now, d.scope)
	}
	if sc.spec == nil {
		sc.spec = &d.spec
	}
	if now.Sub(sc.succeeded) >= successorTime {
		sc.successor = "" // the key stands alone again
	}
	sc.used = now
	n.updateRole(now, sc)
	return sc
}

// declare gives sc the limits that t knows for it, unless a later request has
// given it some. So a request from before an edit does not undo the edit.
func (sc *scope) declare(t *Ticket, d *declaration) {
	if sc.name == d.scope && t.id >= sc.declaredBy {
		sc.spec = &d.spec
		sc.declaredBy = t.id
	}
}
