package edit

import (
	"maps"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/config"
)

// A Draft is an edit being planned against one catalog, which its methods leave
// as it was. It is committed only if no entry that it has read has changed.
type Draft struct {
	*catalog.Catalog
	puts     map[catalog.Ref]catalog.Entry
	removals map[catalog.Ref]bool
	versions map[catalog.Ref]uint64
	// losingKeys are the providers from which Remove has taken a key.
	losingKeys map[string]bool
}

// NewDraft returns a draft that changes nothing.
func NewDraft(c *catalog.Catalog) *Draft {
	d := &Draft{Catalog: c}
	d.Discard()
	return d
}

// Discard drops all that has been drafted.
func (d *Draft) Discard() {
	d.puts = map[catalog.Ref]catalog.Entry{}
	d.removals = map[catalog.Ref]bool{}
	d.versions = map[catalog.Ref]uint64{}
	d.losingKeys = map[string]bool{}
}

// Read returns an entry, and makes the draft depend on it, or on its absence.
func (d *Draft) Read(ref catalog.Ref) (catalog.Entry, bool) {
	e, ok := d.Entry(ref)
	d.versions[ref] = e.Version
	return e, ok
}

// Put writes entries. Those that would not change are left alone, so that they
// keep their version and origin.
func (d *Draft) Put(entries ...catalog.Entry) {
	for _, e := range entries {
		if current, _ := d.Read(e.Ref); current.Value != e.Value {
			d.puts[e.Ref] = e
		}
	}
}

// Remove removes an entry with all that belongs to it: a provider's keys, and
// what the gateway has learned of either.
func (d *Draft) Remove(ref catalog.Ref) {
	if _, exists := d.Read(ref); !exists {
		return
	}
	d.removals[ref] = true
	d.removeFailedTestOf(ref)
	switch ref.Kind {
	case catalog.KindKey:
		provider, _, _ := strings.Cut(ref.Name, "/")
		d.losingKeys[provider] = true
		d.Remove(catalog.Ref{Kind: catalog.KindLearned, Name: ref.Name})
	case catalog.KindTeam:
		d.suspendPeopleOf(ref.Name)
	case catalog.KindProvider:
		for _, key := range d.Providers[ref.Name].Keys {
			d.Remove(KeyRef(ref.Name, key.Name))
		}
		d.Remove(catalog.Ref{Kind: catalog.KindListing, Name: ref.Name})
		d.Remove(config.KeyedEntry(ref.Name).Ref)
	}
}

func (d *Draft) removeFailedTestOf(ref catalog.Ref) {
	switch ref.Kind {
	case catalog.KindKey:
		d.Remove(FailedTestRef(ref.Name))
	case catalog.KindProvider:
		d.Remove(FailedTestRef(ref.Name + "/" + config.AnonymousKey))
	}
}

// Include adds an edit as it is, with its origins, as a restore needs. A key that
// it removes takes its failed test along.
func (d *Draft) Include(edit catalog.Edit) {
	for _, e := range edit.Put {
		d.Read(e.Ref)
		d.puts[e.Ref] = e
	}
	for _, ref := range edit.Delete {
		d.Read(ref)
		d.removals[ref] = true
		d.removeFailedTestOf(ref)
	}
}

// Edit returns what has been drafted, in order of ref and with no actor.
func (d *Draft) Edit() catalog.Edit {
	if len(d.losingKeys) > 0 {
		d.markKeyed(d.Next(d.drafted()))
	}
	return d.drafted()
}

func (d *Draft) drafted() catalog.Edit {
	return catalog.Edit{
		Put:    slices.SortedFunc(maps.Values(d.puts), func(a, b catalog.Entry) int { return a.Compare(b.Ref) }),
		Delete: slices.SortedFunc(maps.Keys(d.removals), catalog.Ref.Compare),
		Expect: d.versions,
	}
}

// markKeyed keeps a provider that loses its last key from being open to all.
func (d *Draft) markKeyed(next *catalog.Catalog) {
	for name := range d.losingKeys {
		switch p, stays := next.Providers[name]; {
		case !stays:
		case len(p.Keys) > 0:
			// Another edit may be removing the rest at this moment.
			d.Read(KeyRef(name, p.Keys[0].Name))
		case config.Keyless(name, p):
			d.Put(config.KeyedEntry(name))
		}
	}
}

// KeyRef names a provider's key.
func KeyRef(provider, key string) catalog.Ref {
	return catalog.Ref{Kind: catalog.KindKey, Name: provider + "/" + key}
}

// FailedTestRef names the entry that records a failed test of a key, which is given
// as provider/key.
func FailedTestRef(key string) catalog.Ref {
	return catalog.Ref{Kind: catalog.KindFailedTest, Name: key}
}
