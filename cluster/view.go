package cluster

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/cluster/internal/gossip"
	"github.com/spillway-gateway/spillway/cluster/internal/ring"
	"github.com/spillway-gateway/spillway/cluster/internal/store"
	"github.com/spillway-gateway/spillway/proto/clusterpb"
)

// A Member is a node on the roster, as this node sees it.
type Member struct {
	ID, Name, Region string
	Address          string // of its peer port
	APIURL, Version  string
	Alive            bool
	Voter            bool
	// Draining means that it takes no new requests and owns no scopes: it is
	// stopping, or its trouble makes it unready.
	Draining bool
	Trouble  Trouble
}

// A view is all that this node knows at one moment. It never changes.
type view struct {
	state   *store.State
	catalog func() *catalog.Catalog
	self    Member
	members []Member // ordered by name, with self among them
	owners  []Member // never empty
	leader  string
	// absent says since when gossip has missed each member that is not alive.
	absent map[string]time.Time
	// replaced is closed when there is a newer view.
	replaced chan struct{}
}

// Catalog returns the current catalog: a new pointer after each change.
func (c *Cluster) Catalog() *catalog.Catalog { return c.view.Load().catalog() }

// catalogOf returns what yields a state's catalog in the form that Config asks
// for. An edit that nobody reads fills no map.
func (c *Cluster) catalogOf(state *store.State) func() *catalog.Catalog {
	current := state.Catalog
	if c.config.OmitClientMap {
		return func() *catalog.Catalog { return current }
	}
	return sync.OnceValue(current.Whole)
}

// Self returns this node.
func (c *Cluster) Self() Member { return c.view.Load().self }

// Members returns the roster in order of name, whether alive or not.
func (c *Cluster) Members() []Member { return slices.Clone(c.view.Load().members) }

// Leader returns the Raft leader, if this node knows of one.
func (c *Cluster) Leader() (Member, bool) {
	v := c.view.Load()
	return v.member(v.leader)
}

// Changed returns a channel that is closed at the next change of the catalog,
// the members or the leader. Call it before reading them, to miss nothing.
func (c *Cluster) Changed() <-chan struct{} { return c.view.Load().replaced }

// Owner returns the live member that owns a scope. Nodes that agree on who is
// alive agree on the owner.
func (c *Cluster) Owner(scope string) Member {
	owners := c.view.Load().owners
	hash := ring.Hash(scope)
	best := 0
	var top uint64
	for i := range owners {
		if score := hash.Score(owners[i].ID); score >= top {
			best = i
			top = score
		}
	}
	return owners[best]
}

// RoundTrip returns the time that gossip last measured to a member and back,
// or zero if it has not measured one.
func (c *Cluster) RoundTrip(memberID string) time.Duration {
	if g := c.gossip.Load(); g != nil {
		p, _ := g.Peer(memberID)
		return p.RoundTrip
	}
	return 0
}

func (v *view) member(id string) (Member, bool) {
	if i := slices.IndexFunc(v.members, func(m Member) bool { return m.ID == id }); i >= 0 {
		return v.members[i], true
	}
	return Member{}, false
}

// peers returns the other members for which keep is true.
func (v *view) peers(keep func(Member) bool) []Member {
	return slices.DeleteFunc(slices.Clone(v.members), func(m Member) bool { return m.ID == v.self.ID || !keep(m) })
}

func anyMember(Member) bool { return true }
func alive(m Member) bool   { return m.Alive }
func absent(m Member) bool  { return !m.Alive }
func serving(m Member) bool { return m.Alive && !m.Draining }

func addresses(members []Member) []string {
	addrs := make([]string, len(members))
	for i, m := range members {
		addrs[i] = m.Address
	}
	return addrs
}

// refresh replaces the view if anything has changed, and returns the current
// one. It keeps the view's own state, unless it is given a later one.
func (c *Cluster) refresh(state *store.State) *view {
	c.viewMu.Lock()
	defer c.viewMu.Unlock()
	old := cmp.Or(c.view.Load(), &view{replaced: make(chan struct{})})
	stale := state != nil && old.state != nil && state.Index <= old.state.Index
	if state == nil || stale {
		state = old.state
	}
	v := &view{state: state, catalog: old.catalog, absent: map[string]time.Time{}, replaced: make(chan struct{})}
	if v.catalog == nil || v.state.CatalogIndex != old.state.CatalogIndex {
		v.catalog = c.catalogOf(v.state)
	}
	var voters []string
	if s := c.store.Load(); s != nil {
		v.leader = cmp.Or(s.Leader(), c.hintedLeader())
		voters = s.Voters()
	}

	// A node knows its own settings before the roster does.
	own := c.ownRecord(v.state)
	v.self = c.describe(own)
	v.self.Voter = slices.Contains(voters, own.Id)
	v.self.Trouble = c.ownTrouble(v.state.CatalogIndex)
	v.self.Draining = c.draining.Load() || v.self.Trouble.Unready()
	v.members = []Member{v.self}
	for _, r := range v.state.Members {
		if r.Id == own.Id {
			continue
		}
		m := c.describe(r)
		m.Voter = slices.Contains(voters, m.ID)
		v.members = append(v.members, m)
		if !m.Alive {
			v.absent[m.ID] = cmp.Or(old.absent[m.ID], time.Now())
		}
	}
	slices.SortFunc(v.members, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	if v.state == old.state && v.leader == old.leader && slices.Equal(v.members, old.members) {
		return old
	}

	v.owners = slices.DeleteFunc(slices.Clone(v.members), func(m Member) bool { return !serving(m) })
	if len(v.owners) == 0 { // all are draining, and still have requests to finish
		v.owners = slices.DeleteFunc(slices.Clone(v.members), absent)
	}
	c.view.Store(v)
	close(old.replaced)
	return v
}

// describe adds what gossip knows to a record.
func (c *Cluster) describe(r *clusterpb.Member) Member {
	m := Member{ID: r.Id, Name: r.Name, Region: r.Region, Address: r.Addr, APIURL: r.Url, Version: r.Version}
	if m.ID == c.self.Node {
		m.Alive = true
	} else if g := c.gossip.Load(); g != nil {
		if p, ok := g.Peer(m.ID); ok {
			m.Alive = true
			m.Address = p.Addr
			m.Draining = p.Draining
			m.Trouble = Trouble{p.Trouble, p.TroubleDetail}
		}
	}
	return m
}

// condition returns what gossip should say about this node.
func (c *Cluster) condition() gossip.Condition {
	self := c.refresh(nil).self
	return gossip.Condition{Draining: self.Draining, Trouble: self.Trouble.Kind, TroubleDetail: self.Trouble.Detail}
}

// ownRecord returns what the roster should say about this node.
func (c *Cluster) ownRecord(state *store.State) *clusterpb.Member {
	r := &clusterpb.Member{
		Id:     c.self.Node,
		Name:   cmp.Or(c.config.Name, store.FindMember(state, c.self.Node).GetName()),
		Region: c.config.Region, Addr: c.addr, Url: c.config.APIURL, Version: c.config.Version,
		Level: store.Level, Secrets: c.keys.fingerprints, ExternalBus: c.externalBus(),
	}
	if r.Name == "" {
		r.Name = hostName()
	}
	return r
}
