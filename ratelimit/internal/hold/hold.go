// Package hold keeps a node's copy of the fleet's holds. A hold keeps requests away
// from something for a time: it is a cooldown, a parked key or an open breaker.
//
// A hold never changes and has a unique id; to alter one, end it and add
// another. Ended ids are remembered for a while. So copies converge however
// messages are repeated or reordered, and ending a hold cannot end a later one.
package hold

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A Kind says what is held and why. Its values go on the wire.
type Kind uint8

// The kinds, and what the Name of each one's subject is.
const (
	Cooldown     Kind = iota // a scope; Model is its group
	NoCredit                 // "provider/account"
	BadKey                   // a key
	NoAccess                 // a key; Model is the target that it may not use
	TargetDown               // a target
	ProviderDown             // a provider

	// Kinds is how many there are.
	Kinds = iota
)

func (k Kind) String() string {
	return [Kinds]string{"cooldown", "no_credit", "bad_key", "no_access", "target_down", "provider_down"}[k]
}

// IsBreaker reports whether holds of this kind are open circuit breakers.
func (k Kind) IsBreaker() bool { return k == TargetDown || k == ProviderDown }

// OfAccount reports whether holds of this kind cover all the keys of an account.
func (k Kind) OfAccount() bool { return k == Cooldown || k == NoCredit }

// A Subject is a thing that can be held.
type Subject struct {
	Kind        Kind
	Name, Model string
}

// A Hold keeps requests away from its subject.
type Hold struct {
	Subject
	ID           uint64
	Key          string    // the key whose request caused it
	Since        time.Time // when its failures began, by its maker's clock; zero for a cooldown
	Until        time.Time
	ProbeAt      time.Time // when one request may test it; zero for never
	FailedProbes int       // how many probes have failed
	Detail       string    // the provider's words
	Mine         bool      // this node made it, and so repeats it

	Provider, Account, KeyName string // for operators

	GuessedRate float64 // if no known limit explains a cooldown, a rate to try
}

// An Ending announces that a hold is over.
type Ending struct {
	ID      uint64
	Cleared bool // by an operator
}

const (
	// linger is how long a cooldown is kept after it runs out, waiting for a
	// request to show that the scope is open.
	linger = time.Minute
	// tombstoneLife is how long an ended id is kept. It is longer than any message
	// is in flight, and renewed if the hold is heard of again.
	tombstoneLife = 10 * time.Minute
	// repeats is how many beats carry an ending.
	repeats = 4
	// maxHolds bounds the table: clients choose model names, and so subjects.
	maxHolds = 20_000
)

// A Table holds the holds.
type Table struct {
	byID      map[uint64]*Hold
	bySubject map[Subject][]*Hold
	byKey     map[Subject][]*Hold // accounts' holds, with Key in the place of Name
	ended     map[uint64]*tombstone
}

type tombstone struct {
	cleared bool
	forget  time.Time
	repeats int
}

// NewTable returns an empty table.
func NewTable() *Table {
	return &Table{
		byID: map[uint64]*Hold{}, ended: map[uint64]*tombstone{},
		bySubject: map[Subject][]*Hold{}, byKey: map[Subject][]*Hold{},
	}
}

// Len returns the number of holds.
func (t *Table) Len() int { return len(t.byID) }

// Add reports whether h was new.
func (t *Table) Add(now time.Time, h *Hold) bool {
	if ended := t.ended[h.ID]; ended != nil {
		// Its maker missed the ending, so tell it again.
		ended.forget = now.Add(tombstoneLife)
		ended.repeats = max(ended.repeats, 1)
		return false
	}
	full := h.Kind == NoAccess && len(t.byID) >= maxHolds
	if t.byID[h.ID] != nil || full {
		return false
	}
	t.byID[h.ID] = h
	t.bySubject[h.Subject] = append(t.bySubject[h.Subject], h)
	if h.Kind.OfAccount() {
		t.byKey[h.keyed()] = append(t.byKey[h.keyed()], h)
	}
	return true
}

func (h *Hold) keyed() Subject { return Subject{h.Kind, h.Key, h.Model} }

// End applies an ending, and returns the hold if it was in the table. If
// announce is set, the next few calls of Repeat carry the ending.
func (t *Table) End(now time.Time, e Ending, announce bool) *Hold {
	if t.ended[e.ID] == nil {
		t.ended[e.ID] = &tombstone{cleared: e.Cleared, forget: now.Add(tombstoneLife)}
	}
	if announce {
		t.ended[e.ID].repeats = repeats
	}
	h := t.byID[e.ID]
	if h != nil {
		delete(t.byID, h.ID)
		unlist(t.bySubject, h.Subject, h)
		unlist(t.byKey, h.keyed(), h)
	}
	return h
}

func unlist(index map[Subject][]*Hold, s Subject, h *Hold) {
	index[s] = slices.DeleteFunc(index[s], func(other *Hold) bool { return other == h })
	if len(index[s]) == 0 {
		delete(index, s)
	}
}

// On returns the holds on s. With keys, it adds those that any of them caused
// under another name, so that regrouping keys into accounts frees none of them.
func (t *Table) On(s Subject, keys ...string) []*Hold {
	holds := slices.Clone(t.bySubject[s])
	if len(t.byKey) == 0 {
		return holds
	}
	for _, key := range keys {
		for _, h := range t.byKey[Subject{s.Kind, key, s.Model}] {
			if h.Name != s.Name {
				holds = append(holds, h)
			}
		}
	}
	return holds
}

// Latest returns the hold that ends last, or nil.
func Latest(holds []*Hold) *Hold {
	if len(holds) == 0 {
		return nil
	}
	return slices.MaxFunc(holds, func(a, b *Hold) int { return a.Until.Compare(b.Until) })
}

// All returns every hold, in a fixed order.
func (t *Table) All() []*Hold {
	return slices.SortedFunc(maps.Values(t.byID), func(a, b *Hold) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Model, b.Model), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
	})
}

// Repeat drops what has expired, and returns what this node's next beat should
// carry: its own running holds, and recent endings.
func (t *Table) Repeat(now time.Time) (holds []*Hold, endings []Ending) {
	for _, h := range t.All() {
		switch over := now.Sub(h.Until); {
		case over < 0 && h.Mine:
			holds = append(holds, h)
		case over >= 0 && h.Kind != Cooldown, over >= linger:
			t.End(now, Ending{ID: h.ID}, false)
		}
	}
	for id, ended := range t.ended {
		switch {
		case ended.repeats > 0:
			ended.repeats--
			endings = append(endings, Ending{id, ended.cleared})
		case now.After(ended.forget):
			delete(t.ended, id)
		}
	}
	slices.SortFunc(endings, func(a, b Ending) int { return cmp.Compare(a.ID, b.ID) })
	return holds, endings
}
